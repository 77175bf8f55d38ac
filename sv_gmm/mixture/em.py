"""Expectation-maximisation: the update rule and the one loop that applies it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.splitting import keep_components, split_heaviest
from sv_gmm.mixture.statistics import Statistics

Gather: TypeAlias = Callable[[Mixture], Statistics]
"""One pass over the data, wherever it lives."""

_TINY = 10 * np.finfo(np.float64).eps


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


def iterate(mixture: Mixture, gather: Gather, options: EmOptions) -> Iterator[Step]:
    """Yield each iteration of EM from `mixture`, until it converges or runs out."""
    previous = -np.inf
    for _ in range(options.max_iterations):
        statistics = gather(mixture)
        mixture = maximise(mixture, statistics, options)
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


def maximise(mixture: Mixture, statistics: Statistics, options: EmOptions) -> Mixture:
    """The parameters under which the statistics, gathered with `mixture`, are likeliest."""
    structure = mixture.structure
    occupancy = statistics.occupancy + _TINY
    weights = occupancy / occupancy.sum()
    means = statistics.first / occupancy[:, None]
    covariances = structure.estimate(weights, means, statistics.second / occupancy[:, None])
    within = structure.variances(covariances, (mixture.n_components, mixture.dimension))
    data_variance = weights @ (within + (means - weights @ means) ** 2)
    floor = options.variance_floor * np.maximum(data_variance, 0)
    updated = replace(
        mixture,
        weights=weights,
        means=means + mixture.origin,
        covariances=structure.regularise(covariances, floor, options.ridge),
    )
    fed = occupancy >= min(options.min_occupancy, occupancy.mean() / 2)
    if fed.all():
        return updated
    return split_heaviest(keep_components(updated, fed), mixture.n_components)
