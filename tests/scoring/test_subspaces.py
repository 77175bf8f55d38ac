import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sv_gmm.evaluation.metrics import evaluate
from sv_gmm.scoring.evidence import Offsets
from sv_gmm.scoring.factors import Subspace
from sv_gmm.scoring.ivector import Ivector, IvectorOptions, discriminants, plda_vectors
from sv_gmm.scoring.linear import Isv, IsvOptions, Linear, LinearOptions
from sv_gmm.scoring.supervector import Supervector, SupervectorOptions


def trained(kind, options, world):
    return kind(options, world.background).trained(world.segments(), np.random.default_rng(0))


def eer(backend, world):
    speakers = [world.speaker() for _ in range(60)]
    enrolled, tested = ([world.recording(each) for each in speakers] for _ in range(2))
    scores = backend.score(backend.templates(enrolled), backend.probes(tested))
    return evaluate(scores.ravel(), np.eye(60, dtype=bool).ravel()).eer


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (Supervector, SupervectorOptions(nap_rank=4, speaker_rank=5)),
        (Supervector, SupervectorOptions(nap_rank=2, soft_nap=False, unit_components=False)),
        (Isv, IsvOptions(rank=2)),
        (Ivector, IvectorOptions(rank=30)),
        (Ivector, IvectorOptions(rank=30, lda=25, scoring="cosine")),
        (Ivector, IvectorOptions(rank=30, wccn=True, scoring="cosine", length_normalisation=False)),
    ],
)
def test_compensation_removes_most_of_the_errors_that_sessions_cause(world, kind, options):
    uncompensated = eer(Linear(LinearOptions(), world.background), world)
    assert uncompensated > 0.2
    assert eer(trained(kind, options, world), world) < uncompensated / 3


def test_isv_and_nap_find_the_session_directions(world):
    truth = world.session_axes.reshape(-1, 2)
    sessions = trained(Isv, IsvOptions(rank=2), world).learnt["sessions"]
    assert subspace_angles(sessions.reshape(-1, 2), truth).max() < 0.15
    plain = SupervectorOptions(nap_rank=2, whiten=False, unit_components=False)
    nuisance = trained(Supervector, plain, world).learnt["nuisance"]
    weighted = np.sqrt(world.background.weights)[:, None, None] * world.session_axes
    assert subspace_angles(nuisance.T, weighted.reshape(-1, 2)).max() < 0.15


def test_factors_are_the_ridge_regression_of_the_offsets(world):
    loadings = world.session_axes.astype(np.float32)
    offsets = Offsets.of([world.recording(world.speaker())], world.background)
    roots = np.sqrt(offsets.occupancy[0])
    design = np.vstack([(roots[..., None] * loadings).reshape(-1, 2), np.eye(2)])
    expected = np.linalg.lstsq(design, np.append(offsets.first[0] / roots, [0, 0]))[0]
    assert Subspace(loadings).factors(offsets)[0] == pytest.approx(expected, rel=1e-4)


def test_plda_products_are_gaussian_likelihood_ratios():
    rng = np.random.default_rng(0)
    ratios, (first, second) = rng.uniform(0, 5, 4), rng.normal(size=(2, 4))
    total, between = np.diag(1 + ratios), np.diag(ratios)
    same = multivariate_normal(cov=np.block([[total, between], [between, total]]))
    apart = multivariate_normal(cov=total)
    expected = same.logpdf([*first, *second]) - apart.logpdf(first) - apart.logpdf(second)
    speakers, tests = plda_vectors(np.array([first, second]), ratios)
    assert speakers[0] @ tests[1] == pytest.approx(expected)


def test_discriminants_span_what_scikit_learn_finds():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(30), 6)
    vectors = (rng.normal(size=(30, 5)) * [3, 2, 0, 0, 0])[labels] + rng.normal(size=(180, 5))
    vectors = vectors @ rng.normal(size=(5, 5))
    expected = LinearDiscriminantAnalysis(solver="eigen").fit(vectors, labels).scalings_[:, :2]
    assert subspace_angles(discriminants(vectors, labels)[0][:, :2], expected).max() < 1e-6
