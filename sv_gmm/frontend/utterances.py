"""Cutting a stream of samples into utterances as it arrives, in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.errors import AudioError
from sv_gmm.frontend.audio import MAX_RATE, MIN_RATE
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.samples import MAX_CHANNELS, as_samples, is_number
from sv_gmm.frontend.stft import Framing, Stft

PAUSE_SECONDS = 0.4
"""The pause that ends an utterance: as long as it can be, if an answer is due in half a second."""
LONGEST_SECONDS = 15.0

_LEAD_SECONDS = 0.3
_NAME = "<stream>"


@dataclass(frozen=True, eq=False)
class Spoken:
    """An utterance. `start` and `end` are those of its speech, in seconds into the stream."""

    start: float
    end: float
    speech_seconds: float
    samples: Floats
    """(n, channels), with a little of the pause on either side."""
    rate: int


def utterances(
    chunks: Iterable[Any], rate: int, detector: SpeechDetector, *, longest: float = LONGEST_SECONDS
) -> Iterator[Spoken]:
    """Each utterance as soon as it has ended, or has lasted about `longest` seconds.

    The moments at which the stream is examined follow from its samples alone, so the sizes of the
    chunks change nothing.
    """
    if not (is_number(rate) and float(rate).is_integer() and MIN_RATE <= rate <= MAX_RATE):
        raise AudioError(f"{_NAME}: expected a rate of {MIN_RATE} to {MAX_RATE} Hz, found {rate!r}")
    splitter: _Splitter | None = None
    waiting: list[Floats] = []
    count = 0
    for chunk in filter(len, map(_table, chunks)):
        splitter = splitter or _Splitter(detector, int(rate), chunk.shape[1], longest)
        if chunk.shape[1] != splitter.channels:
            raise AudioError(f"{_NAME}: went from {splitter.channels} to {chunk.shape[1]} channels")
        while count + len(chunk) >= splitter.wanted:
            head, chunk = np.split(chunk, [splitter.wanted - count])
            yield from splitter.push(np.concatenate([*waiting, head]))
            waiting, count = [], 0
        waiting.append(chunk.copy())  # A sound card's driver fills the same buffer again.
        count += len(chunk)
    if splitter:
        yield from splitter.push(np.concatenate(waiting), is_last=True)


def _table(chunk: Any) -> Floats:
    if is_number(chunk):
        raise AudioError(f"{_NAME}: expected arrays of samples; put a single array in a list")
    shape: Any = getattr(chunk, "shape", ())
    if len(shape) == 2 and shape[1] <= MAX_CHANNELS:  # It may be shorter than it is wide.
        return as_samples(chunk.reshape(-1), _NAME).reshape(shape)
    return as_samples(chunk, _NAME)


class _Splitter:
    """Speech on any channel counts. Positions are frames, from the start of the stream."""

    def __init__(self, detector: SpeechDetector, rate: int, channels: int, longest: float) -> None:
        # At the stream's own rate, since a resampler would hold samples back.
        self._framing = framing = Framing(rate, window=rate // 40, hop=rate // 100)
        self._channels = [(Stft(framing), detector.stream(framing)) for _ in range(channels)]
        self._pause, self._longest = framing.count(PAUSE_SECONDS), framing.count(longest)
        self._lead = framing.count(_LEAD_SECONDS)
        self._first = self._given = 0  # The first frame that is kept, and that is not yet given.
        self._samples: Floats = np.empty((0, channels), np.float32)
        self._speech: Mask = np.empty(0, bool)
        self.channels = channels
        self.wanted = self._pause // 2 * framing.hop
        """How many more samples must come before the stream is examined again."""

    def push(self, samples: Floats, *, is_last: bool = False) -> Iterator[Spoken]:
        hop, rate = self._framing.hop, self._framing.rate
        self._samples = np.concatenate([self._samples, samples])
        now = self._first + len(self._samples) // hop
        frames = self._first + np.flatnonzero(self._detect(samples))
        frames = frames[frames >= self._given]
        start, end = (int(frames[0]), int(frames[-1]) + 1) if len(frames) else (now, now)
        if len(frames) and (is_last or now - end >= self._pause or now - start >= self._longest):
            kept = self._samples[(max(start - self._lead, self._given) - self._first) * hop :]
            yield Spoken(start * hop / rate, end * hop / rate, len(frames) * hop / rate, kept, rate)
            self._given, start, end = end, now, now
        # Midway too, since the end of speech is only a guess while it is new.
        self.wanted = min(end + self._pause - now, self._pause // 2) * hop
        # The detector may yet find speech in the frames that it has not settled.
        spent = max(0, min(start - self._first, len(self._speech)) - self._lead)
        self._samples, self._speech = self._samples[spent * hop :], self._speech[spent:]
        self._first += spent
        self._given = max(self._given, self._first)

    def _detect(self, samples: Floats) -> Mask:
        """Which of the kept frames are speech. Waiting for the newest would delay every answer."""
        settled, guessed = [], []
        for own, (stft, detection) in zip(samples.T, self._channels, strict=True):
            masks = [detection.push(power) for power in stft.push(own)]
            settled.append(np.concatenate([np.empty(0, bool), *masks]))
            guessed.append(detection.peek())
        self._speech = np.concatenate([self._speech, np.any(settled, axis=0)])
        return np.concatenate([self._speech, np.any(guessed, axis=0)])
