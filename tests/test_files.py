"""No writer destroys a store or a recording."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import pytest
from matplotlib.figure import Figure

from sv_gmm import GaussianMixture, Model, OutputError, Verifier, sqlite
from sv_gmm.evaluation.plots import save_plot
from sv_gmm.files import atomic_write
from sv_gmm.speakers.database import Database
from tests.speakers.voices import LINDA


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    Verifier(path := tmp_path_factory.mktemp("store") / "voices.db").enroll("linda", LINDA[0])
    return path


def write(path):
    with atomic_write(path) as file:
        file.write(b"new")


WRITERS = {
    "bytes": lambda path, _: write(path),
    "through a new folder": lambda path, _: write(path.parent / "new" / ".." / path.name),
    "model": lambda path, _: Model.bundled().save(path),
    "speakers": lambda path, store: Verifier(store).export_speakers(path),
    "mixture": lambda path, _: GaussianMixture().fit([[0.0], [1.0]]).save(path),
    "plot": lambda path, _: save_plot(Figure(), path),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("kind", ["store", "recording"])
def test_it_is_known_by_content(store, tmp_path, writer, kind):
    original = store if kind == "store" else LINDA[0]
    path = shutil.copy(original, tmp_path / "misnamed.svg")
    with pytest.raises(OutputError, match=f"is a {kind}"):
        WRITERS[writer](path, store)
    assert path.read_bytes() == original.read_bytes()


@pytest.mark.parametrize("old", [b"", b"alice a.wav 1.5\n" * 99, b"<!doctype html>", b"\x93NUMPY"])
def test_results_are_replaced_whatever_their_name(tmp_path, old):
    (path := tmp_path / "scores.wav").write_bytes(old)
    (link := tmp_path / "link").symlink_to(path)
    write(link)
    assert (path.read_bytes(), link.is_symlink()) == (b"new", True)


def test_features_are_written_without_a_decoder(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sv_gmm.frontend.decoding", None)
    for value in range(2):
        with atomic_write(tmp_path / "a.npy") as file:
            np.save(file, np.full(500, value))
    assert np.load(tmp_path / "a.npy").all()


def test_a_refusal_keeps_the_stores_lock(store):
    rival = (
        "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN EXCLUSIVE')"
    )
    with Database(store).transaction("write"):
        with pytest.raises(OutputError, match="is a store"):
            write(store)
        tried = subprocess.run([sys.executable, "-c", rival, store], capture_output=True)
    assert b"locked" in tried.stderr


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db"),
        (PureWindowsPath(r"C:\voices\#1.db"), "file:///C:/voices/%231.db"),
        (PurePosixPath("/话?%.db"), "file:///%E8%AF%9D%3F%25.db"),
    ],
)
def test_an_address_names_no_host(path, uri):
    assert sqlite.uri(path) == uri


@pytest.mark.skipif(sys.platform == "win32", reason="it would name a real server")
def test_sqlite_opens_a_network_path(store):
    # Elsewhere, //tmp/a is /tmp/a.
    address = sqlite.uri(PureWindowsPath(f"/{store}"))
    with closing(sqlite3.connect(address, uri=True)) as connection:
        assert store.samefile(Path(connection.execute("PRAGMA database_list").fetchone()[2]))
