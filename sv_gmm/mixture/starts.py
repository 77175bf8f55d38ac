"""First guesses for EM, made from a sample of the data that fits in memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Integers, Rng
from sv_gmm.errors import DataError
from sv_gmm.mixture.covariances import DIAGONAL, Structure
from sv_gmm.mixture.em import EmOptions, Shortlisted, estimate, fit
from sv_gmm.mixture.kmeans import lloyd, nearest_centres, spread_seeds
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.splitting import split_heaviest
from sv_gmm.mixture.statistics import Statistics, weighted_moments

_ITERATIONS_PER_SPLIT = 5
_SAME_UNITS = 1.25
"""Columns whose deviations differ by less than this factor gain nothing from scaling."""

_Placement: TypeAlias = Callable[[Floats, Floats, int, Rng], Floats]
"""From centred rows and their weights to so many centres."""


class Start(Protocol):
    """A way to guess a mixture from `rows` (n, D)."""

    def __call__(
        self,
        rows: Floats,
        n_components: int,
        options: EmOptions,
        rng: Rng,
        *,
        structure: Structure = DIAGONAL,
        row_weights: Floats | None = None,
    ) -> Mixture: ...


def by_splitting(
    rows: Floats,
    n_components: int,
    options: EmOptions,
    rng: Rng,
    *,
    structure: Structure = DIAGONAL,
    row_weights: Floats | None = None,
) -> Mixture:
    """Grow from one Gaussian, doubling with a little EM in between. Uses no randomness."""
    weights = _weights(rows, n_components, row_weights)
    mixture = _from_labels(rows, weights, np.zeros(len(rows), np.intp), 1, options, structure)
    brief = replace(options, max_iterations=_ITERATIONS_PER_SPLIT, tolerance=0.0)
    while mixture.n_components < n_components:
        size = min(2 * mixture.n_components, n_components)
        mixture = split_heaviest(mixture, size, ridge=options.ridge)
        mixture = fit(mixture, Shortlisted.over(rows, row_weights), brief)
    return mixture


def by_kmeans(
    rows: Floats,
    n_components: int,
    options: EmOptions,
    rng: Rng,
    *,
    structure: Structure = DIAGONAL,
    row_weights: Floats | None = None,
) -> Mixture:
    """k-means in the columns' own units and in standard ones, keeping the likelier result.

    The first lets one column in large units drown the rest; the second magnifies noise.
    """
    weights = _weights(rows, n_components, row_weights)

    def partition(units: Floats | float) -> Mixture:
        scaled = rows - _mean(rows, weights)
        scaled /= units
        seeds = _spread_rows(scaled, weights, n_components, rng)
        labels = nearest_centres(scaled, lloyd(scaled, weights, seeds))
        del scaled
        return _from_labels(rows, weights, labels, n_components, options, structure)

    plain = partition(1.0)
    deviations = np.sqrt(_mean((rows - _mean(rows, weights)) ** 2, weights))
    if n_components == 1 or deviations.max() < _SAME_UNITS * deviations.min():
        return plain
    guesses = plain, partition(np.where(deviations > 0, deviations, 1))
    return max(guesses, key=lambda guess: weights @ guess.log_density(rows))


def by_random_means(
    rows: Floats,
    n_components: int,
    options: EmOptions,
    rng: Rng,
    *,
    structure: Structure = DIAGONAL,
    row_weights: Floats | None = None,
) -> Mixture:
    """The textbook start: random rows as means, identity covariances and equal weights."""
    means = _random_rows(rows, _weights(rows, n_components, row_weights), n_components, rng)
    weights = np.full(n_components, 1 / n_components)
    identities = np.stack([structure.identity(rows.shape[1])] * n_components)
    return Mixture(weights, means.astype(np.float64), structure.tie(identities, weights), structure)


def around(means: Floats) -> Start:
    """The start that gives each row to the nearest of `means` (K, D)."""
    return partial(_by_partition, means)


def _by_partition(
    centres: Floats | _Placement,
    rows: Floats,
    n_components: int,
    options: EmOptions,
    rng: Rng,
    *,
    structure: Structure = DIAGONAL,
    row_weights: Floats | None = None,
) -> Mixture:
    """Give each row to its nearest centre, and fit a Gaussian to each centre's rows."""
    weights = _weights(rows, n_components, row_weights)
    middle = _mean(rows, weights)
    centred = rows - middle
    placed = centres(centred, weights, n_components, rng) if callable(centres) else centres - middle
    labels = nearest_centres(centred, placed)
    del centred
    return _from_labels(rows, weights, labels, n_components, options, structure)


def _random_rows(rows: Floats, weights: Floats, count: int, rng: Rng) -> Floats:
    repeat = bool(np.count_nonzero(weights) < count)
    return rows[rng.choice(len(rows), count, replace=repeat, p=weights / weights.sum())]


def _spread_rows(rows: Floats, weights: Floats, count: int, rng: Rng) -> Floats:
    return rows[spread_seeds(rows, weights, count, rng)]


def _mean(rows: Floats, weights: Floats) -> Floats:
    mean: Floats = np.einsum("n,nd->d", weights, rows) / weights.sum()
    return mean


STARTS: dict[str, Start] = {
    "split": by_splitting,
    "kmeans": by_kmeans,
    "k-means++": partial(_by_partition, _spread_rows),
    "random_from_data": partial(_by_partition, _random_rows),
    "random": by_random_means,
}


def _from_labels(
    rows: Floats,
    weights: Floats,
    labels: Integers,
    n_components: int,
    options: EmOptions,
    structure: Structure,
) -> Mixture:
    dimension = rows.shape[1]
    centres = np.zeros((n_components, dimension))
    moments = np.zeros((n_components, 1 + dimension + structure.n_products(dimension)))
    for component in np.flatnonzero(np.bincount(labels, weights)):
        members = labels == component
        deviations, shares = rows[members].astype(np.float64, copy=False), weights[members]
        centres[component] = shares @ deviations / shares.sum()
        deviations -= centres[component]
        moments[component] = weighted_moments(deviations, shares, structure)
    return estimate(Statistics(moments, dimension), centres, structure, options)


def _weights(rows: Floats, n_components: int, row_weights: Floats | None) -> Floats:
    """Each row's weight. A weighted row may stand for several, so only plain rows are counted."""
    if row_weights is not None:
        return row_weights
    if len(rows) < n_components:
        raise DataError(f"{len(rows)} rows are fewer than the {n_components} components")
    return np.ones(len(rows))
