"""Distorted clips, each with its cues and with the harm that was really done to it."""

import zlib
from functools import cache

import numpy as np
import soundfile
import soxr

from sv_gmm.frontend.augment import add_noise, change_speed, convolve
from sv_gmm.frontend.cues import cues
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.distortions import FAMILIES, MAX_STRENGTH, Distortion, Sounds
from sv_gmm.frontend.filters import Filters
from sv_gmm.frontend.mfcc import FrontEnd
from sv_gmm.frontend.quality import CONDITIONS, NARROWBAND
from sv_gmm.frontend.stft import Stft

RATE = 16000
FRAMING = FrontEnd().framing
HARMS = CONDITIONS[:NARROWBAND]
COUNTS_AS = {"echo": "reverberation", "holes": "denoiser", "quantisation": "codec"}
# How often each family is drawn. Those that fool a speaker model most are drawn most.
SHARES = dict.fromkeys(FAMILIES, 2) | {"music": 4, "hum": 3, "thin": 3, "denoiser": 4, "codec": 4}
SHARES |= {"rumble": 0, "drone": 0}  # These are left to calibration.
SHARES |= {"speed": 0, "echo": 0.5, "compression": 0.5, "holes": 1, "quantisation": 0.5}
DEEPEST_DB = 30
NARROW_DB, WIDE_DB = -54, -46


def read(path, seconds=None, place=0.5):
    """Mono samples: all, or an excerpt from `place`, where 0 is the start and 1 the end."""
    with soundfile.SoundFile(path) as file:
        count = file.frames if seconds is None else min(file.frames, int(seconds * file.samplerate))
        file.seek(int(place * (file.frames - count)))
        samples = file.read(count, "float32", always_2d=True).mean(axis=1)
    return samples if file.samplerate == RATE else soxr.resample(samples, file.samplerate, RATE)


def listed(speech, name):
    """The (speaker or model, path) of each line of a list."""
    lines = (speech / "lists" / name).read_text().splitlines()
    return [(line.split()[0], speech / line.split()[1]) for line in lines]


def sources(speech, packages, *, held_out):
    """Speech files and background sounds. One speaker in ten and one sound in five is held out."""

    def kept(name, one_in):
        return (zlib.crc32(name.encode()) % one_in == 0) == held_out

    # The background list counts thrice, since faint harm shows only on its cleaner speech.
    lines = 3 * listed(speech, "background.list") + listed(speech, "crowd.list")
    noises = [path for name in ("noise", "ambience") for path in (speech / name).iterdir()]
    noises = [path for path in noises if path.stem != "CREDITS"]
    music = [*(speech / "music").iterdir(), *packages.glob("*-music/**/music/**/*.ogg")]
    music += packages.glob("drascula-music/**/*.ogg")
    loops = [
        [read(path, 30) for path in sorted(paths) if kept(path.stem, 5)]
        for paths in (noises, music)
    ]
    sounds = Sounds(*([loop for loop in each if loop.any()] for each in loops))
    return [path for speaker, path in lines if kept(speaker, 10)], sounds


def spectra(samples, framing=FRAMING):
    if framing.rate != RATE:
        samples = soxr.resample(samples, RATE, framing.rate)
    return np.concatenate(list(Stft(framing).push(samples)))


def speech_in(power, framing=FRAMING):
    stream = SpeechDetector.stock().stream(framing)
    return np.concatenate([stream.push(power), stream.finish()])


@cache
def _mel_bands():
    """(bins, bands) filters, and (2, bands) weights that average all and the telephone's."""
    bank = Filters(FRAMING, 32, 100, 7600).mel()
    centres = bank @ FRAMING.hertz / bank.sum(axis=1)
    bands = np.array([centres > 0, (centres > 300) & (centres < 3400)])
    return bank.T.astype(np.float32), bands / bands.sum(axis=1, keepdims=True)


def harm_db(before, after, *, any_gain):
    """The log-spectral distance over the whole band and over the telephone's."""
    bank, bands = _mel_bands()
    before, after = before @ bank, after @ bank
    floor = 1e-7 * before.mean()
    change = 10 * np.log10((after + floor) / (before + floor))
    if any_gain:
        change -= np.median(change)
    return np.sqrt(bands @ np.mean(np.minimum(abs(change), DEEPEST_DB) ** 2, axis=0))


def treble_db(power):
    """How far the treble's peaks rise over its floor, against the level of the speech."""
    low, peak = np.quantile(power[:, FRAMING.hertz > 5700].sum(axis=1), [0.1, 0.98])
    return 10 * np.log10((peak - low) / (power.sum(axis=1).mean() + 1e-30) + 1e-12)


def shelved(samples, hertz, gain_db):
    """With a gain that grows from nothing at `hertz` to `gain_db` at the top of the band."""
    gains = 10 ** (np.interp(FRAMING.hertz, [hertz, RATE / 2], [0, gain_db]) / 20)
    return convolve(samples, np.fft.fftshift(np.fft.irfft(gains))[192:321] * np.hanning(129))


def revoiced(samples, rng):
    """Another voice, and the brighter treble of speech that no codec has been through."""
    if rng.random() < 0.35:
        samples = change_speed(samples, rng.uniform(1, 1.35))
    if rng.random() < 0.3:
        samples = shelved(samples, rng.uniform(2000, 6000), rng.uniform(0, 15))
    if rng.random() < 0.4:
        samples = shelved(samples, rng.uniform(6500, 7300), rng.uniform(0, 20))
    return samples


def upsampled(samples, rng):
    """From 8 or 11 kHz, with what is apt to hide that: images, mu-law noise, clipping or hiss."""
    rate = rng.choice([8000, 8000, 11025])
    narrow = soxr.resample(samples, RATE, rate)
    times = np.arange(len(samples)) * (rate / RATE)
    if rng.random() < 0.3:
        times = times if rng.random() < 0.75 else np.floor(times)
        wide = np.interp(times, np.arange(len(narrow)), narrow).astype(np.float32)
        wide = shelved(wide, rng.uniform(6500, 7500), rng.uniform(-20, 0) * rng.integers(2))
    else:
        wide = soxr.resample(np.pad(narrow, (0, 2)), rate, RATE)[: len(samples)]
    peak, disguise = abs(wide).max(), rng.integers(5)
    if disguise == 0:
        codes = np.round(127 * np.log1p(255 * abs(wide) / peak) / np.log(256))
        return (peak * np.sign(wide) * (256 ** (codes / 127) - 1) / 255).astype(np.float32)
    if disguise == 1:
        return np.clip(wide, *(peak * rng.uniform(0.35, 0.9) * np.array([-1, 1], np.float32)))
    if disguise == 2:
        return add_noise(wide, rng.standard_normal(len(wide), np.float32), rng.uniform(22, 55))
    return wide


def saved(samples, rng):
    """As a file may hold it: at some level in 16 bits, with a beep, or between silences."""
    samples = samples / abs(samples).max()
    if rng.random() < 0.05:
        beep = np.sin(np.arange(RATE // 2) * rng.uniform(0.1, 1.2)) * 10 ** rng.uniform(-2, 0.5)
        samples = np.concatenate([samples, np.zeros(rng.integers(RATE // 4)), beep])
    if rng.random() < 0.1:
        samples = np.pad(samples, rng.integers(RATE // 2, size=2))
    if rng.random() < 0.7:
        samples = np.round(samples * 2 ** (15 - min(rng.exponential(2), 7)))
    return samples.astype(np.float32)


def draw_chain(rng):
    shares = np.array(list(SHARES.values()))
    count = rng.choice(3, p=[0.15, 0.6, 0.25])
    chosen = np.sort(rng.choice(len(shares), count, False, shares / shares.sum()))
    strengths = rng.uniform(0, rng.choice([1, MAX_STRENGTH], count))
    return [
        Distortion(list(SHARES)[index], strength, int(rng.integers(1 << 31)))
        for index, strength in zip(chosen, strengths, strict=True)
    ]


def distort(samples, chain, sounds, rng):
    """The distorted clip, its (2, harms) distances, and if it is narrowband. NaN is unknown."""
    power = spectra(samples)
    total = power.sum(axis=1)
    spoken = total > 3e-3 * np.quantile(total, 0.9)
    harms, treble = np.zeros((2, len(HARMS))), treble_db(power)
    if treble < WIDE_DB:
        harms[0, HARMS.index("muffled")] = np.nan
    for step in chain:
        samples = step.apply(samples, RATE, sounds, rng)
        before, power = power, spectra(samples)
        treble = min(treble, treble_db(power))
        if (name := COUNTS_AS.get(step.family, step.family)) in HARMS:
            any_gain = name in ("reverberation", "colouring", "clipping")
            harms[:, HARMS.index(name)] += harm_db(before[spoken], power[spoken], any_gain=any_gain)
        elif name == "telephone":
            harms[0] = np.nan
            if step.strength > 0.3:
                harms[1, [HARMS.index("noise"), HARMS.index("codec")]] = np.nan
    return samples, harms, np.select([treble < NARROW_DB, treble > WIDE_DB], [1, 0], np.nan)


def odd_framing(rng):
    return FrontEnd(
        sample_rate=int(rng.choice([8000, 8000, 11025, 12000, 16000, 16000, 22050, 32000, 44100])),
        window_seconds=float(rng.choice([0.02, 0.025, 0.032, rng.uniform(0.02, 0.064)])),
        hop_seconds=float(rng.choice([0.01, rng.uniform(0.004, 0.02)])),
    ).framing


def examples(paths, sounds, count, rng):
    """From `count` clips: cues, harms, narrowband labels, and each harm's nominal strength."""
    rows = []
    for _ in range(count):
        clean = read(paths[rng.integers(len(paths))], rng.uniform(2, 7), rng.random())
        if clean.std() < 1e-5:
            continue
        chain = draw_chain(rng)
        samples, harms, narrow = distort(revoiced(clean, rng), chain, sounds, rng)
        if not samples.any():
            continue
        if rng.random() < 0.15:
            samples, narrow, harms[0] = upsampled(samples, rng), 1, np.nan
        strengths = [sum(step.strength for step in chain if step.family == name) for name in HARMS]
        samples = saved(samples, rng)
        for framing in [FRAMING, odd_framing(rng)][: 1 + (rng.random() < 0.3)]:
            narrow = 1 if framing.rate <= 11025 else narrow
            for inputs in _views(spectra(samples, framing), framing, rng):
                rows.append((inputs, harms, narrow, strengths))
    return [np.array(column, np.float32) for column in zip(*rows, strict=True)]


def _views(power, framing, rng):
    """The cues of a whole clip and of a part of it."""
    speech = speech_in(power, framing)
    length = min(framing.count(0.3 * 12 ** rng.random()), len(power) // 2)
    start = rng.integers(len(power) - length)
    for rows in (slice(None), slice(start, start + length)):
        if np.count_nonzero(speech[rows]) >= framing.count(0.15):
            yield cues(power[rows], speech[rows], framing)
