from functools import partial

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sv_gmm.evaluation.metrics import evaluate
from sv_gmm.scoring.algebra import covariances, discriminants
from sv_gmm.scoring.backends import MAIN, VectorBackend
from sv_gmm.scoring.comparison import Cosine, Plda
from sv_gmm.scoring.factors import Subspace
from sv_gmm.scoring.ivector import IvectorOptions, fit_ivector
from sv_gmm.scoring.linear import IsvOptions, fit_isv, linear_chain
from sv_gmm.scoring.supervector import SupervectorOptions, fit_supervector

FITS = {
    "supervector": lambda *arguments: fit_supervector(*arguments)[MAIN],
    "isv": fit_isv,
    "ivector": fit_ivector,
}
EMBEDDINGS = [
    partial(SupervectorOptions, nap_rank=0, speaker_rank=30),
    partial(IvectorOptions, rank=30),
]


def trained(options, world, segments=None):
    segments = segments or world.segments()
    return FITS[options.kind](options, segments, world.background, np.random.default_rng(0))


def eer(chain, world):
    speakers = [world.speaker() for _ in range(60)]
    enrolled, tested = ([world.recording(each) for each in speakers] for _ in range(2))
    scores = world.scores(VectorBackend(world.background, {MAIN: chain}), enrolled, tested)
    return evaluate(scores.ravel(), np.eye(60, dtype=bool).ravel()).eer


@pytest.mark.parametrize(
    "options",
    [
        SupervectorOptions(nap_rank=4, speaker_rank=5),
        SupervectorOptions(nap_rank=2, soft_nap=False, unit_components=False),
        IsvOptions(rank=2),
        IvectorOptions(rank=30),
        IvectorOptions(rank=30, lda=25, scoring="cosine"),
        IvectorOptions(rank=30, wccn=True, scoring="cosine", length_normalisation=False),
    ],
)
def test_compensation_removes_most_of_the_errors_that_sessions_cause(world, options):
    uncompensated = eer(linear_chain(8.0), world)
    assert uncompensated > 0.2
    assert eer(trained(options, world), world) < uncompensated / 3


@pytest.mark.parametrize("embedding", EMBEDDINGS, ids=["supervector", "ivector"])
@pytest.mark.parametrize(
    "stages",
    [
        {"nap_rank": 2, "soft_nap": False},
        {"lda": 25},
        {"wccn": True},
        {"scoring": "plda"},
        {"nap_rank": 2, "lda": 25, "wccn": True, "scoring": "plda"},
    ],
    ids=str,
)
def test_every_stage_can_follow_either_embedding(world, embedding, stages):
    options, segments = embedding(**{"scoring": "cosine"} | stages), world.segments()
    chain = trained(options, world, segments)
    assert eer(chain, world) < eer(linear_chain(8.0), world) / 3
    assert isinstance(chain.comparison, Plda if options.scoring == "plda" else Cosine)
    vectors, speakers = segments.through(chain.embed).gathered()
    if options.lda:
        assert vectors.shape[1] == options.lda
    if options.wccn:
        within, _ = covariances(vectors, speakers)
        assert within == pytest.approx(np.eye(len(within)), abs=1e-3)


def test_isv_and_nap_find_the_session_directions(world):
    truth = world.session_axes.reshape(-1, 2)
    sessions = trained(IsvOptions(rank=2), world).embedder.sessions.loadings
    assert subspace_angles(sessions.reshape(-1, 2), truth).max() < 0.15
    plain = SupervectorOptions(nap_rank=2, whiten=False, unit_components=False)
    nuisance = trained(plain, world).transforms[-1].axes
    weighted = np.sqrt(world.background.weights)[:, None, None] * world.session_axes
    assert subspace_angles(nuisance.T, weighted.reshape(-1, 2)).max() < 0.15


def test_factors_are_the_ridge_regression_of_the_statistics(world):
    loadings = world.session_axes.astype(np.float32)
    statistics = world.statistics([world.recording(world.speaker())])
    roots = np.sqrt(statistics.occupancy[0])
    design = np.vstack([(roots[..., None] * loadings).reshape(-1, 2), np.eye(2)])
    expected = np.linalg.lstsq(design, np.append(statistics.first[0] / roots, [0, 0]))[0]
    assert Subspace(loadings)(statistics)[0] == pytest.approx(expected, rel=1e-4)


def test_plda_products_are_gaussian_likelihood_ratios():
    rng = np.random.default_rng(0)
    ratios, (first, second) = rng.uniform(0, 5, 4), rng.normal(size=(2, 4))
    total, between = np.diag(1 + ratios), np.diag(ratios)
    same = multivariate_normal(cov=np.block([[total, between], [between, total]]))
    apart = multivariate_normal(cov=total)
    expected = same.logpdf([*first, *second]) - apart.logpdf(first) - apart.logpdf(second)
    plda = Plda(np.zeros(4), np.eye(4), ratios)
    assert plda.speakers(first[None])[0] @ plda.tests(second[None])[0] == pytest.approx(expected)


def test_discriminants_span_what_scikit_learn_finds():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(30), 6)
    vectors = (rng.normal(size=(30, 5)) * [3, 2, 0, 0, 0])[labels] + rng.normal(size=(180, 5))
    vectors = vectors @ rng.normal(size=(5, 5))
    expected = LinearDiscriminantAnalysis(solver="eigen").fit(vectors, labels).scalings_[:, :2]
    assert subspace_angles(discriminants(vectors, labels)[0][:, :2], expected).max() < 1e-6
