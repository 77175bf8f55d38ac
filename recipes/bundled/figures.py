"""Print the tables of docs/model-card.md."""

import argparse
import logging
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from build import TUNING_SETS, read_set, settings, speech_sets
from measuring import AS_IT_IS, Outcome, outcome, same_sitting, speaker_of

import sv_gmm
from sv_gmm import Config, Model
from sv_gmm.corpus.librispeech import read_sexes
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.errors import AudioError
from sv_gmm.failures import attempt
from sv_gmm.frontend import augment
from sv_gmm.frontend.audio import duration, load
from sv_gmm.frontend.distortions import FAMILIES, Distortion
from sv_gmm.frontend.sounds import Sounds, excerpt
from sv_gmm.model.config import Augmentation
from sv_gmm.parallel import thread_map
from sv_gmm.scoring.algebra import unit
from sv_gmm.training.calibration import Group, fit_calibrator, measure_groups
from sv_gmm.training.samples import Sample
from sv_gmm.training.shards import load_sounds
from sv_gmm.training.simulation import Condition

SETS = ("eval", *TUNING_SETS)
STRENGTHS = (0.25, 0.5, 0.75, 1.0)
SPEAKERS_PER_CONDITION = 14
LEFT_OUT_FAMILIES = ("music", "denoiser", "codec")
Row = Sequence[str]


@dataclass(frozen=True)
class Plain:
    """A distortion of a stated size, made apart from those that calibration uses."""

    kind: str
    amount: float

    def apply(self, samples, rate, sounds, rng):
        if self.kind == "room":
            response = augment.room_response(rate, self.amount, 0, np.random.default_rng(1))
            return augment.convolve(samples, response)
        if self.kind == "hum":
            time, orders = np.arange(rate) / rate, np.arange(1, 13)
            loop = (1 / orders) @ np.sin(2 * np.pi * 50 * np.outer(orders, time))
        else:
            loop = sounds.music[0] if self.kind == "music" else rng.standard_normal(len(samples))
        noise = excerpt(loop.astype(np.float32), len(samples), rng)
        return augment.add_noise(samples, noise, self.amount)


def plain(kind: str, amount: float) -> Condition:
    return Condition(chain=(Plain(kind, amount),))


LINE = Condition(by_telephone=True)
EVERYDAY = {
    "As recorded": (AS_IT_IS, AS_IT_IS),
    "Hiss 20 dB down, on the test": (AS_IT_IS, plain("hiss", 20)),
    "A room with 0.5 s of echo, on the test": (AS_IT_IS, plain("room", 0.5)),
    "Music 10 dB down, on both sides": (plain("music", 10),) * 2,
    "Hum 10 dB down, on both sides": (plain("hum", 10),) * 2,
    "A telephone line, on the test": (AS_IT_IS, LINE),
    "A telephone line, on both sides": (LINE, LINE),
}


@dataclass(frozen=True)
class Figures:
    speech: Path
    model: Model
    music: Path | None
    cache: Path
    untouched: str

    @cached_property
    def protocols(self) -> dict[str, Protocol]:
        return {name: read_set(self.speech, name) for name in SETS}

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        return {name: outcome(self.model, each) for name, each in self.protocols.items()}

    @cached_property
    def sounds(self) -> Sounds:
        folders = str(self.speech / "noise"), str(self.music or self.speech / "music")
        return load_sounds(Augmentation(noise_folder=folders[0], music_folder=folders[1]), 16000)

    def errors(self) -> Iterator[Row]:
        yield ["Set", "Accepted", "Rejected", "Refused", "EER", "minDCF", "Cllr", "minCllr"]
        for name, each in self.outcomes.items():
            found = each.metrics
            costs = (f"{value:.2f}" for value in (found.min_dcf, found.cllr, found.min_cllr))
            yield [name, *_rates(each), f"{each.refused.mean():.2%}", f"{found.eer:.2%}", *costs]

    def groups(self) -> Iterator[Row]:
        """By the test's length and by sex, on eval and dev together."""
        sexes = read_sexes(self.speech / "librispeech" / "SPEAKERS.TXT")
        protocols = [self.protocols[name] for name in ("eval", "dev")]
        both = Outcome.join([self.outcomes[name] for name in ("eval", "dev")])
        tests = [p.tests[test] for p in protocols for _, test in p.trials.pairs()]
        lengths = {each: duration(each) for each in set(tests)}
        seconds = np.array([lengths[each] for each in tests])
        sex = np.array([sexes[speaker_of(each)] for each in tests])
        masks = {
            f"{a} to {b} s": (a <= seconds) & (seconds < b) for a, b in ((2, 3), (3, 5), (5, 9))
        }
        yield ["Tests", "Accepted", "Rejected", "EER"]
        for label, mask in (masks | {"Women": sex == "f", "Men": sex == "m"}).items():
            yield [label, *_rates(both[mask]), f"{both[mask].metrics.eer:.1%}"]

    def embedding(self) -> Iterator[Row]:
        """Cosines alone. A speaker is the mean of their recordings' embeddings."""
        yield ["Set", "EER", "Same speaker: 5%, median", "Another: median, 99%"]
        for name, protocol in self.protocols.items():
            trials = protocol.trials
            models = [self._embed(protocol.enrolments[each]).sum(axis=0) for each in trials.models]
            tests = self._embed([protocol.tests[each] for each in trials.tests])
            cosines = (unit(np.array(models)) @ tests.T)[trials.model_index, trials.test_index]
            same = trials.labels()
            spans = (
                np.quantile(cosines[same], [0.05, 0.5]),
                np.quantile(cosines[~same], [0.5, 0.99]),
            )
            eer = sv_gmm.evaluate(cosines, same).eer
            yield [name, f"{eer:.2%}", *("{:.2f}, {:.2f}".format(*each) for each in spans)]

    def everyday(self) -> Iterator[Row]:
        protocol = same_sitting(self.protocols[self.untouched])
        yield ["Same sitting", "Accepted", "Rejected"]
        for label, sides in EVERYDAY.items():
            yield [label, *_rates(outcome(self.model, protocol, *sides, self.sounds))]

    def shared(self) -> Iterator[Row]:
        """Each family on both sides, at several strengths, with new seeds."""
        protocol, rng = self.protocols[self.untouched], np.random.default_rng(2027)
        everyone = sorted({speaker_of(own[0]) for own in protocol.enrolments.values()})
        yield ["Both sides share", "Accepted", "At worst", "Rejected", "Refused"]
        for family in FAMILIES:
            parts = []
            for strength in STRENGTHS:
                condition = Condition(
                    chain=(Distortion(family, strength, int(rng.integers(1 << 31))),)
                )
                few = same_sitting(
                    protocol, set(rng.choice(everyone, SPEAKERS_PER_CONDITION, False))
                )
                parts.append(outcome(self.model, few, condition, condition, self.sounds))
            whole, worst = Outcome.join(parts), max(each.false_accepts for each in parts)
            accepted, rejected = _rates(whole)
            yield [family, accepted, f"{worst:.1f}%", rejected, f"{whole.refused.mean():.0%}"]

    def calibrated(self) -> Iterator[Row]:
        """`calibrate` on ten speakers, measured on the others."""
        denoiser = Condition(chain=(Distortion("denoiser", 0.6, 1),))
        cases = [(name, name, AS_IT_IS) for name in SETS]
        cases += [(f"{self.untouched} in music", self.untouched, plain("music", 10))]
        cases += [(f"{self.untouched} after a denoiser", self.untouched, denoiser)]
        yield ["Set", "Accepted before", "Rejected before", "Accepted after", "Rejected after"]
        for label, name, condition in cases:
            protocol = self.protocols[name]
            enrolled = [audio for own in protocol.enrolments.values() for audio in own]
            recordings = sorted({*enrolled, *protocol.tests.values()}, key=str)
            speakers = sorted(set(map(speaker_of, recordings)))
            chosen = set(np.random.default_rng(1).choice(speakers, 10, replace=False))
            with TemporaryDirectory() as folder:
                own = [each for each in recordings if speaker_of(each) in chosen]
                model = sv_gmm.calibrate(
                    self._copies(own, condition, Path(folder)), self.model, on_bad=print
                )
            pairs = [
                (protocol.enrolments[m][0], protocol.tests[t]) for m, t in protocol.trials.pairs()
            ]
            rest = np.array([not chosen & {*map(speaker_of, pair)} for pair in pairs])
            both = (
                outcome(m, protocol, condition, condition, self.sounds) for m in (self.model, model)
            )
            yield [label, *(cell for each in both for cell in _rates(each[rest]))]

    def left_out(self) -> Iterator[Row]:
        """Calibration fitted again without one set, or without one family of distortions."""
        groups = self._calibration_groups()
        yield ["Left out", "Accepted", "Rejected"]
        for number, name in enumerate(TUNING_SETS):
            model = self._refitted([each for each in groups if each.protocol != number])
            yield [name, *_rates(outcome(model, self.protocols[name]))]
        for family in LEFT_OUT_FAMILIES:
            model = self._refitted([each for each in groups if family not in each.families])
            sample = Sample.join([each.sample for each in groups if family in each.labels])
            calibration = model.calibrator.trained[0]
            scores = calibration.curve(sample.measures)
            severest = np.maximum(sample.conditions("test."), sample.conditions("enrolment."))
            refused = (severest > model.calibrator.covered).any(axis=1)
            accepted = (scores >= model.threshold()[0]) & ~refused
            yield [family, *_rates(Outcome(scores, accepted, sample.is_target, refused))]

    def _calibration_groups(self) -> list[Group]:
        if not (path := self.cache / "groups.pickle").exists():
            with TemporaryDirectory() as scratch:
                config = Config.of(settings(self.speech, Path(scratch)))
                sounds = load_sounds(config.augmentation, 16000)
            protocols = list(speech_sets(self.speech)[1].values())
            path.write_bytes(
                pickle.dumps(measure_groups(self.model.system, protocols, config, sounds))
            )
        return pickle.loads(path.read_bytes())

    def _refitted(self, groups: Sequence[Group]) -> Model:
        model = self.model
        calibrator = fit_calibrator(model.system, groups, model.config, sexes_are_mixed=False)
        return replace(model, calibrator=calibrator)

    def _embed(self, recordings) -> np.ndarray:
        size = len(self.model.embeddings([self.model.system.blank])[0])
        found = thread_map(lambda audio: attempt(self.model.embed, audio), recordings)
        return np.array([np.zeros(size) if isinstance(e, AudioError) else e for e in found])

    def _copies(self, recordings, condition: Condition, folder: Path) -> list[Utterance]:
        """As heard in a condition. Each session keeps a folder of its own."""
        rng, copies = np.random.default_rng(0), []
        for audio in recordings:
            path = folder / speaker_of(audio) / audio.path.parent.name / f"{audio.path.stem}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            samples = condition.apply(load(audio, 16000).samples, 16000, self.sounds, rng)
            soundfile.write(path, samples, 16000, "FLOAT")
            copies.append(Utterance(str(audio), speaker_of(audio), replace(audio, path=path)))
        return copies


def _rates(found: Outcome) -> tuple[str, str]:
    return f"{found.false_accepts:.2f}%", f"{found.rejections:.1f}%"


def main() -> None:
    tables = ("errors", "groups", "embedding", "everyday", "shared", "calibrated", "left_out")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="the folder that holds lists/ and noise/")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    parser.add_argument("--model", type=Path, help="in place of the bundled one")
    parser.add_argument("--music", type=Path, help="a folder of music that the model has not met")
    parser.add_argument("--cache", type=Path, help="keep this model's calibration trials here")
    parser.add_argument("--tuning", action="store_true", help="distort dev in place of eval")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as scratch:
        model, cache = Model.of(options.model), options.cache or Path(scratch)
        figures = Figures(
            options.speech, model, options.music, cache, "dev" if options.tuning else "eval"
        )
        for table in options.only:
            print(f"\n{table}")
            for row in getattr(figures, table)():
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
