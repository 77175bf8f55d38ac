"""The linear algebra that several stages share. Vectors are rows."""

import numpy as np

from sv_gmm.arrays import Floats, Integers


def lengths(vectors: Floats) -> Floats:
    """Along the last axis, and never quite zero."""
    return np.asarray(np.maximum(np.sqrt(np.einsum("...d,...d->...", vectors, vectors)), 1e-15))


def unit(vectors: Floats) -> Floats:
    """Scaled to length one along the last axis. Zero stays zero."""
    return vectors / lengths(vectors)[..., None]


def flat(supervectors: Floats) -> Floats:
    """(n, K, D) as (n, K * D)."""
    return supervectors.reshape(len(supervectors), -1)


def scatter(rows: Floats) -> Floats:
    return rows.T @ rows / len(rows)


def whitener(covariance: Floats) -> Floats:
    """The symmetric inverse square root, with directions that barely vary held back."""
    variances, axes = np.linalg.eigh(covariance)
    variances = np.maximum(variances, 1e-4 * variances.mean() + 1e-30)
    return np.asarray(axes / np.sqrt(variances) @ axes.T)


def covariances(vectors: Floats, speakers: Integers) -> tuple[Floats, Floats]:
    """Unbiased covariances within and between speakers."""
    _, index, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    means = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(means, index, vectors / counts[index, None])
    inside = scatter(vectors - means[index]) * len(vectors) / max(len(vectors) - len(means), 1)
    return inside, scatter(means - means.mean(axis=0)) - inside * np.mean(1 / counts)


def discriminants(vectors: Floats, speakers: Integers) -> tuple[Floats, Floats]:
    """Axes (columns) with unit variance within speakers, and the variance between, best first."""
    inside, between = covariances(vectors, speakers)
    white = whitener(inside)
    ratios, axes = np.linalg.eigh(white @ between @ white)
    return white @ axes[:, ::-1], np.maximum(ratios[::-1], 0)
