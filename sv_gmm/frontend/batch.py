"""Analysing many recordings, with every failure accounted for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from sv_gmm.cache import content_key, save_arrays
from sv_gmm.errors import AudioError
from sv_gmm.failures import attempt
from sv_gmm.frontend.audio import Audio, Segment
from sv_gmm.frontend.features import Features

_PLAIN_FIELDS = [each.name for each in fields(Features) if each.name not in ("name", "streams")]


@dataclass(frozen=True)
class BatchAnalyser:
    """Gives the features of each recording, or else why it is unusable."""

    analyse: Callable[[Any], Features]
    admit: Callable[[Features], Features] | None = None
    """A last check, which may raise an `AudioError`."""
    cache: Path | None = None
    """A folder in which a batch of segments is kept, so that it is analysed once."""

    def __call__(self, batch: Sequence[Audio]) -> list[Features | AudioError]:
        results = self._analysed(batch)
        if not (admit := self.admit):
            return results
        return [attempt(admit, each) if isinstance(each, Features) else each for each in results]

    def _analysed(self, batch: Sequence[Audio]) -> list[Features | AudioError]:
        if self.cache is None or not all(isinstance(audio, Segment) for audio in batch):
            return [attempt(self.analyse, audio) for audio in batch]
        path = self.cache / f"analyses-{content_key(self.analyse, batch)}.npz"
        if path.exists():
            with np.load(path) as saved:
                return [_restore(saved, index, audio) for index, audio in enumerate(batch)]
        results = [attempt(self.analyse, audio) for audio in batch]
        usable = [each for each in results if isinstance(each, Features)]
        if len(usable) == len(batch):
            arrays = (_arrays(index, each) for index, each in enumerate(usable))
            save_arrays(path, **{key: value for each in arrays for key, value in each.items()})
        return results


def _arrays(index: int, features: Features) -> dict[str, Any]:
    streams = {f"{index}.streams.{each}": rows for each, rows in enumerate(features.streams)}
    return streams | {f"{index}.{name}": getattr(features, name) for name in _PLAIN_FIELDS}


def _restore(saved: Any, index: int, audio: Audio) -> Features:
    streams = tuple(saved[key] for key in saved if key.startswith(f"{index}.streams."))
    values = {name: saved[f"{index}.{name}"] for name in _PLAIN_FIELDS}
    plain = {name: value if value.ndim else value.item() for name, value in values.items()}
    return Features(name=str(audio), streams=streams, **plain)
