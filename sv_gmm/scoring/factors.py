"""Factor analysis of statistics: the means move by `loadings @ w`, with w standard normal.

Kenny, Boulianne and Dumouchel (2005). i-vectors and ISV differ in which offsets they give it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.progress import track
from sv_gmm.scoring.backend import flat
from sv_gmm.scoring.evidence import Offsets, Segments

_START_SCALE = 0.3
_RIDGE = 1e-3
_BLOCK_ELEMENTS = 1 << 23


@dataclass(frozen=True, eq=False)
class Subspace:
    """`loadings` are (K, D, R), in units of standard deviations."""

    loadings: Floats

    @property
    def rank(self) -> int:
        return int(self.loadings.shape[2])

    def factors(self, offsets: Offsets) -> Floats:
        """The posterior means of w, (n, R)."""
        projections = self._projections(offsets)[..., None]
        return np.concatenate(
            [
                np.linalg.solve(self._precisions(offsets.occupancy[block]), projections[block])
                for block in self._blocks(len(offsets))
            ]
        )[..., 0]

    def shifts(self, offsets: Offsets) -> Floats:
        """How far the factors that best explain `offsets` move the means, (n, K, D)."""
        return np.tensordot(self.factors(offsets), self.loadings, axes=(1, 2))

    def expectations(self, offsets: Offsets) -> list[Floats]:
        """The sums that an EM step needs: of N E[ww'], of F E[w]', of E[ww'], and their count."""
        n_components = len(self.loadings)
        weighted = np.zeros((n_components, self.rank**2), np.float32)
        total = np.zeros((self.rank, self.rank))
        factors = self._projections(offsets)
        for block in self._blocks(len(offsets)):
            squares = np.linalg.inv(self._precisions(offsets.occupancy[block]))
            factors[block] = (squares @ factors[block, :, None])[..., 0]
            squares += factors[block, :, None] * factors[block, None, :]
            weighted += offsets.occupancy[block, :, 0].T @ flat(squares)
            total += squares.sum(axis=0)
        return [weighted, flat(offsets.first).T @ factors, total, np.array(float(len(offsets)))]

    def _projections(self, offsets: Offsets) -> Floats:
        return flat(offsets.first) @ self.loadings.reshape(-1, self.rank)

    def _precisions(self, occupancy: Floats) -> Floats:
        data = (occupancy[..., 0] @ self._grams).reshape(-1, self.rank, self.rank)
        return data + np.eye(self.rank, dtype=np.float32)

    def _blocks(self, count: int) -> list[slice]:
        step = max(1, _BLOCK_ELEMENTS // self.rank**2)
        return [slice(start, start + step) for start in range(0, count, step)]

    @cached_property
    def _grams(self) -> Floats:
        return flat(self.loadings.swapaxes(1, 2) @ self.loadings)


def train_subspace(
    segments: Segments,
    background: Mixture,
    rng: np.random.Generator,
    *,
    rank: int,
    iterations: int,
    residual: Callable[[Subspace, Offsets, Integers], Offsets] | None = None,
) -> Subspace:
    """EM from random loadings. `residual` picks the part of the offsets that is to be explained."""
    shape = (background.n_components, background.dimension, rank)
    subspace = Subspace(rng.standard_normal(shape, np.float32) * (_START_SCALE / rank**0.5))
    for _ in track(range(iterations), "Subspace", iterations):
        weighted, cross, total, count = segments.total(partial(_expect, subspace, residual))
        squares = weighted.reshape(-1, rank, rank) + _RIDGE * np.eye(rank)
        loadings = np.linalg.solve(squares, cross.reshape(shape).swapaxes(1, 2)).swapaxes(1, 2)
        # Minimum divergence: absorbing the factors' spread saves most of the iterations.
        subspace = Subspace((loadings @ np.linalg.cholesky(total / count)).astype(np.float32))
    return subspace


def _expect(
    subspace: Subspace,
    residual: Callable[[Subspace, Offsets, Integers], Offsets] | None,
    offsets: Offsets,
    speakers: Integers,
) -> list[Floats]:
    return subspace.expectations(residual(subspace, offsets, speakers) if residual else offsets)
