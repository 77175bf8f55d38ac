"""Changing the number of components: dropping some, splitting others."""

from dataclasses import replace

import numpy as np

from sv_gmm.arrays import Integers, Mask
from sv_gmm.mixture.parameters import Mixture

_SPLIT_DEVIATIONS = 0.8
"""About where the mean of half a Gaussian lies."""


def keep_components(mixture: Mixture, chosen: Mask | Integers) -> Mixture:
    """The mixture of the chosen components alone."""
    weights = mixture.weights[chosen]
    return replace(
        mixture,
        weights=weights / weights.sum(),
        means=mixture.means[chosen],
        covariances=mixture.covariances[chosen],
    )


def split_heaviest(mixture: Mixture, n_components: int) -> Mixture:
    """Halve the heaviest components, each along its widest axis, until there are enough."""
    while (size := mixture.n_components) < n_components:
        parents = np.argsort(-mixture.weights, kind="stable")[: n_components - size]
        variances = mixture.variances
        # Widths are relative to the mixture's, so that the features' units do not matter.
        spread = mixture.weights @ (variances + (mixture.means - mixture.origin) ** 2)
        axes = (variances[parents] / spread).argmax(axis=1)
        offsets = _SPLIT_DEVIATIONS * np.sqrt(variances[parents, axes])
        sources = np.concatenate([np.arange(size), parents])
        children = np.arange(size, len(sources))
        weights = mixture.weights[sources] / np.bincount(sources)[sources]
        means = mixture.means[sources]
        means[parents, axes] -= offsets
        means[children, axes] += offsets
        mixture = replace(keep_components(mixture, sources), weights=weights, means=means)
    return mixture
