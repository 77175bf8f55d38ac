"""Simulated recording conditions, so that training can learn what is not the speaker."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import soxr
from numpy.typing import NDArray

from sv_gmm.arrays import Floats, Rng
from sv_gmm.errors import SettingsError
from sv_gmm.settings import check_range

TELEPHONE_BAND_HZ = (300.0, 3400.0)
_TELEPHONE_RATE = 8000
_RINGING_SAMPLES = 256
_MU = 255.0
_COLOURING_TAPS = 512
_SPANS = {"decay_seconds": (0.01, 5), "direct_db": (-20, 60), "snr_db": (-10, 100)}


def check_speeds(speeds: Sequence[float]) -> None:
    if not speeds or not all(0.5 <= speed <= 2 for speed in speeds):
        raise SettingsError(f"speeds must be one or more from 0.5 to 2, not {speeds}")


def change_speed(samples: Floats, factor: float) -> Floats:
    """Play `factor` times as fast. Pitch and formants move too, which makes another voice."""
    return samples if factor == 1 else np.asarray(soxr.resample(samples, factor, 1.0))


def microphone_response(rate: int, depth_db: float, rng: Rng) -> Floats:
    """A random impulse response: smooth ripples of about `depth_db`, and a bass roll-off."""
    hertz = np.fft.rfftfreq(_COLOURING_TAPS, 1 / rate)
    warped = np.log1p(hertz / 700) / np.log1p(hertz[-1] / 700)
    orders = np.arange(1, 17)
    ripples = rng.normal(size=len(orders)) / orders
    gain_db = depth_db * ripples @ np.cos(np.pi * np.outer(orders, warped))
    corner = np.exp(rng.uniform(np.log(20), np.log(250)))
    gain = 10 ** (gain_db / 20) * hertz**2 / np.hypot(hertz**2, corner**2)
    return np.fft.fftshift(np.fft.irfft(gain)) * np.hanning(_COLOURING_TAPS)


def room_response(rate: int, decay_seconds: float, direct_db: float, rng: Rng) -> Floats:
    """A direct path `direct_db` above a noise tail that falls 60 dB in `decay_seconds`."""
    time = np.arange(1, int(decay_seconds * rate) + 2) / rate
    tail = rng.normal(size=len(time)) * 10 ** (-3 * time / decay_seconds)
    return np.concatenate([[1.0], tail * 10 ** (-direct_db / 20) / np.linalg.norm(tail)])


def convolve(samples: Floats, response: Floats) -> Floats:
    """Filter, keeping the length."""
    from scipy.signal import oaconvolve

    filtered: Floats = oaconvolve(samples, response.astype(samples.dtype))
    delay = int(np.abs(response).argmax())
    return filtered[delay : delay + len(samples)]


def coloured_noise(length: int, rate: int, rng: Rng) -> Floats:
    """Steady noise between white and brown, with a random colouring."""
    from scipy.signal import lfilter

    # Drawn apart from the samples, so that a seed gives one colour at any length.
    pole, colouring = 1 - 10 ** rng.uniform(-2, 0), microphone_response(rate, 6.0, rng)
    white = np.random.default_rng([int(rng.integers(1 << 31)), length]).standard_normal(length)
    return convolve(lfilter([1], [1, -pole], white).astype(np.float32), colouring)


def add_noise(samples: Floats, noise: Floats, snr_db: float) -> Floats:
    """Add `noise`, repeated as needed, at a signal-to-noise ratio."""
    noise = np.resize(noise, len(samples))
    noise_power = float(np.mean(noise**2))
    if not noise_power:
        return samples
    gain = (float(np.mean(samples**2)) / noise_power) ** 0.5 * 10 ** (-snr_db / 20)
    return np.asarray(samples + gain * noise)


def telephone(samples: Floats, rate: int) -> Floats:
    """Through a 300 to 3400 Hz line at 8 kHz with 8-bit mu-law coding, and back to `rate`."""
    line = _band_pass(soxr.resample(samples, rate, _TELEPHONE_RATE))
    line /= max(float(np.abs(line).max()), 1e-12)
    codes = np.round(127 * np.log1p(_MU * np.abs(line)) / np.log1p(_MU))
    decoded = np.sign(line) * np.expm1(codes / 127 * np.log1p(_MU)) / _MU
    return np.asarray(soxr.resample(decoded.astype(np.float32), _TELEPHONE_RATE, rate))


def _band_pass(samples: Floats) -> Floats:
    """The line's filter. Importing SciPy's would take a fifth of the time of a small training."""
    size = 1 << (len(samples) + _RINGING_SAMPLES).bit_length()
    spectrum = np.fft.rfft(samples, size, norm="ortho") * _butterworth(size)
    return np.asarray(np.fft.irfft(spectrum, norm="ortho")[: len(samples)], np.float32)


@lru_cache(maxsize=8)
def _butterworth(size: int) -> NDArray[np.complex64]:
    """The response of a fourth-order band-pass filter, by the bilinear transform."""
    low, high = np.tan(np.pi * np.array(TELEPHONE_BAND_HZ) / _TELEPHONE_RATE)
    s = 1j * np.tan(np.pi * np.fft.rfftfreq(size))
    response = np.ones(len(s), np.complex64)
    for pole in np.exp(1j * np.pi * np.array([5, 7, 9, 11]) / 8):
        response *= s * (high - low) / (s**2 - s * (high - low) * pole + low * high)
    return response


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """How often each effect is applied to a copy, and how strongly."""

    colouring: float = 1.0
    colouring_db: float = 4.0
    reverberation: float = 0.5
    decay_seconds: tuple[float, float] = (0.1, 0.6)
    direct_db: tuple[float, float] = (0.0, 15.0)
    noise: float = 0.7
    snr_db: tuple[float, float] = (10.0, 35.0)
    telephone: float = 0.0

    def __post_init__(self) -> None:
        for chance in ("colouring", "reverberation", "noise", "telephone"):
            check_range(self, chance, 0, 1)
        check_range(self, "colouring_db", 0, 30)
        for name, (least, most) in _SPANS.items():
            low, high = getattr(self, name)
            if not least <= low <= high <= most:
                raise SettingsError(f"{name} must be a rising pair from {least:g} to {most:g}")

    def simulate(self, samples: Floats, rate: int, noises: Sequence[Floats], rng: Rng) -> Floats:
        """`samples` in one random room, microphone and line. Half the noise is from `noises`."""
        if rng.random() < self.reverberation:
            decay, direct = rng.uniform(*self.decay_seconds), rng.uniform(*self.direct_db)
            samples = convolve(samples, room_response(rate, decay, direct, rng))
        if rng.random() < self.colouring:
            samples = convolve(samples, microphone_response(rate, self.colouring_db, rng))
        if rng.random() < self.noise:
            snr_db = rng.uniform(*self.snr_db)
            if noises and rng.random() < 0.5:
                noise = noises[int(rng.integers(len(noises)))]
                noise = np.roll(noise, rng.integers(len(noise)))
            else:
                noise = coloured_noise(len(samples), rate, rng)
            samples = add_noise(samples, noise, snr_db)
        if rng.random() < self.telephone:
            samples = telephone(samples, rate)
        return samples
