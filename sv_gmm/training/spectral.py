"""Distorting filter-bank energies, which is cheap enough to do afresh for every training piece."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sv_gmm.arrays import Floats, Integers, Rng
from sv_gmm.frontend.mfcc import FrontEnd
from sv_gmm.frontend.sounds import Sounds, excerpt, synthetic_hum
from sv_gmm.frontend.stft import Stft

_CLIPS, _CLIP_SECONDS = 240, 4
_RIPPLES = np.arange(1, 17)
_ROOM_SHARE, _NOISE_SHARE, _GATE_SHARE, _BAND_SHARE = 0.25, 0.45, 0.05, 0.04
_DECAY_SECONDS, _DIRECT_DB, _SNR_DB = (0.1, 0.9), (-3, 15), (8, 40)
_NEPERS_PER_DB = float(np.log(10) / 10)


@dataclass(frozen=True, eq=False)
class SpectralDistorter:
    """Works in place on pieces of speech, (pieces, frames, filters)."""

    backgrounds: Floats
    """Noise, music and hum, (frames, filters)."""
    flutter: Floats
    """White noise's energies over their means, which is how a room's tail varies."""
    loudness: Floats
    """Times a frame's energies, its power before pre-emphasis."""
    hop_seconds: float
    colouring_db: float

    @classmethod
    def of(cls, front_end: FrontEnd, sounds: Sounds, colouring_db: float, rng: Rng) -> Self:
        rate, bank = front_end.sample_rate, front_end.filter_bank()

        def energies(loop: Floats, seconds: int) -> Floats:
            spectra = Stft(front_end.framing).push(excerpt(loop, seconds * rate, rng))
            power = np.concatenate(list(spectra)) @ bank.T
            return np.asarray(power / (power.mean() or 1))

        def pick(share: float) -> Floats:
            if share < 0.1:
                return synthetic_hum(rate, int(rng.integers(1 << 31)))
            return sounds.pick_music(rate, rng) if share < 0.35 else sounds.pick_noise(rate, rng)

        clips = [energies(pick(share), _CLIP_SECONDS) for share in rng.random(_CLIPS)]
        white = energies(rng.standard_normal(30 * rate, np.float32), 30)
        flat = replace(front_end, preemphasis=0.0).filter_bank()
        loudness = flat.sum(axis=1) / bank.sum(axis=1)
        hop = front_end.hop_seconds
        return cls(np.concatenate(clips), white / white.mean(axis=0), loudness, hop, colouring_db)

    def __call__(self, pieces: Floats, rng: Rng) -> Floats:
        steps = (_ROOM_SHARE, self._in_rooms), (_NOISE_SHARE, self._in_noise), (_GATE_SHARE, _gated)
        for share, distort in steps:
            if len(chosen := np.flatnonzero(rng.random(len(pieces)) < share)):
                pieces[chosen] = distort(pieces[chosen], rng)
        pieces *= self._microphones(len(pieces), rng)[:, None]
        return pieces

    def _in_rooms(self, pieces: Floats, rng: Rng) -> Floats:
        count = (len(pieces), 1)
        kept = 10 ** (-6 * self.hop_seconds / rng.uniform(*_DECAY_SECONDS, count))
        tail = np.zeros_like(pieces)
        fed = pieces * ((1 - kept) * 10 ** (-rng.uniform(*_DIRECT_DB, count) / 10))[..., None]
        for frame in range(1, pieces.shape[1]):
            tail[:, frame] = kept * tail[:, frame - 1] + fed[:, frame - 1]
        return pieces + tail * _runs(self.flutter, pieces.shape, rng)

    def _in_noise(self, pieces: Floats, rng: Rng) -> Floats:
        noise = _runs(self.backgrounds, pieces.shape, rng)
        noise *= np.exp(self._ripples(np.full((len(pieces), 1), 4.0), rng))[:, None]
        speech_power, noise_power = (
            (each @ self.loudness).mean(axis=1) for each in (pieces, noise)
        )
        gains = (
            10 ** (-rng.uniform(*_SNR_DB, len(pieces)) / 10) * speech_power / (noise_power + 1e-9)
        )
        noise *= gains[:, None, None]
        return pieces + noise

    def _microphones(self, count: int, rng: Rng) -> Floats:
        """Random responses (count, filters). A few lose their treble or their bass."""
        shape, place = (count, 1), np.linspace(0, 1, len(self.loudness))
        gains = self._ripples(self.colouring_db * rng.uniform(0, 2, shape), rng)
        treble = np.maximum(place - rng.uniform(0.5, 1, shape), 0) * rng.uniform(20, 190, shape)
        bass = np.maximum(rng.exponential(0.08, shape) - place, 0) * rng.uniform(20, 130, shape)
        gains -= treble * (rng.random(shape) < _BAND_SHARE)
        gains -= bass * (rng.random(shape) < 2 * _BAND_SHARE)
        return np.asarray(np.exp(gains.clip(-20, 20)))

    def _ripples(self, depths_db: Floats, rng: Rng) -> Floats:
        waves = np.cos(np.pi * np.outer(_RIPPLES, np.linspace(0, 1, len(self.loudness))))
        amounts = rng.standard_normal((len(depths_db), len(_RIPPLES))) / _RIPPLES
        return np.asarray(_NEPERS_PER_DB * depths_db * amounts @ waves, np.float32)


def _gated(pieces: Floats, rng: Rng) -> Floats:
    """As a denoiser leaves speech: what is weak for its band is 20 dB weaker still."""
    typical = np.log(pieces[:, ::4] + 1e-20).mean(axis=1, keepdims=True)
    gains = pieces / (pieces + np.exp(typical + rng.uniform(-3, 0, (len(pieces), 1, 1))))
    return np.asarray(pieces * (gains**2 + 0.01))


def _runs(frames: Floats, shape: tuple[int, ...], rng: Rng) -> Floats:
    starts: Integers = rng.integers(len(frames) - shape[1], size=(shape[0], 1))
    return frames.take(starts + np.arange(shape[1]), axis=0)
