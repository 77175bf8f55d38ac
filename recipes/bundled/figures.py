"""Print the tables of docs/model-card.md."""

import argparse
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from build import TUNING_SETS, read_set
from sv_gmm.model.samples import Listener, collect, measure_protocol, measure_trials, templates_of

import sv_gmm
from sv_gmm import Model
from sv_gmm.arrays import Floats, Mask
from sv_gmm.cache import cache_folder
from sv_gmm.corpus.librispeech import read_sexes
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.frontend.audio import Segment, duration
from sv_gmm.model.model import Band
from sv_gmm.model.trials import Scores
from sv_gmm.settings import merge
from sv_gmm.training.pipeline import with_thresholds

SETS = (*TUNING_SETS, "eval")
DRAWS = 5
DURATIONS = ((0, 3), (3, 5), (5, 9))
ABLATIONS: dict[str, dict[str, Any]] = {
    "Both wideband subsystems": {},
    "No augmentation": {"augmentation": {"speeds": [1.0], "copies": 0, "telephone_copies": 0}},
    "No NAP": {"backend": {"nap_rank": 0}},
    "No S-norm": {"cohort": {"normalisation": "none"}},
}
Row = Sequence[str]


@dataclass(frozen=True)
class Figures:
    speech: Path
    model: Model
    cache: Path

    @cached_property
    def protocols(self) -> dict[str, Protocol]:
        return {name: read_set(self.speech, name) for name in SETS}

    @cached_property
    def scores(self) -> dict[str, Scores]:
        return {name: self._score(name, self.model) for name in SETS}

    def errors(self) -> Iterator[Row]:
        metrics = [sv_gmm.evaluate(s.values, s.trials.labels()) for s in self.scores.values()]
        yield ["EER, %", *(f"{100 * each.eer:.2f}" for each in metrics)]
        yield ["minDCF", *(f"{each.min_dcf:.3f}" for each in metrics)]
        yield ["actDCF", *(f"{each.act_dcf:.3f}" for each in metrics)]
        yield ["Cllr / minCllr", *(f"{each.cllr:.3f} / {each.min_cllr:.3f}" for each in metrics)]
        yield ["Accepted / rejected, %", *map(_decisions, self.scores.values())]

    def groups(self) -> Iterator[Row]:
        """EER, and the decisions, by the test's length and by sex."""
        groups: dict[str, dict[str, Mask]] = {}
        sexes = read_sexes(self.speech / "librispeech" / "SPEAKERS.TXT")
        for name, protocol in self.protocols.items():
            tests = [protocol.tests[each] for each in protocol.trials.tests]
            seconds = np.array(list(map(duration, tests)))[protocol.trials.test_index]
            for low, high in DURATIONS:
                label = f"Tests of {low} to {high} s"
                groups.setdefault(label, {})[name] = (low <= seconds) & (seconds < high)
            # AN4's speaker ids begin with the sex.
            sex = np.array([sexes.get(who, who[0]) for who in map(_speaker, tests)])
            for label, letter in (("Women", "f"), ("Men", "m")):
                groups.setdefault(label, {})[name] = sex[protocol.trials.test_index] == letter
        for label, masks in groups.items():
            yield [label, *(_group(self.scores[name], masks[name]) for name in SETS)]

    def telephone(self) -> Iterator[Row]:
        direct = Listener(self.model.extractors)
        by_line = replace(direct, by_telephone=True)
        for band, enrolment in ((Band.MIXED, direct), (Band.TELEPHONE, by_line)):
            row = [band.name.capitalize()]
            for protocol in self.protocols.values():
                templates = templates_of(self.model, protocol, enrolment)
                (sample,) = measure_trials(self.model, protocol, templates, by_line)[band]
                llrs = self.model.calibrations[band].curve.apply(sample.measures)
                accepted = llrs >= self.model.threshold(band=band)[0]
                row.append(f"{_eer(llrs, sample.is_target)}; {_rates(accepted, sample.is_target)}")
            yield row

    def left_out(self) -> Iterator[Row]:
        rng = np.random.default_rng(self.model.config.seed)
        samples = {n: measure_protocol(self.model, self.protocols[n], rng) for n in TUNING_SETS}
        row = ["Calibrated on the other two"]
        for name in TUNING_SETS:
            others = collect(each for other, each in samples.items() if other != name)
            row.append(_group(self._score(name, with_thresholds(self.model, others))))
        yield row

    def calibrated(self) -> Iterator[Row]:
        """The mean of several draws of speakers, and the most impostors accepted in any."""
        for count in (5, 10):
            row = [f"{count} speakers"]
            for name in TUNING_SETS:
                rates = np.array([self._calibrated(name, count, draw) for draw in range(DRAWS)])
                accepted, rejected = rates.mean(axis=0)
                row.append(f"{accepted:.1f} / {rejected:.1f} ({rates[:, 0].max():.1f})")
            yield row

    def parts(self) -> Iterator[Row]:
        """EER and minDCF of systems trained again without one part, and without calibration."""
        background = sv_gmm.read_utterances(self.speech / "lists" / "background.list", self.speech)
        base = merge(
            asdict(self.model.config),
            {
                "augmentation": {"noise_folder": str(self.speech / "noise")},
                "calibration": {"method": "none", "rooms": 0},
            },
        )
        wide = [each for each in base.pop("subsystems") if each["band"] == "wide"]
        variants = {label: (wide, changes) for label, changes in ABLATIONS.items()}
        variants |= {f"`{s['front_end']['normalisation']}` alone": ([s], {}) for s in wide}
        for label, (subsystems, changes) in variants.items():
            own = [
                merge(each, {k: v for k, v in changes.items() if k in each}) for each in subsystems
            ]
            config = merge(base, changes) | {"subsystems": own}
            tuning = [self.protocols["accent"]]  # So that nobody is held out.
            model = sv_gmm.train(background, config=config, tuning=tuning, cache=self.cache)
            scores = (self._score(name, model) for name in TUNING_SETS)
            metrics = (sv_gmm.evaluate(each.values, each.trials.labels()) for each in scores)
            yield [label, *(f"{100 * each.eer:.2f} / {each.min_dcf:.2f}" for each in metrics)]

    def _score(self, name: str, model: Model) -> Scores:
        return sv_gmm.score(self.protocols[name], model, cache=self.cache)

    def _calibrated(self, name: str, count: int, draw: int) -> tuple[float, float]:
        protocol = self.protocols[name]
        enrolled = [audio for own in protocol.enrolments.values() for audio in own]
        recordings = sorted({*enrolled, *protocol.tests.values()}, key=str)
        speakers = sorted(set(map(_speaker, recordings)))
        chosen = np.random.default_rng([count, draw, 1]).choice(speakers, count, replace=False)
        corpus = [Utterance(str(a), who, a) for a in recordings if (who := _speaker(a)) in chosen]
        scores = self._score(name, sv_gmm.calibrate(corpus, self.model))
        trials = scores.trials
        models = np.isin([_speaker(protocol.enrolments[m][0]) for m in trials.models], chosen)
        tests = np.isin([_speaker(protocol.tests[each]) for each in trials.tests], chosen)
        rest = ~models[trials.model_index] & ~tests[trials.test_index]
        return _percentages(scores.accepted()[rest], trials.labels()[rest])


def _speaker(audio: Segment) -> str:
    """Only LibriSpeech has a folder, the chapter's, below the speaker's."""
    folder = audio.path.parent
    return folder.parent.name if folder.name.isdigit() else folder.name


def _percentages(accepted: Mask, is_target: Mask) -> tuple[float, float]:
    return 100 * accepted[~is_target].mean(), 100 - 100 * accepted[is_target].mean()


def _rates(accepted: Mask, is_target: Mask) -> str:
    return "{:.2f} / {:.1f}".format(*_percentages(accepted, is_target))


def _eer(scores: Floats, is_target: Mask) -> str:
    return f"{100 * sv_gmm.evaluate(scores, is_target).eer:.1f}"


def _decisions(scores: Scores) -> str:
    return _rates(scores.accepted(), scores.trials.labels())


def _group(scores: Scores, kept: Mask | slice = slice(None)) -> str:
    is_target = scores.trials.labels()[kept]
    if is_target.sum() < 20:
        return ""
    return f"{_eer(scores.values[kept], is_target)}; {_rates(scores.accepted()[kept], is_target)}"


def main() -> None:
    tables = ("errors", "groups", "telephone", "left_out", "calibrated", "parts")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="the folder that holds lists/ and noise/")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    parser.add_argument("--model", type=Path, help="in place of the bundled one")
    parser.add_argument("--cache", type=Path, help="keep features and checkpoints here")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with cache_folder(options.cache) as cache:
        figures = Figures(options.speech, Model.of(options.model), cache)
        for table in options.only:
            print(f"\n{table}: {', '.join(SETS)}")
            for row in getattr(figures, table)():
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
