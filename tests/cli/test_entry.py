"""What only a real process shows: pipes, signals, limits and imports."""

import os
import signal
import sqlite3
import struct
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from sv_gmm import Verifier
from tests.speakers.voices import LINDA, write_corpus

resource = pytest.importorskip("resource")

COMMAND = [sys.executable, "-m", "sv_gmm"]


def launch(*arguments, limit=None, **options):
    cap = limit and partial(resource.setrlimit, limit[0], (limit[1], limit[1]))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([*COMMAND, *arguments], preexec_fn=cap, timeout=60, **pipes | options)


def test_the_demos_output_can_be_pasted():
    demo = launch("demo", text=True)
    assert (demo.returncode, demo.stderr, list(Path().iterdir())) == (0, "", [])
    lines = [line for line in demo.stdout.splitlines() if line and not line.startswith("#")]
    script = "\n".join(lines[:4]).replace("\nsv-gmm", '\n"$0" -m sv_gmm')
    pasted = subprocess.run(["sh", "-ec", script, sys.executable], capture_output=True, text=True)
    assert pasted.stdout.splitlines()[-1].startswith("accept")
    assert all(line in demo.stdout for line in pasted.stdout.splitlines())


def test_a_pipe_is_verified_and_plotted(store):
    result = launch("verify", "linda", "-", "--plot", "why.svg", input=LINDA[2].read_bytes())
    score = f"{Verifier(store).verify('linda', LINDA[2]).score:.2f}"
    assert result.returncode == 0
    assert score in result.stdout.decode()
    assert f"ending at {score}" in Path("why.svg").read_text(encoding="utf-8")


def test_verify_imports_nothing_heavy_and_writes_nothing(store, tmp_path):
    (home := tmp_path / "home").mkdir(0o500)
    store.chmod(0o400)
    tmp_path.chmod(0o500)
    before = {path: path.stat().st_mtime_ns for path in (tmp_path, home, store)}
    changes = {"HOME": str(home), "TMPDIR": str(home), "PYTHONPROFILEIMPORTTIME": "1"}
    result = launch("verify", "linda", LINDA[2], env=os.environ | changes, text=True)
    tmp_path.chmod(0o700)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "numpy" in imported
    heavy = {"scipy", "sklearn", "librosa", "rich.console", "matplotlib", "av", "dask"}
    assert not imported & (heavy | {"numpy.random"})
    assert before == {path: path.stat().st_mtime_ns for path in before}


@pytest.mark.skipif(sys.platform != "linux", reason="the data folder differs")
def test_the_default_store_is_in_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("SV_GMM_STORE")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert launch("enroll", "话", LINDA[0]).returncode == 0
    assert Verifier("data/sv-gmm/speakers.db").speakers()[0].name == "话"


@pytest.mark.parametrize("command", ["calibrate corpus -o", "audit corpus --report"])
def test_a_broken_pipe_loses_no_result(command):
    write_corpus(Path("corpus"))
    reading, writing = os.pipe()
    os.close(reading)
    assert launch(*command.split(), "result", stdout=writing).returncode == 2
    os.close(writing)
    assert Path("result").stat().st_size


def test_a_broken_pipe_is_no_decision(store):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert launch("verify", "linda", LINDA[2], stdout=pipe).returncode == 2
        assert launch("verify", "nobody", LINDA[2], stderr=pipe).returncode == 2


def test_a_full_disk_loses_nothing_and_leaves_nothing(store):
    before = store.read_bytes()
    for path, room in ((store, len(before) + 20_000), ("new/voices.db", 100_000)):
        limit = resource.RLIMIT_FSIZE, room
        result = launch("enroll", "new", *LINDA, "--store", path, limit=limit, text=True)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert "written" in result.stderr
    assert [path.read_bytes() == before for path in Path().iterdir()] == [True]


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is not enforced")
@pytest.mark.parametrize(("channels", "cause"), [(1, "6 hours"), (1000, "1000 channels")])
def test_past_a_limit_under_a_memory_cap(store, monkeypatch, channels, cause):
    size = 2_000_000_000
    layout = struct.pack("<IHHIIHH", 16, 1, channels, 8000, 16000 * channels, 2 * channels, 16)
    with Path("huge.wav").open("wb") as file:
        file.write(b"RIFF%bWAVEfmt %bdata" % (struct.pack("<I", size + 36), layout))
        file.write(struct.pack("<I", size))
        file.truncate(size + 44)  # A hole, which takes no room.
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    result = launch("verify", "linda", "huge.wav", limit=(resource.RLIMIT_AS, 1 << 30), text=True)
    assert result.returncode == 2
    assert cause in result.stderr


def test_ctrl_c_ends_a_wait_for_the_store(store):
    os.mkfifo("pipe")
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*COMMAND, "identify", "pipe"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=restore)
    with closing(sqlite3.connect(store)) as holder:
        with Path("pipe").open("wb") as pipe:
            holder.execute("BEGIN EXCLUSIVE")
            pipe.write(LINDA[2].read_bytes())
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=10)[1] == b"sv-gmm: interrupted\n"
    assert process.returncode == 130


def test_sigterm_cleans_up_after_training(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    write_corpus(tmp_path / "corpus")
    Path("linear.toml").write_text('[front_end]\nscale = "linear"\n')
    command = [*COMMAND, "train", "corpus", "--config", "linear.toml", "-o", "model.npz"]
    process = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)})
    while process.poll() is None and not list(temporary.glob("sv-gmm-*/*")):
        time.sleep(0.005)
    process.terminate()
    assert process.wait(timeout=30) == 143
    assert (list(temporary.iterdir()), Path("model.npz").exists()) == ([], False)
