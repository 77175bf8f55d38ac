"""Expectation-maximisation: the update rule and the one loop that applies it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self, TypeAlias

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.mixture.covariances import Structure
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.shortlists import choose_shortlists, has_drifted
from sv_gmm.mixture.splitting import keep_components, split_heaviest
from sv_gmm.mixture.statistics import Statistics, accumulate

Gather: TypeAlias = Callable[[Mixture], Statistics]
"""One pass over the data, wherever it lives."""

_TINY = 1e-100
_CANCELLATION_SLACK = 2


@dataclass(frozen=True, kw_only=True)
class EmOptions:
    """When to stop, and what keeps components from collapsing."""

    max_iterations: int = 20
    tolerance: float = 1e-3
    """Stop once the log-likelihood per row changes by less."""
    variance_floor: float = 1e-3
    """As a fraction of the data's variance in each dimension."""
    ridge: float = 1e-10
    """Added to every variance."""
    min_occupancy: float = 3.0
    """A component with fewer rows is replaced by half of the heaviest."""


@dataclass(frozen=True)
class Step:
    """The mixture after an iteration, and the log-likelihood per row before it."""

    mixture: Mixture
    log_likelihood: float
    converged: bool


@dataclass
class Shortlisted:
    """A `Gather` on shortlists, which it renews whenever EM has moved away from them.

    `prepare` chooses shortlists under a mixture, and returns the `Gather` that uses them.
    `anchor` is the mixture that they were last chosen under: to resume a run, give its own.
    """

    prepare: Callable[[Mixture], Gather]
    anchor: Mixture | None = None
    _gather: Gather | None = field(default=None, init=False)

    @classmethod
    def over(cls, rows: Floats, row_weights: Floats | None = None) -> Self:
        """For one run of EM on `rows` (n, D)."""

        def prepare(anchor: Mixture) -> Gather:
            shortlists = choose_shortlists(anchor, rows)
            return partial(accumulate, rows=rows, row_weights=row_weights, shortlists=shortlists)

        return cls(prepare)

    def __call__(self, mixture: Mixture) -> Statistics:
        if self.anchor is None or has_drifted(self.anchor, mixture):
            self.anchor, self._gather = mixture, None
        self._gather = self._gather or self.prepare(self.anchor)
        return self._gather(mixture)


def iterate(
    mixture: Mixture, gather: Gather, options: EmOptions, *, previous: float = -np.inf
) -> Iterator[Step]:
    """Yield each iteration of EM from `mixture`, until it converges or runs out.

    To resume a run, give its last log-likelihood as `previous`.
    """
    for _ in range(options.max_iterations):
        mixture, statistics = update(mixture, gather, partial(maximise, options=options))
        log_likelihood = statistics.log_likelihood / statistics.count
        converged = abs(log_likelihood - previous) < options.tolerance
        yield Step(mixture, log_likelihood, converged)
        if converged:
            return
        previous = log_likelihood


def fit(mixture: Mixture, gather: Gather, options: EmOptions) -> Mixture:
    """The mixture at the end of EM."""
    for step in iterate(mixture, gather, options):
        mixture = step.mixture
    return mixture


def update(
    mixture: Mixture, gather: Gather, rule: Callable[[Mixture, Statistics], Mixture]
) -> tuple[Mixture, Statistics]:
    """Gather statistics and apply `rule` to them.

    If the result is too narrow for the arithmetic that suited `mixture`, gather again more exactly.
    """
    while True:
        statistics = gather(mixture)
        updated = rule(mixture, statistics)
        cancellation = updated.cancellation_about(mixture.centres)
        limit = _CANCELLATION_SLACK * mixture.max_cancellation(statistics.precision)
        most_exact = statistics.precision == np.float64 and not mixture.shares_origin
        if most_exact or not cancellation > limit:
            return updated, statistics
        mixture = replace(mixture, expected_cancellation=cancellation)


def maximise(mixture: Mixture, statistics: Statistics, options: EmOptions) -> Mixture:
    """The parameters under which the statistics, gathered with `mixture`, are likeliest."""
    return estimate(statistics, mixture.centres, mixture.structure, options)


def estimate(
    statistics: Statistics, centres: Floats, structure: Structure, options: EmOptions
) -> Mixture:
    """The likeliest parameters for statistics about `centres`, floored and with none starved."""
    occupancy = statistics.occupancy + _TINY * statistics.count
    weights = occupancy / occupancy.sum()
    shifts = statistics.first / occupancy[:, None]
    means = shifts + centres
    scatter = statistics.second / occupancy[:, None] - structure.products(shifts)
    untied = structure.unpack(scatter, statistics.dimension)
    data_variance = weights @ (structure.diagonals(untied) + (means - weights @ means) ** 2)
    floor = options.variance_floor * np.maximum(data_variance, 0)
    covariances = structure.regularise(structure.tie(untied, weights), floor, options.ridge)
    updated = Mixture(weights, means, covariances, structure)
    fed = occupancy >= min(options.min_occupancy, occupancy.mean() / 2)
    if fed.all():
        return updated
    return split_heaviest(keep_components(updated, fed), len(weights), ridge=options.ridge)
