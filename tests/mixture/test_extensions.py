"""What `GaussianMixture` has beyond scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2
from sklearn.datasets import load_iris

from sv_gmm import GaussianMixture
from sv_gmm.archive import read_archive, write_archive
from sv_gmm.errors import DataError, ModelError, SettingsError
from sv_gmm.mixture.starts import STARTS
from tests.mixture.examples import blobs

IRIS = load_iris().data
TRIANGLE = [[0, 0], [0, 9], [9, 0]]


def assert_same_fit(found, expected, tolerance=1e-7):
    for name in ("weights_", "means_", "covariances_", "lower_bounds_"):
        assert_allclose(getattr(found, name), getattr(expected, name), tolerance, tolerance)


@pytest.mark.parametrize("start", STARTS)
def test_weights_equal_repeated_rows_in_any_order(rng, kind, start):
    counts = rng.integers(0, 4, len(IRIS))
    rows = rng.permutation(IRIS.repeat(counts, axis=0))
    settings = {"covariance_type": kind, "init_params": start, "random_state": 0}
    weighted = GaussianMixture(3, **settings).fit(IRIS, sample_weight=counts)
    repeated = GaussianMixture(3, **settings).fit(rows)
    assert_same_fit(weighted, repeated)
    assert weighted.bic(IRIS, sample_weight=counts) == pytest.approx(repeated.bic(rows))


@pytest.mark.parametrize("unit", [1e-50, 1e50])
def test_the_scale_of_the_weights_does_not_matter(rng, unit):
    rows, weights = blobs(rng, [[0, 0]] * 8 + [[9, 9]]).astype(np.float32), rng.random(900)
    plain, scaled = (
        GaussianMixture(2, random_state=0).fit(rows, sample_weight=w)
        for w in (weights, weights * unit)
    )
    assert_same_fit(scaled, plain, 1e-5)


@pytest.mark.parametrize("weights", [[1, 2], [0] * 150, [-1] + [1] * 149, [np.nan] * 150])
def test_bad_weights_are_named(weights):
    with pytest.raises(DataError, match="sample_weight"):
        GaussianMixture().fit(IRIS, sample_weight=weights)


def test_batches_and_memory_maps_equal_one_array(rng, kind, tmp_path):
    rows = blobs(rng, TRIANGLE, 4000, deviation=3)
    np.save(tmp_path / "rows.npy", rows)
    batches = np.split(rows, [0, 1, 5000, 5000])

    def estimator():
        return GaussianMixture(3, covariance_type=kind, random_state=0)

    whole = estimator().fit(rows)
    assert_same_fit(estimator().fit(np.load(tmp_path / "rows.npy", mmap_mode="r")), whole)
    assert_same_fit(estimator().fit_batches(batches), whole)
    assert_same_fit(estimator().fit_batches(lambda: iter(batches)), whole)


def test_bad_batches_are_named():
    spent = iter([IRIS])
    for batches, cause in [
        (iter([IRIS]), "an iterator gives its batches once"),
        (lambda: spent, "150 rows on the first pass and 0"),
        ([IRIS, IRIS[:, :2]], "batch 1: X has 2 features"),
        ([IRIS, IRIS * np.nan], "batch 1: X contains NaN"),
        ([], "too few rows"),
    ]:
        with pytest.raises(DataError, match=cause):
            GaussianMixture(2).fit_batches(batches)


def test_bic_finds_the_number_of_clusters(rng, kind):
    rows = blobs(rng, TRIANGLE)
    gmm = GaussianMixture("bic", covariance_type=kind, max_components=5, random_state=0).fit(rows)
    assert gmm.n_components_ == len(gmm.means_) == 3
    assert list(gmm.bic_scores_) == [1, 2, 3, 4, 5]
    assert min(gmm.bic_scores_.values()) == pytest.approx(gmm.bic(rows))


def test_adapting_moves_only_the_component_that_saw_data(rng, kind):
    prior = GaussianMixture(3, covariance_type=kind, means_init=TRIANGLE).fit(blobs(rng, TRIANGLE))
    before = prior.fit_threshold(TRIANGLE).means_.copy()
    adapted = prior.adapt([[-1, -1]], sample_weight=[8], relevance=8)
    assert_allclose(adapted.means_, [(before[0] - 1) / 2, *before[1:]], atol=1e-6)
    assert_array_equal(adapted.covariances_, prior.covariances_)
    assert_array_equal(prior.means_, before)
    assert hasattr(prior, "threshold_")
    assert not hasattr(adapted, "threshold_")


def test_one_component_gives_the_chi_squared_ellipse(rng):
    training, held_out, fresh = rng.normal(size=(3, 20_000, 2))
    gmm = GaussianMixture().fit(training)
    with pytest.raises(SettingsError, match="fit_threshold"):
        gmm.is_member(fresh)
    gmm.fit_threshold(held_out, false_alarm_rate=0.05)
    assert 0.0499 <= gmm.is_anomaly(held_out).mean() <= 0.05
    inside = (fresh**2).sum(axis=1) < chi2(2).ppf(0.95)
    assert (gmm.is_member(fresh) == inside).mean() > 0.995
    assert gmm.is_member(fresh, threshold=-np.inf).all()


def test_saving_and_loading_change_nothing(kind, tmp_path):
    gmm = GaussianMixture("bic", covariance_type=kind, max_components=np.int64(3), random_state=1)
    gmm.fit(IRIS).fit_threshold(IRIS).save(tmp_path / "gmm.npz")
    np.testing.assert_equal(vars(GaussianMixture.load(tmp_path / "gmm.npz")), vars(gmm))


def test_a_given_start_is_saved(tmp_path):
    GaussianMixture(2, means_init=IRIS[[0, 99]]).fit(IRIS).save(tmp_path / "gmm.npz")
    assert_array_equal(GaussianMixture.load(tmp_path / "gmm.npz").means_init, IRIS[[0, 99]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weights": np.ones(2)}, "sum to 1"),
        ({"means": np.full((2, 4), np.nan)}, "NaN"),
        ({"means": np.zeros((70_000, 1))}, "number of components"),
        ({"covariances": np.zeros((2, 4, 4))}, "positive definite"),
        ({"covariances": np.ones(2)}, "shape"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, change, cause):
    path, kind = tmp_path / "gmm.npz", "a Gaussian mixture"
    GaussianMixture(2).fit(IRIS).save(path)
    header, arrays = read_archive(path, kind, 1)
    write_archive(path, kind, 1, header, arrays | change)
    with pytest.raises(ModelError, match=rf"gmm\.npz: damaged.*{cause}"):
        GaussianMixture.load(path)
