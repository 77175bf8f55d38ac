"""Analysing many recordings: in batches, on all workers, with every failure accounted for."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias, TypeVar

import numpy as np

from sv_gmm.errors import AudioError, BadRecordingsError
from sv_gmm.files import PathLike, atomic_write
from sv_gmm.frontend.analysis import Analysis, analyse
from sv_gmm.frontend.audio import Audio, Excerpt
from sv_gmm.frontend.features import Extractor
from sv_gmm.version import __version__

T = TypeVar("T")
OnBad: TypeAlias = Callable[[AudioError], None]
"""Told of each unusable recording, which is then left out. Without one, the batch fails."""


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def settle(failures: Iterable[AudioError], on_bad: OnBad | None) -> None:
    """Pass `failures` to `on_bad`, or raise them all at once."""
    distinct = list({str(failure): failure for failure in failures}.values())
    if on_bad:
        for failure in distinct:
            on_bad(failure)
    elif distinct:
        raise distinct[0] if len(distinct) == 1 else BadRecordingsError(distinct)


def try_analyse(
    audio: Audio, extractors: Sequence[Extractor], channel: int | None = None
) -> Analysis | AudioError:
    try:
        return analyse(audio, extractors, channel=channel)
    except AudioError as error:
        return detached(error)


def detached(error: AudioError) -> AudioError:
    """A copy to keep: the traceback would keep the recording's arrays alive."""
    return type(error)(*error.args)


def equal_parts(audio: Excerpt, seconds: float, count: int) -> list[Excerpt]:
    """`audio`, which lasts `seconds`, cut into `count` excerpts."""
    starts = [audio.start + seconds * part / count for part in range(count)]
    spans = zip(starts, [*starts[1:], audio.end], strict=True)
    return [replace(audio, start=start, end=end) for start, end in spans]


def content_key(*parts: Any, release: str = __version__) -> str:
    """A name for a result made from `parts`: settings, arrays, other keys and excerpts of audio."""
    text = json.dumps([release, *parts], default=_plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@contextmanager
def cache_folder(path: PathLike | None) -> Iterator[Path]:
    """`path`, or a temporary folder. Features identify people, so it is its owner's alone."""
    if path is None:
        with TemporaryDirectory(prefix="sv-gmm-", ignore_cleanup_errors=True) as temporary:
            yield Path(temporary)
    else:
        yield Path(path).absolute()


def save_arrays(path: Path, /, **arrays: Any) -> None:
    with atomic_write(path, private=True) as file:
        np.savez(file, **arrays)


@dataclass(frozen=True)
class Analyser:
    """Turns a batch of audio into analyses or errors. With `cache`, a batch is analysed once."""

    extractors: Sequence[Extractor]
    cache: PathLike | None = None

    def __call__(self, batch: Sequence[Audio]) -> list[Analysis | AudioError]:
        if self.cache is None or not all(isinstance(audio, Excerpt) for audio in batch):
            return [try_analyse(audio, self.extractors) for audio in batch]
        path = Path(self.cache, f"analyses-{content_key(self.extractors, batch)}.npz")
        if path.exists():
            with np.load(path) as saved:
                return [self._restore(saved, index, audio) for index, audio in enumerate(batch)]
        results = [try_analyse(audio, self.extractors) for audio in batch]
        analyses = [each for each in results if isinstance(each, Analysis)]
        if len(analyses) == len(batch):
            arrays = (_arrays(index, each) for index, each in enumerate(analyses))
            save_arrays(path, **{key: value for each in arrays for key, value in each.items()})
        return results

    def _restore(self, saved: Any, index: int, audio: Audio) -> Analysis:
        frames = tuple(saved[f"{index}.frames.{each}"] for each in range(len(self.extractors)))
        values = {name: saved[f"{index}.{name}"] for name in _PLAIN_FIELDS}
        plain = {name: value if value.ndim else value.item() for name, value in values.items()}
        return Analysis(name=str(audio), frames=frames, **plain)


_PLAIN_FIELDS = [each.name for each in fields(Analysis) if each.name not in ("name", "frames")]


def _arrays(index: int, analysis: Analysis) -> dict[str, Any]:
    frames = {f"{index}.frames.{each}": rows for each, rows in enumerate(analysis.frames)}
    return frames | {f"{index}.{name}": getattr(analysis, name) for name in _PLAIN_FIELDS}


def _plain(value: Any) -> Any:
    if isinstance(value, Excerpt):
        return [_file_digest(value.path), value.start, value.end, value.channel]
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()
    return asdict(value)


def _file_digest(path: Path) -> str | None:
    try:
        status = Path(path).stat()
        return _digest(Path(path), (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return None  # Decoding will say what is wrong with it.


@lru_cache(maxsize=4096)
def _digest(path: Path, revision: object) -> str:
    """Remembered for each `revision`, since one file may hold thousands of segments."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
