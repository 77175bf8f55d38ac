import numpy as np
import pytest

from sv_gmm.corpus.types import Trials


@pytest.fixture
def simulate():
    """Make all-pairs trials and calibrated scores, shifted by an effect of each speaker."""

    def simulate(speakers=12, tests=6, *, effect=0.0, seed=0, name="s{}".format):
        rng = np.random.default_rng(seed)
        trials = Trials.of(
            (name(model), f"{name(speaker)}/{test}.wav", model == speaker)
            for model in range(speakers)
            for speaker in range(speakers)
            for test in range(tests)
        )
        shift = effect * rng.normal(size=speakers)[trials.model_index]
        return trials, np.where(trials.is_target, 2 + shift, -2) + rng.normal(0, 2, len(trials))

    return simulate
