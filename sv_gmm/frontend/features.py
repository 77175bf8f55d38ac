"""What the front end makes of a stretch of audio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.frontend.quality import NARROWBAND


@dataclass(frozen=True, eq=False, kw_only=True)
class Features:
    """The frames of a recording or of a part of one. Times are seconds into the recording.

    Frames are normalised only when they are scored, so a part is treated as if it stood alone.
    """

    name: str
    streams: tuple[Floats, ...]
    """Each front end's (n, dimension) frames: those of speech, or all if it keeps all."""
    speech: Mask
    """Which of all the frames hold speech."""
    hop_seconds: float
    seconds: float
    start: float = 0.0
    conditions: Floats
    """How severe each of `quality.CONDITIONS` is in the whole recording."""

    @property
    def times(self) -> Floats:
        """When each frame of speech starts."""
        return self.start + self.hop_seconds * np.flatnonzero(self.speech)

    @property
    def speech_seconds(self) -> float:
        return self.hop_seconds * int(np.count_nonzero(self.speech))

    @property
    def narrowband(self) -> bool:
        return bool(self.conditions[NARROWBAND] > 0.5)

    def crop(self, start: float, end: float) -> Self:
        """The part from `start` to `end`. It may hold no speech."""
        first, stop = (max(0, round((at - self.start) / self.hop_seconds)) for at in (start, end))
        speech = self.speech[first:stop]
        before = np.count_nonzero(self.speech[:first])
        spoken = slice(before, before + np.count_nonzero(speech))
        streams = (
            each[first:stop] if self._has_all(each) else each[spoken] for each in self.streams
        )
        start = self.start + first * self.hop_seconds
        seconds = max(0.0, min(end, self.start + self.seconds) - start)
        return replace(self, streams=tuple(streams), speech=speech, start=start, seconds=seconds)

    def opening(self, speech_seconds: float) -> Self:
        """The part that ends with the first `speech_seconds` of speech."""
        times, count = self.times, max(1, round(speech_seconds / self.hop_seconds))
        if count >= len(times):
            return self
        return self.crop(self.start, times[count - 1] + self.hop_seconds)

    def only(self, kept: Mask) -> Self:
        """Just some frames of speech, such as one speaker's. `kept` lines up with `times`."""
        speech = self.speech.copy()
        speech[self.speech] = kept
        streams = (each[speech if self._has_all(each) else kept] for each in self.streams)
        return replace(self, streams=tuple(streams), speech=speech)

    def sample(self, kept: Mask, speech_seconds: float) -> Self:
        """`only`, with the frames thinned evenly to at most `speech_seconds` in all."""
        rows, thinned = np.flatnonzero(kept), np.zeros_like(kept)
        count = min(len(rows), round(speech_seconds / self.hop_seconds))
        thinned[rows[np.arange(count) * len(rows) // count]] = True
        return self.only(thinned)

    def spoken(self, stream: Floats) -> Floats:
        """The rows of a stream that line up with `times`."""
        return stream[self.speech] if self._has_all(stream) else stream

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Several recordings, as if they had been one."""
        weights = [each.speech_seconds for each in parts]
        return replace(
            parts[0],
            streams=tuple(map(np.concatenate, zip(*(each.streams for each in parts), strict=True))),
            speech=np.concatenate([each.speech for each in parts]),
            seconds=sum(each.seconds for each in parts),
            conditions=np.average([each.conditions for each in parts], axis=0, weights=weights),
        )

    def _has_all(self, stream: Floats) -> bool:
        return len(stream) == len(self.speech)
