"""How harmonic each frame is, and at what pitch, from the spectra that the features use."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sv_gmm.arrays import Floats
from sv_gmm.frontend.stft import Framing, Spectra

HARMONICS_HZ = (90.0, 2090.0)
_PITCH_HZ = (62.0, 1000.0)  # Past any voice, so that a bark or a whistle shows as what it is.
_N_PERIODS = 112
_ENVELOPE_HZ = 70.0
_JOINED_SECONDS = 0.02
_TAPER_HZ = 1000.0
_SCALE = 7.2  # Puts the line between noise and voice at a harmonicity of 1.
_TINY = np.finfo(np.float32).tiny


class PitchTracker:
    """Matches each spectrum, with its envelope divided out, against combs of harmonics.

    A 25 ms window blurs the harmonics of a deep voice. The transform is linear, so the sum of a
    few frames, each turned by its delay, is the spectrum under a longer window at no further FFT.
    """

    def __init__(self, framing: Framing) -> None:
        self._combs = _combs(framing)
        joined, n_bins = self._combs.turns.shape
        self._earlier: NDArray[Any] = np.zeros((joined - 1, n_bins), np.complex64)

    def push(self, spectra: Spectra) -> tuple[Floats, Floats]:
        """The harmonicity (about 0.8 in noise, 1.2 to 4 in vowels) and log pitch of each frame."""
        combs, count = self._combs, len(spectra.values)
        values = np.concatenate([self._earlier, spectra.values[:, combs.bins]])
        self._earlier = values[count:]
        joined = values[:count].copy()
        for delay in range(1, len(combs.turns)):
            joined += values[delay : delay + count] * combs.turns[delay]
        ripple = np.abs(joined)
        ripple /= ripple @ combs.smoother + _TINY
        match = ripple @ combs.teeth
        best = match.argmax(axis=1)
        return match[np.arange(count), best], combs.log_pitch[best]


@dataclass(frozen=True, eq=False)
class _Combs:
    bins: slice
    turns: NDArray[np.complex64]  # (frames joined, bins)
    smoother: Floats  # (bins, bins)
    teeth: Floats  # (bins, periods)
    log_pitch: Floats  # (periods,)


@cache
def _combs(framing: Framing) -> _Combs:
    bins = slice(*np.searchsorted(framing.hertz, HARMONICS_HZ))
    hertz = framing.hertz[bins]
    delays = np.arange(framing.count(_JOINED_SECONDS)) * framing.hop / framing.rate
    smoother = np.exp(-0.5 * ((hertz[:, None] - hertz) / _ENVELOPE_HZ) ** 2)
    periods = np.linspace(1 / _PITCH_HZ[1], 1 / _PITCH_HZ[0], _N_PERIODS)
    teeth = np.cos(2 * np.pi * np.outer(hertz, periods))
    # A moving pitch smears the high harmonics, so they count for less.
    weights = 1 / (1 + (hertz / _TAPER_HZ) ** 2)
    weights /= weights.sum()
    teeth = _SCALE * weights[:, None] * (teeth - weights @ teeth)
    return _Combs(
        bins=bins,
        turns=np.exp(-2j * np.pi * np.outer(delays, hertz)).astype(np.complex64),
        smoother=(smoother / smoother.sum(axis=0)).astype(np.float32),
        teeth=teeth.astype(np.float32),
        log_pitch=-np.log(periods).astype(np.float32),
    )
