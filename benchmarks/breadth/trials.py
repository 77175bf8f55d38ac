"""Scoring and evaluating longer and longer trial lists."""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from benchmarks.bench import Bench
from benchmarks.breadth.growth import Growth, grow
from benchmarks.breadth.inputs import clips, scored_trials
from benchmarks.breadth.models import train
from benchmarks.processes import Measurement, product, run
from benchmarks.speech import write_rows

_SPARSE_MODELS_PER_TEST = 5


def sparse(bench: Bench) -> Iterator[Growth]:
    """Each test meets a few models, and no two tests the same ones."""
    most = bench.size(2000, quick=60)
    shapes = [(count, _SPARSE_MODELS_PER_TEST) for count in (most // 10, most)]
    return _score(bench, "sparse", shapes)


def dense(bench: Bench) -> Iterator[Growth]:
    """Every test meets every model."""
    most = bench.size(1_000_000, quick=1000)
    return _score(bench, "dense", [(isqrt(count),) * 2 for count in (most // 10, most)])


def evaluate(bench: Bench) -> Iterator[Growth]:
    def costs(count: int) -> dict[str, Measurement]:
        scores, key = scored_trials(bench.folder, count)
        command = ("evaluate", scores, "--trials", key)
        return {
            "`evaluate`": run(product(*command, "--json")),
            "`evaluate --report`": run(product(*command, "--report", bench.folder / "report.html")),
        }

    most = bench.size(5_000_000, quick=10_000)
    return grow("trials", ((count, costs(count)) for count in (most // 10, most)))


def _score(bench: Bench, label: str, shapes: list[tuple[int, int]]) -> Iterator[Growth]:
    """A shape is the number of models, which is that of tests too, and of trials for each test."""
    names = [path.relative_to(bench.folder) for path in clips(bench, 2 * shapes[-1][0], 2)]
    training = bench.speech.background()[:: bench.size(5, quick=2)]
    _, classic = train(bench, training, bench.speech.root, "--components", bench.size(256, quick=8))
    rng = np.random.default_rng(0)

    def costs(count: int, per_test: int) -> dict[str, Measurement]:
        enroll = write_rows(bench.folder / "enroll", ((f"m{i}", names[i]) for i in range(count)))
        pairs = (
            (f"m{model}", test)
            for test in names[-count:]
            for model in rng.choice(count, per_test, replace=False)
        )
        lists = ("--enroll", enroll, "--trials", write_rows(bench.folder / "trials", pairs))
        command = ("score", *lists, "-o", bench.folder / "scores")
        return {
            f"`score`, {label}, bundled": run(product(*command)),
            f"`score`, {label}, classic": run(product(*command, "--model", classic)),
        }

    return grow("trials", ((count * each, costs(count, each)) for count, each in shapes))
