"""Random mixtures and data, and textbook formulas that share no code with the product."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from sv_gmm.mixture.covariances import STRUCTURES
from sv_gmm.mixture.parameters import Mixture


def random_mixture(rng, kind="diag", n_components=3, dimension=4):
    factors = rng.normal(size=(n_components, dimension, 3 * dimension))
    full = factors @ factors.mT / (3 * dimension) + 0.1 * np.eye(dimension)
    diagonal = np.einsum("kii->ki", full).copy()
    covariances = {"full": full, "tied": full[0], "diag": diagonal, "spherical": diagonal[:, 0]}
    weights = rng.dirichlet(np.full(n_components, 10.0))
    means = rng.normal(size=(n_components, dimension)) * 3 / np.sqrt(dimension)
    return Mixture(weights, means, covariances[kind], STRUCTURES[kind])


def rows_from(mixture, n_rows, rng):
    return rng.permutation(mixture.draw(rng.multinomial(n_rows, mixture.weights), rng))


def blobs(rng, centres, n_each=100, deviation=1.0):
    centres = np.repeat(np.array(centres, float), n_each, axis=0)
    return centres + deviation * rng.normal(size=centres.shape)


def matrices(mixture):
    """The covariances as (K, D, D)."""
    covariances = mixture.covariances
    if mixture.structure.name == "tied":
        return np.stack([covariances] * mixture.n_components)
    if mixture.structure.name == "full":
        return covariances
    return np.stack([variances * np.eye(mixture.dimension) for variances in covariances])


def textbook(mixture, rows):
    """Log densities (n,) and posteriors (n, K), from SciPy."""
    components = zip(mixture.weights, mixture.means, matrices(mixture), strict=True)
    joint = np.column_stack(
        [np.log(w) + multivariate_normal(mean, cov).logpdf(rows) for w, mean, cov in components]
    )
    densities = logsumexp(joint, axis=1)
    return densities, np.exp(joint - densities[:, None])
