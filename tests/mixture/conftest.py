import numpy as np
import pytest

from sv_gmm.mixture.covariances import STRUCTURES


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=list(STRUCTURES))
def kind(request):
    return request.param
