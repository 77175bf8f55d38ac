"""Changing the number of components: dropping some, splitting others."""

from dataclasses import replace

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.errors import DataError
from sv_gmm.mixture.parameters import NO_VARIANCE, Mixture

_SPLIT_DEVIATIONS = 0.8
"""About where the mean of half a Gaussian lies."""


def keep_components(mixture: Mixture, chosen: Mask | Integers) -> Mixture:
    """The mixture of the chosen components alone."""
    weights = mixture.weights[chosen] / mixture.weights[chosen].sum()
    covariances = mixture.structure.tie(mixture.untie(mixture.covariances)[chosen], weights)
    return replace(mixture, weights=weights, means=mixture.means[chosen], covariances=covariances)


def split_heaviest(mixture: Mixture, n_components: int, *, ridge: float = 0.0) -> Mixture:
    """Halve the heaviest components, each across its widest axis, until there are enough."""
    while (size := mixture.n_components) < n_components:
        parents = np.argsort(-mixture.weights, kind="stable")[: n_components - size]
        offsets = _half_offsets(mixture, parents, ridge)
        sources = np.concatenate([np.arange(size), parents])
        weights = mixture.weights[sources] / np.bincount(sources)[sources]
        means = mixture.means[sources]
        means[parents] -= offsets
        means[size:] += offsets
        mixture = replace(keep_components(mixture, sources), weights=weights, means=means)
    return mixture


def _half_offsets(mixture: Mixture, parents: Integers, ridge: float) -> Floats:
    """From each parent's mean to the mean of its half on one side of the cut."""
    variances = mixture.variances[parents]
    if not variances.min() > 0:
        raise DataError(NO_VARIANCE)
    # Widths are relative to the mixture's, so that the features' units do not matter.
    spread = mixture.weights @ (mixture.variances + (mixture.means - mixture.origin) ** 2)
    # A column that is all ridge is constant, and a cut across it would separate nothing.
    axes = np.where(variances > 2 * ridge, variances / spread, 0).argmax(axis=1)
    steps = (np.arange(mixture.dimension) == axes[:, None]) * _SPLIT_DEVIATIONS / np.sqrt(variances)
    covariances = mixture.untie(mixture.covariances)[parents]
    return mixture.structure.multiply(steps[:, None], covariances)[:, 0]
