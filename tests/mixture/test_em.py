from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sv_gmm.errors import DataError
from sv_gmm.mixture.covariances import STRUCTURES
from sv_gmm.mixture.dataset import Dataset
from sv_gmm.mixture.em import EmOptions, fit, iterate
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.splitting import split_heaviest
from sv_gmm.mixture.starts import STARTS
from sv_gmm.mixture.statistics import accumulate
from tests.mixture.examples import blobs, random_mixture, rows_from

CORNERS = [[0, 0], [0, 12], [12, 0], [12, 12]]


def train(rows, n_components, start="split", seed=0, kind="diag", **settings):
    options, rng = EmOptions(**settings), np.random.default_rng(seed)
    guess = STARTS[start](rows, n_components, options, rng, structure=STRUCTURES[kind])
    return fit(guess, partial(accumulate, rows=rows), options)


def test_likelihood_never_falls_and_the_tolerance_stops_it(rng, kind):
    gather = partial(accumulate, rows=rows_from(random_mixture(rng, kind), 600, rng))
    options = EmOptions(max_iterations=500, tolerance=1e-4, min_occupancy=0)
    steps = list(iterate(random_mixture(rng, kind), gather, options))
    gains = np.diff([step.log_likelihood for step in steps])
    assert gains[:-1].min() >= 1e-4 > gains[-1] >= 0
    assert [step.converged for step in steps] == [False] * (len(steps) - 1) + [True]


@pytest.mark.parametrize("start", ["split", "kmeans", "k-means++"])
def test_starts_find_separate_clusters(rng, start):
    mixture = train(
        blobs(rng, CORNERS).astype(np.float32), 4, start, tolerance=0, max_iterations=40
    )
    assert sorted((mixture.means / 12).round().tolist()) == (np.array(CORNERS) / 12).tolist()
    assert_allclose(mixture.variances, 1, atol=0.4)


@pytest.mark.parametrize("start", STARTS)
def test_a_seed_repeats_a_start(rng, start, kind):
    rows = rng.normal(size=(200, 3))
    first, again, other = (
        train(rows, 5, start, seed, kind, max_iterations=1) for seed in (1, 1, 2)
    )
    assert first.covariances.shape == STRUCTURES[kind].shape(5, 3)
    assert_array_equal(first.means, again.means)
    assert np.array_equal(first.means, other.means) == (start == "split")


@pytest.mark.parametrize("start", STARTS)
def test_too_few_rows_are_refused(start):
    with pytest.raises(DataError, match="3 rows are fewer than the 4 components"):
        train(np.eye(3), 4, start)


@pytest.mark.parametrize(("noise", "n_columns"), [(1e4, 1), (1.0, 60)])
def test_kmeans_sees_past_noise_in_large_units_or_in_many_columns(rng, noise, n_columns):
    signal = blobs(rng, [[0, 0], [20, 20]])
    rows = np.column_stack([signal, noise * rng.normal(size=(200, n_columns))])
    guess = STARTS["kmeans"](rows, 2, EmOptions(), rng)
    assert_allclose(np.sort(guess.means[:, 0]), [0, 20], atol=0.3)


def test_the_random_start_is_the_textbook_one(rng):
    rows = rng.normal(size=(30, 2))
    guess = STARTS["random"](rows, 4, EmOptions(), rng, structure=STRUCTURES["full"])
    assert_array_equal(guess.weights, [0.25] * 4)
    assert_array_equal(guess.covariances, [np.eye(2)] * 4)
    assert len({*map(tuple, guess.means)} & {*map(tuple, rows)}) == 4


def test_a_starved_component_is_revived(rng):
    rows = blobs(rng, [[-6], [6]])
    start = Mixture(np.full(2, 0.5), np.array([[0.0], [500.0]]), np.ones((2, 1)))
    mixture = fit(start, partial(accumulate, rows=rows), EmOptions(tolerance=0))
    assert_allclose(np.sort(mixture.means[:, 0]), [-6, 6], atol=0.3)


@pytest.mark.parametrize("scale", [1e-2, 1.0, 1e4])
def test_the_floor_is_relative_to_the_data(rng, scale):
    rows = scale * np.concatenate([np.full((100, 2), 20.0), rng.normal(size=(300, 2))])
    mixture = train(rows, 2, "kmeans", variance_floor=1e-3, ridge=0)
    assert_allclose(mixture.variances.min(axis=0), 1e-3 * rows.var(axis=0))


def test_splitting_ignores_a_constant_column(rng):
    rows = np.column_stack([np.full(200, 3.3), blobs(rng, [[-5], [5]])]).astype(np.float32)
    mixture = train(rows, 2)
    assert_allclose(np.sort(mixture.means[:, 1]), [-5, 5], atol=0.3)


def test_a_split_follows_the_correlation():
    covariance = np.array([[[4.0, 1.8], [1.8, 1.0]]])
    halves = split_heaviest(
        Mixture(np.ones(1), np.zeros((1, 2)), covariance, STRUCTURES["full"]), 2
    )
    assert_allclose(halves.means, [[-1.6, -0.72], [1.6, 0.72]])
    assert_allclose(halves.weights, 0.5)


def test_unnormalised_cepstra_with_a_floored_component_stay_in_float32(rng):
    scales = np.geomspace(60, 1, 39)
    speech = rows_from(random_mixture(rng, "diag", 8, 39), 3000, rng) * scales
    silence = np.zeros((400, 39))
    speech[:, 0] -= 300
    silence[:, 0] = -900
    rows = np.concatenate([speech, silence]).astype(np.float32)
    mixture = train(rows, 16)
    assert (mixture.variances / rows.var(axis=0)).max(axis=1).min() < 1.1e-3
    assert accumulate(mixture, rows).precision == np.float32


def test_a_sample_stands_for_the_data_and_keeps_a_rare_cluster(rng):
    rows = np.concatenate([rng.normal(size=(60_000, 2)), blobs(rng, [[300, 0]], 5)])
    weights = np.where(rows[:, 1] > 0, 3.0, 1.0)
    sample, shares = Dataset(lambda: [(rows, weights)]).sample(2000, rng)
    assert len(sample) == 2000
    assert shares.sum() == pytest.approx(weights.sum(), rel=0.08)
    assert shares[sample[:, 1] > 0].sum() / shares.sum() == pytest.approx(0.75, abs=0.04)
    assert shares[sample[:, 0] > 100].sum() == weights[-5:].sum()
