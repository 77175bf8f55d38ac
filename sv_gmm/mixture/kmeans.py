"""k-means: seeding and Lloyd's algorithm, on weighted rows that are centred and in float64."""

import numpy as np

from sv_gmm.arrays import Floats, Integers, Rng

_BLOCK_ELEMENTS = 1 << 16
_MAX_ITERATIONS = 30
_SETTLED = 1e-4
"""Lloyd's algorithm stops when the centres move less, as a fraction of the data's variance."""


def spread_seeds(rows: Floats, weights: Floats, n_centres: int, rng: Rng) -> Integers:
    """The rows that greedy k-means++ picks (Arthur and Vassilvitskii, 2007)."""
    norms = np.einsum("nd,nd->n", rows, rows)
    n_candidates = 2 + int(np.log(n_centres))
    nearest = np.full(len(rows), np.inf)
    chances = weights
    seeds = np.empty(n_centres, np.intp)
    for index in range(n_centres):
        cumulative = chances.cumsum()
        draws = rng.random(n_candidates if index else 1) * cumulative[-1]
        candidates = cumulative.searchsorted(draws)
        distances = -2 * rows[candidates] @ rows.T
        distances += norms
        distances += norms[candidates, None]
        distances.clip(0, nearest, out=distances)
        best = (distances @ weights).argmin()
        seeds[index], nearest = candidates[best], distances[best]
        chances = weights * nearest
    return seeds


def nearest_centres(rows: Floats, centres: Floats) -> Integers:
    """The index of the centre closest to each row."""
    half_norms = 0.5 * np.einsum("kd,kd->k", centres, centres)
    labels = np.empty(len(rows), np.intp)
    step = max(64, _BLOCK_ELEMENTS // len(centres))
    for start in range(0, len(rows), step):
        closeness = rows[start : start + step] @ centres.T
        closeness -= half_norms
        labels[start : start + step] = closeness.argmax(axis=1)
    return labels


def lloyd(rows: Floats, weights: Floats, centres: Floats) -> Floats:
    """Move each centre to the mean of its rows until they settle. One without rows stays."""
    settled = _SETTLED * np.einsum("n,nd,nd->", weights, rows, rows) / weights.sum() / rows.shape[1]
    for _ in range(_MAX_ITERATIONS):
        labels = nearest_centres(rows, centres)
        totals = np.bincount(labels, weights, len(centres))[:, None]
        sums = np.array([np.bincount(labels, weights * column, len(centres)) for column in rows.T])
        previous, centres = centres, np.divide(sums.T, totals, out=centres.copy(), where=totals > 0)
        if ((centres - previous) ** 2).sum() <= settled:
            break
    return centres
