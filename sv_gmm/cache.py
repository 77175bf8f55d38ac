"""Results kept on disk under a name that says what they were made from."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sv_gmm.files import PathLike, atomic_write
from sv_gmm.version import __version__


def content_key(*parts: Any, release: str = __version__) -> str:
    """A name for a result made from `parts`: settings, arrays, other keys and files' contents."""
    text = json.dumps([release, *parts], default=_plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@contextmanager
def cache_folder(path: PathLike | None) -> Iterator[Path]:
    """`path`, or a temporary folder that only its owner can read: features identify people."""
    if path is None:
        with TemporaryDirectory(prefix="sv-gmm-", ignore_cleanup_errors=True) as temporary:
            yield Path(temporary)
    else:
        yield Path(path).absolute()


def save_arrays(path: Path, /, **arrays: Any) -> None:
    with atomic_write(path, private=True) as file:
        np.savez(file, **arrays)


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return _file_digest(value)
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()
    return asdict(value)


def _file_digest(path: Path) -> str | None:
    try:
        status = path.stat()
        return _digest(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return None  # Decoding will say what is wrong with it.


@lru_cache(maxsize=4096)
def _digest(path: Path, revision: object) -> str:
    """Remembered for each `revision`, since one file may hold thousands of segments."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
