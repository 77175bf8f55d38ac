"""Whatever a caller passes as audio, as mono samples at the rate that a model wants."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from io import BytesIO
from math import inf
from os import PathLike
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias, cast

import numpy as np
import soxr
from numpy.typing import ArrayLike

from sv_gmm.arrays import Floats
from sv_gmm.errors import AudioError
from sv_gmm.frontend import decoding
from sv_gmm.frontend.channels import ChannelSurvey
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.samples import MAX_CHANNELS, ArrayDecoder, Decoder, check_finite, is_number
from sv_gmm.frontend.stft import Framing

AUDIO_SUFFIXES = frozenset(
    {".3gp", ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".avi", ".caf", ".flac", ".m4a"}
    | {".m4b", ".mka", ".mkv", ".mov", ".mp3", ".mp4", ".oga", ".ogg", ".opus", ".rf64", ".sph"}
    | {".w64", ".wav", ".wave", ".webm", ".wma"}
)
"""What a search of a folder takes for audio. Decoding goes by content alone."""

MAX_SECONDS = 6 * 3600
MIN_RATE = 6000
MAX_RATE = 384_000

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


Audio: TypeAlias = (
    str | PathLike[str] | IO[bytes] | bytes | bytearray | tuple[ArrayLike, int] | Segment | Signal
)
Channel: TypeAlias = int | Literal["all"] | None
"""One channel, the sum of all that hold speech, or for None the one that holds most."""


def recordings(audio: Audio | Iterable[Audio]) -> list[Audio]:
    """One recording or several, as a list. Samples that lack a rate stay whole, to be refused."""
    given: Any = audio
    is_whole = isinstance(given, str | bytes | bytearray | memoryview | Mapping)
    has_number_axes = getattr(given, "ndim", 1) != 1
    if is_whole or has_number_axes or hasattr(given, "read") or not isinstance(given, Iterable):
        return [given]
    items: list[Any] = []
    for item in given:
        if is_number(item):  # A rate or a sample.
            return [cast(Audio, audio)]
        items.append(item)
    return items


def load(audio: Audio, rate: int, *, channel: int | None = None) -> Signal:
    """Decode and resample. Without `channel`, take the one that holds the most speech."""
    with open_audio(audio) as recording:
        return Signal(np.concatenate(list(recording.mono(rate, channel))), rate, recording.name)


def duration(audio: Audio) -> float:
    """The exact length in seconds, found by decoding where a header would only estimate it."""
    with open_audio(audio) as recording:
        return recording.seconds()


@contextmanager
def open_audio(audio: Audio) -> Iterator["Reader"]:
    """Open audio for reading in blocks, refusing at once what its header puts past a limit."""
    with _open_decoder(audio) as decoder:
        part = audio if isinstance(audio, Segment) else None
        yield Reader(decoder, part)


def _open_decoder(audio: Any) -> AbstractContextManager[Decoder]:
    match audio:
        case str() | PathLike():
            return decoding.open_path(Path(audio))
        case Segment():
            return decoding.open_path(Path(audio.path))
        case Signal():
            return nullcontext(ArrayDecoder(audio.samples, audio.rate, audio.name))
        case bytes() | bytearray() | memoryview():
            return decoding.open_stream(BytesIO(audio), "<bytes>")
        case (samples, rate):
            return nullcontext(ArrayDecoder(samples, rate, "<array>"))
        case _ if hasattr(audio, "read"):
            name = getattr(audio, "name", None)
            return decoding.open_stream(audio, name if isinstance(name, str) else "<stream>")
    raise AudioError(f"<{type(audio).__name__}>: expected a path, a binary file or (samples, rate)")


class Reader:
    """Open audio within the limits. `seconds_read` is how far the latest pass has come."""

    def __init__(self, decoder: Decoder, part: Segment | None) -> None:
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
            self._check_reach(decoder.length)
        limit = self._start + MAX_SECONDS * self.rate
        if (self._stop or inf) > limit and decoder.is_known_to_pass(limit):
            self._check_length(inf)

    def seconds(self) -> float:
        limit = self._stop or self._start + MAX_SECONDS * self.rate
        length = self._decoder.count(limit)
        if length < limit:
            self._check_reach(length)
        self._check_length(seconds := (min(length, self._stop or inf) - self._start) / self.rate)
        return seconds

    def mono(
        self, rate: int, channel: Channel = None, detector: SpeechDetector | None = None
    ) -> Iterator[Floats]:
        """Yield one channel in blocks, at `rate`: by default, where `detector` finds most."""
        count, detector = self._decoder.channels, detector or SpeechDetector.stock()
        if channel in (None, "all") and self._channel is not None:
            channel = self._channel
        if channel in (None, "all"):
            self._decoder.check_channels()
        if channel == "all" and count > 1:
            # With their signs matched, channels in antiphase do not cancel.
            clarity, products = self._survey(detector)
            signs = np.copysign(clarity > 0, products[clarity.argmax()], dtype=np.float32)
            blocks = (block @ signs[:, None] for block in self._blocks())
        else:
            if channel is None or channel == "all":
                # The loudest channel may hold only noise.
                channel = int(self._survey(detector)[0].argmax()) if count > 1 else 0
            if not 0 <= (first := channel) < count:
                raise self._error(f"has no channel {channel}, only {count} counted from 0")
            blocks = (block[:, first : first + 1] for block in self._blocks())
        return (block[:, 0] for block in self._resample(blocks, rate, channels=1, quality="HQ"))

    def _survey(self, detector: SpeechDetector) -> tuple[Floats, Floats]:
        """How much clear speech each channel holds, and the inner product of each pair."""
        framing, count = _CHANNEL_SURVEY, self._decoder.channels
        surveys = [ChannelSurvey(detector, framing) for _ in range(count)]
        products = np.zeros((count, count))
        for block in self._resample(self._blocks(), framing.rate, channels=count, quality="LQ"):
            products += block.T @ block
            for samples, survey in zip(block.T, surveys, strict=True):
                survey.push(samples)
        return np.array([survey.clarity() for survey in surveys]), products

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
            check_finite(block, self.name)
            position += len(block)
            self.seconds_read = (position - self._start) / self.rate
            self._check_length(self.seconds_read)
            yield block
            if position == self._stop:
                return
        self._check_reach(position if position > self._start else self._decoder.count(position))

    def _check_reach(self, length: int) -> None:
        """Refuse a part that a recording of `length` samples does not hold."""
        if not length:
            raise self._error("holds no samples")
        overshoot = ((self._stop or 0) - length) / self.rate
        if self._start >= length or overshoot > _MAX_OVERSHOOT_SECONDS:
            raise self._error(f"lies past the end of the recording, at {length / self.rate:g} s")

    def _span(self, part: Segment) -> tuple[int, int | None]:
        end = inf if part.end is None else part.end
        if not 0 <= part.start <= end - 2 / self.rate or part.start == inf:
            raise self._error("must start at 0 s or later, and end after its start")
        return round(part.start * self.rate), None if end == inf else round(end * self.rate)

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_SECONDS:
            raise self._error(f"longer than the limit of {MAX_SECONDS / 3600:g} hours")

    def _error(self, cause: str) -> AudioError:
        return AudioError(f"{self.name}: {cause}")
