"""Sufficient statistics, and the one kernel that gathers them."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.mixture.covariances import Structure
from sv_gmm.mixture.parameters import BLAS_STEP, NEGLIGIBLE_NATS, Mixture, Precision, exponentiate
from sv_gmm.mixture.shortlists import Shortlists
from sv_gmm.parallel import thread_map

Block: TypeAlias = tuple[slice | Integers, Integers | None]
"""Some rows, and their groups' shortlists if they have any."""

_NEGLIGIBLE_POSTERIOR = 2 * np.exp(-NEGLIGIBLE_NATS)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Posterior-weighted sums of rows, about the centres of the mixture that gathered them.

    `moments` is (K, 1 + D + P): occupancy, first moments, second moments, or (K, 1 + D) without
    the last. Statistics from one mixture add with `+`, which keeps the moments that both have.
    """

    moments: Floats
    dimension: int
    log_likelihood: float = 0.0
    precision: Precision = np.float64
    """That of the products; the sums are float64."""

    @property
    def occupancy(self) -> Floats:
        return self.moments[:, 0]

    @property
    def first(self) -> Floats:
        return self.moments[:, 1 : 1 + self.dimension]

    @property
    def second(self) -> Floats:
        if self.moments.shape[1] == 1 + self.dimension:
            raise ValueError("these statistics were gathered without second moments")
        return self.moments[:, 1 + self.dimension :]

    @property
    def count(self) -> float:
        """The number of rows, or their total weight."""
        return float(self.occupancy.sum())

    def __add__(self, other: "Statistics") -> "Statistics":
        width = min(self.moments.shape[1], other.moments.shape[1])
        return Statistics(
            np.add(self.moments[:, :width], other.moments[:, :width], dtype=np.float64),
            self.dimension,
            self.log_likelihood + other.log_likelihood,
            self.precision if self.precision == other.precision else np.float32,
        )


def accumulate(
    mixture: Mixture,
    rows: Floats,
    row_weights: Floats | None = None,
    *,
    second_order: bool = True,
    shortlists: Shortlists | None = None,
) -> Statistics:
    """The statistics of `rows` (n, D): float32 products where they suffice, sums in float64.

    Only covariances need the `second_order` moments. With `shortlists` that were chosen for these
    rows, each row is shared among the components on its list alone.
    """
    width = mixture.n_terms if second_order else 1 + mixture.dimension
    precision = mixture.precision_for(rows)
    # Weights of any size must not underflow or overflow float32.
    unit = 1.0 if row_weights is None else float(row_weights.max(initial=0)) or 1.0

    def accumulate_blocks(blocks: list[Block]) -> Statistics:
        moments = np.zeros((mixture.n_components, width))
        log_likelihood = 0.0
        for block, lists in blocks:
            weights = 1.0 if row_weights is None else row_weights[block] / unit
            some = _select(rows, block)
            if mixture.shares_origin:
                log_densities = _about_origin(mixture, some, weights, precision, moments, lists)
            else:
                log_densities = _about_means(mixture, some, weights, precision, moments)
            log_likelihood += float((weights * log_densities).sum(dtype=np.float64))
        moments *= unit
        return Statistics(moments, mixture.dimension, unit * log_likelihood, precision)

    blocks: list[Block] = [*shortlists.blocks] if shortlists else []
    covered = shortlists.groups.size if shortlists else 0
    blocks += [(block, None) for block in mixture.blocks(len(rows), start=covered)]
    return reduce(operator.add, thread_map(accumulate_blocks, mixture.tasks(len(rows), blocks)))


def weighted_moments(deviations: Floats, weights: Floats, structure: Structure) -> Floats:
    """One component's moments (1 + D + P,) from `deviations` (n, D), which it overwrites."""
    roots = np.sqrt(weights).astype(deviations.dtype, copy=False)
    deviations *= roots[:, None]
    return np.concatenate([[weights.sum()], roots @ deviations, structure.scatter(deviations)])


def _select(rows: Floats, block: slice | Integers) -> Floats:
    # take() is three times as quick as indexing, but first copies all of a strided array.
    if isinstance(block, slice) or not rows.flags.c_contiguous:
        return rows[block]
    return rows.take(block, axis=0)


def _about_origin(
    mixture: Mixture,
    rows: Floats,
    weights: Floats | float,
    precision: Precision,
    moments: Floats,
    lists: Integers | None,
) -> Floats:
    """Add a block to `moments`, and return its log densities.

    With `lists` (G, C), the rows are G equal groups, and each product is a stack of G.
    """
    width = moments.shape[1]
    padded = width + -width % BLAS_STEP if width > BLAS_STEP else width
    terms = mixture.terms(rows, precision, spare=max(0, padded - mixture.n_terms))
    if lists is not None:
        terms = terms.reshape(len(terms), len(lists), -1).swapaxes(0, 1)
    posteriors = mixture.log_joint(terms[..., : mixture.n_terms, :], lists)
    totals, log_densities = exponentiate(posteriors.swapaxes(0, -2))
    terms = terms[..., :padded, :]
    scales: Floats = (weights / totals.ravel()).astype(precision, copy=False)
    # Either factor of the product can carry the normalisation, so the smaller does.
    smaller = min(terms, posteriors, key=np.size)
    smaller *= scales.reshape(totals.shape)[..., None, :]
    sums = (posteriors @ terms.mT)[..., :width]
    if lists is None:
        moments += sums
    else:
        for components, own in zip(lists, sums.astype(np.float64), strict=True):
            moments[components] = np.add(own, moments.take(components, axis=0), out=own)
    return log_densities.ravel()


def _about_means(
    mixture: Mixture, rows: Floats, weights: Floats | float, precision: Precision, moments: Floats
) -> Floats:
    """Add a block to `moments`, and return its log densities."""
    posteriors = mixture.log_joint_of(rows, precision)
    totals, log_densities = exponentiate(posteriors)
    scales = weights / totals
    for component, posterior in enumerate(posteriors):
        # Times a distance squared, even a clamped posterior could swamp a narrow component.
        near = np.flatnonzero(posterior > _NEGLIGIBLE_POSTERIOR)
        deviations = mixture.deviations(rows[near], component, precision)
        shares = posterior[near] * scales[near]
        gathered = weighted_moments(deviations, shares, mixture.structure)
        moments[component] += gathered[: moments.shape[1]]
    return log_densities
