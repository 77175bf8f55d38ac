"""Training and calibrating, on more components, speakers and hours."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.breadth.growth import Growth, grow
from benchmarks.breadth.inputs import repeated_corpus
from benchmarks.processes import Measurement, product, run
from benchmarks.speech import Rows, write_rows


def train(
    bench: Bench, rows: Rows, root: Path, *options: object, preset: str = "classic"
) -> tuple[Measurement, Path]:
    """What training cost, and the model."""
    listed, model = write_rows(bench.folder / "train.list", rows), bench.folder / "model.npz"
    corpus = ("--list", listed, "--root", root)
    return run(product("train", *corpus, "--preset", preset, *options, "-o", model)), model


def components(bench: Bench) -> Iterator[Growth]:
    speech, (enrolments, listed) = bench.speech, bench.speech.protocol("accent")
    enroll = write_rows(bench.folder / "enroll", enrolments)
    trials = write_rows(bench.folder / "trials", listed)
    score = ("score", "--enroll", enroll, "--trials", trials, "--root", speech.root)

    def costs(count: int) -> dict[str, Measurement]:
        training, model = train(bench, speech.background(), speech.root, "--components", count)
        scoring = run(product(*score, "--model", model, "-o", bench.folder / "scores"))
        return {"`train`, classic": training, "`score`, classic, accent": scoring}

    counts = bench.size(64, quick=8), bench.size(2048, quick=32)
    return grow("components", ((count, costs(count)) for count in counts))


def subspace(bench: Bench, *, kind: str) -> Iterator[Growth]:
    config = bench.folder / "config.toml"
    config.write_text(f'[backend]\nkind = "{kind}"\n' + "rank = 5\n" * bench.speech.quick)
    options = ("--config", config, "--components", bench.size(256, quick=8))

    def costs(rows: Rows) -> dict[str, Measurement]:
        return {f"`train`, {kind}": train(bench, rows, bench.speech.root, *options)[0]}

    every = bench.speech.background()
    sizes = every[:: bench.size(10, quick=3)], every
    return grow("recordings", ((len(rows), costs(rows)) for rows in sizes))


def default(bench: Bench) -> Iterator[Growth]:
    config = bench.folder / "config.toml"
    config.write_text("[calibration]\nrooms = 2\ndistortions = 4\ntwins = 1\n" * bench.speech.quick)

    def costs(rows: Rows) -> dict[str, Measurement]:
        cost, _ = train(bench, rows, bench.speech.root, "--config", config, preset="default")
        return {"`train`, default": cost}

    every = bench.speech.background()
    sizes = every[:: bench.size(10, quick=4)], every[:: bench.size(1, quick=3)]
    return grow("recordings", ((len(rows), costs(rows)) for rows in sizes))


def hours(bench: Bench) -> Iterator[Growth]:
    options = ("--components", bench.size(256, quick=8))

    def costs(length: float) -> dict[str, Measurement]:
        rows = repeated_corpus(bench, length)
        return {"`train`, classic": train(bench, rows, bench.folder, *options)[0]}

    lengths = (0.1, 1) if bench.speech.quick else (10, 100)
    return grow("h", ((length, costs(length)) for length in lengths))


def calibrate(bench: Bench) -> Iterator[Growth]:
    enrolments, _ = bench.speech.protocol("an4")
    speakers = list(dict.fromkeys(speaker for speaker, _ in enrolments))

    def costs(count: int) -> dict[str, Measurement]:
        rows = (row for row in enrolments if row[0] in speakers[:count])
        corpus = ("--list", write_rows(bench.folder / "list", rows), "--root", bench.speech.root)
        return {"`calibrate`": run(product("calibrate", *corpus, "-o", bench.folder / "model.npz"))}

    counts = bench.size(len(speakers) // 10, quick=4), len(speakers)
    return grow("speakers", ((count, costs(count)) for count in counts))
