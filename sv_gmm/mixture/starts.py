"""First guesses for EM, made from a sample of the data that fits in memory."""

from dataclasses import replace
from functools import partial

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.errors import DataError
from sv_gmm.mixture.em import EmOptions, fit
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.splitting import split_heaviest
from sv_gmm.mixture.statistics import accumulate

_ITERATIONS_PER_SPLIT = 5
_KMEANS_ITERATIONS = 10
_KMEANS_SHARPNESS = 1e-3


def by_splitting(
    rows: Floats, n_components: int, options: EmOptions, rng: np.random.Generator
) -> Mixture:
    """Grow from one Gaussian, doubling with a little EM in between."""
    _check_enough(rows, n_components)
    gather = partial(accumulate, rows=rows)
    mixture = Mixture(np.ones(1), rows.mean(axis=0, dtype=np.float64)[None], _spread(rows)[None])
    brief = replace(options, max_iterations=_ITERATIONS_PER_SPLIT, tolerance=0.0)
    while mixture.n_components < n_components:
        doubled = split_heaviest(mixture, min(2 * mixture.n_components, n_components))
        mixture = fit(doubled, gather, brief)
    return mixture


def by_kmeans(
    rows: Floats, n_components: int, options: EmOptions, rng: np.random.Generator
) -> Mixture:
    """Lloyd's algorithm from random rows, as EM with equal, narrow components."""
    _check_enough(rows, n_components)
    means = rows[rng.choice(len(rows), n_components, replace=False)].astype(np.float64)
    weights = np.full(n_components, 1 / n_components)
    narrow = np.tile(_KMEANS_SHARPNESS * _spread(rows), (n_components, 1))
    once = replace(options, max_iterations=1)
    for _ in range(_KMEANS_ITERATIONS):
        mixture = fit(Mixture(weights, means, narrow), partial(accumulate, rows=rows), once)
        means = mixture.means
    return mixture


STARTS = {"split": by_splitting, "kmeans": by_kmeans}


def _spread(rows: Floats) -> Floats:
    variances: Floats = rows.var(axis=0, dtype=np.float64)
    return np.where(variances > 0, variances, 1.0)


def _check_enough(rows: Floats, n_components: int) -> None:
    if len(rows) < n_components:
        raise DataError(f"{len(rows)} rows are fewer than the {n_components} components")
