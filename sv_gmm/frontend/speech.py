"""Finding speech: voicing says whether and where, and energy says which frames to keep."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.frontend.stft import Framing

N_BANDS = 24
_TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True, eq=False)
class Detection:
    """What the detector found. Masks have one entry for each frame."""

    speech: Mask
    audible: Mask
    quiet: Mask
    bands: Floats
    edges: Floats
    level: float
    clarity: float

    def log_spectrum(self, frames: Mask) -> Floats:
        """The mean log power of `frames` in each band, relative to the speech level."""
        power = self.bands.compress(frames, axis=1)
        power /= self.level
        power += 1e-12
        return np.asarray(np.log(power, out=power).mean(axis=1))


class Detector:
    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._edges, self._bank = _bands(framing)
        self._bins, self._smoother, self._comb, self._periods = _comb(framing)
        self._blocks: list[Floats] = []

    def add(self, power: Floats) -> None:
        measures = np.empty((N_BANDS + 2, len(power)), np.float32)
        measures[:N_BANDS] = (power @ self._bank).T
        magnitude = np.sqrt(power[:, self._bins])
        magnitude /= magnitude @ self._smoother + _TINY
        magnitude -= 1
        match = magnitude @ self._comb
        best = match.argmax(axis=1)
        measures[-2] = match[np.arange(len(best)), best]
        measures[-1] = self._periods[best]
        self._blocks.append(measures)

    def decide(self) -> Detection:
        measures = np.concatenate([np.empty((N_BANDS + 2, 0), np.float32), *self._blocks], axis=1)
        self._blocks.clear()
        bands, harmonicity = measures[:N_BANDS], measures[-2]
        energy = bands.sum(axis=0)
        audible = energy > 1e-12 * energy.max(initial=0)
        nothing = np.zeros_like(audible)
        if not audible.any():
            return Detection(nothing, audible, nothing, bands, self._edges, 0.0, 0.0)
        quiet = audible & (energy <= np.quantile(energy[audible], 0.1))
        noise = energy[quiet].mean()
        voiced = (harmonicity > 2.5) & (energy > 3 * noise)
        if not voiced.any():
            return Detection(nothing, audible, quiet, bands, self._edges, 0.0, 0.0)
        level = float(np.quantile(energy[voiced], 0.75))
        speech = _near(energy > max(2 * noise, level * 10**-3.5), 2) & _near(voiced, 50) & audible
        return Detection(speech, audible, quiet, bands, self._edges, level, float(voiced.sum()))


def _near(mask: Mask, reach: int) -> Mask:
    return np.convolve(mask, np.ones(2 * reach + 1))[reach:-reach] > 0


@cache
def _bands(framing: Framing) -> tuple[Floats, Floats]:
    edges = np.geomspace(700 + 100, 700 + 0.975 * framing.rate / 2, N_BANDS + 1) - 700
    hertz = framing.hertz[:, None]
    return edges, ((edges[:-1] <= hertz) & (hertz < edges[1:])).astype(np.float32)


@cache
def _comb(framing: Framing) -> tuple[slice, Floats, Floats, Floats]:
    bins = slice(*np.searchsorted(framing.hertz, [90, 2090]))
    hertz = framing.hertz[bins]
    smoother = np.exp(-0.5 * ((hertz[:, None] - hertz) / 130) ** 2)
    periods = np.linspace(1 / 500, 1 / 65, 96)
    comb = np.cos(2 * np.pi * np.outer(hertz, periods)) / np.sqrt(len(hertz))
    smoother /= smoother.sum(axis=0)
    return bins, smoother.astype(np.float32), comb.astype(np.float32), periods.astype(np.float32)
