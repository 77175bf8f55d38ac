"""Inputs of any size, made from the background speech."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.bench import Bench
from benchmarks.speech import RATE, Rows, default_analyser, read_samples, write_rows, write_wav
from sv_gmm.arrays import Floats
from sv_gmm.failures import attempt
from sv_gmm.frontend.features import Features

_SPEEDS = (1.0, 0.9, 1.1, 0.95, 1.05)
_LEAST_SPEECH = 0.6


def long_recording(bench: Bench, path: Path, seconds: int, rate: int, channels: int) -> Path:
    """Recordings end to end, or one second of sure speech."""
    pieces = _voiced(bench, 1) if seconds == 1 else map(read_samples, cycle(_paths(bench)))
    return joined(pieces, path, seconds, rate, channels)


def joined(
    pieces: Iterator[Floats], path: Path, seconds: int, rate: int = RATE, channels: int = 1
) -> Path:
    """Each further channel is quieter."""
    left = seconds * rate
    with soundfile.SoundFile(path, "w", rate, channels, "PCM_16") as file:
        while left:
            samples = soxr.resample(next(pieces), RATE, rate)[:left].clip(-1, 1)
            file.write(samples[:, None] / np.arange(1, channels + 1))
            left -= len(samples)
    return path


def clips(bench: Bench, count: int, seconds: int) -> list[Path]:
    """Short files of speech. They repeat only if the background runs out."""
    pieces = enumerate(islice(cycle(_voiced(bench, seconds)), count))
    return [write_wav(bench.folder / "clips" / f"{i}.wav", samples) for i, samples in pieces]


def repeated_corpus(bench: Bench, hours: float) -> Rows:
    """The background at several speeds, then links to those, each pass as new speakers."""
    background, folder = bench.speech.background(), bench.folder / "corpus"
    recordings = list(zip(background, bench.speech.paths(background), strict=True))
    rows, seconds, period = [], 0.0, len(_SPEEDS) * len(recordings)
    for index, ((speaker, _), original) in enumerate(cycle(recordings)):
        lap, path = index // len(recordings), folder / f"{index}.wav"
        if not path.exists():
            if index < period:
                write_wav(path, soxr.resample(read_samples(original), RATE * _SPEEDS[lap], RATE))
            else:
                path.hardlink_to(folder / f"{index % period}.wav")
        rows.append([f"{speaker}-{lap}", str(path.relative_to(bench.folder))])
        if (seconds := seconds + soundfile.info(path).duration) >= 3600 * hours:
            break
    return rows


def scored_trials(folder: Path, count: int) -> tuple[Path, Path]:
    """Synthetic scores and their key: every model against every test, about ten tests a speaker."""
    rng, speakers = np.random.default_rng(0), int(np.ceil(np.sqrt(count / 10)))
    tests, models = np.divmod(np.arange(count), speakers)
    is_target = tests % speakers == models
    values = np.round(rng.normal(size=count) + 3 * is_target - 1.5, 5)
    labels = np.where(is_target, "target", "nontarget")

    def write(name: str, column: Floats) -> Path:
        rows = zip(models.tolist(), tests.tolist(), column.tolist(), strict=True)
        return write_rows(folder / name, ((f"m{m}", f"t{t}", cell) for m, t, cell in rows))

    return write("scores", values), write("key", labels)


def _paths(bench: Bench) -> list[Path]:
    return bench.speech.paths(bench.speech.background())


def _voiced(bench: Bench, seconds: int) -> Iterator[Floats]:
    """Pieces that the product takes for speech, since it would refuse a pause."""
    analyser, length = default_analyser(), seconds * RATE
    for path in _paths(bench):
        samples = read_samples(path)
        for start in range(0, len(samples) - length + 1, length):
            piece = samples[start : start + length]
            found = attempt(analyser, (piece, RATE))
            if isinstance(found, Features) and found.speech_seconds >= _LEAST_SPEECH * seconds:
                yield piece
