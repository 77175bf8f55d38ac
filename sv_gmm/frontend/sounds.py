"""Background sounds for simulation: recorded ones, and synthetic noise, hum and music."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sv_gmm.arrays import Floats, Rng
from sv_gmm.frontend.augment import coloured_noise

_LOOP_SECONDS = 12
_RECORDED_SHARE = 0.5
_SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 4, 7, 9), tuple(range(12)))
_WAVETABLE = 2048


@dataclass(frozen=True, eq=False)
class Sounds:
    """Recordings at the rate of the speech. Synthetic sounds join them, or stand in for them."""

    noises: Sequence[Floats] = ()
    music: Sequence[Floats] = ()

    def pick_noise(self, rate: int, rng: Rng) -> Floats:
        """One noise, to be played in a loop."""
        if self.noises and rng.random() < _RECORDED_SHARE:
            return self.noises[int(rng.integers(len(self.noises)))]
        return synthetic_noise(rate, int(rng.integers(1 << 31)))

    def pick_music(self, rate: int, rng: Rng) -> Floats:
        """One piece of music, to be played in a loop."""
        if self.music and rng.random() < _RECORDED_SHARE:
            return self.music[int(rng.integers(len(self.music)))]
        return synthetic_music(rate, int(rng.integers(1 << 31)))


def excerpt(loop: Floats, length: int, rng: Rng) -> Floats:
    """`length` samples of `loop`, from a random point."""
    start = int(rng.integers(len(loop)))
    head = loop[start : start + length]
    return np.concatenate([head, np.resize(loop, length - len(head))])


@lru_cache(maxsize=8)
def synthetic_noise(rate: int, seed: int) -> Floats:
    """White or coloured noise, steady or swelling."""
    rng, length = np.random.default_rng(seed), _LOOP_SECONDS * rate
    if rng.random() < 0.25:
        return rng.standard_normal(length, np.float32)
    noise = coloured_noise(length, rate, rng)
    if rng.random() < 0.3:
        levels = 10 ** (rng.normal(0, rng.uniform(1, 6), rng.integers(4, 60)) / 20)
        noise *= np.interp(np.linspace(0, len(levels) - 1, length), range(len(levels)), levels)
    return noise


def synthetic_hum(rate: int, seed: int) -> Floats:
    """One second of mains hum or buzz, or of a motor's drone."""
    rng = np.random.default_rng(seed)
    pitch = int(rng.choice([50, 60, 50, 60, 100, 120, int(rng.integers(40, 400))]))
    highest = np.exp(rng.uniform(np.log(200), np.log(10_000)))
    orders = np.arange(1, max(1, min(highest, 0.49 * rate) // pitch) + 1, dtype=int)
    gains = orders ** -rng.uniform(0, 1.5) * np.exp(rng.normal(0, rng.random(), len(orders)))
    gains[1::2] *= rng.choice([1, 1, 0.3, 0])
    spectrum = np.zeros(rate // 2 + 1, complex)
    spectrum[orders * pitch] = gains * np.exp(2j * np.pi * rng.random(len(orders)))
    return np.fft.irfft(spectrum, rate).astype(np.float32)


@lru_cache(maxsize=8)
def synthetic_music(rate: int, seed: int) -> Floats:
    """One to five instruments that play a repeated tune in one key, sometimes with drums."""
    rng = np.random.default_rng(seed)
    piece = np.zeros(_LOOP_SECONDS * rate, np.float32)
    beat = int(rate * rng.uniform(0.25, 0.9))
    scale = rng.integers(12) + np.array(_SCALES[rng.integers(len(_SCALES))])
    for _ in range(rng.integers(1, 6)):
        step = int(beat * rng.choice([0.5, 1, 1, 2, 4]))
        semitones = rng.choice(scale, rng.integers(3, 17)) + 12 * rng.choice([0, 1, 1, 2, 2, 3])
        piece += np.resize(_tune(55 * 2 ** (semitones / 12), step, rate, rng), len(piece))
    if rng.random() < 0.4:
        hit = coloured_noise(beat, rate, rng)
        hit *= np.exp(-np.arange(beat) / (rate * rng.uniform(0.01, 0.1)))
        piece += np.resize(hit * (rng.uniform(0.2, 1) * piece.std() / hit.std()), len(piece))
    return piece


def _tune(pitches: Floats, step: int, rate: int, rng: Rng) -> Floats:
    """Notes `step` samples apart on a random instrument, plucked or held."""
    count = int(np.clip(0.48 * rate / pitches.max(), 1, rng.integers(2, 25)))
    gains = np.arange(1, count + 1) ** -rng.uniform(0.4, 2) * np.exp(rng.normal(0, 0.5, count))
    wave = np.fft.irfft(np.append(0, gains * np.exp(2j * np.pi * rng.random(count))), _WAVETABLE)
    wave *= rng.uniform(0.4, 1) / wave.std()
    time = np.arange(step) / rate
    attack, decay = 10 ** rng.uniform(-2.5, -1), 10 ** rng.uniform(-0.9, 1)
    envelope = np.minimum(1, np.minimum(time, time[::-1]) / attack) * np.exp(-time / decay)
    vibrato = rng.choice([0, 0, 3e-4]) * np.sin(2 * np.pi * rng.uniform(4, 7) * time)
    phases = np.outer(pitches * _WAVETABLE, time + vibrato).astype(np.int32) & (_WAVETABLE - 1)
    return np.asarray(wave.astype(np.float32)[phases] * envelope.astype(np.float32)).ravel()
