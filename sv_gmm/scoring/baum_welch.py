"""Baum-Welch statistics of many voices at once: what every embedding is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.statistics import Statistics
from sv_gmm.scoring.labelled import sums_by


@dataclass(frozen=True, eq=False)
class BaumWelch:
    """Zero- and first-order statistics of n voices, (n, K, 1) and (n, K, D), in float32.

    `first` is taken about the background's means, in units of its standard deviations.
    """

    occupancy: Floats
    first: Floats

    @classmethod
    def of(cls, voices: Sequence[Statistics], background: Mixture) -> Self:
        dimension = background.dimension
        occupancy = np.array([each.moments[:, :1] for each in voices], np.float32)
        first = np.array([each.moments[:, 1 : 1 + dimension] for each in voices], np.float32)
        first -= occupancy * (background.means - background.centres).astype(np.float32)
        first /= np.sqrt(background.variances, dtype=np.float32)
        return cls(occupancy, first)

    def __len__(self) -> int:
        return len(self.first)

    def adapted(self, relevance: float) -> Floats:
        """How far MAP moves each mean, (n, K, D)."""
        return self.first / (self.occupancy + relevance)

    def less(self, shifts: Floats) -> Self:
        """The statistics with the means moved by `shifts` (n, K, D)."""
        return replace(self, first=self.first - self.occupancy * shifts)

    def totals_by(self, labels: Integers) -> Self:
        """For each voice, the sum over the voices that share its label."""
        return type(self)(sums_by(labels, self.occupancy), sums_by(labels, self.first))
