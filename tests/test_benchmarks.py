import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchmarks import __main__ as beside_peers
from benchmarks.breadth import __main__ as breadth
from benchmarks.breadth.growth import grow
from benchmarks.comparison import HEADINGS, Check, Comparison
from benchmarks.peers.kaldi import read_matrices, write_matrices
from benchmarks.processes import CommandError, Measurement, call, decide, run, run_stages
from benchmarks.timing import best_of

COST = Measurement(2.0, 100.0, None)


def python(code):
    return [sys.executable, "-c", code]


@pytest.fixture
def no_speech(tmp_path):
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists" / "background.list").touch()
    return str(tmp_path)


def test_peak_memory_is_the_childs_own():
    ballast = np.ones(25_000_000)
    assert run(python("pass")).megabytes < ballast.nbytes / 2e6
    assert run(python("b'x' * 150_000_000")).megabytes > 150


@pytest.mark.skipif(not list(Path("/proc/self").glob("task/*/children")), reason="needs /proc")
def test_peak_memory_counts_worker_processes():
    hold = "import subprocess, sys, time; held = b'x' * 100_000_000; "
    parent = hold + f"subprocess.run([sys.executable, '-c', {hold + 'time.sleep(1)'!r}])"
    assert run(python(parent)).megabytes > 200


def test_a_pipeline_passes_its_output_on():
    assert run_stages([[[python("print(20)"), python("print(int(input()) + 1)")]]]).result == "21\n"


def test_a_failure_early_in_a_pipeline_is_an_error():
    with pytest.raises(CommandError, match="no such model"):
        run_stages([[[python("raise SystemExit('no such model')"), python("pass")]]])


def test_an_error_is_not_taken_for_a_rejection(tmp_path):
    with pytest.raises(CommandError):
        decide("verify", "nobody", tmp_path / "a.wav", "--store", tmp_path / "none.db")


def test_a_call_brings_back_its_result():
    assert call(partial(best_of, 2, partial(pow, 2, 5))).result == 32


@pytest.mark.parametrize("theirs", [[1, 2.1], [1, np.nan], [1]])
def test_different_results_do_not_agree(theirs):
    same = Check.close("scores", [1, 2], [1, 2.001], 0.01)
    assert same.passed
    assert not (same & Check.close("scores", [1, 2], theirs, 0.01)).passed


@pytest.mark.parametrize(("agrees", "status"), [(True, 0), (False, 1)])
def test_only_disagreement_fails_the_run(agrees, status, no_speech, monkeypatch, capsys):
    line = Comparison("work", "peer", 10, COST, (Measurement(6.0, 50.0, None), Check(agrees, "")))
    monkeypatch.setitem(beside_peers.ROWS, "em", lambda bench: [line])
    assert beside_peers.main([no_speech, "--only", "em"]) == status
    assert "| 3.00x | 10x, missed |" in capsys.readouterr().out


def test_a_missing_peer_is_skipped():
    line = Comparison("work", "peer", 10, COST, None)
    assert not line.failed
    assert dict(zip(HEADINGS, line.cells(), strict=True))["Check"] == "peer skipped"


@pytest.mark.parametrize("option", ["--kaldi", "--resemblyzer", "--release"])
def test_a_wrong_path_to_a_peer_is_refused(no_speech, option):
    with pytest.raises(SystemExit, match="2"):
        beside_peers.main([no_speech, option, no_speech])


def test_a_release_runs_its_own_source(tmp_path):
    (tmp_path / "sv_gmm").mkdir()
    (tmp_path / "sv_gmm" / "__init__.py").touch()
    (tmp_path / "sv_gmm" / "__main__.py").write_text("print('[\"the release\"]')")
    assert decide("verify", checkout=tmp_path).result == ["the release"]


def test_a_command_that_fails_fails_the_run(no_speech, monkeypatch, capsys):
    monkeypatch.setitem(breadth.CASES, "length", lambda bench: [run(python("1 / 0"))])
    assert breadth.main([no_speech, "--only", "length"]) == 1
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_growth_is_against_the_size_before():
    _, large = grow("h", [(1, {"train": COST}), (10, {"train": Measurement(9.0, 110.0, None)})])
    assert large.cells()[-3:] == ["10.0x", "4.5x", "1.1x"]


def test_kaldi_archives_read_back(tmp_path):
    matrices = {"a": np.full((32, 3), 0.5), "b": np.arange(6.0).reshape(2, 3)}
    write_matrices(tmp_path / "ark", matrices.items())
    np.testing.assert_equal(dict(read_matrices(tmp_path / "ark")), matrices)


def test_em_agrees_with_scikit_learn_on_real_speech(speech, capsys):
    assert beside_peers.main([str(speech), "--quick", "--only", "em"]) == 0
    assert "ok: log-likelihoods" in capsys.readouterr().out
