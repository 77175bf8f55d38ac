"""A mixture's parameters, and the densities and posteriors that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.mixture.covariances import DIAGONAL, Structure

# exp() is slow where it underflows, and a posterior of e^-45 is lost in a float64 sum anyway.
_NEGLIGIBLE_NATS = 45.0
_BLOCK_ELEMENTS = 1 << 19


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weights (K,), means (K, D) and covariances shaped as `structure` says. Never mutated."""

    weights: Floats
    means: Floats
    covariances: Floats
    structure: Structure = DIAGONAL

    @property
    def n_components(self) -> int:
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return int(self.means.shape[1])

    @property
    def variances(self) -> Floats:
        """The covariances' diagonals, (K, D)."""
        return self.structure.variances(self.covariances, (self.n_components, self.dimension))

    @cached_property
    def origin(self) -> Floats:
        """The mixture's mean (D,). Rows are taken about it, so float32 holds far from zero."""
        return (self.weights @ self.means).astype(np.float32).astype(np.float64)

    def coefficients_about(self, origin: Floats) -> Floats:
        """(K, 1 + D + P): times the terms of a row, log(weight * density) of each component."""
        means = self.means - origin
        log_determinants, linear, quadratic = self.structure.natural(means, self.covariances)
        constants = np.log(self.weights) - 0.5 * (
            self.dimension * np.log(2 * np.pi) + log_determinants + (linear * means).sum(axis=1)
        )
        return np.column_stack([constants, linear, quadratic])

    @cached_property
    def _coefficients(self) -> dict[np.dtype[np.floating], Floats]:
        exact = self.coefficients_about(self.origin)
        return {np.dtype(dtype): exact.astype(dtype) for dtype in (np.float32, np.float64)}

    @property
    def n_terms(self) -> int:
        return 1 + self.dimension + self.structure.n_products(self.dimension)

    def blocks(self, n_rows: int) -> list[slice]:
        """Runs of rows short enough that their terms and posteriors stay in the cache."""
        step = max(64, _BLOCK_ELEMENTS // (self.n_components + 2 * self.n_terms))
        return [slice(start, start + step) for start in range(0, n_rows, step)]

    def terms(self, rows: Floats) -> Floats:
        """[1, x, products of x] about the origin, as (1 + D + P, n), for rows (n, D)."""
        terms = np.empty((self.n_terms, len(rows)), rows.dtype)
        terms[0] = 1
        columns = terms[1 : 1 + self.dimension]
        np.subtract(rows.T, self.origin.astype(rows.dtype)[:, None], out=columns)
        self.structure.write_products(columns, terms[1 + self.dimension :])
        return terms

    def log_joint(self, terms: Floats) -> Floats:
        """log(weight * density) of each component and row, (K, n)."""
        return self._coefficients[terms.dtype] @ terms

    def log_density(self, rows: Floats) -> Floats:
        """The log density of each row, (n,)."""
        densities = np.empty(len(rows))
        for block in self.blocks(len(rows)):
            _, densities[block] = exponentiate(self.log_joint(self.terms(rows[block])))
        return densities


def exponentiate(log_joint: Floats) -> tuple[Floats, Floats]:
    """Overwrite `log_joint` (K, ...) with unnormalised posteriors.

    Returns their sums over components, and the log densities.
    """
    peak = log_joint.max(axis=0)
    log_joint -= peak
    np.maximum(log_joint, -_NEGLIGIBLE_NATS, out=log_joint)
    totals = np.exp(log_joint, out=log_joint).sum(axis=0)
    return totals, peak + np.log(totals)
