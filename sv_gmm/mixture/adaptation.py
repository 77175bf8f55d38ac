"""Maximum a posteriori adaptation (Reynolds, Quatieri and Dunn, 2000, equations 11 to 14)."""

from dataclasses import dataclass, replace

import numpy as np

from sv_gmm.errors import SettingsError
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.statistics import Statistics

_VARIANCE_FLOOR = 1e-2
"""As a fraction of the prior's narrowest component."""


@dataclass(frozen=True, kw_only=True)
class MapOptions:
    """Which parameters move, and how many rows the prior is worth."""

    relevance: float = 8.0
    means: bool = True
    weights: bool = False
    variances: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.relevance < np.inf:
            raise SettingsError(f"relevance must be positive and finite, not {self.relevance}")


def adapt(prior: Mixture, statistics: Statistics, options: MapOptions) -> Mixture:
    """Move `prior` towards the data whose statistics it gathered."""
    occupancy = statistics.occupancy
    pooled = (occupancy + options.relevance)[:, None]
    trust = occupancy[:, None] / pooled
    prior_means = prior.means - prior.centres
    pooled_means = (statistics.first + options.relevance * prior_means) / pooled
    means = pooled_means if options.means else prior_means
    adapted = replace(prior, means=means + prior.centres)
    if options.weights and statistics.count > 0:
        weights = trust[:, 0] * occupancy / statistics.count + (1 - trust[:, 0]) * prior.weights
        adapted = replace(adapted, weights=weights / weights.sum())
    if options.variances:
        structure = prior.structure
        prior_squares = structure.pack(prior.untie(prior.covariances))
        prior_squares = prior_squares + structure.products(prior_means)
        squares = (statistics.second + options.relevance * prior_squares) / pooled
        # About the means in use, which are the pooled ones only if they adapt too.
        squares += structure.products(pooled_means - means) - structure.products(pooled_means)
        untied = structure.unpack(squares, prior.dimension)
        covariances = structure.tie(untied, pooled[:, 0] / pooled.sum())
        floor = _VARIANCE_FLOOR * prior.variances.min(axis=0)
        adapted = replace(adapted, covariances=structure.regularise(covariances, floor, 0.0))
    return adapted
