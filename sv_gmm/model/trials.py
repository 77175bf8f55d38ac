"""Scoring a whole protocol: each recording is analysed once, however many trials it is in."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from sv_gmm.frontend.analysis import Analysis
from sv_gmm.frontend.audio import Segment
from sv_gmm.model.batches import Analyser
from sv_gmm.model.decision import DEFAULT_POINT, OperatingPoint
from sv_gmm.model.model import Band, Model
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.parallel import batched, distribute
from sv_gmm.progress import track

K = TypeVar("K")
Analyse: TypeAlias = Callable[[Sequence[Segment]], list[Analysis | AudioError]]
Rate: TypeAlias = Callable[[Floats, Sequence[Analysis], Mask], Mapping[K, Floats | Integers]]
"""Given templates, tests and the pairs wanted, some matrices of (templates, tests)."""

_SPEAKERS_PER_TASK = 16
_TESTS_PER_TASK = 32


@dataclass(frozen=True, eq=False)
class Scores:
    """A score and a `Band` for each of `trials`."""

    model: Model
    trials: Trials
    values: Floats
    bands: Integers

    def thresholds(self, point: OperatingPoint = DEFAULT_POINT) -> Floats:
        return np.array([self.model.threshold(point, band)[0] for band in Band])[self.bands]

    def accepted(self, point: OperatingPoint = DEFAULT_POINT) -> Mask:
        return self.values >= self.thresholds(point)


def score(
    protocol: Protocol,
    model: Model | PathLike | None = None,
    *,
    on_bad: OnBad | None = None,
    cache: PathLike | None = None,
) -> Scores:
    """Score every trial. With `on_bad`, trials that need an unusable recording are left out."""
    model = Model.of(model)
    analyse = Analyser(model.extractors, None if cache is None else Path(cache))
    templates, failures = enrol_all(model, protocol, analyse)
    values, done, more = rate_all(protocol, templates, analyse, partial(_score, model))
    settle(failures + more, on_bad)
    if not done.any():
        raise DataError("no trial is left with usable recordings on both sides")
    trials = protocol.trials if done.all() else protocol.trials.subset(done)
    return Scores(model, trials, values["score"][done], values["band"][done].astype(np.int8))


def enrol_all(
    model: Model, protocol: Protocol, analyse: Analyse, *, partial_enrolments: bool = False
) -> tuple[Floats, list[AudioError]]:
    """A template for each model of the trials, and the failures.

    A model's row is NaN if any of its recordings failed; with `partial_enrolments`, if all did.
    """
    enrolments = [protocol.enrolments[name] for name in protocol.trials.models]
    tasks = list(batched(enrolments, _SPEAKERS_PER_TASK))
    templates = np.full((len(enrolments), model.template_width), np.nan, np.float32)
    results = distribute(partial(_enrol, model, analyse, partial_enrolments), tasks)
    failures = []
    for task, (places, rows, failed) in enumerate(track(results, "Enrolling", len(tasks))):
        templates[task * _SPEAKERS_PER_TASK + places] = rows
        failures += failed
    return templates, failures


def rate_all(
    protocol: Protocol, templates: Floats, analyse: Analyse, rate: Rate[K]
) -> tuple[dict[K, Floats], Mask, list[AudioError]]:
    """`rate`'s values for each trial or else NaN, which trials have them, and the failures."""
    trials = protocol.trials
    enrolled = ~np.isnan(templates[:, -1])
    by_test = np.argsort(trials.test_index, kind="stable")
    starts = range(0, len(trials.tests), _TESTS_PER_TASK)
    shares = np.split(by_test, np.searchsorted(trials.test_index[by_test], starts[1:]))
    shares = [share[enrolled[trials.model_index[share]]] for share in shares]

    def tasks() -> Iterator[tuple[list[Segment], Integers, Integers]]:
        for start, share in zip(starts, shares, strict=True):
            tests = [protocol.tests[name] for name in trials.tests[start : start + _TESTS_PER_TASK]]
            yield tests, trials.model_index[share], trials.test_index[share] - start

    values: dict[K, Floats] = defaultdict(lambda: np.full(len(trials), np.nan))
    done = np.zeros(len(trials), bool)
    results = distribute(partial(_rate, templates, analyse, rate), tasks())
    failures = []
    for share, (usable, rated, failed) in zip(
        shares, track(results, "Scoring", len(shares)), strict=True
    ):
        done[share[usable]] = True
        for key, each in rated.items():
            values[key][share[usable]] = each
        failures += failed
    return dict(values), done, failures


def _enrol(
    model: Model, analyse: Analyse, partial_enrolments: bool, speakers: Sequence[Sequence[Segment]]
) -> tuple[Integers, Floats, list[AudioError]]:
    voiceprints, failures = {}, []
    for place, recordings in enumerate(speakers):
        parts = []
        for batch in batched(dict.fromkeys(recordings), _TESTS_PER_TASK):
            results = analyse(batch)
            failures += [each for each in results if isinstance(each, AudioError)]
            parts += [model.voiceprint(each) for each in results if isinstance(each, Analysis)]
        if len(parts) >= (1 if partial_enrolments else len(set(recordings))):
            voiceprints[place] = Voiceprint.pool(parts)
    places = np.array(list(voiceprints), int)
    empty = np.empty((0, model.template_width), np.float32)
    return places, model.templates([*voiceprints.values()]) if voiceprints else empty, failures


def _rate(
    templates: Floats,
    analyse: Analyse,
    rate: Rate[K],
    task: tuple[list[Segment], Integers, Integers],
) -> tuple[Mask, dict[K, Floats | Integers], list[AudioError]]:
    audio, speakers, tests = task
    results = analyse(audio)
    failures = [each for each in results if isinstance(each, AudioError)]
    usable = np.array([isinstance(each, Analysis) for each in results])[tests]
    if not usable.any():
        return usable, {}, failures
    speakers, rows = np.unique(speakers[usable], return_inverse=True)
    tests, columns = np.unique(tests[usable], return_inverse=True)
    wanted = np.zeros((len(speakers), len(tests)), bool)
    wanted[rows, columns] = True
    analyses = [each for test in tests if isinstance(each := results[test], Analysis)]
    needed = templates if len(speakers) == len(templates) else templates[speakers]
    matrices = rate(needed, analyses, wanted)
    return usable, {key: each[rows, columns] for key, each in matrices.items()}, failures


def _score(
    model: Model, templates: Floats, tests: Sequence[Analysis], wanted: Mask
) -> dict[str, Floats | Integers]:
    return dict(zip(("score", "band"), model.score(templates, tests, wanted), strict=True))
