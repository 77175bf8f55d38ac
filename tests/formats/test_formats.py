import json
import shutil
from pathlib import Path

import pytest

from sv_gmm import Verifier
from sv_gmm.model import file
from sv_gmm.speakers import store
from tests.formats.make import decisions, enrol

VERSIONS = range(1, max(file.FORMAT_VERSION, store.FORMAT_VERSION) + 1)


@pytest.fixture(params=VERSIONS)
def folder(request, tmp_path):
    name = f"v{request.param}"
    return shutil.copytree(Path(__file__).parent / name, tmp_path / name)


def assert_as_written(verifier, folder):
    """Format 1 held no speech detector, and today's moves these scores by up to 0.03."""
    expected = json.loads((folder / "decisions.json").read_text())
    tolerance = 0.04 if folder.name == "v1" else 0.01
    assert decisions(verifier) == {k: pytest.approx(v, abs=tolerance) for k, v in expected.items()}


def test_a_model_gives_its_scores(folder):
    enrol(verifier := Verifier(model=folder / "model.npz"))
    assert_as_written(verifier, folder)


def test_a_store_gives_its_scores_also_from_its_recordings(folder):
    assert_as_written(verifier := Verifier(folder / "store.db"), folder)
    verifier.use_model(folder / "model.npz")  # This makes every speaker model again.
    assert_as_written(verifier, folder)


def test_a_store_still_knows_its_recordings(folder):
    enrol(verifier := Verifier(folder / "store.db"))
    assert [len(each.recordings) for each in verifier.speakers()] == [2, 2]


def test_exported_speakers_give_their_scores(folder):
    (verifier := Verifier(model=folder / "model.npz")).import_speakers(folder / "speakers.npz")
    assert_as_written(verifier, folder)
