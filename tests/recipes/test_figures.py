"""The recipes behind the manual's figures take too long to run here, but must at least start."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["bundled", "curation", "diarization", "household", "quality"])
def test_a_recipe_of_figures_starts(name):
    if name == "diarization":
        pytest.importorskip("pyannote.metrics")
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, ROOT / "recipes" / name / "figures.py", "--help"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONPATH": paths})
    assert done.returncode == 0, done.stderr.decode()
