"""The real speech, as 16-bit WAV files and lists in the work folder."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import soundfile

from sv_gmm import FrontEnd
from sv_gmm.arrays import Floats
from sv_gmm.files import atomic_write
from sv_gmm.frontend.analysis import Analyser
from sv_gmm.frontend.audio import Segment
from sv_gmm.frontend.mfcc import Extractor
from sv_gmm.parallel import thread_map
from sv_gmm.training.screening import find_failures

RATE = 16000
QUICK_RECORDINGS, QUICK_MODELS = 40, 8

Rows: TypeAlias = list[list[str]]


@dataclass(frozen=True)
class Speech:
    """A folder like that of data/README.md. Lists are cut short if `quick`."""

    source: Path
    root: Path
    quick: bool

    def background(self) -> Rows:
        """`speaker path` rows, without the few recordings that hold no speech."""
        return list(self._background)

    @cached_property
    def _background(self) -> Rows:
        rows = self.corpus("background")
        silent = find_failures(map(Segment, self.paths(rows)), default_analyser())
        return [row for row in rows if Segment(self.root / row[1]) not in silent]

    def corpus(self, name: str) -> Rows:
        """`speaker path` rows."""
        rows = self._read(f"{name}.list")
        return self._as_wav(rows[:QUICK_RECORDINGS] if self.quick else rows)

    def protocol(self, name: str) -> tuple[Rows, Rows]:
        """`model path` rows and `model path label` rows."""
        enrolments, trials = self._read(f"{name}.enroll"), self._read(f"{name}.trials")
        if self.quick:
            targets = [(model, test) for model, test, label in trials if label == "target"]
            models = list(dict.fromkeys(model for model, _ in targets))[:QUICK_MODELS]
            tests = {test for model, test in targets if model in models}
            enrolments = [row for row in enrolments if row[0] in models]
            trials = [row for row in trials if row[0] in models and row[1] in tests]
        return self._as_wav(enrolments), self._as_wav(trials)

    def paths(self, rows: Rows) -> list[Path]:
        return [self.root / row[1] for row in rows]

    def preload(self, rows: Rows) -> None:
        """So that neither side pays for a cold page cache."""
        for path in set(self.paths(rows)):
            path.read_bytes()

    def features(self, rows: Rows) -> list[Floats]:
        return list(thread_map(FrontEnd().extract, self.paths(rows)))

    def _read(self, name: str) -> Rows:
        return [line.split() for line in (self.source / "lists" / name).read_text().splitlines()]

    def _as_wav(self, rows: Rows) -> Rows:
        listed = list({row[1] for row in rows})
        names = dict(zip(listed, thread_map(self._convert, listed), strict=True))
        return [[owner, names[path], *rest] for owner, path, *rest in rows]

    def _convert(self, listed: str) -> str:
        name = Path(listed).with_suffix(".wav")
        original, copy = self.source / listed, self.root / name
        if not copy.exists():
            info = soundfile.info(original)
            if (info.samplerate, info.channels) != (RATE, 1):
                raise ValueError(f"{original}: expected one channel at {RATE} Hz")
            copy.parent.mkdir(parents=True, exist_ok=True)
            if (info.format, info.subtype) == ("WAV", "PCM_16"):
                copy.symlink_to(original)
            else:
                write_wav(copy, read_samples(original))
        return str(name)


def default_analyser() -> Analyser[Extractor]:
    return Analyser([Extractor.of(FrontEnd())])


def read_samples(path: Path) -> Floats:
    return np.asarray(soundfile.read(path, dtype="float32")[0])


def write_wav(path: Path, samples: Floats) -> Path:
    path.unlink(missing_ok=True)  # No recording is ever overwritten.
    with atomic_write(path, sync=False) as file:
        soundfile.write(file, samples.clip(-1, 1), RATE, "PCM_16", format="WAV")
    return path


def write_rows(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w") as file:
        file.writelines(" ".join(map(str, row)) + "\n" for row in rows)
    return path
