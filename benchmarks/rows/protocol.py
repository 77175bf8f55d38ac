"""`score` on the dev trials, each release with its own bundled model."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.comparison import LAST_RELEASE, Check, Comparison
from benchmarks.processes import CHECKOUT, Command, by_turns, product, run
from benchmarks.speech import write_rows


def compare(bench: Bench) -> Iterator[Comparison]:
    speech, release = bench.speech, bench.options.release
    enrolments, listed = speech.protocol("dev")
    speech.preload(enrolments + listed)
    enroll = write_rows(bench.folder / "dev.enroll", enrolments)
    trials = write_rows(bench.folder / "dev.trials", listed)
    lists = ("--enroll", enroll, "--trials", trials, "--root", speech.root)
    checkouts = {bench.folder / "ours": CHECKOUT}
    if release:
        checkouts[bench.folder / "theirs"] = release
    commands = (product("score", *lists, "-o", k, checkout=each) for k, each in checkouts.items())
    ours, *theirs = by_turns(2, *(partial(run, each) for each in commands))
    outcome = (theirs[0], no_more_errors(trials, *checkouts)) if theirs else None
    work = f"`score`, bundled model, {len(listed):,} trials"
    yield Comparison(work, LAST_RELEASE, 1.5, ours, outcome)


def evaluate(trials: Path, scores: Path) -> Command:
    return product("evaluate", scores, "--trials", trials, "--json")


def no_more_errors(trials: Path, ours: Path, theirs: Path) -> Check:
    """Definitions of the EER differ a little, so one of them judges both sides' scores."""
    eer, peer = (json.loads(run(evaluate(trials, each)).result)["eer"] for each in (ours, theirs))
    return Check(eer <= peer, f"EER {eer:.2%} / {peer:.2%}")
