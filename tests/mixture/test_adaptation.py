from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sv_gmm.errors import SettingsError
from sv_gmm.mixture.adaptation import MapOptions, adapt
from sv_gmm.mixture.covariances import STRUCTURES
from sv_gmm.mixture.em import EmOptions, maximise
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.statistics import accumulate
from tests.mixture.examples import matrices, random_mixture, rows_from, textbook


def adapt_all(prior, rows, relevance=8.0):
    options = MapOptions(relevance=relevance, weights=True, variances=True)
    return adapt(prior, accumulate(prior, rows), options)


def assert_same(found, expected):
    for name in ("weights", "means", "covariances"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-6, atol=1e-7)


def test_a_case_worked_by_hand():
    prior = Mixture(np.ones(1), np.zeros((1, 1)), np.ones((1, 1)))
    statistics = accumulate(prior, np.array([[1.0], [3.0]]))
    means_only = adapt(prior, statistics, MapOptions(relevance=2))
    both = adapt(prior, statistics, MapOptions(relevance=2, variances=True))
    spread_only = adapt(prior, statistics, MapOptions(relevance=2, means=False, variances=True))
    # The mean is (4 + 2 * 0) / 4 and the mean square (10 + 2 * 1) / 4.
    found = [(m.means.item(), m.covariances.item()) for m in (means_only, both, spread_only)]
    assert_allclose(found, [(1, 1), (1, 2), (0, 3)])


@pytest.mark.parametrize("cancellation", [0, np.inf])
def test_matches_the_equations(rng, kind, cancellation):
    prior = replace(random_mixture(rng, kind), expected_cancellation=cancellation)
    rows = rows_from(prior, 60, rng) + 0.5
    posteriors = textbook(prior, rows)[1]
    counts = posteriors.sum(axis=0)
    alpha = counts / (counts + 8)
    weights = alpha * counts / 60 + (1 - alpha) * prior.weights
    means, covariances = [], []
    for k, (mean, covariance) in enumerate(zip(prior.means, matrices(prior), strict=True)):
        shares = posteriors[:, k] / counts[k]
        means.append(alpha[k] * shares @ rows + (1 - alpha[k]) * mean)
        squares = alpha[k] * (rows.T * shares) @ rows
        squares += (1 - alpha[k]) * (covariance + np.outer(mean, mean))
        covariances.append(squares - np.outer(means[k], means[k]))
    tied = {
        "full": covariances,
        "tied": np.average(covariances, axis=0, weights=counts + 8),
        "diag": np.einsum("kii->ki", covariances),
        "spherical": np.einsum("kii->k", covariances) / 4,
    }
    assert_same(adapt_all(prior, rows), Mixture(weights / weights.sum(), means, tied[kind]))


def test_relevance_runs_from_the_data_to_the_prior(rng, kind):
    prior = random_mixture(rng, kind)
    rows = rows_from(prior, 300, rng) + 0.5
    likeliest = maximise(prior, accumulate(prior, rows), EmOptions(ridge=0))
    assert_same(adapt_all(prior, rows, 1e-9), likeliest)
    assert_same(adapt_all(prior, rows, 1e12), prior)
    assert_same(adapt_all(prior, rows[:0]), prior)


@given(st.sampled_from(list(STRUCTURES)), st.floats(0.01, 100), st.floats(-1e4, 1e4))
def test_commutes_with_shifting_and_scaling(kind, scale, shift):
    def moved(mixture):
        means, covariances = mixture.means * scale + shift, mixture.covariances * scale**2
        return replace(mixture, means=means, covariances=covariances)

    rng = np.random.default_rng(1)
    prior = random_mixture(rng, kind)
    rows = rows_from(prior, 40, rng) + 0.5
    assert_same(adapt_all(moved(prior), rows * scale + shift), moved(adapt_all(prior, rows)))


def test_one_repeated_row_does_not_collapse_a_covariance(rng, kind):
    prior = random_mixture(rng, kind)
    adapted = adapt_all(prior, np.tile(prior.means[0], (5000, 1)), relevance=1e-6)
    assert np.linalg.eigvalsh(matrices(adapted)).min() > 1e-3 * prior.variances.min()


@pytest.mark.parametrize("relevance", [0, -1, np.nan, np.inf])
def test_relevance_must_be_positive(relevance):
    with pytest.raises(SettingsError, match="relevance"):
        MapOptions(relevance=relevance)
