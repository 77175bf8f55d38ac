import numpy as np
import pytest
from scipy.stats import norm

from sv_gmm.evaluation.metrics import evaluate
from sv_gmm.scoring.calibration import Calibration, CalibrationOptions, Curve, Sample
from sv_gmm.scoring.thresholds import Thresholds


def gaussian_sample(rng, shift=0.0, n=20_000):
    """Impostors at `shift` and targets 3 higher, with a trait that hints at the shift."""
    is_target = rng.random(n) < 0.2
    measures = {
        "score": rng.normal(size=n) + 3 * is_target + shift,
        "room": shift + 0.2 * rng.normal(size=n),
    }
    return Sample(measures, is_target, np.arange(n) % 1000)


def test_gaussian_scores_get_their_true_likelihood_ratios():
    curve = Curve.fit([gaussian_sample(np.random.default_rng(0))])
    scores = np.linspace(0, 3, 7)
    expected = norm.logpdf(scores, 3) - norm.logpdf(scores)
    assert curve.apply({"score": scores, "room": np.zeros(7)}) == pytest.approx(expected, abs=0.3)


def test_a_trait_that_predicts_shifted_impostors_is_used():
    rng = np.random.default_rng(0)
    samples = [gaussian_sample(rng, shift) for shift in (0, 3)]
    pooled = Sample.join(samples)
    blind = evaluate(pooled.measures["score"], pooled.is_target)
    informed = evaluate(Curve.fit(samples).apply(pooled.measures), pooled.is_target)
    assert informed.cllr < 0.7 * blind.min_cllr


@pytest.mark.parametrize("room", [-1e6, 0, 3, 1e6])
def test_a_higher_score_is_never_worse_whatever_the_traits(room):
    rng = np.random.default_rng(0)
    curve = Curve.fit([gaussian_sample(rng, shift) for shift in (0, 3)])
    llrs = curve.apply({"score": np.linspace(-20, 40, 99), "room": np.full(99, room)})
    assert (np.diff(llrs) > 0).all()
    assert llrs[0] < -10


def test_a_few_separable_trials_give_modest_ratios():
    measures = {"score": np.array([0.0, 0.1, 5, 5.1]), "room": np.zeros(4)}
    sample = Sample(measures, np.array([False, False, True, True]), np.array([0, 1, 0, 1]))
    llrs = Curve.fit([sample]).apply(measures)
    assert (np.sign(llrs) == [-1, -1, 1, 1]).all()
    assert np.abs(llrs).max() < 8


def test_thresholds_hold_on_the_hardest_sample():
    rng = np.random.default_rng(0)
    samples = [gaussian_sample(rng, shift) for shift in (0, 2)]
    thresholds = Calibration.fit(samples, CalibrationOptions(method="none")).thresholds
    assert thresholds.at(0.01) == pytest.approx(norm.isf(0.01, 2), abs=0.1)


@pytest.mark.parametrize("n", [20, 300, 100_000])
@pytest.mark.parametrize("rate", [0.1, 0.01, 1e-3, 1e-6])
def test_thresholds_keep_their_rate_beyond_the_data(n, rate):
    rng = np.random.default_rng(0)
    actual = [norm.sf(Thresholds.of(rng.normal(size=n)).at(rate)) for _ in range(9)]
    assert np.median(actual) < 1.3 * rate


def test_a_threshold_tells_its_rate():
    thresholds = Thresholds.of(np.random.default_rng(0).normal(size=5000))
    for rate in (0.3, 0.01, 3e-5):
        assert thresholds.rate_of(thresholds.at(rate)) == pytest.approx(rate)
    assert thresholds.rate_of(-99) == 1
