import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sv_gmm.scoring.curve import Curve, Network, Ramps

SCORES, QUALITIES = ("a", "b"), ("c", "d", "e")


def random_network(rng):
    return Network(hidden=rng.normal(size=(4, 6)), output=rng.normal(size=(7, 6)))


def random_curve(rng):
    low = rng.normal(size=3)
    stretches = Ramps(
        weights=rng.random((2, 3)),
        low=low,
        high=low + 3 * rng.random(3),
        softness=rng.uniform(0.01, 1, 3),
        base=rng.normal(size=3),
    )
    return Curve(
        scores=SCORES,
        qualities=QUALITIES,
        low=np.full(3, -2.0),
        high=np.full(3, 2.0),
        network=random_network(rng),
        ramps=Ramps.join([Ramps.straight(np.eye(2)), stretches]),
    )


@given(st.integers(0, 1000), st.sampled_from(SCORES))
def test_a_higher_score_is_never_worse_under_any_curve(seed, rising):
    rng = np.random.default_rng(seed)
    measures = {name: np.full(200, rng.normal(0, 3)) for name in SCORES + QUALITIES}
    llrs = random_curve(rng)(measures | {rising: np.linspace(-50, 50, 200)})
    assert np.diff(llrs).min() > -1e-6


def test_a_quality_measure_counts_only_within_its_range():
    curve = random_curve(np.random.default_rng(0))
    measures = dict.fromkeys(SCORES + QUALITIES, np.ones(3)) | {"c": np.array([1, 2, 1e9])}
    inside, edge, beyond = curve(measures)
    assert inside != edge == pytest.approx(beyond)


def test_no_calibration_is_the_weighted_mean_and_can_be_shifted():
    curve, measures = Curve.mean({"a": 1, "b": 3}), {"a": np.r_[4.0, -8], "b": np.r_[0.0, 0.04]}
    assert curve(measures) == pytest.approx([1, -1.97])
    assert curve.shifted(2)(measures) == pytest.approx([3, 0.03], abs=1e-6)


def test_networks_average_into_one():
    rng = np.random.default_rng(0)
    networks, inputs = [random_network(rng) for _ in range(3)], rng.normal(size=(9, 3))
    expected = np.mean([each(inputs) for each in networks], axis=0)
    assert Network.average(networks)(inputs) == pytest.approx(expected)
