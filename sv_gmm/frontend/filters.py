"""Triangular filters on a power spectrum."""

from dataclasses import dataclass

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.frontend.stft import Framing

_MEL_KNEE_HZ = 700


@dataclass(frozen=True)
class Filters:
    """`count` triangles of height 1 that span a band. Each method gives (count, bins)."""

    framing: Framing
    count: int
    low_hz: float
    high_hz: float

    def linear(self) -> Floats:
        return self._triangles(np.linspace(self.low_hz, self.high_hz, self.count + 2))

    def mel(self) -> Floats:
        """Equal to `librosa.filters.mel(htk=True, norm=None)`, which takes seconds to import."""
        # Mels go as log(700 + f), so even steps in mels are even ratios of 700 + f.
        low, high = _MEL_KNEE_HZ + self.low_hz, _MEL_KNEE_HZ + self.high_hz
        edges = np.geomspace(low, high, self.count + 2) - _MEL_KNEE_HZ
        return self._triangles(edges).astype(np.float32)

    def _triangles(self, edges: Floats) -> Floats:
        corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
        return np.array([np.interp(self.framing.hertz, each, [0, 1, 0]) for each in corners])
