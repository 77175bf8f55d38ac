"""Sounds for the tests: the synthetic demo voices, and things that are not speech."""

from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

import sv_gmm

RATE = 16000
DEMO = Path(sv_gmm.__file__).parent / "data" / "demo"


def voice(name="linda-1"):
    """A demo clip, between short pauses and over faint noise as a microphone would give it."""
    samples = np.pad(soundfile.read(DEMO / f"{name}.flac")[0], RATE // 4)
    return samples + 2e-4 * hiss(len(samples) / RATE, seed=99)


def clock(seconds):
    return np.arange(round(seconds * RATE)) / RATE


def hiss(seconds, slope=0, seed=0):
    """Noise of unit power whose spectrum goes as f ** slope: 0 is white, -1 pink, -2 brown."""
    white = np.random.default_rng(seed).normal(size=round(seconds * RATE))
    hertz = np.maximum(np.fft.rfftfreq(len(white), 1 / RATE), 20)
    noise = np.fft.irfft(np.fft.rfft(white) * hertz ** (slope / 2), len(white))
    return noise / noise.std()


def tone(seconds, hertz):
    return np.sin(2 * np.pi * hertz * clock(seconds))


def buzz(seconds, hertz):
    return sum(tone(seconds, k * hertz) / k for k in range(1, int(4000 / hertz)))


def gated(samples, per_second):
    return samples * (clock(len(samples) / RATE) * per_second % 1 < 0.5)


def swelling(samples, per_second):
    return samples * np.sin(np.pi * per_second * clock(len(samples) / RATE)) ** 2


def dialling(seconds, key_seconds):
    rng = np.random.default_rng(0)
    keys = [
        tone(key_seconds, rng.choice([697, 770, 852, 941]))
        + tone(key_seconds, rng.choice([1209, 1336, 1477]))
        for _ in range(round(seconds / key_seconds / 2))
    ]
    return np.concatenate([np.pad(key, (0, len(key))) for key in keys])


def clicks(seconds, per_second, *, regular):
    samples = np.zeros(round(seconds * RATE))
    if regular:
        samples[:: RATE // per_second] = 1
    else:
        samples[np.random.default_rng(0).integers(len(samples), size=seconds * per_second)] = 1
    return samples


def band(samples, low, high):
    sections = signal.butter(4, [low, high], "bandpass", fs=RATE, output="sos")
    return signal.sosfilt(sections, samples)


def with_noise(samples, noise, snr_db):
    noise = np.resize(noise, len(samples))
    return samples + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20)


NOT_SPEECH = {
    "white hiss": lambda: hiss(5),
    "pink hiss": lambda: hiss(5, -1),
    "brown hiss": lambda: hiss(5, -2),
    "blue hiss": lambda: hiss(5, 1),
    "gated hiss": lambda: gated(hiss(5), 3),
    "a minute of gated pink hiss": lambda: gated(hiss(60, -1), 2),
    "swelling hiss": lambda: swelling(hiss(5, -1), 4),
    "swelling rumble": lambda: swelling(hiss(5, -2), 1),
    "swelling band of hiss": lambda: swelling(band(hiss(5), 300, 900), 3),
    "low tone": lambda: tone(3, 150),
    "tone": lambda: tone(3, 440),
    "high tone": lambda: tone(3, 3000),
    "beeps": lambda: gated(tone(5, 1000), 2),
    "quick low beeps": lambda: gated(tone(5, 220), 7),
    "swelling tone": lambda: swelling(tone(5, 300), 4),
    "square beeps": lambda: gated(np.sign(tone(5, 310)), 2),
    "chord": lambda: gated(tone(5, 262) + tone(5, 330) + tone(5, 392), 2),
    "dialling": lambda: dialling(5, 0.1),
    "quick dialling": lambda: dialling(5, 0.06),
    "sweep": lambda: signal.chirp(clock(5), 50, 5, 7000, "logarithmic"),
    "quick sweeps": lambda: np.tile(signal.chirp(clock(0.5), 100, 0.5, 3000), 10),
    "siren": lambda: np.sin(2 * np.pi * 350 * clock(5) + 100 * tone(5, 1.5)),
    "50 Hz buzz": lambda: buzz(5, 50),
    "60 Hz buzz": lambda: buzz(5, 60),
    "gated buzz": lambda: gated(buzz(5, 120), 2),
    "swelling buzz": lambda: swelling(buzz(5, 100), 3),
    "tune": lambda: np.concatenate([buzz(0.3, f) for f in (131, 165, 196, 262, 220, 147) * 2]),
    "ticks": lambda: clicks(5, 8, regular=True),
    "rattle": lambda: clicks(5, 40, regular=True),
    "crackle": lambda: clicks(5, 60, regular=False),
    "knocks": lambda: band(clicks(5, 10, regular=False), 200, 600),
}
