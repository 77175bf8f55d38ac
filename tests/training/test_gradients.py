import numpy as np
import pytest
from scipy.special import log_softmax

import sv_gmm
from sv_gmm.scoring.algebra import unit
from sv_gmm.scoring.compact import coarsen
from sv_gmm.scoring.embedding import SaturatedShifts
from sv_gmm.training import discriminative, gradients
from sv_gmm.training.gradients import Parameters, loss_and_gradient
from tests.configs import EMBEDDING, SMALL

K, D, SIZE, VOICES = 4, 3, 5, 6


@pytest.mark.parametrize("name", Parameters._fields)
def test_the_gradient_is_that_of_the_loss(name, monkeypatch):
    monkeypatch.setattr(gradients, "_CHUNK_FRAMES", 40)  # Two pieces to a chunk, and one over.
    rng = np.random.default_rng(0)
    shapes = Parameters((D, D), K, (K, D), (K, D), (SIZE, K * D), SIZE, (VOICES, SIZE))
    at = Parameters(*(0.5 * rng.normal(size=shape) for shape in shapes))
    batch = rng.normal(size=(5, 20, D)), rng.integers(VOICES, size=5), rng.random((5, K, 1)) > 0.2

    def evaluate(change):
        moved = at._replace(**{name: getattr(at, name) + change})
        return loss_and_gradient(moved, SaturatedShifts(3.0), *batch, margin=0.2)

    gradient = getattr(evaluate(0)[1], name)
    steps = 1e-6 * np.eye(gradient.size).reshape(-1, *gradient.shape)
    slopes = [(evaluate(step)[0] - evaluate(-step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient.ravel(), slopes, rtol=1e-5, atol=1e-6)


def test_training_s_forward_pass_is_the_chain_that_the_model_runs(corpus, monkeypatch):
    rng, size, learnt = np.random.default_rng(0), EMBEDDING["size"], []

    def learn(*_):
        shapes = Parameters((39, 39), K, (K, 39), (K, 39), (size, K * 39), size, (VOICES, size))
        drawn = Parameters(*(rng.normal(0, 0.2, shape).astype(np.float32) for shape in shapes))
        learnt.append(drawn._replace(axes=coarsen(drawn.axes)))
        return learnt[0]

    monkeypatch.setattr(discriminative, "_learn", learn)
    model = sv_gmm.train(corpus, config=SMALL | {"backend": EMBEDDING}, n_components=K)
    (parameters,) = learnt
    features = model.analyse(corpus / "linda1.0" / "1.wav")
    piece, kept = model.system.frames(features, 0)[None], np.ones((1, K, 1), np.float32)
    losses = [
        loss_and_gradient(parameters, SaturatedShifts(3.0), piece, np.array([voice]), kept, 0)[0]
        for voice in range(VOICES)
    ]
    cosines = unit(parameters.voices) @ model.embeddings([features])[0]
    assert losses == pytest.approx(-log_softmax(gradients._SCALE * cosines), abs=1e-3)
