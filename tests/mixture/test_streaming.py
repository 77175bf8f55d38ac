from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sv_gmm import parallel, progress
from sv_gmm.cluster import connect
from sv_gmm.mixture import shortlists
from sv_gmm.mixture.covariances import STRUCTURES
from sv_gmm.mixture.em import EmOptions, fit
from sv_gmm.mixture.starts import STARTS
from sv_gmm.mixture.statistics import accumulate
from sv_gmm.mixture.streaming import fit_shards

OPTIONS = EmOptions(max_iterations=6, tolerance=0)
ROWS = np.random.default_rng(0).random((9000, 3), np.float32)


def start(kind="diag"):
    rng = np.random.default_rng(0)
    return STARTS["random_from_data"](ROWS[:3000], 64, OPTIONS, rng, structure=STRUCTURES[kind])


@pytest.fixture
def train(tmp_path):
    paths = [tmp_path / f"{number}.npy" for number in range(3)]
    for path, rows in zip(paths, np.split(ROWS, 3), strict=True):
        np.save(path, rows)
    shards = [partial(np.load, path, mmap_mode="r") for path in paths]

    def train(name, start=start):
        return fit_shards(start, shards, OPTIONS, checkpoint=tmp_path / name, title="EM")

    return train


def test_shortlists_cost_next_to_no_likelihood_and_leave_no_files(train, tmp_path):
    quick, exact = train("run"), fit(start(), partial(accumulate, rows=ROWS), OPTIONS)
    assert 1e-5 < abs(np.mean(quick.log_density(ROWS) - exact.log_density(ROWS))) < 0.01
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".npy"} == {"run"}


def test_the_number_of_threads_changes_nothing(train):
    with parallel.threads(1):
        alone = train("one")
    with parallel.threads(3):
        assert_array_equal(train("three").means, alone.means)


def test_a_cluster_gives_the_same_mixture(train):
    distributed = pytest.importorskip("distributed")
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(n_workers=2, processes=False, **options)
    with cluster, connect(cluster.scheduler_address):
        spread = train("cluster")
    assert_array_equal(spread.means, train("local").means)


@pytest.mark.parametrize("drift", [0.2, np.inf])
def test_a_resumed_run_uses_the_same_shortlists(train, monkeypatch, kind, drift):
    def interrupt(task, done, total):
        if done == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(shortlists, "_MAX_DRIFT", drift)
    whole = train("whole", partial(start, kind))
    with pytest.raises(KeyboardInterrupt), progress.reported_to(interrupt):
        train("cut", partial(start, kind))
    assert_array_equal(train("cut", start=None).covariances, whole.covariances)
    assert_array_equal(train("cut", start=None).means, whole.means)
