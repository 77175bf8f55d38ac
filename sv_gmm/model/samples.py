"""Labelled trials to set thresholds on: made from speakers' recordings, and measured."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.corpus.protocols import ENROLMENT_SECONDS, group_by
from sv_gmm.corpus.types import Protocol, Trials, Utterance
from sv_gmm.errors import AudioError, DataError, NoSpeechError
from sv_gmm.frontend.analysis import Analysis, analyse
from sv_gmm.frontend.audio import Excerpt, Signal, load
from sv_gmm.frontend.augment import telephone
from sv_gmm.frontend.features import Extractor
from sv_gmm.model.batches import detached, equal_parts, settle
from sv_gmm.model.model import MEASURES, Band, Model
from sv_gmm.model.trials import Analyse, enrol_all, rate_all
from sv_gmm.scoring.calibration import Sample

_TEST_SECONDS = 4.0
_MAX_TESTS = 12
_MIN_SHARE_OF_BAND = 0.25


def make_protocol(utterances: Sequence[Utterance], seconds: Mapping[Excerpt, float]) -> Protocol:
    """Every speaker against every other's tests, whatever the lengths of the recordings.

    Each speaker enrols on their first 15 s, or first half, and is tested on pieces of the rest.
    """
    enrolments: dict[str, Sequence[Excerpt]] = {}
    tests: dict[str, Excerpt] = {}
    owners = []
    for speaker, own in group_by(utterances, lambda each: each.speaker).items():
        pieces = [piece for each in own for piece in _pieces(each.audio, seconds[each.audio])]
        if len(pieces) == 1:
            pieces = _pieces(own[0].audio, seconds[own[0].audio], at_least=2)
        ends = np.cumsum([length for _, length in pieces])
        count = int(np.searchsorted(ends, min(ENROLMENT_SECONDS, ends[-1] / 2) - 1e-6)) + 1
        count = min(count, len(pieces) - 1)
        enrolments[speaker] = [audio for audio, _ in pieces[:count]]
        rest = pieces[count:]
        for place in np.unique(np.linspace(0, len(rest) - 1, _MAX_TESTS).round().astype(int)):
            tests[f"{len(tests)}"] = rest[place][0]
            owners.append(len(enrolments) - 1)
    model_index, test_index = np.indices((len(enrolments), len(tests))).reshape(2, -1)
    is_target = np.array(owners)[test_index] == model_index
    trials = Trials(list(enrolments), list(tests), model_index, test_index, is_target)
    return Protocol(enrolments, tests, trials)


def measure_protocol(model: Model, protocol: Protocol) -> dict[Band, list[Sample]]:
    """The protocol's trials as they are, with telephone tests, and by telephone on both sides."""
    direct, by_line = Listener(model.extractors), Listener(model.extractors, by_telephone=True)
    enrolled = {each: _templates(model, protocol, each) for each in (direct, by_line)}
    samples = defaultdict(list)
    for enrolment, test in [(direct, direct), (direct, by_line), (by_line, by_line)]:
        for band, sample in measure_trials(model, protocol, enrolled[enrolment], test).items():
            samples[band].append(sample)
    return samples


def measure_trials(
    model: Model, protocol: Protocol, templates: Floats, listener: Analyse
) -> dict[Band, Sample]:
    """A sample for each band that has a fair share of the trials."""
    rate = partial(_measures, model)
    values, done, failures = rate_all(protocol, templates, listener, rate, width=1 + len(MEASURES))
    _raise_undecodable(failures)
    trials, samples = protocol.trials, {}
    for band in Band:
        chosen = done & (values[0] == band)
        is_target = trials.labels()[chosen]
        if chosen.sum() >= _MIN_SHARE_OF_BAND * done.sum() and 0 < is_target.sum() < chosen.sum():
            measures = dict(zip(MEASURES, values[1:, chosen], strict=True))
            samples[band] = Sample(measures, is_target, trials.model_index[chosen])
    return samples


@dataclass(frozen=True, eq=False)
class Listener:
    """Analyses recordings, if need be after a simulated telephone line."""

    extractors: Sequence[Extractor]
    by_telephone: bool = False

    def __call__(self, batch: Sequence[Excerpt]) -> list[Analysis | AudioError]:
        return [self._hear(audio) for audio in batch]

    def _hear(self, audio: Excerpt) -> Analysis | AudioError:
        try:
            if not self.by_telephone:
                return analyse(audio, self.extractors)
            signal = load(audio, self.extractors[0].front_end.sample_rate)
            signal = Signal(telephone(signal.samples, signal.rate), signal.rate, signal.name)
            return replace(analyse(signal, self.extractors), narrowband=True)
        except AudioError as error:
            return detached(error)


def _templates(model: Model, protocol: Protocol, listener: Listener) -> Floats:
    templates, failures = enrol_all(model, protocol, listener, partial_enrolments=True)
    _raise_undecodable(failures)
    if np.count_nonzero(~np.isnan(templates[:, -1])) < 2:
        raise DataError("fewer than two speakers have enough speech to set a threshold on")
    return templates


def _raise_undecodable(failures: Sequence[AudioError]) -> None:
    """A piece of a recording may well be a pause, but any other failure is the user's to know."""
    settle([each for each in failures if not isinstance(each, NoSpeechError)], None)


def _pieces(audio: Excerpt, seconds: float, *, at_least: int = 1) -> list[tuple[Excerpt, float]]:
    count = max(at_least, round(seconds / _TEST_SECONDS))
    return [(part, seconds / count) for part in equal_parts(audio, seconds, count)]


def _measures(
    model: Model, templates: Floats, tests: Sequence[Analysis], wanted: Mask
) -> list[Floats]:
    """Each trial's band, then its measures."""
    table = np.zeros((1 + len(MEASURES), *wanted.shape))
    for band, trials, measures in model.measure(templates, tests, wanted):
        table[0, trials] = band
        for row, name in zip(table[1:], MEASURES, strict=True):
            np.copyto(row, measures[name], where=trials)
    return list(table)
