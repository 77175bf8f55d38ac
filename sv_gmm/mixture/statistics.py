"""Sufficient statistics, and the one kernel that gathers them."""

import operator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.mixture.parameters import Mixture, exponentiate
from sv_gmm.parallel import thread_map

_BLOCKS_PER_TASK = 8


@dataclass(frozen=True, eq=False)
class Statistics:
    """Posterior-weighted sums of rows, about the origin of the mixture that gathered them.

    `moments` is (K, 1 + D + P): occupancy, first moments, second moments. Statistics from one
    mixture add with `+`.
    """

    moments: Floats
    dimension: int
    log_likelihood: float = 0.0

    @property
    def occupancy(self) -> Floats:
        return self.moments[:, 0]

    @property
    def first(self) -> Floats:
        return self.moments[:, 1 : 1 + self.dimension]

    @property
    def second(self) -> Floats:
        return self.moments[:, 1 + self.dimension :]

    @property
    def count(self) -> float:
        """The number of rows, or their total weight."""
        return float(self.occupancy.sum())

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            np.add(self.moments, other.moments, dtype=np.float64),
            self.dimension,
            self.log_likelihood + other.log_likelihood,
        )


def accumulate(mixture: Mixture, rows: Floats, row_weights: Floats | None = None) -> Statistics:
    """The statistics of `rows` (n, D): products in the rows' precision, sums in float64."""

    def accumulate_blocks(blocks: list[slice]) -> Statistics:
        moments = np.zeros((mixture.n_components, mixture.n_terms))
        log_likelihood = 0.0
        for block in blocks:
            terms = mixture.terms(rows[block])
            posteriors = mixture.log_joint(terms)
            totals, log_densities = exponentiate(posteriors)
            weights = np.ones_like(totals) if row_weights is None else row_weights[block]
            # Normalising the terms costs less than normalising the posteriors.
            terms *= (weights / totals).astype(terms.dtype)
            moments += posteriors @ terms.T
            log_likelihood += float((weights * log_densities).sum(dtype=np.float64))
        return Statistics(moments, mixture.dimension, log_likelihood)

    blocks = mixture.blocks(len(rows))
    starts = range(0, max(len(blocks), 1), _BLOCKS_PER_TASK)
    tasks = (blocks[start : start + _BLOCKS_PER_TASK] for start in starts)
    return reduce(operator.add, thread_map(accumulate_blocks, tasks))
