"""Triangular filters on a power spectrum."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.frontend.stft import Framing

STOCK = Path(__file__).parents[1] / "data" / "mel_filters.npz"
"""librosa's filters for the presets. Importing it takes seconds, and a writable cache folder."""


@dataclass(frozen=True)
class Filters:
    """`count` triangles of height 1 that span a band. Each method gives (count, bins)."""

    framing: Framing
    count: int
    low_hz: float
    high_hz: float

    @property
    def key(self) -> str:
        numbers = self.framing.rate, self.framing.n_fft, self.count, self.low_hz, self.high_hz
        return " ".join(str(float(each)) for each in numbers)

    def linear(self) -> Floats:
        edges, step = np.linspace(self.low_hz, self.high_hz, self.count + 2, retstep=True)
        return np.asarray(np.maximum(0, 1 - np.abs(self.framing.hertz - edges[1:-1, None]) / step))

    def mel(self) -> Floats:
        with np.load(STOCK) as stock:
            return stock[self.key] if self.key in stock else self.mel_from_librosa()

    def mel_from_librosa(self) -> Floats:
        import librosa.filters

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Empty filters")  # The front end refuses them.
            return librosa.filters.mel(
                sr=self.framing.rate,
                n_fft=self.framing.n_fft,
                n_mels=self.count,
                fmin=self.low_hz,
                fmax=self.high_hz,
                htk=True,
                norm=None,
            )
