"""Whatever a caller passes as audio, as mono samples at the rate that a model wants."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from math import inf
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import soxr
from numpy.typing import ArrayLike

from sv_gmm.arrays import Floats
from sv_gmm.errors import AudioError
from sv_gmm.frontend import decoding
from sv_gmm.frontend.speech import Detector
from sv_gmm.frontend.stft import Framing, Stft

AUDIO_SUFFIXES = decoding.SOUNDFILE_SUFFIXES | decoding.PYAV_SUFFIXES
MAX_SECONDS = 6 * 3600
MAX_CHANNELS = 32
MIN_RATE = 6000
MAX_RATE = 384_000

_MAX_AMPLITUDE = 1e15  # Its square still fits float32.
_MAX_OVERSHOOT_SECONDS = 0.5  # Segment lists round their times up.
_CHANNEL_SURVEY = Framing(rate=8000, window=200, hop=80)


@dataclass(frozen=True)
class Segment:
    """A part of a file, not yet loaded. Times are in seconds, and channels count from 0."""

    path: Path
    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    def __str__(self) -> str:
        end = "end" if self.end is None else f"{self.end:g} s"
        span = f" [{self.start:g} s to {end}]" if self.start or self.end is not None else ""
        return f"{self.path}{span}"


@dataclass(frozen=True, eq=False)
class Signal:
    """Mono float32 samples, with the name that errors call them by."""

    samples: Floats
    rate: int
    name: str


Audio: TypeAlias = str | PathLike[str] | IO[bytes] | tuple[ArrayLike, int] | Segment | Signal


def load(audio: Audio, rate: int, *, channel: int | None = None) -> Signal:
    """Decode and resample. Without `channel`, take the one that holds the most speech."""
    with open_audio(audio) as recording:
        return Signal(np.concatenate(list(recording.mono(rate, channel))), rate, recording.name)


def duration(audio: Audio) -> float:
    """The length in seconds: from the header, or by decoding if the header does not say."""
    with open_audio(audio) as recording:
        return recording.seconds()


@contextmanager
def open_audio(audio: Audio) -> Iterator["Reader"]:
    """Open audio for reading in blocks, refusing at once what its header puts past a limit."""
    with _open_decoder(audio) as decoder:
        part = audio if isinstance(audio, Segment) else None
        yield Reader(decoder, part)


def _open_decoder(audio: Any) -> AbstractContextManager[decoding.Decoder]:
    match audio:
        case str() | PathLike():
            return decoding.open_path(Path(audio))
        case Segment():
            return decoding.open_path(Path(audio.path))
        case Signal():
            return nullcontext(decoding.ArrayDecoder(audio.samples, audio.rate, audio.name))
        case (samples, rate):
            return nullcontext(decoding.ArrayDecoder(samples, rate, "<array>"))
        case _ if hasattr(audio, "read"):
            name = getattr(audio, "name", None)
            return decoding.open_stream(audio, name if isinstance(name, str) else "<stream>")
    raise AudioError(f"<{type(audio).__name__}>: expected a path, a binary file or (samples, rate)")


class Reader:
    """Open audio within the limits. `seconds_read` is how far the latest pass has come."""

    def __init__(self, decoder: decoding.Decoder, part: Segment | None) -> None:
        self.name = str(part) if part else decoder.name
        self.rate, self.channels = decoder.rate, decoder.channels
        self.seconds_read = 0.0
        self._decoder = decoder
        self._channel = part.channel if part else None
        if not MIN_RATE <= self.rate <= MAX_RATE:
            raise self._error(f"the rate of {self.rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
        if decoder.channels > MAX_CHANNELS:
            raise self._error(f"{decoder.channels} channels, over the limit of {MAX_CHANNELS}")
        if decoder.length == 0:
            raise self._error("the header gives no samples; was the recording finished?")
        self._start, self._stop = self._span(part) if part else (0, None)
        if decoder.length is not None:
            self._check_length(self.seconds())

    def seconds(self) -> float:
        if self._decoder.length is None:
            return sum(map(len, self._blocks())) / self.rate
        return (min(self._decoder.length, self._stop or inf) - self._start) / self.rate

    def mono(self, rate: int, channel: int | None = None) -> Iterator[Floats]:
        """Yield one channel in blocks, at `rate`."""
        count = self._decoder.channels
        channel = self._channel if channel is None else channel
        if channel is None:
            channel = self._best_channel() if count > 1 else 0
        if not 0 <= channel < count:
            raise self._error(f"has no channel {channel}, only {count} counted from 0")
        blocks = (block[:, channel : channel + 1] for block in self._blocks())
        return (block[:, 0] for block in self._resample(blocks, rate, channels=1, quality="HQ"))

    def _best_channel(self) -> int:
        # Mixing would cancel channels in antiphase, and the loudest one may hold only noise.
        framing, count = _CHANNEL_SURVEY, self._decoder.channels
        surveys = [(Stft(framing), Detector(framing)) for _ in range(count)]
        for block in self._resample(self._blocks(), framing.rate, channels=count, quality="LQ"):
            for samples, (stft, detector) in zip(block.T, surveys, strict=True):
                for spectra in stft.push(samples):
                    detector.add(spectra)
        findings = (detector.decide() for _, detector in surveys)
        return int(np.argmax([found.clarity if found else 0 for found in findings]))

    def _resample(
        self, blocks: Iterator[Floats], rate: int, *, channels: int, quality: str
    ) -> Iterator[Floats]:
        if rate == self.rate:
            yield from blocks
            return
        resampler = soxr.ResampleStream(self.rate, rate, channels, quality=quality)
        for block in blocks:
            yield resampler.resample_chunk(np.ascontiguousarray(block))
        yield resampler.resample_chunk(np.empty((0, channels), np.float32), last=True)

    def _blocks(self) -> Iterator[Floats]:
        position = self._start
        for block in self._decoder.blocks(position):
            if self._stop is not None:
                block = block[: self._stop - position]
            if not -_MAX_AMPLITUDE < float(block.min()) <= float(block.max()) < _MAX_AMPLITUDE:
                raise self._error("holds samples that are NaN, infinite or absurdly large")
            position += len(block)
            self.seconds_read = (position - self._start) / self.rate
            self._check_length(self.seconds_read)
            yield block
            if position == self._stop:
                break
        if position == self._start:
            raise self._error("holds no samples")

    def _span(self, part: Segment) -> tuple[int, int | None]:
        whole = (self._decoder.length or inf) / self.rate
        end = whole if part.end is None else part.end
        if part.start >= whole or end > whole + _MAX_OVERSHOOT_SECONDS:
            raise self._error(f"lies past the end of the recording, at {whole:g} s")
        if not 0 <= part.start <= end - 2 / self.rate:
            raise self._error("must start at 0 s or later, and end after its start")
        is_open = part.end is None or end == inf
        return round(part.start * self.rate), None if is_open else round(end * self.rate)

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_SECONDS:
            raise self._error(f"longer than the limit of {MAX_SECONDS / 3600:g} hours")

    def _error(self, cause: str) -> AudioError:
        return AudioError(f"{self.name}: {cause}")
