import shutil
from typing import NamedTuple

import pytest

from sv_gmm import Verifier
from sv_gmm.cli.entry import run
from tests.speakers.voices import JOHN, LINDA


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    """No test may reach the user's own store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SV_GMM_STORE", str(tmp_path / "voices.db"))


@pytest.fixture(scope="session")
def _enrolled(tmp_path_factory):
    with Verifier(path := tmp_path_factory.mktemp("store") / "voices.db") as verifier:
        verifier.enroll("linda", LINDA[:2])
        verifier.enroll("john", JOHN[:2])
    return path


@pytest.fixture
def store(_enrolled, tmp_path):
    return shutil.copy(_enrolled, tmp_path / "voices.db")


@pytest.fixture
def cli(capsys):
    """Run a command in this process: the words of `line`, then further arguments."""

    def call(line, *more):
        status = run([*line.split(), *map(str, more)])
        return Result(status, *capsys.readouterr())

    return call
