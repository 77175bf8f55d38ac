"""Score normalisation: a score in standard deviations above those of known impostors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from sv_gmm.archive import Arrays
from sv_gmm.arrays import Floats
from sv_gmm.scoring.backend import Backend, Probes
from sv_gmm.scoring.compact import coarsen
from sv_gmm.scoring.evidence import Evidence
from sv_gmm.settings import check_range

PER_VOICE = 2
"""The most recordings that a cohort takes from one voice."""

_MIN_SPREAD = 1e-6


@dataclass(frozen=True, kw_only=True)
class CohortOptions:
    normalisation: Literal["none", "z", "t", "s", "adaptive"] = "adaptive"
    """By the speaker's impostor scores (z), the test's (t), both (s), or both sides' highest."""
    size: int = 400
    top: int = 100
    """How many of the highest scores adaptive S-norm uses."""

    def __post_init__(self) -> None:
        check_range(self, "size", 2, 20_000)
        check_range(self, "top", 2)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Impostors as speakers and as tests. `learnt` is empty where there is no normalisation.

    A side's summary is the mean and standard deviation of its scores against them, as (n, 2).
    """

    options: CohortOptions
    learnt: Arrays

    @classmethod
    def of(cls, voices: Sequence[Evidence], backend: Backend[Any], options: CohortOptions) -> Self:
        if options.normalisation == "none":
            return cls(options, {})
        if backend.symmetric:
            return cls(options, {"templates": coarsen(backend.templates(voices))})
        templates, probes = backend.templates(voices), backend.probes(voices)
        return cls(
            options, {"templates": templates, "rows": probes.rows, "lengths": probes.lengths}
        )

    def summarise_speakers(self, backend: Backend[Any], templates: Floats) -> Floats:
        if not self.learnt:
            return _neutral(len(templates))
        if backend.symmetric:
            return self.summarise_tests(backend, Probes.of_vectors(templates))
        probes = Probes(self.learnt["rows"], self.learnt["lengths"])
        return self._summary(backend.score(templates, probes))

    def summarise_tests(self, backend: Backend[Any], probes: Probes) -> Floats:
        if not self.learnt:
            return _neutral(len(probes))
        return self._summary(backend.score(self.learnt["templates"], probes).T)

    def normalise(self, scores: Floats, speakers: Floats, tests: Floats) -> Floats:
        """`scores` (m, n), given the summaries of their m speakers and n tests."""
        z = (scores - speakers[:, :1]) / speakers[:, 1:]
        t = (scores - tests[:, 0]) / tests[:, 1]
        share_of_z = {"z": 1.0, "t": 0.0}.get(self.options.normalisation, 0.5)
        return share_of_z * z + (1 - share_of_z) * t

    def _summary(self, scores: Floats) -> Floats:
        if self.options.normalisation == "adaptive":
            # People enrol the speakers that they trained on, and nobody is their own impostor.
            skipped = min(PER_VOICE, scores.shape[1] // 4)
            scores = np.sort(scores, axis=1)[:, ::-1][:, skipped : skipped + self.options.top]
        return np.column_stack([scores.mean(axis=1), np.maximum(scores.std(axis=1), _MIN_SPREAD)])


def _neutral(count: int) -> Floats:
    return np.tile([0.0, 1.0], (count, 1))
