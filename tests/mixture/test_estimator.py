"""`GaussianMixture` as a stand-in for scikit-learn's."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture as reference
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sv_gmm import GaussianMixture
from sv_gmm.errors import DataError, SettingsError
from tests.mixture.examples import blobs, random_mixture, rows_from

IRIS = load_iris().data
TRIANGLE = [[0, 0], [0, 9], [9, 0]]
FITTED = "weights_ means_ covariances_ precisions_ precisions_cholesky_ lower_bound_ n_iter_"


@pytest.mark.parametrize("estimator", [GaussianMixture(), GaussianMixture(2, init_params="split")])
def test_passes_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("data", ["iris", "wine", "wide"])
def test_the_same_start_gives_scikit_learns_fit(rng, kind, data):
    wide = rows_from(random_mixture(rng, kind, 3, 30), 900, rng)
    rows = {"iris": IRIS, "wine": load_wine().data, "wide": wide}[data]
    start = reference.GaussianMixture(
        3, covariance_type=kind, max_iter=0, init_params="random", random_state=0
    ).fit(rows)
    settings = {
        "covariance_type": kind,
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": (rows[[0, 70, 140]] + rows.mean(axis=0)) / 2,
        "precisions_init": start.precisions_,
    }
    ours = GaussianMixture(3, **settings).fit(rows)
    theirs = reference.GaussianMixture(3, **settings).fit(rows)
    for name in FITTED.split():
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-9)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, name)(rows), getattr(theirs, name)(rows), 1e-6, 1e-200)


def test_has_scikit_learns_defaults():
    assert (
        reference.GaussianMixture().get_params().items() <= GaussianMixture().get_params().items()
    )


def test_works_in_a_pipeline_and_a_grid_search(rng):
    pipeline = make_pipeline(StandardScaler(), GaussianMixture(random_state=0))
    grid = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2, 3]}, cv=3)
    grid.fit(rng.permutation(blobs(rng, TRIANGLE)))
    assert grid.best_params_ == {"gaussianmixture__n_components": 3}


def test_warns_and_keeps_the_history_when_it_runs_out(capsys):
    with pytest.warns(ConvergenceWarning, match="3 iterations"):
        gmm = GaussianMixture(3, max_iter=3, tol=0, verbose=1, verbose_interval=2).fit(IRIS)
    assert (gmm.converged_, gmm.n_iter_, len(gmm.lower_bounds_)) == (False, 3, 3)
    assert gmm.lower_bounds_[-1] == gmm.lower_bound_ <= gmm.score(IRIS)
    assert capsys.readouterr().err == f"iteration 2: {gmm.lower_bounds_[1]:.5f} per row\n"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_warm_starts_add_up_to_one_run():
    stepped = GaussianMixture(3, max_iter=2, tol=0, warm_start=True, random_state=0)
    whole = GaussianMixture(3, max_iter=6, tol=0, random_state=0).fit(IRIS)
    assert_allclose(stepped.fit(IRIS).fit(IRIS).fit(IRIS).means_, whole.means_)
    with pytest.raises(SettingsError, match="warm_start"):
        stepped.set_params(n_components=4).fit(IRIS)


@pytest.mark.parametrize("marks", [{}, {"converged_": True, "lower_bound_": -np.inf}])
def test_a_warm_start_treats_assigned_parameters_as_scikit_learn_does(marks):
    ones = np.ones((3, 4))
    start = {"weights_init": [0.2, 0.3, 0.5], "means_init": IRIS[::50], "precisions_init": ones}
    fits = []
    for estimator in (GaussianMixture, reference.GaussianMixture):
        gmm = estimator(3, covariance_type="diag", warm_start=True, **start)
        gmm.weights_, gmm.means_ = np.full(3, 1 / 3), IRIS[::-50]
        gmm.covariances_ = gmm.precisions_cholesky_ = ones
        vars(gmm).update(marks)
        fits.append(gmm.fit(IRIS))
    assert_allclose(fits[0].means_, fits[1].means_)


def test_restarts_keep_the_best():
    def bound(n_init, seed):
        gmm = GaussianMixture(4, n_init=n_init, init_params="random", random_state=seed)
        return gmm.fit(IRIS).lower_bound_

    gains = [bound(5, seed) - bound(1, seed) for seed in range(4)]
    assert min(gains) >= 0
    assert max(gains) > 0.01


def test_given_means_set_the_order_of_the_components(rng):
    gmm = GaussianMixture(3, means_init=TRIANGLE)
    assert_array_equal(gmm.fit_predict(blobs(rng, TRIANGLE)), np.repeat([0, 1, 2], 100))


def test_samples_follow_the_fit(rng):
    gmm = GaussianMixture(2, random_state=0).fit(blobs(rng, [[0, 0], [0, 0], [20, 0]]))
    rows, labels = gmm.sample(5000)
    assert_array_equal(gmm.predict(rows), labels)
    assert_allclose(np.bincount(labels) / 5000, gmm.weights_, atol=0.03)


def test_assigned_parameters_are_used():
    gmm = GaussianMixture(covariance_type="diag")
    with pytest.raises(NotFittedError):
        gmm.score([[3.0]])
    gmm.weights_, gmm.means_, gmm.covariances_ = [1.0], [[3.0]], [[1.0]]
    assert gmm.score([[3.0]]) == pytest.approx(-0.5 * np.log(2 * np.pi))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[1, 2], [3, np.nan], [5, 6]], "NaN, first in row 1"),
        (np.float32([[1, 2], [3, 4], [-np.inf, 6]]), "infinity, first in row 2"),
        ([[1, 2], [3, 4], [1e200, 6]], "beyond"),
        (np.ma.masked_equal([[1, 2], [3, 4], [5, 6]], 4), "masked"),
        ([1, 2, 3], "Expected 2D array"),
        (np.ones((3, 2, 2)), "dim 3"),
        (np.ones((0, 2)), "0 sample"),
        ([[1, 2], [3, 4]], "too few rows: n_samples=2"),
    ],
)
def test_bad_rows_are_named_and_leave_the_last_fit(rows, cause):
    gmm = GaussianMixture(3, random_state=0).fit(IRIS)
    before = gmm.score(IRIS)
    with pytest.raises(DataError, match=cause) as caught:
        gmm.fit(rows)
    assert "\n" not in str(caught.value)
    assert gmm.score(IRIS) == before


@pytest.mark.parametrize(
    "setting",
    [
        {"n_components": 0},
        {"n_components": 2.5},
        {"n_components": 10**6},
        {"covariance_type": "diagonal"},
        {"init_params": "best"},
        {"tol": -1},
        {"reg_covar": np.nan},
        {"n_init": 0},
        {"shortlists": "no"},
        {"random_state": "seed"},
        {"weights_init": [0.5]},
        {"means_init": [[1, 2]]},
        {"precisions_init": [-np.eye(4)]},
        {"precisions_init": [np.triu(np.ones((4, 4)))]},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises((SettingsError, DataError), match=next(iter(setting))):
        GaussianMixture(**setting).fit(IRIS)


def test_a_model_past_the_limit_is_refused():
    with pytest.raises(SettingsError, match="past the limit"):
        GaussianMixture().fit(np.zeros((2, 20_000)))


def test_the_core_needs_only_numpy():
    program = (
        "import sys, sv_gmm.mixture.starts, sv_gmm.mixture.adaptation;"
        "sys.exit(bool({'sklearn', 'scipy'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
