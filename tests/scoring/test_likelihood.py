import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from sv_gmm.errors import DataError
from sv_gmm.mixture.adaptation import adapt
from sv_gmm.scoring.evidence import Evidence
from sv_gmm.scoring.likelihood import Independent, IndependentOptions, Llr, LlrOptions
from sv_gmm.scoring.linear import Linear, LinearOptions


def log_joint(mixture, frames):
    densities = norm.logpdf(frames[:, None], mixture.means, np.sqrt(mixture.variances))
    return densities.sum(axis=2) + np.log(mixture.weights)


def scores(backend, speakers, tests, wanted=None):
    return backend.score(backend.templates(speakers), backend.probes(tests), wanted)


@pytest.mark.parametrize("top", [0, 1, 3, 8, 99])
@pytest.mark.parametrize("everything", [False, True])
def test_llr_equals_scipy_densities(world, top, everything):
    prior = world.background
    options = LlrOptions(top=top, weights=everything, variances=everything)
    speakers = [world.recording(world.speaker()) for _ in range(3)]
    tests = [world.recording(world.speaker(), n) for n in (1, 40, 200)]
    expected = np.empty((3, 3))
    for i, j in np.ndindex(3, 3):
        adapted = adapt(prior, speakers[i].statistics_under(prior), options)
        own, base = (log_joint(each, tests[j].frames) for each in (adapted, prior))
        best = base >= np.sort(base)[:, -min(top or 8, 8), None]
        expected[i, j] = np.mean(logsumexp(own, 1, best) - logsumexp(base, 1, best))
    assert scores(Llr(options, prior), speakers, tests) == pytest.approx(expected, abs=2e-4)


def test_a_huge_relevance_scores_zero(world):
    voice = world.recording(world.speaker())
    backend = Llr(LlrOptions(relevance=1e12), world.background)
    assert scores(backend, [voice], [voice]) == pytest.approx(0, abs=1e-5)


def test_sparse_trials_and_many_speakers_score_as_one_at_a_time(world):
    backend = Llr(LlrOptions(), world.background)
    speakers = [world.recording(world.speaker(), 50) for _ in range(150)]
    tests = [world.recording(world.speaker(), 30) for _ in range(6)]
    wanted = world.rng.random((150, 6)) < [0, 0.1, 0.5, 0.9, 1, 1]
    expected = np.vstack([scores(backend, [each], tests) for each in speakers])
    assert scores(backend, speakers, tests, wanted)[wanted] == pytest.approx(
        expected[wanted], abs=1e-5
    )


def test_linear_scoring_is_the_llr_to_first_order(world):
    speaker = world.speaker()
    voices = [world.recording(speaker)], [world.recording(speaker)]
    exact = scores(Llr(LlrOptions(relevance=2e4, top=0), world.background), *voices)
    linear = scores(Linear(LinearOptions(relevance=2e4), world.background), *voices)
    assert linear == pytest.approx(exact, rel=0.02)


def test_one_independent_component_is_the_speakers_own_gaussian(world):
    speaker, test = world.recording(world.speaker()), world.recording(world.speaker())
    own = norm.logpdf(test.frames, speaker.frames.mean(0), speaker.frames.std(0)).sum(axis=1)
    expected = np.mean(own - logsumexp(log_joint(world.background, test.frames), axis=1))
    backend = Independent(IndependentOptions(n_components=1), world.background)
    assert scores(backend, [speaker], [test]) == pytest.approx(expected, abs=1e-3)


def test_an_independent_mixture_ignores_the_order_of_recordings(world):
    parts = [world.recording(world.speaker()) for _ in range(2)]
    backend = Independent(IndependentOptions(n_components=4), world.background)
    forwards, backwards = backend.templates([Evidence.pool(parts), Evidence.pool(parts[::-1])])
    assert np.array_equal(forwards, backwards)


def test_fewer_frames_than_components_is_refused(world):
    backend = Independent(IndependentOptions(n_components=16), world.background)
    with pytest.raises(DataError, match="10 frames of speech are fewer"):
        backend.templates([world.recording(world.speaker(), 10)])
