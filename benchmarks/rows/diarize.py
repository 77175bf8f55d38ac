"""`diarize` on an hour of conversation, beside Resemblyzer with spectral clustering."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.bench import Bench
from benchmarks.comparison import Check, Comparison
from benchmarks.conversations import converse, monologue
from benchmarks.processes import product, run
from benchmarks.speech import RATE, write_wav
from sv_gmm.corpus.rttm import Turn

_SPEAKERS = 4
_MOST_CONFUSED = 0.1


def compare(bench: Bench) -> Iterator[Comparison]:
    seconds = bench.size(3600, quick=60)
    enrolments, _ = bench.speech.protocol("dev")
    # The first sitting of each speaker, repeated to fill the time. Neither side gains by that.
    sittings = {model.split("-")[0]: model for model, _ in reversed(enrolments)}
    voices = {}
    for model in sorted(sittings.values())[:_SPEAKERS]:
        own = monologue(bench.speech.paths([row for row in enrolments if row[0] == model]))
        voices[model] = np.resize(own, seconds * RATE)
    samples, truth = converse(voices, seconds, np.random.default_rng(0))
    audio = write_wav(bench.folder / "talk.wav", samples[: seconds * RATE])

    ours = run(product("diarize", audio, "--json"), runs=bench.runs)
    confused = _confusion(truth, [Turn(**each) for each in json.loads(ours.result)["turns"]])
    outcome = None
    if python := bench.options.resemblyzer:
        theirs = run([python, "-m", "benchmarks.peers.spectral", audio], runs=2)
        by_peer = _confusion(truth, [Turn(*each) for each in json.loads(theirs.result)])
        evidence = f"turns to the wrong speaker: {confused:.1%} / {by_peer:.1%}"
        outcome = theirs, Check(confused <= _MOST_CONFUSED, evidence)
    work = f"`diarize` of {seconds // 60} min, whole process"
    yield Comparison(work, "Resemblyzer, spectral clustering", 10, ours, outcome)


def _confusion(truth: Sequence[Turn], found: Sequence[Turn]) -> float:
    """The share of true turns whose middle went to someone else, after matching the names."""
    places = np.searchsorted([turn.start for turn in found], [(t.start + t.end) / 2 for t in truth])
    pairs = [turn.speaker for turn in truth], [found[place - 1].speaker for place in places]
    counts = contingency_matrix(*pairs)
    return float(1 - counts[linear_sum_assignment(-counts)].sum() / len(truth))
