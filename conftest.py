"""The docstrings' examples run in a folder of their own, with the recordings that they name."""

from pathlib import Path

import pytest
import soundfile

DEMO = Path(__file__).parent / "sv_gmm" / "data" / "demo"
CLIPS = {"a1.wav": "linda-1", "a2.wav": "linda-2", "probe.wav": "linda-3", "b1.wav": "john-1"}


@pytest.fixture(autouse=True)
def _example_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        folder = request.getfixturevalue("tmp_path")
        request.getfixturevalue("monkeypatch").chdir(folder)
        for name, clip in CLIPS.items():
            soundfile.write(folder / name, *soundfile.read(DEMO / f"{clip}.flac"))
