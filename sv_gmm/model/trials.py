"""Scoring a whole protocol: each recording is analysed once, however many trials it is in."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.corpus.types import Protocol, Trials
from sv_gmm.errors import AudioError, DataError
from sv_gmm.failures import OnBad, settle
from sv_gmm.files import PathLike
from sv_gmm.frontend.audio import Segment
from sv_gmm.frontend.batch import BatchAnalyser
from sv_gmm.frontend.features import Features
from sv_gmm.model.decision import DEFAULT_POINT, OperatingPoint
from sv_gmm.model.model import Model
from sv_gmm.model.system import System
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.model.voices import SpeakerModels
from sv_gmm.parallel import FORKS, batched, distribute
from sv_gmm.progress import track

T = TypeVar("T")
R = TypeVar("R")
Rate: TypeAlias = Callable[[SpeakerModels, Sequence[Features], Mask], Mapping[str, Floats]]
"""Given speakers, tests and the pairs wanted, some values for each such pair, row by row."""

_SPEAKERS_PER_TASK = 8
_TESTS_PER_TASK = 32


@dataclass(frozen=True, eq=False)
class Scores:
    """A score for each of `trials`, and the regime that sets its threshold."""

    model: Model
    trials: Trials
    values: Floats
    regimes: Integers

    def thresholds(self, point: OperatingPoint = DEFAULT_POINT) -> Floats:
        return self.model.thresholds(self.regimes, point)

    def accepted(self, point: OperatingPoint = DEFAULT_POINT) -> Mask:
        return self.values >= self.thresholds(point)


@dataclass(frozen=True, eq=False)
class Enrolled:
    """The speaker models of a protocol. `rows` gives each one's place, or -1 if it has none."""

    speakers: SpeakerModels
    rows: Integers
    failures: list[AudioError]


def score(
    protocol: Protocol,
    model: Model | PathLike | None = None,
    *,
    on_bad: OnBad | None = None,
    cache: PathLike | None = None,
) -> Scores:
    """Score every trial of `protocol`, with `model` or else the bundled one.

    With `on_bad`, a speaker is enrolled on the usable recordings, and trials that are left without
    one on either side are left out. `cache` is a folder that keeps the features for the next call.
    """
    model = Model.of(model)
    folder = None if cache is None else Path(cache)
    analyse = BatchAnalyser(model.system.analyser, admit=model.admit, cache=folder)
    enrolled = enrol_all(model.system, protocol, analyse)
    values, done, failures = rate_all(protocol, enrolled, analyse, partial(_score, model))
    settle(enrolled.failures + failures, on_bad)
    if not done.any():
        raise DataError("no trial is left with usable recordings on both sides")
    trials = protocol.trials if done.all() else protocol.trials.subset(done)
    return Scores(model, trials, values["score"][done], values["regime"][done].astype(np.int8))


def enrol_all(system: System, protocol: Protocol, analyse: BatchAnalyser) -> Enrolled:
    """Each model of the trials, from those of its recordings that are usable."""
    enrolments = [protocol.enrolments[name] for name in protocol.trials.models]
    tasks = list(batched(enrolments, _SPEAKERS_PER_TASK))
    results = _share(partial(_enrol, system, analyse), tasks, sum(map(len, enrolments)))
    parts, usable, failures = [system.blank_speaker[:0]], [], []
    for speakers, enrolled, failed in track(results, "Enrolling", len(tasks)):
        parts.append(speakers)
        usable += enrolled
        failures += failed
    rows = np.where(usable, np.cumsum(usable) - 1, -1)
    return Enrolled(SpeakerModels.concatenate(parts), rows, failures)


def rate_all(
    protocol: Protocol, enrolled: Enrolled, analyse: BatchAnalyser, rate: Rate
) -> tuple[dict[str, Floats], Mask, list[AudioError]]:
    """`rate`'s values for each trial or else NaN, which trials have them, and the failures."""
    trials = protocol.trials
    by_test = np.argsort(trials.test_index, kind="stable")
    starts = range(0, len(trials.tests), _TESTS_PER_TASK)
    shares = np.split(by_test, np.searchsorted(trials.test_index[by_test], starts[1:]))
    shares = [share[enrolled.rows[trials.model_index[share]] >= 0] for share in shares]

    def tasks() -> Iterator[tuple[list[Segment], Integers, Integers]]:
        for start, share in zip(starts, shares, strict=True):
            tests = [protocol.tests[name] for name in trials.tests[start : start + _TESTS_PER_TASK]]
            yield tests, enrolled.rows[trials.model_index[share]], trials.test_index[share] - start

    values: dict[str, Floats] = {}
    done, failures = np.zeros(len(trials), bool), []
    results = _share(partial(_rate, enrolled.speakers, analyse, rate), tasks(), len(trials.tests))
    for share, (usable, rated, failed) in zip(
        shares, track(results, "Scoring", len(shares)), strict=True
    ):
        done[places := share[usable]] = True
        for name, each in rated.items():
            if name not in values:
                values[name] = np.full(len(trials), np.nan, each.dtype)
            values[name][places] = each
        failures += failed
    return values, done, failures


def _share(work: Callable[[T], R], tasks: Iterable[T], recordings: int) -> Iterator[R]:
    """Workers that are not forked would each need a copy of the model and of every speaker."""
    return distribute(work, tasks, recordings=recordings if FORKS else 0)


def _enrol(
    system: System, analyse: BatchAnalyser, speakers: Sequence[Sequence[Segment]]
) -> tuple[SpeakerModels, list[bool], list[AudioError]]:
    voiceprints, usable, failures = [], [], []
    for recordings in speakers:
        parts = []
        for batch in batched(dict.fromkeys(recordings), _TESTS_PER_TASK):
            results = analyse(batch)
            failures += [each for each in results if isinstance(each, AudioError)]
            parts += [system.voiceprint(each) for each in results if isinstance(each, Features)]
        usable.append(bool(parts))
        voiceprints += [Voiceprint.pool(parts)] if parts else []
    models = system.speakers(voiceprints) if voiceprints else system.blank_speaker[:0]
    return models, usable, failures


def _rate(
    models: SpeakerModels,
    analyse: BatchAnalyser,
    rate: Rate,
    task: tuple[list[Segment], Integers, Integers],
) -> tuple[Mask, dict[str, Floats], list[AudioError]]:
    audio, speakers, tests = task
    results = analyse(audio)
    failures = [each for each in results if isinstance(each, AudioError)]
    usable = np.array([isinstance(each, Features) for each in results])[tests]
    if not usable.any():
        return usable, {}, failures
    speakers, rows = np.unique(speakers[usable], return_inverse=True)
    tests, columns = np.unique(tests[usable], return_inverse=True)
    pairs, places = np.unique(rows * len(tests) + columns, return_inverse=True)
    wanted = np.zeros((len(speakers), len(tests)), bool)
    wanted.flat[pairs] = True
    features = [each for test in tests if isinstance(each := results[test], Features)]
    rated = rate(models if len(speakers) == len(models) else models[speakers], features, wanted)
    return usable, {name: each[places] for name, each in rated.items()}, failures


def _score(
    model: Model, speakers: SpeakerModels, tests: Sequence[Features], wanted: Mask
) -> dict[str, Floats]:
    scored = model.score(speakers, tests, wanted)
    return {"score": scored.values[wanted], "regime": scored.regimes[wanted].astype(np.float32)}
