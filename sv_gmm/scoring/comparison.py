"""Ways to compare two vectors. Each gives speakers and tests forms whose product is the score."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.scoring.algebra import discriminants, unit
from sv_gmm.scoring.labelled import Labelled


@dataclass(frozen=True, eq=False)
class InnerProduct:
    def speakers(self, vectors: Floats) -> Floats:
        return vectors

    tests = speakers


@dataclass(frozen=True, eq=False)
class Cosine:
    def speakers(self, vectors: Floats) -> Floats:
        return unit(vectors)

    tests = speakers


@dataclass(frozen=True, eq=False)
class Plda:
    """Two-covariance PLDA, whose score is a log-likelihood ratio.

    Along each of the `axes` (columns), the variance is 1 within speakers and `ratios` between them.
    """

    mean: Floats
    axes: Floats
    ratios: Floats

    @classmethod
    def fit(cls, segments: Labelled[Floats]) -> Self:
        vectors, speakers = segments.gathered()
        return cls(vectors.mean(axis=0), *discriminants(vectors, speakers))

    def speakers(self, vectors: Floats) -> Floats:
        aligned, own = self._aligned(vectors)
        return np.column_stack([aligned * self._cross, own, np.ones(len(own))])

    def tests(self, vectors: Floats) -> Floats:
        aligned, own = self._aligned(vectors)
        return np.column_stack([aligned, np.ones(len(own)), own])

    @property
    def _cross(self) -> Floats:
        return self.ratios / (2 * self.ratios + 1)

    def _aligned(self, vectors: Floats) -> tuple[Floats, Floats]:
        """The vectors along the axes, and the part of the score that each gives alone."""
        aligned, ratios = (vectors - self.mean) @ self.axes, self.ratios
        constant = (np.log1p(ratios) - 0.5 * np.log1p(2 * ratios)).sum()
        return aligned, 0.5 * (constant - aligned**2 @ (self._cross * ratios / (ratios + 1)))


Comparison: TypeAlias = InnerProduct | Cosine | Plda
