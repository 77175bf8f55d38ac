"""A mixture's parameters, and the densities and posteriors that they give.

Log densities are one matrix product with the terms [1, x, products of x] about a shared origin.
That subtracts large numbers when a component is narrow and far from the origin, so a mixture
measures its own `cancellation` and moves to float64, and then to a centre for each component,
before the answer is lost.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from sv_gmm.arrays import Floats, Integers, Rng
from sv_gmm.errors import DataError
from sv_gmm.mixture.covariances import DIAGONAL, Structure
from sv_gmm.parallel import thread_map

T = TypeVar("T")
Precision: TypeAlias = type[np.float32] | type[np.float64]

NEGLIGIBLE_NATS = 45.0
"""exp() is slow where it underflows, and a posterior of e^-45 is lost in a float64 sum anyway."""
BLAS_STEP = 8
"""BLAS multiplies this many rows at once, and a remainder more slowly."""
NO_VARIANCE = (
    "a component has no variance in some direction, as on repeated rows or a constant column; "
    "regularise the covariances (reg_covar above zero)"
)

_UNDERFLOW_NATS = 690.0
_FLOAT32_VARIANCES = (1e-24, 1e24)
_BLOCK_ELEMENTS = 1 << 19
_BLOCK_ROWS = (512, 8192)
"""The least and the most. Between short calls, threads would queue for the GIL."""
_MAX_BLOCKS_PER_TASK = 8
_MIN_THREADED_ELEMENTS = 1 << 22
"""Less work than this does not repay the start of threads."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weights (K,), means (K, D) and covariances shaped as `structure` says. Never mutated."""

    weights: Floats
    means: Floats
    covariances: Floats
    structure: Structure = DIAGONAL
    expected_cancellation: float = field(default=0.0, kw_only=True)
    """Asks for more careful arithmetic than these parameters need, for a narrower successor."""

    @property
    def n_components(self) -> int:
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return int(self.means.shape[1])

    @property
    def n_terms(self) -> int:
        return 1 + self.dimension + self.structure.n_products(self.dimension)

    @property
    def n_parameters(self) -> int:
        """How many numbers are free."""
        covariances = self.structure.n_parameters(self.n_components, self.dimension)
        return self.n_components - 1 + self.means.size + covariances

    def untie(self, matrices: Floats) -> Floats:
        """Matrices shaped like the covariances, as one for each component."""
        return self.structure.untie(matrices, (self.n_components, self.dimension))

    @cached_property
    def variances(self) -> Floats:
        """The covariances' diagonals, (K, D)."""
        return self.structure.diagonals(self.untie(self.covariances))

    @cached_property
    def whiteners(self) -> Floats:
        """The precisions' upper Cholesky factors, shaped like the covariances."""
        try:
            return self.structure.whitener(self.covariances)
        except np.linalg.LinAlgError as error:
            raise DataError(NO_VARIANCE) from error

    @cached_property
    def precisions(self) -> Floats:
        """The covariances' inverses."""
        return self.structure.square(self.whiteners)

    @cached_property
    def _untied_precisions(self) -> Floats:
        return self.untie(self.precisions)

    @cached_property
    def origin(self) -> Floats:
        """The mixture's mean (D,). Rows are taken about it, so float32 holds far from zero."""
        largest = np.finfo(np.float32).max
        mean: Floats = (self.weights @ self.means).clip(-largest, largest)
        return mean.astype(np.float32).astype(np.float64)

    def cancellation_about(self, centres: Floats) -> float:
        """By what factor products about `centres` exceed the variances that they must resolve."""
        squares = self.variances + (self.means - centres) ** 2
        ratios = squares * self.structure.diagonals(self._untied_precisions)
        # Rounding errors in different columns add in quadrature.
        return float(np.square(np.minimum(ratios, 1e100)).sum(axis=1).max() ** 0.5)

    @cached_property
    def cancellation(self) -> float:
        return max(self.cancellation_about(self.origin), self.expected_cancellation)

    def max_cancellation(self, precision: Precision) -> float:
        """What leaves about three digits of a variance in float32, and six in float64."""
        return min(400.0 * self.dimension, 2e4) if precision == np.float32 else 1e10

    @cached_property
    def shares_origin(self) -> bool:
        """Whether rows are expanded into terms once, or taken about each mean in turn.

        The second is exact for any mixture, and the cheaper for a few large matrices.
        """
        break_even = 3 * self.n_components * (self.dimension + 10)  # Measured, in products.
        cheaper = self.structure.n_products(self.dimension) <= break_even
        return cheaper and self.cancellation <= self.max_cancellation(np.float64)

    @property
    def centres(self) -> Floats:
        """What statistics are taken about: the origin (D,), or else the means (K, D)."""
        return self.origin if self.shares_origin else self.means

    def precision_for(self, rows: Floats) -> Precision:
        """float32 if the rows are, and if it is enough."""
        return np.float32 if rows.dtype == np.float32 and self._fits_float32 else np.float64

    @cached_property
    def _fits_float32(self) -> bool:
        least, most = _FLOAT32_VARIANCES
        in_range = bool(least < self.variances.min() and self.variances.max() < most)
        return in_range and self.cancellation <= self.max_cancellation(np.float32)

    @cached_property
    def log_peaks(self) -> Floats:
        """log(weight * density) of each component at its own mean."""
        scales = self.structure.diagonals(self.untie(self.whiteners))
        log_weights = np.log(np.maximum(self.weights, np.finfo(np.float64).tiny))
        peaks: Floats = log_weights + np.log(scales).sum(axis=1)
        return peaks - 0.5 * self.dimension * float(np.log(2 * np.pi))

    def coefficients_about(self, origin: Floats) -> Floats:
        """(K, 1 + D + P): times the terms of a row, log(weight * density) of each component."""
        means = self.means - origin
        precisions = self._untied_precisions
        linear = self.structure.multiply(means[:, None], precisions)[:, 0]
        constants = self.log_peaks - 0.5 * (linear * means).sum(axis=1)
        quadratic = -0.5 * self.structure.quadratic_form(precisions)
        return np.concatenate([constants[:, None], linear, quadratic], axis=1)

    @cached_property
    def _coefficients(self) -> Floats:
        return self.coefficients_about(self.origin)

    @cached_property
    def _coefficients32(self) -> Floats:
        return self._coefficients.astype(np.float32)

    def blocks(self, n_rows: int, *, start: int = 0) -> list[slice]:
        """Runs of rows short enough that their terms and posteriors stay in the cache."""
        least, most = _BLOCK_ROWS
        width = self.n_components + 2 * (self.n_terms if self.shares_origin else 2 * self.dimension)
        step = min(max(_BLOCK_ELEMENTS // width, least), most)
        return [slice(first, first + step) for first in range(start, n_rows, step)]

    def tasks(self, n_rows: int, blocks: list[T]) -> list[list[T]]:
        """The blocks, in a thread's worth at a time. The same for any number of threads."""
        if n_rows * (self.n_components + self.n_terms) < _MIN_THREADED_ELEMENTS:
            return [blocks]
        step = min(max(len(blocks) // 4, 1), _MAX_BLOCKS_PER_TASK)
        return [blocks[start : start + step] for start in range(0, len(blocks), step)]

    def terms(self, rows: Floats, precision: Precision | None = None, *, spare: int = 0) -> Floats:
        """[1, x, products of x] about the origin, as (1 + D + P + spare, n), for rows (n, D)."""
        terms = np.empty((self.n_terms + spare, len(rows)), precision or rows.dtype)
        terms[0], terms[self.n_terms :] = 1, 0
        columns = terms[1 : 1 + self.dimension]
        np.subtract(rows.T, self.origin.astype(terms.dtype)[:, None], out=columns)
        self.structure.write_products(columns, terms[1 + self.dimension : self.n_terms])
        return terms

    def log_joint(self, terms: Floats, lists: Integers | None = None) -> Floats:
        """log(weight * density) of each component and row, (K, n).

        With `lists` (G, C) of components for a stack of G groups' terms, it is (G, C, n).
        """
        coefficients = self._coefficients32 if terms.dtype == np.float32 else self._coefficients
        return (coefficients if lists is None else coefficients.take(lists, axis=0)) @ terms

    def deviations(self, rows: Floats, component: int, precision: Precision) -> Floats:
        """`rows` (n, D) less a component's mean, rounded only after the subtraction."""
        mean = self.means[component]
        rounded = mean.astype(precision)
        deviations: Floats = np.subtract(rows, rounded, dtype=precision)
        if precision == np.float32:
            deviations -= (mean - rounded).astype(precision)
        return deviations

    def log_joint_of(self, rows: Floats, precision: Precision) -> Floats:
        """`log_joint` for rows (n, D), about whichever `centres` the mixture needs."""
        if self.shares_origin:
            return self.log_joint(self.terms(rows, precision))
        distances = np.empty((self.n_components, len(rows)), precision)
        for component, whitener in enumerate(self.untie(self.whiteners)):
            deviations = self.deviations(rows, component, precision)
            white = self.structure.whiten(deviations, whitener.astype(precision, copy=False))
            np.vecdot(white, white, out=distances[component])
        distances *= -0.5
        distances += self.log_peaks[:, None]
        return distances

    def evaluate(
        self,
        rows: Floats,
        summarise: Callable[[Floats], NDArray[Any]],
        out: NDArray[Any],
        precision: Precision,
    ) -> NDArray[Any]:
        """Fill `out` (n, ...) with what `summarise` makes of each block's log joint."""

        def fill(blocks: list[slice]) -> None:
            for block in blocks:
                out[block] = summarise(self.log_joint_of(rows[block], precision))

        for _ in thread_map(fill, self.tasks(len(rows), self.blocks(len(rows)))):
            pass
        return out

    def log_density(self, rows: Floats, precision: Precision | None = None) -> Floats:
        """The log density of each row, (n,)."""
        precision = precision or self.precision_for(rows)
        densities = np.empty(len(rows))
        return self.evaluate(rows, lambda joint: exponentiate(joint)[1], densities, precision)

    def posteriors(self, rows: Floats) -> Floats:
        """Each component's posterior (n, K) in float64, with small ones kept for their logs."""

        def normalise(log_joint: Floats) -> Floats:
            totals, _ = exponentiate(log_joint, negligible=_UNDERFLOW_NATS)
            return (log_joint / totals).T

        return self.evaluate(rows, normalise, np.empty((len(rows), self.n_components)), np.float64)

    def draw(self, counts: Integers, rng: Rng) -> Floats:
        """`counts[k]` random rows from each component in turn."""
        roots = self.untie(self.structure.root(self.covariances))
        return np.concatenate(
            [
                mean + self.structure.multiply(rng.standard_normal((count, self.dimension)), root)
                for count, mean, root in zip(counts, self.means, roots, strict=True)
            ]
        )


def exponentiate(
    log_joint: Floats, *, negligible: float = NEGLIGIBLE_NATS
) -> tuple[Floats, Floats]:
    """Overwrite `log_joint` (K, ...) with unnormalised posteriors.

    Returns their sums over components, and the log densities.
    """
    peak = log_joint.max(axis=0)
    log_joint -= peak
    log_joint.clip(-negligible, 0, out=log_joint)  # Vectorised, as maximum() with a scalar is not.
    totals = np.exp(log_joint, out=log_joint).sum(axis=0)
    return totals, peak + np.log(totals)
