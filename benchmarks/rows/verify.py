"""One verification with the bundled model: in a new process, and in a running one."""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.claim import NAME, PROBE_SECONDS, Claim
from benchmarks.comparison import LAST_RELEASE, Check, Comparison
from benchmarks.peers import encoder
from benchmarks.processes import CHECKOUT, Measurement, by_turns, call, decide, python, run

_FRAME_SECONDS = 0.025


def compare_cold(bench: Bench) -> Iterator[Comparison]:
    claim = Claim.of(bench)
    sides = (
        partial(decide, "verify", NAME, claim.genuine, "--store", store, checkout=checkout)
        for store, checkout in _stores(bench, claim).items()
    )
    ours, *released = by_turns(3 * bench.runs, *sides)
    outcome = None
    for theirs in released:
        outcome = theirs, _heard_all(ours, theirs.result["seconds"])
    work = "Cold `verify`, whole process"
    yield Comparison(work, LAST_RELEASE, 1, ours, outcome)

    # The first of its runs may have to fill the caches of compiled code.
    script = [sys.executable, "-m", "benchmarks.peers.first_mfcc", claim.genuine]
    theirs = run(script, runs=bench.runs)
    peer = "scikit-learn and librosa: imports and MFCCs"
    yield Comparison(work, peer, None, ours, (theirs, _heard_all(ours, float(theirs.result))))


def compare_warm(bench: Bench) -> Iterator[Comparison]:
    claim, runs = Claim.of(bench), 20 * bench.runs
    probes = [str(claim.genuine), str(claim.impostor)]
    sides = (partial(_verify, *each, probes, runs) for each in _stores(bench, claim).items())
    ours, *released = by_turns(bench.runs, *sides)
    work = f"Warm `verify` of {PROBE_SECONDS} s"

    def line(peer: str, target: int | None, theirs: Measurement | None) -> Comparison:
        return Comparison(work, peer, target, ours, theirs and (theirs, _ranked(ours, theirs)))

    yield line(LAST_RELEASE, 1, released[0] if released else None)
    embed = partial(encoder.embed, list(map(str, claim.enrolment)), probes, runs)
    interpreter = bench.options.resemblyzer
    yield line("Resemblyzer's embedding", None, interpreter and call(embed, python=interpreter))


def _stores(bench: Bench, claim: Claim) -> dict[Path, Path]:
    """This checkout's store and then the last release's, each with the checkout that made it."""
    checkouts = enumerate(filter(None, (CHECKOUT, bench.options.release)))
    return {claim.enrol(bench.folder / f"{i}.db", each): each for i, each in checkouts}


def _verify(store: Path, checkout: Path, probes: list[str], runs: int) -> Measurement:
    script = CHECKOUT / "benchmarks" / "warm.py"
    whole = run(python(script, store, NAME, runs, *probes, checkout=checkout))
    seconds, scores = json.loads(whole.result)
    return replace(whole, seconds=seconds, result=scores)


def _heard_all(ours: Measurement, seconds: float) -> Check:
    return Check.close("durations", ours.result["seconds"], seconds, _FRAME_SECONDS)


def _ranked(*sides: Measurement) -> Check:
    scores = [each.result for each in sides]
    evidence = ", ".join(f"{genuine:.2f} / {impostor:.2f}" for genuine, impostor in scores)
    ranked = all(genuine > impostor for genuine, impostor in scores)
    return Check(ranked, f"speaker over impostor on each side: {evidence}")
