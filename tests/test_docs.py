"""The documentation's `python` blocks and the commands of its `console` blocks, page by page.

Examples that need outside data go in `py` and `sh` blocks, which are not run.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from tests.diarization.talks import joined
from tests.experiment.voices import DEMO, write_corpus

TOP = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?(sv-gmm (?!\d)(?:.*\\\n)*.*)\n(sv-gmm: error)?", re.MULTILINE)
PAGES = [
    page
    for page in (TOP / "README.md", *sorted(TOP.glob("docs/*.md")))
    if BLOCK.search(page.read_text(encoding="utf-8"))
]
CLIPS = {
    "linda-1": ["a1.wav", "monday.wav"],
    "linda-2": ["a2.wav", "friday.mp3"],
    "linda-3": ["probe.wav"],
    "john-1": ["b1.wav"],
    "john-2": ["b2.wav"],
    "stranger-1": ["stranger.wav"],
}


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """The files that pages may name: `CLIPS`, a talk, `corpus/`, `dev/` and their lists."""
    folder = tmp_path_factory.mktemp("examples")
    for clip, names in CLIPS.items():
        for name in names:
            soundfile.write(folder / name, *soundfile.read(DEMO / f"{clip}.flac"))
    soundfile.write(folder / "talk.wav", *joined(DEMO / "linda-3.flac", DEMO / "john-1.flac"))
    trained, tested = range(9), range(9, 12)
    write_corpus(folder / "corpus", trained)
    write_corpus(folder / "dev", tested)
    lists = {
        "train.list": [f"s{own} corpus/s{own}/{take}.wav" for own in trained for take in range(4)],
        "dev.enroll": [f"s{own} dev/s{own}/{take}.wav" for own in tested for take in (0, 1)],
        "dev.trials": [
            f"s{model} dev/s{own}/{take}.wav {'target' if model == own else 'nontarget'}"
            for model in tested
            for own in tested
            for take in (2, 3)
        ],
    }
    for name, lines in lists.items():
        (folder / name).write_text("\n".join(lines))
    return folder


def run_commands(block):
    for command, shown_failing in COMMAND.findall(block):
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        may_reject = command.split()[1] in ("verify", "identify", "compare")
        expected = {2} if shown_failing else {0, 1} if may_reject else {0}
        assert done.returncode in expected, f"{command}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "page"))
    monkeypatch.setenv("SV_GMM_STORE", str(tmp_path / "speakers.db"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if block[1] == "console":
            run_commands(block[2])
        else:
            padding = "\n" * text.count("\n", 0, block.start(2))  # Tracebacks give the page's line.
            exec(compile(padding + block[2], str(page), "exec"), namespace)
