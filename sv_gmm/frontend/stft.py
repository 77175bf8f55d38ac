"""Short-time spectra, a block at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import as_strided

from sv_gmm.arrays import Floats

_BLOCK_FRAMES = 2048
_CACHED_FRAMES = 256
"""So many are transformed at once, since they and their spectra stay in the cache."""
_BUFFER_SIZE = 256
"""With room for several frames, NumPy would copy them in and out, at half the speed."""


@dataclass(frozen=True)
class Framing:
    """How a signal is cut into frames. `window` and `hop` count samples."""

    rate: int
    window: int
    hop: int

    @property
    def n_fft(self) -> int:
        return 1 << (self.window - 1).bit_length()

    @property
    def hertz(self) -> Floats:
        """The frequency of each bin."""
        return np.fft.rfftfreq(self.n_fft, 1 / self.rate)

    def count(self, seconds: float) -> int:
        """The number of frames in `seconds`, at least one."""
        return max(1, round(seconds * self.rate / self.hop))


class Stft:
    """Turns consecutive pieces of a signal into spectra, however the pieces were cut."""

    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._pending: Floats = np.empty(0, np.float32)

    def spectra(self, signal: Iterable[Floats]) -> Iterator[Floats]:
        """`push` every piece of a signal."""
        return chain.from_iterable(map(self.push, signal))

    def push(self, samples: Floats) -> Iterator[Floats]:
        """Yield the (frames, bins) power spectra of the frames that `samples` completes."""
        window, hop, n_fft = self._framing.window, self._framing.hop, self._framing.n_fft
        if len(self._pending):
            samples = np.concatenate([self._pending, samples])
        samples = np.ascontiguousarray(samples)
        count = max(0, (len(samples) - window) // hop + 1)
        self._pending = samples[count * hop :].copy()
        frames = as_strided(samples, (count, window), (hop * samples.itemsize, samples.itemsize))
        for first in range(0, count, _BLOCK_FRAMES):
            yield _power(frames[first : first + _BLOCK_FRAMES], n_fft)


def _power(frames: Floats, n_fft: int) -> Floats:
    count, window = frames.shape
    taper, averager = _windows(window, n_fft)
    means = np.vecdot(frames, averager)[:, None]
    padded = np.zeros((min(count, _CACHED_FRAMES), n_fft), np.float32)
    magnitudes = np.empty((count, n_fft // 2 + 1), np.float32)
    with np.errstate():  # It restores the buffer size, too.
        np.setbufsize(_BUFFER_SIZE)
        for first in range(0, count, _CACHED_FRAMES):
            some, tapered = slice(first, first + _CACHED_FRAMES), padded[: count - first]
            # Each frame loses its own mean, so a DC offset changes nothing.
            np.subtract(frames[some], means[some], out=tapered[:, :window])
            tapered *= taper
            # Under the default norm, NumPy takes float32 through float64 at a fifth of the speed.
            np.abs(np.fft.rfft(tapered, norm="forward"), out=magnitudes[some])
    return np.square(magnitudes, out=magnitudes)


@cache
def _windows(window: int, n_fft: int) -> tuple[Floats, Floats]:
    """A zero-padded periodic Hann window that undoes the FFT's 1/n, and one that sums to 1."""
    hann = np.hanning(window + 1)[:-1]
    taper = np.pad(hann * n_fft, (0, n_fft - window))
    return taper.astype(np.float32), (hann / hann.sum()).astype(np.float32)
