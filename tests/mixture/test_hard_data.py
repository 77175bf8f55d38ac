"""Data on which sums of squares lose the answer, against NumPy's two-pass estimates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sv_gmm import GaussianMixture
from sv_gmm.errors import DataError
from sv_gmm.mixture.starts import STARTS
from tests.mixture.examples import blobs

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def cluster_covariances(clusters, kind, ridge=1e-6):
    """For clusters of equal size, (K, n, D)."""
    full = np.array([np.cov(rows.T, bias=True) for rows in clusters.astype(np.float64)])
    full += ridge * np.eye(full.shape[1])
    diagonal = np.einsum("kii->ki", full)
    return {"full": full, "tied": full.mean(0), "diag": diagonal, "spherical": diagonal.mean(1)}[
        kind
    ]


@pytest.mark.parametrize(
    ("dtype", "offset", "distance", "deviation"),
    [
        (np.float32, 1e6, 30, 1),
        (np.float32, 0, 1e3, 0.01),
        (np.float32, 0, 1e6, 1),
        (np.float32, 0, 1e25, 1e23),
        (np.float64, 1e12, 30, 1),
        (np.float64, 0, 1e9, 1e-3),
        (np.float64, 1e60, 1e60, 1e55),
        (np.int64, 1.7e9, 1e6, 50),
    ],
)
def test_tight_clusters_far_away(rng, kind, dtype, offset, distance, deviation):
    centres = offset + distance * np.array([[0, 0], [1, 1], [2, 0]])
    rows = blobs(rng, centres, deviation=deviation).astype(dtype)
    gmm = GaussianMixture(3, covariance_type=kind, random_state=0).fit(rows)
    order = gmm.means_[:, 0].argsort()
    found = gmm.covariances_ if kind == "tied" else gmm.covariances_[order]
    expected = cluster_covariances(rows.reshape(3, 100, 2), kind)
    assert_allclose(found, expected, atol=3e-4 * expected.max())
    assert (gmm.predict(rows) == np.repeat(order, 100)).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_one_step_from_broad_to_narrow_is_exact(rng):
    rows = blobs(rng, [[0, 0], [1e3, 1e3]], deviation=0.01).astype(np.float32)
    start = {"means_init": rows[[0, -1]], "precisions_init": np.full((2, 2), 1e-3)}
    gmm = GaussianMixture(2, covariance_type="diag", max_iter=1, **start).fit(rows)
    assert_allclose(gmm.covariances_, cluster_covariances(rows.reshape(2, 100, 2), "diag"), 1e-6)


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("scale", [1, 1e7])
def test_fewer_distinct_rows_than_components(kind, start, scale):
    rows = np.repeat(np.float32([[0, 1], [5, 3]]) * scale, 40, axis=0)
    settings = {"covariance_type": kind, "init_params": start, "random_state": 0}
    gmm = GaussianMixture(5, tol=1e-9, max_iter=60, **settings).fit(rows)
    assert gmm.score(rows) == pytest.approx(np.log(0.5 / (2 * np.pi * 1e-6)), abs=1e-5)


@pytest.mark.parametrize("start", STARTS)
def test_one_row_repeated(kind, start):
    rows = np.full((3000, 10), 0.1)
    gmm = GaussianMixture(3, covariance_type=kind, init_params=start).fit(rows)
    assert gmm.score(rows) == pytest.approx(-5 * np.log(2 * np.pi * 1e-6))


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_column_only_adds_its_own_density(rng, kind, dtype):
    rows = blobs(rng, [[0, 0], [8, 8]]).astype(dtype)
    padded = np.column_stack([rows, np.full(200, 1e6 / 3, dtype)])
    plain, constant = (
        GaussianMixture(2, covariance_type=kind, random_state=0).fit(x).score(x)
        for x in (rows, padded)
    )
    assert constant - plain == pytest.approx(-0.5 * np.log(2 * np.pi * 1e-6), abs=1e-5)


@pytest.mark.parametrize("scale", [1, 1e3, 1e8])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_collinear_columns(rng, scale, dtype):
    rows = (scale * blobs(rng, [[0, 0], [9, 9]]) @ [[1, 0, 1, 2], [0, 1, 1, 0]]).astype(dtype)
    gmm = GaussianMixture(2, random_state=0).fit(rows)
    assert gmm.converged_
    assert_allclose(gmm.weights_, 0.5)


def test_more_columns_than_rows(rng):
    rows = rng.normal(size=(10, 50)).astype(np.float32)
    expected = cluster_covariances(rows[None], "full")
    assert_allclose(GaussianMixture().fit(rows).covariances_, expected, atol=1e-9)


@pytest.mark.parametrize("start", STARTS)
def test_no_variance_and_no_regularisation_is_named(kind, start):
    with pytest.raises(DataError, match="reg_covar"):
        GaussianMixture(2, covariance_type=kind, init_params=start, reg_covar=0).fit(
            np.ones((9, 2))
        )
