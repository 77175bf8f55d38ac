import json
import shutil
from pathlib import Path

import pytest

from sv_gmm import Verifier
from sv_gmm.model import model
from sv_gmm.speakers import store
from tests.formats.make import decisions, enrol

VERSIONS = range(1, max(model.FORMAT_VERSION, store.FORMAT_VERSION) + 1)


@pytest.fixture(params=VERSIONS)
def folder(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / f"v{request.param}", tmp_path / "copy")


def assert_as_written(verifier, folder):
    expected = json.loads((folder / "decisions.json").read_text())
    assert decisions(verifier) == {k: pytest.approx(v, abs=0.01) for k, v in expected.items()}


def test_a_model_gives_its_scores(folder):
    enrol(verifier := Verifier(model=folder / "model.npz"))
    assert_as_written(verifier, folder)


def test_a_store_gives_its_scores_also_from_its_recordings(folder):
    assert_as_written(verifier := Verifier(folder / "store.db"), folder)
    verifier.use_model(folder / "model.npz")  # This makes every template again.
    assert_as_written(verifier, folder)


def test_a_store_still_knows_its_recordings(folder):
    enrol(verifier := Verifier(folder / "store.db"))
    assert [len(each.recordings) for each in verifier.speakers()] == [2, 2]


def test_exported_speakers_give_their_scores(folder):
    (verifier := Verifier(model=folder / "model.npz")).import_speakers(folder / "speakers.npz")
    assert_as_written(verifier, folder)
