"""Analysing many recordings: in batches, on all workers, with every failure accounted for."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from sv_gmm.cache import content_key, save_arrays
from sv_gmm.errors import AudioError
from sv_gmm.failures import detached
from sv_gmm.files import PathLike
from sv_gmm.frontend.analysis import Analysis, analyse
from sv_gmm.frontend.audio import Audio, Segment
from sv_gmm.frontend.features import Extractor


def try_analyse(
    audio: Audio, extractors: Sequence[Extractor], channel: int | None = None
) -> Analysis | AudioError:
    try:
        return analyse(audio, extractors, channel=channel)
    except AudioError as error:
        return detached(error)


def equal_parts(audio: Segment, seconds: float, count: int) -> list[Segment]:
    """`audio`, which lasts `seconds`, cut into `count` excerpts."""
    starts = [audio.start + seconds * part / count for part in range(count)]
    spans = zip(starts, [*starts[1:], audio.end], strict=True)
    return [replace(audio, start=start, end=end) for start, end in spans]


@dataclass(frozen=True)
class Analyser:
    """Turns a batch of audio into analyses or errors. With `cache`, a batch is analysed once."""

    extractors: Sequence[Extractor]
    cache: PathLike | None = None

    def __call__(self, batch: Sequence[Audio]) -> list[Analysis | AudioError]:
        if self.cache is None or not all(isinstance(audio, Segment) for audio in batch):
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
