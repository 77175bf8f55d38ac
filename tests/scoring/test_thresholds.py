import numpy as np
import pytest
from scipy.stats import norm

from sv_gmm.scoring.thresholds import Thresholds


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
