"""Labelled trials with their measures: what calibration is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.corpus.types import Protocol, Trials
from sv_gmm.errors import NoSpeechError
from sv_gmm.failures import settle
from sv_gmm.frontend.batch import BatchAnalyser
from sv_gmm.frontend.features import Features
from sv_gmm.frontend.quality import CONDITIONS
from sv_gmm.model.system import ENROLMENT, TEST, System
from sv_gmm.model.trials import Enrolled, rate_all
from sv_gmm.model.voices import SpeakerModels
from sv_gmm.scoring.calibration import kinds_of
from sv_gmm.scoring.curve import Measures, columns

MAX_TESTS = 12
"""For each speaker whose recordings are cut into trials."""
MIN_SHARE_OF_KIND = 0.25
"""A kind of trial that is rarer in a sample is too odd a part of it to set thresholds on."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Trials from one kind of recording conditions. Speakers go by number."""

    measures: Measures
    enrolled: Integers
    tested: Integers

    def __len__(self) -> int:
        return len(self.enrolled)

    @property
    def is_target(self) -> Mask:
        return np.asarray(self.enrolled == self.tested)

    @property
    def has_both_kinds(self) -> bool:
        return bool(0 < np.count_nonzero(self.is_target) < len(self))

    @property
    def kinds(self) -> Integers:
        return kinds_of(self.conditions(ENROLMENT), self.conditions(TEST))

    def conditions(self, side: str) -> Floats:
        return columns(self.measures, [side + name for name in CONDITIONS])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        names = parts[0].measures
        return cls(
            {name: np.concatenate([each.measures[name] for each in parts]) for name in names},
            np.concatenate([each.enrolled for each in parts]),
            np.concatenate([each.tested for each in parts]),
        )

    def select(self, kept: Mask | Integers) -> Self:
        measures = {name: values[kept] for name, values in self.measures.items()}
        return type(self)(measures, self.enrolled[kept], self.tested[kept])

    def renumbered(self, first: int) -> Self:
        return replace(self, enrolled=self.enrolled + first, tested=self.tested + first)

    def closest_impostors(self, scores: Floats) -> Floats:
        """The higher half of each speaker's impostor scores.

        Half of a mixed group is of the other sex, and a real impostor seldom is.
        """
        scores, speakers = scores[~self.is_target], self.enrolled[~self.is_target]
        groups = (scores[speakers == each] for each in np.unique(speakers))
        return np.concatenate([own[own >= np.median(own)] for own in groups])


def speakers_of(trials: Trials) -> tuple[Integers, Integers]:
    """A speaker's number for each model and each test. Target trials say which go together."""
    from scipy.sparse import coo_array

    from sv_gmm.graphs import linked

    same, n_models = trials.labels(), len(trials.models)
    links = np.column_stack([trials.model_index[same], n_models + trials.test_index[same]])
    numbers = linked(n_models + len(trials.tests), links)
    # Targets across two sessions make two groups of one speaker. They never meet each other, and
    # they meet the same impostors.
    pairs = numbers[trials.model_index[~same]], numbers[n_models + trials.test_index[~same]]
    rivals = coo_array((~same[~same], pairs), shape=(numbers.max() + 1,) * 2).tolil().rows
    firsts: dict[object, int] = {}
    merged = [firsts.setdefault(tuple(each) or place, place) for place, each in enumerate(rivals)]
    numbers = np.array(merged)[numbers]
    return numbers[:n_models], numbers[n_models:]


def measure_protocol(
    system: System, protocol: Protocol, enrolled: Enrolled, analyse: BatchAnalyser
) -> Sample:
    """The trials whose recordings hold speech."""
    measures, done, failures = rate_all(protocol, enrolled, analyse, partial(measure, system))
    # A piece of a recording may well be a pause, but any other failure is the user's to know.
    settle([e for e in enrolled.failures + failures if not isinstance(e, NoSpeechError)], None)
    trials = protocol.trials
    models, tests = speakers_of(trials)
    return Sample(measures, models[trials.model_index], tests[trials.test_index]).select(done)


def measure(
    system: System, speakers: SpeakerModels, tests: Sequence[Features], wanted: Mask
) -> Measures:
    """`System.measure` of some recordings, in the precision that a sample keeps."""
    measures = system.measure(speakers, system.tests(tests), wanted)
    return {name: each.astype(np.float32, copy=False) for name, each in measures.items()}
