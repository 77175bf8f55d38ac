"""Commands that analyse many recordings do so in worker processes."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from sv_gmm import FrontEnd, WorkerError, parallel, pool
from tests.experiment.voices import DEMO

CLIP = DEMO / "john-1.flac"
MANY = 10**6


def process_id(_):
    return os.getpid()


def complain(text):
    return sys.stderr.write(text)


def test_processes_need_leave_and_enough_recordings():
    def ids(recordings):
        return set(parallel.distribute(process_id, range(8), recordings=recordings))

    with parallel.threads(2):
        assert ids(MANY) == {os.getpid()}
        with pool.allow_processes():
            assert ids(10) == {os.getpid()}
            assert os.getpid() not in ids(MANY)


def test_a_worker_that_dies_is_an_error():
    with parallel.threads(2), pool.allow_processes(), pytest.raises(WorkerError, match="died"):
        list(parallel.distribute(os._exit, [1, 1], recordings=MANY))


def test_windows_gets_no_more_workers_than_it_allows(monkeypatch):
    executor = Mock()
    monkeypatch.setattr(pool, "ProcessPoolExecutor", executor)
    for platform, expected in {"win32": 61, "linux": 128}.items():
        monkeypatch.setattr(pool, "platform", platform)
        with parallel.threads(128), pool.allow_processes():
            list(parallel.distribute(process_id, [0], recordings=MANY))
        assert executor.call_args.args[0] == expected


def test_a_map_waits_for_a_slow_reader():
    items = iter(range(1000))
    with parallel.threads(2), closing(parallel.thread_map(abs, items)) as results:
        next(results)
        time.sleep(0.05)
        assert next(items) < 20


@pytest.mark.parametrize("forks", {False, parallel.FORKS})
def test_processes_write_the_same_features_and_name_bad_files(cli, monkeypatch, forks):
    monkeypatch.setattr(pool, "FORKS", forks)
    monkeypatch.setattr(parallel, "_RECORDINGS_PER_PROCESS", 1)
    shutil.copy(CLIP, "good.flac")
    Path("bad.wav").write_text("no audio")
    done = cli("features good.flac bad.wav --threads 2 --skip-bad -o out")
    assert done.status == 0
    assert "bad.wav" in done.err
    np.testing.assert_allclose(np.load("out/good.npy"), FrontEnd().extract(CLIP), atol=1e-4)


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 143),
        (os.kill, signal.SIGKILL, -9),
    ],
)
def test_no_worker_outlives_a_stopped_command(tmp_path, send, number, status):
    (folder := tmp_path / "many").mkdir()
    for index in range(5000):
        (folder / f"{index}.flac").symlink_to(CLIP)
    output = tmp_path / "out"
    command = [sys.executable, "-m", "sv_gmm", "features", folder, "-o", output, "--threads", "2"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True)
    while process.poll() is None and not list(output.glob("*.npy")):
        time.sleep(0.01)
    send(process.pid, number)
    _, errors = process.communicate(timeout=30)  # Every worker holds the pipe open.
    assert process.returncode == status
    assert len(list(output.glob("*.npy"))) < 5000
    if number != signal.SIGKILL:
        assert errors == b"sv-gmm: interrupted\n"
        assert {path.suffix for path in output.iterdir()} == {".npy"}


def test_a_worker_does_not_write_through_the_parents_progress_bars(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Mock(**{"write.side_effect": AssertionError("locked")}))
    with parallel.threads(2), pool.allow_processes():
        assert list(parallel.distribute(complain, ["", ""], recordings=MANY)) == [0, 0]
