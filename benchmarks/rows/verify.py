"""One verification with the bundled model: in a new process, and in a running one."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.claim import NAME, PROBE_SECONDS, Claim
from benchmarks.comparison import Check, Comparison
from benchmarks.peers import encoder
from benchmarks.processes import call, decide, run
from benchmarks.timing import best_of
from sv_gmm import Verifier

_FRAME_SECONDS = 0.025


def compare_cold(bench: Bench) -> Iterator[Comparison]:
    claim = Claim.of(bench)
    store = claim.enrol(bench.folder / "store.db")
    runs = 1 + bench.runs  # The first fills the caches of compiled code.
    ours = decide("verify", NAME, claim.genuine, "--store", store, runs=runs)
    theirs = run([sys.executable, "-m", "benchmarks.peers.first_mfcc", claim.genuine], runs=runs)
    heard = Check.close("durations", ours.result["seconds"], float(theirs.result), _FRAME_SECONDS)
    with Verifier(store) as verifier:
        score = verifier.verify(NAME, claim.genuine).score
    check = heard & Check.close("the library's score", ours.result["score"], score, 1e-3)
    peer = "scikit-learn and librosa: imports and MFCCs"
    yield Comparison("Cold `verify`, whole process", peer, 4, ours, (theirs, check))


def compare_warm(bench: Bench) -> Iterator[Comparison]:
    claim, runs = Claim.of(bench), 10 * bench.runs
    probes = [str(claim.genuine), str(claim.impostor)]
    ours = call(partial(_verify, claim.enrol(bench.folder / "store.db"), probes, runs))
    outcome = None
    if python := bench.options.resemblyzer:
        enrolment = list(map(str, claim.enrolment))
        theirs = call(partial(encoder.embed, enrolment, probes, runs), python=python)
        scores = ours.result, theirs.result
        evidence = ", ".join(f"{genuine:.2f} / {impostor:.2f}" for genuine, impostor in scores)
        ranked = all(genuine > impostor for genuine, impostor in scores)
        outcome = theirs, Check(ranked, f"speaker over impostor on each side: {evidence}")
    work = f"Warm `verify` of {PROBE_SECONDS} s"
    yield Comparison(work, "Resemblyzer's embedding", 4, ours, outcome)


def _verify(store: Path, probes: list[str], runs: int) -> tuple[float, list[float]]:
    """The seconds to verify the first probe, and each probe's score."""
    with Verifier(store) as verifier:
        seconds, _ = best_of(runs, partial(verifier.verify, NAME, probes[0]))
        return seconds, [verifier.verify(NAME, each).score for each in probes]
