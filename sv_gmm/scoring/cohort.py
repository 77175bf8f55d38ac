"""Score normalisation: a score in standard deviations above those of known impostors."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.settings import check_range

T = TypeVar("T")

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
class Cohort(Generic[T]):
    """The same impostors as speakers and as tests."""

    options: CohortOptions
    speakers: Floats
    tests: T

    def summarise(self, scores: Floats) -> Floats:
        """The mean and standard deviation (n, 2) of each row of scores against the impostors."""
        if self.options.normalisation == "adaptive":
            # People enrol the speakers that they trained on, and nobody is their own impostor.
            skipped = min(PER_VOICE, scores.shape[1] // 4)
            scores = np.sort(scores, axis=1)[:, ::-1][:, skipped : skipped + self.options.top]
        return np.column_stack([scores.mean(axis=1), np.maximum(scores.std(axis=1), _MIN_SPREAD)])

    def normalise(self, scores: Floats, speakers: Floats, tests: Floats) -> Floats:
        """`scores` (m, n), given the summaries of their m speakers and n tests."""
        z = (scores - speakers[:, :1]) / speakers[:, 1:]
        t = (scores - tests[:, 0]) / tests[:, 1]
        share_of_z = {"z": 1.0, "t": 0.0}.get(self.options.normalisation, 0.5)
        return share_of_z * z + (1 - share_of_z) * t
