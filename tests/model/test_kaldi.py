import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sv_gmm.errors import ModelError
from sv_gmm.mixture.covariances import STRUCTURES
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.model.kaldi import read_diag_gmm, write_diag_gmm

needs_kaldi = pytest.mark.skipif(not shutil.which("gmm-global-copy"), reason="needs Kaldi on PATH")
TEXT = "<DiagGMM> <WEIGHTS> [ 0.25 0.75 ] <MEANS_INVVARS> [\n2 0\n1 -4 ] <INV_VARS> [\n2 1\n1 4 ]"
TEXT += " </DiagGMM>"


def random_mixture(count, dimension, seed=0, scale=1.0):
    rng = np.random.default_rng(seed)
    means, variances = rng.normal(size=(count, dimension)), rng.uniform(0.2, 3, (count, dimension))
    return Mixture(rng.dirichlet(np.ones(count)), scale * means, scale**2 * variances)


def kaldi(*arguments):
    return subprocess.run(arguments, capture_output=True, text=True, check=True).stdout


def kaldi_likelihoods(model, archive):
    output = kaldi("gmm-global-get-frame-likes", model, archive, "ark,t:-")
    return np.array(output.split()[2:-1], float)


@pytest.fixture
def frames(tmp_path):
    rows = random_mixture(3, 5).draw([200] * 3, np.random.default_rng(1))
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    (tmp_path / "frames").write_text(f"utterance [\n{text} ]\n")
    return rows, f"ark,t:{tmp_path / 'frames'}"


@needs_kaldi
def test_kaldi_reads_what_we_write(tmp_path, frames):
    (rows, archive), mixture = frames, random_mixture(8, 5)
    write_diag_gmm(ours := tmp_path / "ours", mixture)
    np.testing.assert_allclose(kaldi_likelihoods(ours, archive), mixture.log_density(rows), 1e-5)
    # Kaldi recomputes the constants, so its copy checks ours.
    texts = ours.read_text(), kaldi("gmm-global-copy", "--binary=false", ours, "-")
    np.testing.assert_allclose(*(np.array(text.split()[3:11], float) for text in texts), 1e-5)


@needs_kaldi
def test_we_read_what_kaldi_trains(tmp_path, frames):
    (rows, archive), binary, text = frames, tmp_path / "binary", tmp_path / "text"
    kaldi("gmm-global-init-from-feats", "--num-gauss=4", "--num-iters=4", archive, binary)
    kaldi("gmm-global-copy", "--binary=false", binary, text)
    ours = read_diag_gmm(text).log_density(rows)
    np.testing.assert_allclose(ours, kaldi_likelihoods(binary, archive), 1e-5)
    with pytest.raises(ModelError, match="--binary=false"):
        read_diag_gmm(binary)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 999), st.floats(1e-9, 1e9))
def test_writing_and_reading_only_round(tmp_path_factory, count, dimension, seed, scale):
    mixture, path = (
        random_mixture(count, dimension, seed, scale),
        tmp_path_factory.mktemp("k") / "m",
    )
    write_diag_gmm(path, mixture)
    for name in ("weights", "means", "variances"):
        np.testing.assert_allclose(getattr(read_diag_gmm(path), name), getattr(mixture, name), 1e-6)


def test_a_case_worked_by_hand_as_windows_saves_it(tmp_path):
    (tmp_path / "m").write_text(TEXT, encoding="utf-8-sig", newline="\r\n")
    mixture = read_diag_gmm(tmp_path / "m")
    assert mixture.means.tolist() == [[1, 0], [1, -1]]
    assert mixture.variances.tolist() == [[0.5, 1], [1, 0.25]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" </DiagGMM>", "", "not one whole"),
        ("0.25 0.75", "1", "shapes"),
        ("0.25", "0.5", "sum to 1"),
        ("2 0", "2", "differ in length"),
        ("2 0", "nan 0", "not finite"),
        ("2 0", "two 0", "two"),
        ("1 4", "1 0", "not positive"),
    ],
)
def test_damage_is_named(tmp_path, old, new, message):
    (tmp_path / "m").write_text(TEXT.replace(old, new))
    with pytest.raises(ModelError, match=message):
        read_diag_gmm(tmp_path / "m")


def test_what_kaldi_cannot_hold_is_refused(tmp_path):
    full = Mixture(np.ones(1), np.zeros((1, 2)), np.eye(2)[None], STRUCTURES["full"])
    for mixture in (full, random_mixture(2, 2, scale=1e-30)):
        with pytest.raises(ModelError):
            write_diag_gmm(tmp_path / "m", mixture)
    assert not (tmp_path / "m").exists()
