import numpy as np
import pytest
from scipy.stats import norm

from sv_gmm.evaluation.metrics import evaluate
from sv_gmm.scoring.curve import Network
from sv_gmm.training.regression import cross_entropy, fit_curve, gradients
from sv_gmm.training.samples import Sample

ROOMS = ["enrolment.room", "test.room"]


def gaussian_sample(rng, shift=0.0, n=6000):
    """Impostors at `shift` and targets 3 higher, with a quality measure that hints at the shift."""
    is_target, enrolled = rng.random(n) < 0.2, np.arange(n) % 1000
    measures = {name: shift + 0.2 * rng.normal(size=n) for name in ROOMS}
    measures["score"] = rng.normal(size=n) + 3 * is_target + shift
    tested = (enrolled + ~is_target * rng.integers(1, 1000, n)) % 1000
    return Sample(measures, enrolled, tested)


def fitted(sample, qualities=ROOMS):
    return fit_curve(sample, np.ones(len(sample)), ["score"], qualities, seed=0)


def trials(scores, room):
    return {"score": scores} | dict.fromkeys(ROOMS, np.full(len(scores), room))


@pytest.fixture(scope="module")
def two_rooms():
    rng = np.random.default_rng(0)
    sample = Sample.join([gaussian_sample(rng, shift, 3000) for shift in (0, 3)])
    return sample, fitted(sample)[0]


def test_gaussian_scores_get_their_true_likelihood_ratios():
    curve, _ = fitted(gaussian_sample(np.random.default_rng(0), n=20_000))
    scores = np.linspace(1, 3, 5)  # Lower down, too few targets occur to show the ratio.
    expected = norm.logpdf(scores, 3) - norm.logpdf(scores)
    assert curve(trials(scores, 0.0)) == pytest.approx(expected, abs=0.3, rel=0.12)


def test_a_quality_measure_that_predicts_shifted_impostors_is_used(two_rooms):
    sample, curve = two_rooms
    blind = evaluate(sample.measures["score"], sample.is_target)
    assert evaluate(curve(sample.measures), sample.is_target).cllr < 0.7 * blind.min_cllr


@pytest.mark.parametrize("room", [-1e6, 0, 3, 1e6])
def test_a_higher_score_is_never_worse_whatever_the_quality(two_rooms, room):
    llrs = two_rooms[1](trials(np.linspace(-20, 40, 99), room))
    assert (np.diff(llrs) > 0).all()
    assert llrs[0] < -10


def test_a_few_separable_trials_give_modest_ratios():
    measures = trials(np.array([0.0, 0.1, 5, 5.1]), 0.0)
    curve, _ = fitted(Sample(measures, np.array([0, 1, 0, 1]), np.array([1, 0, 0, 1])))
    assert (np.sign(curve(measures)) == [-1, -1, 1, 1]).all()
    assert np.abs(curve(measures)).max() < 8


def test_thresholds_get_ratios_from_networks_that_never_met_the_speaker():
    """The measures give each speaker's number away, and nothing else tells anyone apart."""
    rng = np.random.default_rng(0)
    enrolled, tested = np.tile(np.indices((12, 12)).reshape(2, -1), 4)
    sides = {"enrolment": enrolled, "test": tested}
    hints = {f"{side}.{k}": 1.0 * (who == k) for side, who in sides.items() for k in range(12)}
    sample = Sample({"score": rng.normal(size=len(tested)), **hints}, enrolled, tested)
    curve, unseen = fitted(sample, list(hints))
    assert evaluate(curve(sample.measures), sample.is_target).eer < 0.1
    assert evaluate(unseen, sample.is_target).eer > 0.2


def test_the_cross_entropy_is_the_prior_s_entropy_for_ratios_that_say_nothing():
    is_target = np.arange(9) < 4
    loss, gradient = cross_entropy(np.zeros(9), is_target)
    assert loss == pytest.approx(-0.1 * np.log(0.1) - 0.9 * np.log(0.9))
    assert gradient.sum() == pytest.approx(0, abs=1e-12)


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    inputs, ramps, is_target = rng.normal(size=(50, 4)), rng.normal(size=(50, 3)), np.arange(50) < 9
    hidden, output = rng.normal(size=(5, 6)), rng.normal(0, 0.3, (7, 4))
    towards = rng.normal(size=hidden.shape), rng.normal(size=output.shape)

    def at(step):
        network = Network(hidden=hidden + step * towards[0], output=output + step * towards[1])
        return gradients(network, inputs, ramps, is_target)

    gradient = at(0)[1]
    slope = np.vdot(gradient.hidden, towards[0]) + np.vdot(gradient.output, towards[1])
    assert slope == pytest.approx((at(1e-6)[0] - at(-1e-6)[0]) / 2e-6, rel=1e-5)
