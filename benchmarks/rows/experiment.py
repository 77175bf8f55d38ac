"""From lists of recordings to the EER on dev, with a classic GMM-UBM."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.comparison import Check, Comparison
from benchmarks.processes import Command, product, run
from benchmarks.speech import write_rows


def compare(bench: Bench) -> Iterator[Comparison]:
    speech, folder, components = bench.speech, bench.folder, bench.size(256, quick=32)
    background, (enrolments, listed) = speech.background(), speech.protocol("dev")
    training = write_rows(folder / "background.list", background)
    enroll = write_rows(folder / "dev.enroll", enrolments)
    trials = write_rows(folder / "dev.trials", listed)
    model, scores, peer_scores = folder / "model.npz", folder / "ours", folder / "theirs"
    # Neither side is to pay for a cold page cache, or for librosa's first compilation.
    paths = speech.paths(background + enrolments + listed)
    for path in set(paths):
        path.read_bytes()
    run([sys.executable, "-m", "benchmarks.peers.first_mfcc", paths[0]])

    def evaluate(file: Path) -> Command:
        return product("evaluate", file, "--trials", trials, "--json")

    # The peer takes minutes, so each side runs once.
    root, classic = ("--root", speech.root), ("--preset", "classic", "--components", components)
    ours = run(
        product("train", "--list", training, *root, *classic, "-o", model),
        product(
            "score", "--enroll", enroll, "--trials", trials, *root, "--model", model, "-o", scores
        ),
        evaluate(scores),
    )
    script = [sys.executable, "-m", "benchmarks.peers.scikit_learn"]
    theirs = run([*script, speech.root, training, enroll, trials, peer_scores, components])
    # Definitions of the EER differ a little, so one of them judges both sides.
    eer, peer_eer = (json.loads(each.result)["eer"] for each in (ours, run(evaluate(peer_scores))))
    check = Check(eer <= peer_eer, f"EER {eer:.2%} / {peer_eer:.2%}")
    work = f"Lists to EER, classic, {components} components, {len(listed):,} trials"
    yield Comparison(work, "scikit-learn and librosa", 25, ours, (theirs, check))
