"""Kaldi's programs, run as its recipes run them: one single-threaded job on each core."""

import shutil
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from benchmarks.processes import Command, Measurement, Stage, run_stages
from sv_gmm.arrays import Floats
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.model.kaldi import read_diag_gmm, write_diag_gmm
from sv_gmm.parallel import thread_count

T = TypeVar("T")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_MATRIX = struct.Struct("<5sbibi")
"""A type, then the rows and the columns, each after its own size in bytes."""
_BINARY_FLOATS = b"\0BFM "


@dataclass(frozen=True)
class Kaldi:
    programs: Path

    @classmethod
    def find(cls, folder: str | None) -> Self | None:
        """In `folder`, or without one on the PATH."""
        found = shutil.which("gmm-global-acc-stats", path=folder)
        return cls(Path(found).absolute().parent) if found else None

    def __call__(self, program: str, *arguments: object) -> Command:
        return [self.programs / program, *arguments]

    def run(self, *stages: Stage, runs: int = 1) -> Measurement:
        return run_stages(stages, runs=runs, environment=_ONE_THREAD)

    def write_model(self, path: Path, mixture: Mixture) -> Path:
        """In binary, which Kaldi reads much faster than text."""
        write_diag_gmm(path, mixture)
        self.run([[self("gmm-global-copy", path, path)]])
        return path

    def read_model(self, path: Path) -> Mixture:
        self.run([[self("gmm-global-copy", "--binary=false", path, path)]])
        return read_diag_gmm(path)


def jobs(folder: Path, items: Sequence[T]) -> dict[Path, list[tuple[str, T]]]:
    """A stem for each core's files, and its share of the items under their keys."""
    keyed, count = [(key(index), each) for index, each in enumerate(items)], thread_count()
    return {folder / f"job{job}": keyed[job::count] for job in range(min(count, len(items)))}


def key(index: int) -> str:
    """Padded, so that archives are sorted."""
    return f"{index:07}"


def write_matrices(path: Path, matrices: Iterable[tuple[str, Floats]]) -> dict[str, str]:
    """Write a binary archive, and return where each matrix is, as a script file says it."""
    places = {}
    with path.open("wb") as file:
        for name, matrix in matrices:
            file.write(f"{name} ".encode())
            places[name] = f"{path}:{file.tell()}"
            file.write(_MATRIX.pack(_BINARY_FLOATS, 4, len(matrix), 4, matrix.shape[1]))
            file.write(matrix.astype("<f4").tobytes())
    return places


def read_matrices(path: Path) -> Iterator[tuple[str, Floats]]:
    data, start = path.read_bytes(), 0
    while start < len(data):
        space = data.index(b" ", start)
        kind, _, rows, _, columns = _MATRIX.unpack_from(data, space + 1)
        if kind != _BINARY_FLOATS:
            raise ValueError(f"{path}: expected a binary float matrix, found {kind!r}")
        values = np.frombuffer(data, "<f4", rows * columns, space + 1 + _MATRIX.size)
        yield data[start:space].decode(), values.reshape(rows, columns)
        start = space + 1 + _MATRIX.size + values.nbytes
