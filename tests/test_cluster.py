import itertools
import os
import signal
import socket
import sys
from functools import partial
from operator import call, getitem, neg
from pathlib import Path

import numpy as np
import pytest
import soundfile
from threadpoolctl import threadpool_info

import sv_gmm
from sv_gmm import parallel, progress
from sv_gmm.cluster import ClusterError, connect
from sv_gmm.corpus.folders import read_folders
from sv_gmm.corpus.protocols import speaker_protocol
from sv_gmm.errors import AudioError
from sv_gmm.frontend.audio import duration
from sv_gmm.parallel import distribute
from sv_gmm.training import shards
from tests.experiment.voices import write_corpus

distributed = pytest.importorskip("distributed")

CONFIG = {
    "preset": "classic",
    "background": {"n_components": 8},
    "backend": {"kind": "supervector"},
    "cohort": {"normalisation": "none"},
}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    environment = {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, env=environment, **options
        ) as it,
        distributed.Client(it, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def connected(cluster):
    cluster.wait_for_workers(2, timeout=60)
    return partial(connect, cluster.scheduler.address)


def train_and_score(cache):
    skipped = []
    model = sv_gmm.train("corpus", config=CONFIG, on_bad=skipped.append)
    scores = sv_gmm.score(speaker_protocol(read_folders("others")), model, cache=cache)
    return (
        model.subsystems[0].background.means,
        model.threshold()[0],
        scores.values,
        len(skipped),
    )


def test_a_cluster_gives_what_one_process_does_even_if_a_worker_dies(
    cluster, connected, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # Not where the workers are.
    monkeypatch.setattr(shards, "_SHARD_SECONDS", 10.0)
    write_corpus(tmp_path / "others", range(9, 12))
    for folder in list(write_corpus(tmp_path / "corpus").iterdir()):
        soundfile.write(folder / "silent.wav", np.zeros(16_000), 16_000)
    alone, killed = train_and_score(None), []

    def kill_a_worker(task, done, total):
        if task == "Features" and done == 1 and not killed:
            killed.append(min(cluster.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)

    with connected():
        whole = train_and_score("cache")
        with progress.reported_to(kill_a_worker):
            wounded = train_and_score(None)
    assert killed
    assert list(Path("cache").iterdir())
    for expected, first, second in zip(alone, whole, wounded, strict=True):
        np.testing.assert_allclose(first, expected, rtol=1e-4, atol=1e-4)
        np.testing.assert_array_equal(second, first)


def test_a_large_function_travels_once_and_outlives_all_who_hold_it(cluster, connected):
    table = np.arange(2_000_000)
    with connected():
        results = distribute(partial(getitem, table), range(40))
        head = list(itertools.islice(results, 20))
        assert [key for key in cluster.who_has() if "function" in str(key)]
        fetched = cluster.run(
            lambda dask_worker: [each["total"] for each in dask_worker.transfer_incoming_log]
        )
        assert sum(map(sum, fetched.values())) < 2 * table.nbytes
        for pid in cluster.run(os.getpid).values():
            os.kill(pid, signal.SIGKILL)
        assert head + list(results) == list(range(40))


def test_work_is_shared_in_order_with_few_tasks_in_flight(connected):
    with connected():
        assert len(set(distribute(call, [os.getpid] * 60)) - {os.getpid()}) == 2
        items = itertools.count()
        assert list(itertools.islice(distribute(neg, items), 5)) == [0, -1, -2, -3, -4]
        assert next(items) < 20
    assert parallel.cluster_mapper.get() is None


def test_a_task_takes_one_thread(connected):
    with connected():
        count, libraries = distribute(call, [parallel.thread_count, threadpool_info])
    assert count == 1
    assert {each["num_threads"] for each in libraries if "numpy" in each["filepath"]} <= {1}


def test_a_task_s_error_arrives_as_it_was_raised(connected, tmp_path):
    with connected(), pytest.raises(AudioError, match=r"absent\.wav"):
        list(distribute(duration, [tmp_path / "absent.wav"]))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_file_system_that_is_not_shared_is_an_error(connected):
    only_here = Path(f"/proc/self/task/{os.getpid()}")
    with connected(), pytest.raises(ClusterError, match=r"cannot see /proc.*--cache"):
        list(distribute(str, [only_here]))


def test_a_scheduler_that_does_not_answer_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ClusterError, match=address), connect(address, timeout=0.3):
            pass


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ClusterError, match=r"sv-gmm\[dask\]"), connect(""):
        pass
