from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sv_gmm.mixture.covariances import STRUCTURES
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.statistics import accumulate
from sv_gmm.parallel import threads
from tests.mixture.examples import matrices, random_mixture, rows_from, textbook


def about_means(mixture):
    return replace(mixture, expected_cancellation=np.inf)


@given(
    st.sampled_from(list(STRUCTURES)),
    st.integers(1, 6),
    st.integers(1, 20),
    st.booleans(),
    st.integers(0, 99),
)
def test_densities_and_moments_match_the_textbook(kind, n_components, dimension, centred, seed):
    rng = np.random.default_rng(seed)
    mixture = random_mixture(rng, kind, n_components, dimension)
    mixture = about_means(mixture) if centred else mixture
    rows, weights = rows_from(mixture, 50, rng), rng.random(50)
    densities, posteriors = textbook(mixture, rows)
    assert_allclose(mixture.log_density(rows), densities, atol=1e-9)
    assert_allclose(mixture.posteriors(rows), posteriors, rtol=1e-8)

    statistics = accumulate(mixture, rows, weights)
    shares = posteriors * weights[:, None]
    deviations = np.broadcast_to(rows[:, None] - mixture.centres, (50, n_components, dimension))
    second = np.einsum("nk,nki,nkj->kij", shares, deviations, deviations)
    upper = np.triu_indices(dimension) if kind in ("full", "tied") else np.diag_indices(dimension)
    assert statistics.log_likelihood == pytest.approx(weights @ densities)
    assert_allclose(statistics.occupancy, shares.sum(axis=0), atol=1e-10)
    assert_allclose(statistics.first, np.einsum("nk,nkd->kd", shares, deviations), atol=1e-10)
    assert_allclose(statistics.second, second[:, *upper], atol=1e-10)


def test_blocked_equals_whole(rng, kind):
    mixture = random_mixture(rng, kind)
    rows = rows_from(mixture, 20_000, rng)
    assert len(mixture.blocks(len(rows))) > 2
    densities, posteriors = textbook(mixture, rows)
    whole = accumulate(mixture, rows)
    parts = accumulate(mixture, rows[:777]) + accumulate(mixture, rows[777:])
    assert_allclose(mixture.log_density(rows), densities)
    assert_allclose(whole.moments, posteriors.T @ mixture.terms(rows).T, atol=1e-8)
    assert_allclose(parts.moments, whole.moments, atol=1e-8)
    assert parts.log_likelihood == pytest.approx(densities.sum())


@pytest.mark.parametrize("centred", [False, True])
def test_second_moments_can_be_left_out(rng, kind, centred):
    mixture = random_mixture(rng, kind, n_components=7)
    mixture = about_means(mixture) if centred else mixture
    rows = rows_from(mixture, 100, rng)
    full, short = accumulate(mixture, rows), accumulate(mixture, rows, second_order=False)
    assert_allclose(short.moments, full.moments[:, :5])
    assert short.log_likelihood == full.log_likelihood
    for total in (short + full, full + short):
        assert_allclose(total.moments, 2 * short.moments)
    with pytest.raises(ValueError, match="without second moments"):
        _ = short.second


def test_the_number_of_threads_changes_nothing(rng):
    mixture = random_mixture(rng)
    rows = rows_from(mixture, 400_000, rng)
    assert len(mixture.tasks(len(rows), mixture.blocks(len(rows)))) > 5
    results = []
    for count in (1, 2, 5):
        with threads(count):
            results.append(accumulate(mixture, rows).moments)
    assert_allclose(results[0], results[1], rtol=1e-11)
    assert_array_equal(results[1], results[2])


def test_no_rows_give_empty_statistics(rng):
    statistics = accumulate(random_mixture(rng), np.empty((0, 4), np.float32))
    assert statistics.moments.shape == (3, 9)
    assert not statistics.moments.any()


@pytest.mark.parametrize("dimension", [4, 40])
def test_float32_holds_far_from_zero(rng, kind, dimension):
    near = random_mixture(rng, kind, dimension=dimension)
    far = replace(near, means=near.means + 1e5)
    rows = rows_from(far, 500, rng).astype(np.float32)
    single, double = accumulate(far, rows), accumulate(far, rows.astype(np.float64))
    assert (single.precision, double.precision) == (np.float32, np.float64)
    assert_allclose(single.moments, double.moments, atol=5e-3)
    assert_allclose(far.log_density(rows), textbook(far, rows)[0], atol=1e-4)


@pytest.mark.parametrize(
    ("distance", "precision", "shares_origin"),
    [(10, np.float32, True), (1e3, np.float64, True), (1e7, np.float64, False)],
)
def test_arithmetic_follows_the_conditioning(distance, precision, shares_origin):
    mixture = Mixture(np.full(2, 0.5), np.array([[0.0], [distance]]), np.ones((2, 1)))
    rows = np.array([[0.3], [distance - 1]], np.float32)
    assert mixture.precision_for(rows) == precision
    assert mixture.shares_origin == shares_origin
    assert_allclose(mixture.log_density(rows), textbook(mixture, rows)[0], atol=1e-5)


def test_draws_have_the_stated_moments(rng, kind):
    mixture = random_mixture(rng, kind)
    rows = mixture.draw(np.array([0, 40_000, 0]), rng)
    assert_allclose(rows.mean(axis=0), mixture.means[1], atol=0.03)
    assert_allclose(np.cov(rows.T), matrices(mixture)[1], atol=0.05)
