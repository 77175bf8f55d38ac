import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from sv_gmm.errors import DataError
from sv_gmm.mixture.adaptation import adapt
from sv_gmm.mixture.statistics import accumulate
from sv_gmm.scoring.backends import MAIN, FrameBackend, VectorBackend
from sv_gmm.scoring.likelihood import IndependentOptions, LlrOptions, frame_scorer
from sv_gmm.scoring.linear import linear_chain


def log_joint(mixture, frames):
    densities = norm.logpdf(frames[:, None], mixture.means, np.sqrt(mixture.variances))
    return densities.sum(axis=2) + np.log(mixture.weights)


def backend_of(options, background):
    return FrameBackend(frame_scorer(options, background))


@pytest.mark.parametrize("top", [0, 1, 3, 8, 99])
@pytest.mark.parametrize("everything", [False, True])
def test_llr_equals_scipy_densities(world, top, everything):
    prior = world.background
    options = LlrOptions(top=top, weights=everything, variances=everything)
    speakers = [world.recording(world.speaker()) for _ in range(3)]
    tests = [world.recording(world.speaker(), n) for n in (1, 40, 200)]
    expected = np.empty((3, 3))
    for i, j in np.ndindex(3, 3):
        adapted = adapt(prior, accumulate(prior, speakers[i]), options)
        own, base = (log_joint(each, tests[j]) for each in (adapted, prior))
        best = base >= np.sort(base)[:, -min(top or 8, 8), None]
        expected[i, j] = np.mean(logsumexp(own, 1, best) - logsumexp(base, 1, best))
    assert world.scores(backend_of(options, prior), speakers, tests) == pytest.approx(
        expected, abs=2e-4
    )


def test_a_huge_relevance_scores_zero(world):
    voice = world.recording(world.speaker())
    backend = backend_of(LlrOptions(relevance=1e12), world.background)
    assert world.scores(backend, [voice], [voice]) == pytest.approx(0, abs=1e-5)


def test_sparse_trials_and_many_speakers_score_as_one_at_a_time(world):
    backend = backend_of(LlrOptions(), world.background)
    speakers = [world.recording(world.speaker(), 50) for _ in range(150)]
    tests = [world.recording(world.speaker(), 30) for _ in range(6)]
    wanted = world.rng.random((150, 6)) < [0, 0.1, 0.5, 0.9, 1, 1]
    expected = np.vstack([world.scores(backend, [each], tests) for each in speakers])
    assert world.scores(backend, speakers, tests, wanted)[wanted] == pytest.approx(
        expected[wanted], abs=1e-5
    )


def test_linear_scoring_is_the_llr_to_first_order(world):
    speaker = world.speaker()
    voices = [world.recording(speaker)], [world.recording(speaker)]
    exact = world.scores(backend_of(LlrOptions(relevance=2e4, top=0), world.background), *voices)
    linear = world.scores(VectorBackend(world.background, {MAIN: linear_chain(2e4)}), *voices)
    assert linear == pytest.approx(exact, rel=0.02)


def test_one_independent_component_is_the_speakers_own_gaussian(world):
    speaker, test = world.recording(world.speaker()), world.recording(world.speaker())
    own = norm.logpdf(test, speaker.mean(0), speaker.std(0)).sum(axis=1)
    expected = np.mean(own - logsumexp(log_joint(world.background, test), axis=1))
    backend = backend_of(IndependentOptions(n_components=1), world.background)
    assert world.scores(backend, [speaker], [test]) == pytest.approx(expected, abs=1e-3)


def test_an_independent_mixture_ignores_the_order_of_recordings(world):
    parts = [world.recording(world.speaker()) for _ in range(2)]
    backend = backend_of(IndependentOptions(n_components=4), world.background)
    first, second = map(backend.summarise, parts)
    forwards, backwards = backend.speakers([first + second, second + first]).vectors[MAIN]
    assert np.array_equal(forwards, backwards)


def test_fewer_frames_than_components_is_refused(world):
    backend = backend_of(IndependentOptions(n_components=16), world.background)
    with pytest.raises(DataError, match="10 frames of speech are fewer"):
        backend.speakers([backend.summarise(world.recording(world.speaker(), 10))])
