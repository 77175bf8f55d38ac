import math
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.cllr import cllr, min_cllr
from llreval.pav_rocch import PAV, ROCCH

from sv_gmm.errors import DataError, SettingsError
from sv_gmm.evaluation.metrics import COST_PRESETS, Cost, error_rates, evaluate, threshold_at_far

tied_scores = st.lists(st.integers(-8, 8).map(lambda value: value / 2), min_size=1, max_size=40)
costs = st.sampled_from([*COST_PRESETS.values(), Cost(0.5), Cost(0.9, 2, 1)])


def joined(targets, nontargets):
    return np.r_[targets, nontargets], np.arange(len(targets) + len(nontargets)) < len(targets)


def test_a_case_worked_by_hand():
    # The hull runs from (1/4 false accepts, no miss) to (none, 1/2 missed).
    metrics = evaluate(*joined([1.0, 3.0], [-2.0, -1.0, 0.0, 2.0]), cost=Cost(0.5))
    assert metrics.eer == pytest.approx(1 / 6)
    assert (metrics.min_dcf, metrics.min_dcf_threshold) == (0.25, 1.0)
    assert metrics.act_dcf == 0.5  # The nontarget at the threshold 0 is accepted.


@given(tied_scores, tied_scores, costs)
def test_agrees_with_llreval_ties_included(targets, nontargets, cost):
    scores, labels = joined(targets, nontargets)
    metrics, pav = evaluate(scores, labels, cost=cost), PAV(scores, labels.astype(int))
    prior = 1 / (1 + math.exp(cost.threshold))
    least = ROCCH(pav).Bayes_error_rate(-cost.threshold) / min(prior, 1 - prior)
    assert metrics.eer == pytest.approx(ROCCH(pav).EER(), abs=1e-4)
    assert metrics.min_dcf == pytest.approx(least)
    assert metrics.cllr == pytest.approx(cllr(np.array(targets), np.array(nontargets)))
    assert metrics.min_cllr == pytest.approx(min_cllr(pav), abs=1e-9)


@pytest.mark.skipif(not shutil.which("compute-eer"), reason="needs Kaldi on PATH")
@pytest.mark.parametrize(("size", "decimals"), [(3, 0), (40, 0), (41, 1), (500, 0), (977, 3)])
def test_agrees_with_kaldi_ties_included(size, decimals):
    rng = np.random.default_rng(size)
    scores, labels = joined(rng.normal(2, 1, size), rng.normal(0, 1, 7 * size + 3))
    scores = scores.round(decimals)
    lines = map("{} {}\n".format, scores, np.where(labels, "target", "nontarget"))
    kaldi = subprocess.run(
        ["compute-eer", "-"], input="".join(lines), text=True, capture_output=True, check=True
    )
    assert 100 * evaluate(scores, labels).kaldi_eer == pytest.approx(float(kaldi.stdout), rel=1e-3)


@given(tied_scores, tied_scores, costs, st.sampled_from([np.float32, np.float64]))
def test_thresholds_reach_their_figures(targets, nontargets, cost, dtype):
    scores, labels = joined(targets, nontargets)
    metrics = evaluate(scores.astype(dtype), labels, cost=cost)
    every = [error_rates(scores, labels, threshold) for threshold in [*scores, 99]]
    reached = cost.dcf(*error_rates(scores, labels, metrics.min_dcf_threshold))
    assert metrics.min_dcf == pytest.approx(reached) == min(cost.dcf(*rates) for rates in every)
    assert max(error_rates(scores, labels, metrics.eer_threshold)) == min(map(max, every))


def test_gaussian_likelihood_ratios_give_the_theoretical_figures():
    rng = np.random.default_rng(0)
    metrics = evaluate(*joined(rng.normal(2, 2, 50_000), rng.normal(-2, 2, 50_000)), cost=Cost(0.2))
    assert metrics.eer == pytest.approx(math.erfc(1 / math.sqrt(2)) / 2, abs=0.004)
    assert 0 < metrics.cllr - metrics.min_cllr < 0.003
    assert 0 <= metrics.act_dcf - metrics.min_dcf < 0.01


def test_constant_and_perfect_scores():
    useless, perfect = evaluate(*joined([0, 0], [0, 0, 0])), evaluate(*joined([900], [-900]))
    assert (useless.eer, useless.min_dcf, useless.cllr, useless.min_cllr) == (0.5, 1, 1, 1)
    assert (perfect.eer, perfect.min_dcf, perfect.cllr, perfect.min_cllr) == (0, 0, 0, 0)


@given(tied_scores, st.floats(0, 0.99))
def test_threshold_at_far_is_the_lowest_that_holds(nontargets, rate):
    scores = np.array(nontargets, np.float32)
    threshold = threshold_at_far(scores, rate)
    assert np.mean(scores >= threshold) <= rate
    assert np.mean(scores >= scores[scores < threshold].max()) > rate


@pytest.mark.parametrize(
    ("scores", "labels", "cause"),
    [
        ([1, np.nan], [1, 0], "NaN"),
        ([1, 2], [1, 1], "no nontarget"),
        ([1, 2], [0, 0], "no target"),
        ([1, 2], [1], "2 labels"),
        ([1, 2], ["target", "nontarget"], "labels must be"),
        ([], [], "one score"),
    ],
)
def test_unusable_input(scores, labels, cause):
    with pytest.raises(DataError, match=cause):
        evaluate(scores, labels)


@pytest.mark.parametrize("values", [(0, 1, 1), (math.nan, 1, 1), (0.5, 0, 1), (1e-320, 1e-9, 1)])
def test_unusable_costs(values):
    with pytest.raises(SettingsError):
        Cost(*values)
