from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sv_gmm import GaussianMixture
from sv_gmm.errors import SettingsError
from sv_gmm.mixture import shortlists as module
from sv_gmm.mixture.em import EmOptions, Shortlisted, fit
from sv_gmm.mixture.shortlists import Shortlists, choose_shortlists, has_drifted
from sv_gmm.mixture.starts import by_random_means
from sv_gmm.mixture.statistics import accumulate
from sv_gmm.parallel import single_threaded_blas, threads
from tests.mixture.examples import random_mixture, rows_from, textbook


def scattered(rng, kind="diag", n_components=70):
    """Each component overlaps a few others."""
    mixture = random_mixture(rng, kind, n_components, dimension=3)
    return replace(mixture, means=4 * mixture.means)


@pytest.mark.parametrize("second_order", [True, False])
def test_rows_are_shared_among_their_lists_alone(rng, kind, second_order):
    mixture = random_mixture(rng, kind, n_components=12)
    rows, weights = rows_from(mixture, 107, rng), rng.random(107)
    groups = rng.permutation(100).reshape(20, 5)
    listed = rng.permuted(np.tile(np.arange(12) < 8, (20, 1)), axis=1)
    allowed = np.ones((107, 12), bool)
    allowed[groups] = listed[:, None]
    densities, posteriors = textbook(mixture, rows)
    kept = (posteriors * allowed).sum(axis=1)
    expected = (posteriors * allowed).T * (weights / kept) @ mixture.terms(rows).T

    lists = Shortlists(groups, np.argsort(~listed, axis=1), listed.sum(axis=1))
    found = accumulate(mixture, rows, weights, second_order=second_order, shortlists=lists)
    assert_allclose(found.moments, expected if second_order else expected[:, :5], atol=1e-9)
    assert found.log_likelihood == pytest.approx(weights @ (densities + np.log(kept)))


def test_lists_are_short_and_hold_all_that_matters_to_each_row(rng, kind, monkeypatch):
    monkeypatch.setattr(module, "_CHUNK_ROWS", 8192)
    mixture = scattered(rng, kind)
    rows = rows_from(mixture, 16_500, rng)
    chosen, posteriors = choose_shortlists(mixture, rows), mixture.posteriors(rows)
    assert_array_equal(np.sort(chosen.groups, axis=None), np.arange(16_384))
    near = posteriors > 0.083 * posteriors.max(axis=1, keepdims=True)
    listed = np.argsort(chosen.lists, axis=1) < chosen.lengths[:, None]
    assert (listed >= near[chosen.groups].any(axis=1)).all()
    assert listed.mean() < 0.2


@pytest.mark.parametrize(("n_components", "n_rows"), [(63, 1000), (70, 255), (70, 0)])
def test_few_components_or_rows_stay_exact(rng, n_components, n_rows):
    mixture = scattered(rng, n_components=n_components)
    rows = rows_from(mixture, n_rows, rng)
    assert_array_equal(Shortlisted.over(rows)(mixture).moments, accumulate(mixture, rows).moments)


def test_lists_outlast_small_steps_but_not_one_leap(rng, kind):
    mixture = scattered(rng, kind, 500)
    leapt = mixture.means.copy()
    leapt[-1] += 10
    assert not has_drifted(mixture, replace(mixture, means=mixture.means + 0.1))
    assert has_drifted(mixture, replace(mixture, means=leapt))
    assert has_drifted(mixture, replace(mixture, covariances=4 * mixture.covariances))


def test_renewed_lists_keep_em_as_high_as_exact_em():
    rng = np.random.default_rng(1)  # A start so rough that its own lists would lose 0.07.
    truth = scattered(rng)
    rows, held_out = np.split(rows_from(truth, 20_000, rng).astype(np.float32), [15_000])
    start = by_random_means(rows[:3000], 70, EmOptions(), rng)
    exact, quick = (
        fit(start, gather, EmOptions(tolerance=0)).log_density(held_out).mean()
        for gather in (partial(accumulate, rows=rows), Shortlisted.over(rows))
    )
    assert quick > exact - 0.01


def test_the_number_of_threads_changes_nothing(rng, monkeypatch):
    monkeypatch.setattr(module, "_CHUNK_ROWS", 8192)
    mixture = scattered(rng)
    rows = rows_from(mixture, 20_000, rng).astype(np.float32)
    results = []
    for count in (1, 3):
        with threads(count), single_threaded_blas():
            results.append(Shortlisted.over(rows)(mixture).moments)
    assert_array_equal(*results)


def test_the_estimator_is_exact_unless_asked(rng):
    truth = scattered(rng)
    rows, weights = rows_from(truth, 8000, rng), rng.integers(3, size=8000)
    settings = {"covariance_type": "diag", "means_init": truth.means, "random_state": 0}
    exact, quick = (
        GaussianMixture(70, **settings, **more).fit(rows, sample_weight=weights)
        for more in ({}, {"shortlists": True})
    )
    assert exact.lower_bounds_[0] - 0.01 < quick.lower_bounds_[0] < exact.lower_bounds_[0]
    assert quick.score(rows) == pytest.approx(exact.score(rows), abs=0.01)


def test_batches_may_be_shuffled_so_they_refuse_shortlists():
    with pytest.raises(SettingsError, match="same order"):
        GaussianMixture(shortlists=True).fit_batches([np.eye(3)])
