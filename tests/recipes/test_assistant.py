import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from sv_gmm import Verifier
from tests.speakers.voices import JOHN, LINDA, STRANGER, talk

RECIPE = Path(__file__).parents[2] / "recipes" / "assistant"


@pytest.mark.parametrize(
    ("command", "again"),
    [
        ([sys.executable, RECIPE / "assistant.py"], "Yes, john?"),
        (["node", RECIPE / "assistant.mjs", "--store"], "Hello, john."),
    ],
    ids=["python", "node"],
)
def test_the_assistant_greets_people(command, again, tmp_path, monkeypatch):
    if not shutil.which(command[0]):
        pytest.skip("needs Node.js")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with Verifier(store := tmp_path / "home.db") as verifier:
        verifier.enroll("john", JOHN[:2])
        verifier.enroll("linda", LINDA[:2])
    soundfile.write(heard := tmp_path / "heard.wav", *talk(JOHN[2], STRANGER[0], JOHN[0]))
    done = subprocess.run([*command, store, heard], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["Hello, john.", "Hello, guest.", again]
