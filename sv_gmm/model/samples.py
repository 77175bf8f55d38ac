"""Labelled trials to set thresholds on: made from speakers' recordings, and measured."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.corpus.protocols import ENROLMENT_SECONDS, group_by
from sv_gmm.corpus.types import Protocol, Trials, Utterance
from sv_gmm.errors import AudioError, DataError, NoSpeechError
from sv_gmm.failures import detached, settle
from sv_gmm.frontend.analysis import Analysis, analyse
from sv_gmm.frontend.audio import Segment, Signal, load
from sv_gmm.frontend.augment import Conditions, telephone
from sv_gmm.frontend.features import Extractor
from sv_gmm.model.batches import equal_parts
from sv_gmm.model.model import Band, Model
from sv_gmm.model.screening import find_failures
from sv_gmm.model.trials import Analyse, enrol_all, rate_all
from sv_gmm.progress import track
from sv_gmm.scoring.calibration import Sample

Samples: TypeAlias = dict[Band, list[Sample]]

_TEST_SECONDS = 4.0
_MAX_TESTS = 12
_MODELS_PER_ROOM = 20
_TESTS_PER_ROOM = 100
_MIN_SHARE_OF_BAND = 0.25
_ROOMS = Conditions(snr_db=(15.0, 45.0), direct_db=(3.0, 18.0))


def make_protocol(
    utterances: Sequence[Utterance], seconds: Mapping[Segment, float], extractor: Extractor
) -> Protocol:
    """Every speaker against every other's tests, whatever the lengths of the recordings.

    Each speaker enrols on their first 15 s, or first half, and is tested on pieces of the rest.
    """
    by_speaker = {
        speaker: [piece for each in own for piece in _pieces(each.audio, seconds, len(own) == 1)]
        for speaker, own in group_by(utterances, lambda each: each.speaker).items()
    }
    cut = [audio for own in by_speaker.values() for audio, _ in own if audio not in seconds]
    pauses = find_failures(cut, extractor)
    enrolments: dict[str, Sequence[Segment]] = {}
    tests: dict[str, Segment] = {}
    owners = []
    for speaker, own in by_speaker.items():
        pieces = [(audio, length) for audio, length in own if audio not in pauses]
        if len(pieces) < 2:
            continue
        ends = np.cumsum([length for _, length in pieces])
        count = int(np.searchsorted(ends, min(ENROLMENT_SECONDS, ends[-1] / 2) - 1e-6)) + 1
        count = min(count, len(pieces) - 1)
        enrolments[speaker] = [audio for audio, _ in pieces[:count]]
        rest = pieces[count:]
        for place in np.unique(np.linspace(0, len(rest) - 1, _MAX_TESTS).round().astype(int)):
            tests[str(len(tests))] = rest[place][0]
            owners.append(len(enrolments) - 1)
    if len(enrolments) < 2:
        raise DataError("fewer than two speakers have enough speech to set a threshold on")
    model_index, test_index = np.indices((len(enrolments), len(tests))).reshape(2, -1)
    is_target = np.array(owners)[test_index] == model_index
    trials = Trials(list(enrolments), list(tests), model_index, test_index, is_target)
    return Protocol(enrolments, tests, trials)


def measure_protocol(model: Model, protocol: Protocol, rng: np.random.Generator) -> Samples:
    """The protocol as it is, then as one more sample, parts of it in simulated rooms."""
    samples = measure_bands(model, protocol, Listener(model.extractors))
    n_rooms = model.config.calibration.rooms
    rooms = [
        measure_bands(model, _part(protocol, rng), Listener(model.extractors, room=room))
        for room in track(rng.integers(1 << 31, size=n_rooms).tolist(), "Rooms", n_rooms)
    ]
    return collect([samples, {band: [Sample.join(own)] for band, own in collect(rooms).items()}])


def collect(parts: Iterable[Samples]) -> Samples:
    samples: Samples = defaultdict(list)
    for part in parts:
        for band, own in part.items():
            samples[band] += own
    return dict(samples)


@dataclass(frozen=True, eq=False)
class Listener:
    """Analyses recordings, if need be as heard in one simulated room or down a telephone line."""

    extractors: Sequence[Extractor]
    room: int | None = None
    by_telephone: bool = False

    def __call__(self, batch: Sequence[Segment]) -> list[Analysis | AudioError]:
        return [self._hear(audio) for audio in batch]

    def _hear(self, audio: Segment) -> Analysis | AudioError:
        rate = self.extractors[0].front_end.sample_rate
        try:
            samples = load(audio, rate).samples
            if self.room is not None:
                samples = _ROOMS.simulate(samples, rate, [], np.random.default_rng(self.room))
            if self.by_telephone:
                samples = telephone(samples, rate)
            analysis = analyse(Signal(samples, rate, str(audio)), self.extractors)
        except AudioError as error:
            return detached(error)
        return replace(analysis, narrowband=analysis.narrowband or self.by_telephone)


@dataclass(frozen=True, eq=False)
class RememberingListener(Listener):
    """For trials that are measured many times. Copies made by `replace` share the memory."""

    heard: dict[object, Analysis | AudioError] = field(default_factory=dict)

    def _hear(self, audio: Segment) -> Analysis | AudioError:
        if (key := (audio, self.room, self.by_telephone)) not in self.heard:
            self.heard[key] = super()._hear(audio)
        return self.heard[key]


def measure_bands(model: Model, protocol: Protocol, direct: Listener) -> Samples:
    """The trials as heard directly, with telephone tests, and by telephone on both sides."""
    by_line = replace(direct, by_telephone=True)
    wide, narrow = (templates_of(model, protocol, each) for each in (direct, by_line))
    pairs = [(wide, direct), (wide, by_line), (narrow, by_line)]
    return collect(measure_trials(model, protocol, *pair) for pair in pairs)


def templates_of(model: Model, protocol: Protocol, listener: Analyse) -> Floats:
    templates, failures = enrol_all(model, protocol, listener, partial_enrolments=True)
    _raise_undecodable(failures)
    return templates


def measure_trials(
    model: Model, protocol: Protocol, templates: Floats, listener: Analyse
) -> Samples:
    """A sample for each band that has a fair share of the trials."""
    values, done, failures = rate_all(protocol, templates, listener, partial(_measures, model))
    _raise_undecodable(failures)
    trials, samples = protocol.trials, {}
    speakers = np.array(trials.models)[trials.model_index]
    for band in Band:
        measures = {name: each for (own, name), each in values.items() if own == band}
        if not measures:
            continue
        chosen = np.isfinite(measures["score"])
        sample = Sample(measures, trials.labels(), speakers).select(chosen)
        has_both = sample.is_target.any() and not sample.is_target.all()
        if has_both and chosen.sum() >= _MIN_SHARE_OF_BAND * done.sum():
            samples[band] = [sample]
    return samples


def _measures(
    model: Model, templates: Floats, tests: Sequence[Analysis], wanted: Mask
) -> dict[tuple[Band, str], Floats]:
    return {
        (band, name): np.where(trials, values, np.nan)
        for band, trials, measures in model.measure(templates, tests, wanted)
        for name, values in measures.items()
    }


def _part(protocol: Protocol, rng: np.random.Generator) -> Protocol:
    """The trials among a few of the models and some of their own tests.

    Half of the models keep only some of their recordings, so that short enrolments are met too.
    """
    trials = protocol.trials
    kept = np.isin(trials.model_index, rng.permutation(len(trials.models))[:_MODELS_PER_ROOM])
    own_tests = np.unique(trials.test_index[kept & trials.labels()])
    kept &= np.isin(trials.test_index, rng.permutation(own_tests)[:_TESTS_PER_ROOM])
    part = only(trials, kept)
    enrolments = {name: protocol.enrolments[name] for name in part.models}
    for name in part.models[::2]:
        own = enrolments[name]
        enrolments[name] = own[: int(rng.integers(len(own) // 2 + 1)) + 1]
    return Protocol(enrolments, protocol.tests, part)


def only(trials: Trials, kept: Mask) -> Trials:
    """The kept trials, without the models and tests that none of them needs."""
    labels = trials.labels()
    return Trials.of((*trials.pair(each), labels[each]) for each in np.flatnonzero(kept).tolist())


def _raise_undecodable(failures: Sequence[AudioError]) -> None:
    """A piece of a recording may well be a pause, but any other failure is the user's to know."""
    settle([each for each in failures if not isinstance(each, NoSpeechError)], None)


def _pieces(
    audio: Segment, seconds: Mapping[Segment, float], alone: bool
) -> list[tuple[Segment, float]]:
    count = max(2 if alone else 1, round(seconds[audio] / _TEST_SECONDS))
    return [(part, seconds[audio] / count) for part in equal_parts(audio, seconds[audio], count)]
