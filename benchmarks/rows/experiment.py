"""From lists of recordings to the EER on dev, with a classic GMM-UBM."""

import sys
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.comparison import Comparison
from benchmarks.processes import product, run
from benchmarks.rows.protocol import evaluate, no_more_errors
from benchmarks.speech import write_rows


def compare(bench: Bench) -> Iterator[Comparison]:
    speech, folder, components = bench.speech, bench.folder, bench.size(256, quick=32)
    background, (enrolments, listed) = speech.background(), speech.protocol("dev")
    training = write_rows(folder / "background.list", background)
    enroll = write_rows(folder / "dev.enroll", enrolments)
    trials = write_rows(folder / "dev.trials", listed)
    model, scores, peer_scores = folder / "model.npz", folder / "ours", folder / "theirs"
    speech.preload(background + enrolments + listed)
    # The peer is not to pay for librosa's first compilation.
    run([sys.executable, "-m", "benchmarks.peers.first_mfcc", *speech.paths(background[:1])])

    # The peer takes minutes, so each side runs once.
    root, classic = ("--root", speech.root), ("--preset", "classic", "--components", components)
    ours = run(
        product("train", "--list", training, *root, *classic, "-o", model),
        product(
            "score", "--enroll", enroll, "--trials", trials, *root, "--model", model, "-o", scores
        ),
        evaluate(trials, scores),
    )
    script = [sys.executable, "-m", "benchmarks.peers.scikit_learn"]
    theirs = run([*script, speech.root, training, enroll, trials, peer_scores, components])
    check = no_more_errors(trials, scores, peer_scores)
    work = f"Lists to EER, classic, {components} components, {len(listed):,} trials"
    yield Comparison(work, "scikit-learn and librosa", 25, ours, (theirs, check))
