from functools import partial

import numpy as np
import pytest

from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.statistics import accumulate
from sv_gmm.scoring.backends import MAIN
from sv_gmm.scoring.baum_welch import BaumWelch
from sv_gmm.scoring.labelled import Labelled

K, D = 8, 6


class World:
    """Speakers shift the means a little anywhere; sessions shift them a lot in two directions."""

    def __init__(self):
        self.rng = rng = np.random.default_rng(0)
        means, variances = 4 * rng.normal(size=(K, D)), rng.uniform(0.5, 2, (K, D))
        self.background = Mixture(rng.dirichlet(np.full(K, 20)), means, variances)
        self.session_axes = rng.normal(size=(K, D, 2))

    def speaker(self):
        return 0.25 * self.rng.normal(size=(K, D))

    def recording(self, speaker, n_frames=300):
        prior, rng = self.background, self.rng
        shift = speaker + 0.4 * self.session_axes @ rng.normal(size=2)
        components = rng.choice(K, n_frames, p=prior.weights)
        deviations = shift[components] + rng.normal(size=(n_frames, D))
        frames = prior.means[components] + np.sqrt(prior.variances[components]) * deviations
        return frames.astype(np.float32)

    def statistics(self, recordings):
        gathered = [accumulate(self.background, each, second_order=False) for each in recordings]
        return BaumWelch.of(gathered, self.background)

    @staticmethod
    def sides(backend, speakers, tests):
        return backend.speakers([backend.summarise(each) for each in speakers]), backend.tests(
            tests
        )

    def scores(self, backend, speakers, tests, wanted=None):
        """Before any normalisation."""
        enrolled, tested = self.sides(backend, speakers, tests)
        return backend.score(enrolled.vectors[MAIN], tested.vectors[MAIN], wanted)

    def segments(self, n_batches=4, n_speakers=40):
        batches = []
        for batch in range(n_batches):
            speakers = [self.speaker() for _ in range(n_speakers)]
            voices = [self.recording(each) for each in speakers for _ in range(5)]
            labels = batch * n_speakers + np.repeat(np.arange(n_speakers), 5)
            batches.append(partial(tuple, (self.statistics(voices), labels)))
        return Labelled(batches)


@pytest.fixture
def world():
    return World()
