"""Factor analysis of statistics: the means move by `loadings @ w`, with w standard normal.

Kenny, Boulianne and Dumouchel (2005). i-vectors and ISV differ in which statistics they give it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sv_gmm.arrays import Floats, Integers, Rng
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.progress import track
from sv_gmm.scoring.algebra import flat
from sv_gmm.scoring.baum_welch import BaumWelch
from sv_gmm.scoring.labelled import Labelled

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

    def __call__(self, statistics: BaumWelch) -> Floats:
        """The posterior means of w, (n, R): i-vectors, if the subspace holds all variability."""
        projections = self._projections(statistics)[..., None]
        return np.concatenate(
            [
                np.linalg.solve(self._precisions(statistics.occupancy[block]), projections[block])
                for block in self._blocks(len(statistics))
            ]
        )[..., 0]

    def shifts(self, statistics: BaumWelch) -> Floats:
        """How far the factors that best explain `statistics` move the means, (n, K, D)."""
        return np.tensordot(self(statistics), self.loadings, axes=(1, 2))

    def expectations(self, statistics: BaumWelch) -> list[Floats]:
        """The sums that an EM step needs: of N E[ww'], of F E[w]', of E[ww'], and their count."""
        n_components = len(self.loadings)
        weighted = np.zeros((n_components, self.rank**2), np.float32)
        total = np.zeros((self.rank, self.rank))
        factors = self._projections(statistics)
        for block in self._blocks(len(statistics)):
            squares = np.linalg.inv(self._precisions(statistics.occupancy[block]))
            factors[block] = (squares @ factors[block, :, None])[..., 0]
            squares += factors[block, :, None] * factors[block, None, :]
            weighted += statistics.occupancy[block, :, 0].T @ flat(squares)
            total += squares.sum(axis=0)
        return [
            weighted,
            flat(statistics.first).T @ factors,
            total,
            np.array(float(len(statistics))),
        ]

    def _projections(self, statistics: BaumWelch) -> Floats:
        return flat(statistics.first) @ self.loadings.reshape(-1, self.rank)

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
    segments: Labelled[BaumWelch],
    background: Mixture,
    rng: Rng,
    *,
    rank: int,
    iterations: int,
    residual: Callable[[Subspace, BaumWelch, Integers], BaumWelch] | None = None,
) -> Subspace:
    """EM from random loadings. `residual` picks the part of the statistics to explain."""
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
    residual: Callable[[Subspace, BaumWelch, Integers], BaumWelch] | None,
    statistics: BaumWelch,
    speakers: Integers,
) -> list[Floats]:
    return subspace.expectations(
        residual(subspace, statistics, speakers) if residual else statistics
    )
