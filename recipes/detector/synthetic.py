"""Sounds that are not speech, made up at random: scores for FluidSynth, tones, cries and noises."""

import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

RATE = 16000
SECONDS = 6  # Of every sound.
DRUMS = 9  # General MIDI's channel for them.


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _part(rng, channel, beat):
    """(seconds, MIDI message) for one instrument, which may slide between notes as a voice does."""
    # Bowed and blown instruments are the most like a voice, so they come up more often.
    program = (
        rng.integers(128) if rng.random() < 0.6 else rng.choice([*range(40, 44), *range(56, 88)])
    )
    yield 0, [0xC0 + channel, 0 if channel == DRUMS else program]
    yield 0, [0xB0 + channel, 1, rng.choice([0, rng.integers(128)])]
    yield 0, [0xB0 + channel, 91, rng.choice([0, rng.integers(128)])]
    time, pitch, slides = 0.0, rng.integers(40, 80), rng.random() < 0.4
    chord, legato = [0, 4, 7][: rng.choice([1, 1, 1, 2, 3])], rng.uniform(0.4, 1.05)
    while (length := beat * rng.choice([0.5, 1, 1, 2, 4])) + time < SECONDS - 0.2:
        pitch = np.clip(pitch + rng.integers(-5, 6), 35, 88)
        for note in pitch + np.array(chord if rng.random() < 0.85 else [], int):
            yield time, [0x90 + channel, note, rng.integers(60, 127)]
            yield time + length * legato, [0x80 + channel, note, 0]
        bends = np.interp(np.arange(12), [0, 4, 11], [rng.integers(128), 64, rng.integers(30, 98)])
        for step, bend in enumerate(bends if slides else [64]):
            yield time + length * step / 12, [0xE0 + channel, 0, bend]
        time += length
    yield SECONDS - 0.01, [0xB0 + channel, 120, 0]


def scores(count, soundfont, rng):
    """`count` random pieces for one to four instruments, as rows of samples."""
    events = []
    for piece in range(count):
        beat = log_uniform(rng, 0.1, 0.5)
        channels = [0, 1, DRUMS, 2][: rng.choice([1, 1, 1, 2, 3, 4])]
        for channel in channels:
            events += [(piece * SECONDS + t, m) for t, m in _part(rng, channel, beat)]
    track, now = bytearray(), 0
    for seconds, message in sorted(events, key=lambda event: event[0]):
        wait = round(seconds * 1000) - now
        track += bytes([0x80 | wait >> 7, wait & 0x7F, *map(int, message)])
        now += wait
    track += b"\x7f\xff\x2f\0"
    header = struct.pack(">4sIHHH4sI", b"MThd", 6, 0, 1, 500, b"MTrk", len(track))
    with tempfile.TemporaryDirectory() as folder:
        midi, wav = Path(folder, "scores.mid"), Path(folder, "scores.wav")
        midi.write_bytes(header + track)
        options = ["-niq", "-C0", "-r", str(RATE), "-O", "float", "-F", wav]
        subprocess.run(["fluidsynth", *options, soundfont, midi], check=True)
        samples, _ = soundfile.read(wav, count * SECONDS * RATE, dtype="float32", fill_value=0)
    return samples[:, 0].reshape(count, -1)


def _wander(rng, length, per_second):
    knots = rng.normal(size=int(length / RATE * per_second) + 2)
    return np.interp(np.arange(length) * per_second / RATE, np.arange(len(knots)), knots)


def _envelope(rng, time):
    """Steady, switched, swelling, struck or wandering."""
    pace = log_uniform(rng, 0.4, 10)
    turn = (time * pace + rng.choice([0, 0.4]) * _wander(rng, len(time), pace)) % 1
    duty = rng.uniform(0.2, 0.8)
    return [
        lambda: np.ones_like(time),
        lambda: turn < duty,
        lambda: np.sin(np.pi * np.minimum(turn / min(1, 1.5 * duty), 1)) ** rng.uniform(0.3, 2),
        lambda: np.exp(-turn * log_uniform(rng, 3, 40)),
        lambda: np.exp(_wander(rng, len(time), pace)),
    ][rng.choice(5, p=[0.2, 0.25, 0.3, 0.15, 0.1])]()


def _resonate(rng, samples):
    for _ in range(rng.integers(4)):
        peak = signal.iirpeak(log_uniform(rng, 200, 4000), log_uniform(rng, 1.5, 15), fs=RATE)
        samples = log_uniform(rng, 0.02, 0.5) * samples + signal.lfilter(*peak, samples)
    return samples


def _periodic(rng, hertz, harmonics):
    """One cycle of a random timbre, played at a changing pitch."""
    orders = np.arange(1, max(1, min(harmonics, int(RATE / 2 / hertz.max()))) + 1)
    heights = orders ** -rng.uniform(0, 2) * np.exp(
        rng.choice([0, 0.7]) * rng.normal(size=len(orders))
    )
    heights[1::2] *= rng.random() < 0.8
    cycle = np.fft.irfft(np.r_[0, 1j * heights], 1 << 14)
    return cycle[(np.cumsum(hertz) / RATE * len(cycle)).astype(int) % len(cycle)]


def tone(rng):
    """Beeps, chords, dialling, hum, tunes, sweeps, sirens, engines and high cries."""
    time = np.arange(SECONDS * RATE) / RATE
    pace, kind = log_uniform(rng, 0.3, 6), rng.integers(6)
    pitch, harmonics = log_uniform(rng, 70, 2500), rng.choice([1, 5, 200])
    if kind == 0:
        octaves = 0 * time
    elif kind == 1:
        pitch, harmonics, octaves = log_uniform(rng, 45, 260), 200, 0 * time
    elif kind == 2:
        octaves = rng.uniform(-0.6, 0.6, 64)[(time * (pace + 2)).astype(int)]
    elif kind == 3:
        octaves = rng.uniform(0.1, 1.5) * signal.sawtooth(
            np.pi * pace * time, rng.choice([0, 0.5, 1])
        )
    elif kind == 4:
        pitch, harmonics = log_uniform(rng, 30, 250), 200
        octaves = 0.2 * _wander(rng, len(time), pace / 3) + 0.02 * _wander(rng, len(time), 80)
    else:
        pitch, harmonics = log_uniform(rng, 400, 1000), 200
        octaves = 0.15 * _wander(rng, len(time), pace + 1) + 0.015 * _wander(rng, len(time), 50)
    notes = [1, *rng.uniform(1.1, 2, rng.choice([0, 0, 1, 2]) if kind in (0, 2) else 0)]
    samples = sum(
        _periodic(rng, np.minimum(n * pitch * 2**octaves, 7000), harmonics) for n in notes
    )
    return _resonate(rng, samples * _envelope(rng, time)).astype(np.float32)


def noise(rng, *, steady=False):
    """Hiss, rumble, gusts, ticks, knocks and crackle."""
    time = np.arange(SECONDS * RATE) / RATE
    samples = rng.normal(size=len(time))
    if not steady and rng.random() < 0.3:
        gap = int(RATE / log_uniform(rng, 2, 80))
        regular = np.arange(len(time)) % gap == 0
        samples = (
            1.0 * regular if rng.random() < 0.5 else samples * (rng.random(len(time)) < 1 / gap)
        )
    elif not steady:
        samples *= _envelope(rng, time)
    pole = rng.choice([rng.uniform(-0.5, 0.5), 1 - log_uniform(rng, 0.01, 1)])
    return _resonate(rng, signal.lfilter([1], [1, -pole], samples)).astype(np.float32)
