"""Families of simulated distortion, from which calibration and detectors learn.

In each family, the strength sets one physical quantity, such as a signal-to-noise ratio or a
cut-off, and the seed draws all the rest.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from sv_gmm.arrays import Floats, Rng
from sv_gmm.errors import SettingsError
from sv_gmm.frontend import augment, codecs
from sv_gmm.frontend.sounds import Sounds, excerpt, synthetic_hum
from sv_gmm.settings import check_range

__all__ = ["FAMILIES", "MAX_STRENGTH", "Distortion", "Sounds", "random_chain"]

MAX_STRENGTH = 1.5


@dataclass(frozen=True)
class _Setting:
    """`fixed` draws what recordings in one condition share, and `varied` what they do not."""

    strength: float
    rate: int
    sounds: Sounds
    fixed: Rng
    varied: Rng

    def linear(self, mild: float, severe: float) -> float:
        return mild + (severe - mild) * self.strength

    def geometric(self, mild: float, severe: float) -> float:
        return float(mild * (severe / mild) ** self.strength)

    def add(self, samples: Floats, loop: Floats, snr_db: float) -> Floats:
        return augment.add_noise(samples, excerpt(loop, len(samples), self.varied), snr_db)


def _speed(samples: Floats, at: _Setting) -> Floats:
    return augment.change_speed(samples, at.geometric(1.01, 1.2) ** int(at.fixed.choice([-1, 1])))


def _reverberation(samples: Floats, at: _Setting) -> Floats:
    from scipy.signal import lfilter

    decay, direct_db = at.linear(0.1, 1.5), at.linear(12, -3) + at.fixed.uniform(-6, 6)
    bass = augment.room_response(at.rate, decay, direct_db, at.fixed)
    # Walls and air absorb treble first.
    treble = bass * 10 ** (-at.fixed.uniform(0, 3) * np.linspace(0, 1, len(bass)))
    pole = np.exp(-2 * np.pi * at.fixed.uniform(500, 3000) / at.rate)
    response = treble + lfilter([1 - pole], [1, -pole], bass - treble)
    reflections = (at.fixed.uniform(0.002, 0.04, at.fixed.integers(8)) * at.rate).astype(int)
    response[reflections] += at.fixed.uniform(-0.5, 0.5, len(reflections)) * min(1, decay * 2)
    return augment.convolve(samples, response / np.linalg.norm(response))


def _echo(samples: Floats, at: _Setting) -> Floats:
    delay = int(at.rate * np.exp(at.fixed.uniform(np.log(0.002), np.log(0.4))))
    echoed = samples.copy()
    for repeat in range(1, at.fixed.integers(2, 5)):
        echoed[repeat * delay :] += at.linear(0.05, 0.65) ** repeat * samples[: -repeat * delay]
    return echoed


def _noise(samples: Floats, at: _Setting) -> Floats:
    return at.add(samples, at.sounds.pick_noise(at.rate, at.fixed), at.linear(35, 3))


def _music(samples: Floats, at: _Setting) -> Floats:
    return at.add(samples, at.sounds.pick_music(at.rate, at.fixed), at.linear(35, 3))


def _hum(samples: Floats, at: _Setting) -> Floats:
    return at.add(
        samples, synthetic_hum(at.rate, int(at.fixed.integers(1 << 31))), at.linear(35, 0)
    )


def _rumble(samples: Floats, at: _Setting) -> Floats:
    """The bass of music or noise, as from a subwoofer, traffic or the next room."""
    pick = at.sounds.pick_music if at.fixed.random() < 0.6 else at.sounds.pick_noise
    sound = excerpt(pick(at.rate, at.fixed), len(samples), at.varied)
    bass = _band_limit(sound, at, 60 * 10 ** at.fixed.uniform(0, 1), "lowpass")
    sound = augment.add_noise(bass, sound, at.fixed.uniform(5, 40))
    return augment.add_noise(samples, sound, at.linear(28, 2))


def _drone(samples: Floats, at: _Setting) -> Floats:
    """A few held notes that swell or throb, as in electronic music or from a machine."""
    time = np.arange(len(samples), dtype=np.float32) / at.rate + at.varied.uniform(0, 9)
    root, sound = 30 * 2 ** at.fixed.exponential(1.5), np.zeros_like(samples)
    for ratio in at.fixed.choice([1, 1, 1.2, 1.5, 2, 2, 2.5, 3, 4, 6], at.fixed.integers(1, 6)):
        throb = 1 + at.fixed.random() * np.sin(time * float(10 ** at.fixed.uniform(0, 1.5)))
        hertz = float(min(root * ratio, 0.4 * at.rate))
        sound += at.fixed.uniform(0.1, 1) * throb * np.sin(2 * np.pi * hertz * time)
    sound = at.add(sound, at.sounds.pick_music(at.rate, at.fixed), at.fixed.uniform(0, 40))
    return augment.add_noise(samples, sound, at.linear(28, 2))


def _colouring(samples: Floats, at: _Setting) -> Floats:
    response = augment.microphone_response(at.rate, at.linear(1, 16), at.fixed)
    return augment.convolve(samples, response / np.linalg.norm(response))


def _band_limit(samples: Floats, at: _Setting, hertz: float, kind: str) -> Floats:
    """A gentle, rippled or brick-wall filter."""
    from scipy import signal

    design, order = at.fixed.choice(["butter", "butter", "cheby1", "fir"]), at.fixed.integers(2, 9)
    if hertz >= 0.49 * at.rate:
        return samples
    if design == "fir":
        taps = int(at.rate * order * 0.004) | 1
        return augment.convolve(samples, signal.firwin(taps, hertz, pass_zero=kind, fs=at.rate))
    sections = signal.iirfilter(order, hertz, 1, btype=kind, ftype=design, output="sos", fs=at.rate)
    return np.asarray(signal.sosfilt(sections, samples), np.float32)


def _circuit_noise(samples: Floats, at: _Setting) -> Floats:
    """What fills a stop band in a real recording."""
    hiss = at.varied.random(len(samples), np.float32) - 0.5
    return augment.add_noise(samples, hiss, at.fixed.uniform(45, 100))


def _muffled(samples: Floats, at: _Setting) -> Floats:
    return _circuit_noise(_band_limit(samples, at, at.geometric(7000, 1500), "lowpass"), at)


def _thin(samples: Floats, at: _Setting) -> Floats:
    low = at.geometric(100, 1000)
    samples = _band_limit(samples, at, low, "highpass")
    if at.fixed.random() < 0.5:
        high = max(at.geometric(7500, at.fixed.uniform(2500, 6000)), 2 * low)
        samples = _band_limit(samples, at, high, "lowpass")
    return _circuit_noise(samples, at)


def _clipping(samples: Floats, at: _Setting) -> Floats:
    driven = samples * (at.geometric(1.2, 20) / (float(np.abs(samples).max()) or 1))
    bent = np.tanh(driven) if at.fixed.random() < 0.4 else driven
    return np.asarray(np.clip(bent, -at.fixed.choice([1, 1, 0.7]), 1) * np.abs(samples).max())


def _compression(samples: Floats, at: _Setting) -> Floats:
    """Automatic gain control, which lifts the quiet parts by up to 30 dB at strength 1."""
    from scipy.signal import lfilter

    pole = np.exp(-1 / (at.rate * 10 ** at.fixed.uniform(-2, -0.3)))
    power = samples.astype(float) ** 2
    mean = power.mean() or 1.0
    level = lfilter([1 - pole], [1, -pole], power / mean, zi=[pole])[0]
    gain = (level + 1e-12).astype(np.float32) ** (-0.5 + 0.5 / at.geometric(1.1, 8))
    return np.asarray(samples * np.minimum(gain, 10 ** (at.linear(3, 30) / 20)))


def _masked(samples: Floats, at: _Setting, gains: Callable[[Floats], Floats]) -> Floats:
    """Scale the short-time spectra by `gains` of their power, (frames, bins)."""
    from scipy import fft

    hop = fft.next_fast_len(int(at.rate * at.fixed.choice([0.008, 0.016, 0.016, 0.032])), True)
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
    halves = np.pad(samples, (hop, hop + -len(samples) % hop)).reshape(-1, hop)
    spectra = fft.rfft(np.hstack([halves[:-1], halves[1:]]) * window)
    spectra *= gains(np.abs(spectra) ** 2)
    frames = fft.irfft(spectra) * window
    return np.asarray(frames[:-1, hop:] + frames[1:, :hop]).ravel()[: len(samples)]


def _denoiser(samples: Floats, at: _Setting) -> Floats:
    from scipy.ndimage import uniform_filter

    if at.fixed.random() < 0.7:
        snr_db = at.linear(35, 10) + at.fixed.uniform(-5, 5)
        samples = at.add(samples, at.sounds.pick_noise(at.rate, at.fixed), snr_db)

    def gains(power: Floats) -> Floats:
        by_level = np.argsort(power.sum(axis=1))
        quiet = by_level[: 1 + int(len(power) * at.fixed.uniform(0.1, 0.4))]
        least = power.mean() * 10 ** (at.linear(-50, -20) / 10) * at.fixed.choice([0.01, 1])
        noise = at.geometric(1, 5) * (power[quiet].mean(axis=0) + float(least)) + 1e-30
        smooth = uniform_filter(power, at.fixed.choice([1, 1, 3, 5], 2))
        share = np.maximum(1 - noise / np.maximum(smooth, noise), 0)
        gate, subtraction, wiener = share > 0, np.sqrt(share), share
        gain = (gate, subtraction, wiener, 1 - np.sqrt(1 - share))[at.fixed.integers(4)]
        gain = uniform_filter(gain.astype(np.float32), at.fixed.choice([1, 1, 1, 3]))
        floor_db = at.linear(4, 40) * at.fixed.uniform(0.7, 1.5)
        return np.asarray(np.maximum(gain, 10 ** (-floor_db / 20)))

    return _masked(samples, at, gains)


def _holes(samples: Floats, at: _Setting) -> Floats:
    """Fixed notches, random patches, or each frame's weakest bins, as a starved codec drops."""

    def gains(power: Floats) -> Floats:
        (frames, bins), lost = power.shape, at.linear(0.03, 0.45)
        kind, width = at.fixed.integers(3), 1 + int(bins * at.fixed.uniform(0.005, 0.06))
        if kind == 0:
            weakest = np.sort(power, axis=1)[:, [min(int(2 * lost * bins), bins * 19 // 20)]]
            return np.asarray(power >= weakest, np.float32)
        patches = (at.fixed, at.varied)[kind - 1].random((1 if kind == 1 else frames, bins))
        lost_below = np.quantile(patches[:, : bins // width + 1], lost)
        return np.asarray(patches[:, np.arange(bins) // width] > lost_below, np.float32)

    return _masked(samples, at, gains)


def _quantisation(samples: Floats, at: _Setting) -> Floats:
    step = (float(np.abs(samples).max()) or 1) / 2 ** (at.linear(10, 4.5) - 1)
    dither = at.varied.random(len(samples), np.float32) - 0.5 if at.fixed.random() < 0.3 else 0
    return np.asarray(step * np.round(samples / step + dither))


def _telephone(samples: Floats, at: _Setting) -> Floats:
    """A landline, and with more strength a hissing line and a mobile or cordless codec."""
    hiss = at.varied.standard_normal(len(samples), np.float32)
    line = augment.telephone(augment.add_noise(samples, hiss, at.linear(60, 20)), at.rate)
    line = np.pad(line, (0, max(0, len(samples) - len(line))))[: len(samples)]
    if at.fixed.random() >= at.strength:
        return line
    if at.fixed.random() < 0.6:
        return codecs.gsm(line, at.rate)
    return codecs.transcode(line, at.rate, codecs.G726, 8000, at.fixed.choice([24, 32]))


def _codec(samples: Floats, at: _Setting) -> Floats:
    choices = [codecs.MP3] * 5 + [codecs.OPUS, codecs.AAC] * 2 + [codecs.G726]
    codec = choices[at.fixed.integers(len(choices))]
    if at.fixed.random() < 0.4 - at.strength:  # These have one bit rate, and it is generous.
        codec = (codecs.G722, codecs.ADPCM)[at.fixed.integers(2)]
    coded_rate = int(at.fixed.choice(codec.rates))
    kbps = max(at.geometric(codec.good_kbps, codec.poor_kbps), codec.least_kbps)
    if codec in (codecs.MP3, codecs.G726):
        kbps = 8 * round(kbps / 8)
    for _ in range(1 + (at.strength > 1.2)):  # Past the lowest bit rate lies a copy of a copy.
        samples = codecs.transcode(samples, at.rate, codec, coded_rate, kbps)
    return samples


# In the order in which sound meets them.
FAMILIES: Mapping[str, Callable[[Floats, _Setting], Floats]] = {
    "speed": _speed,
    "reverberation": _reverberation,
    "echo": _echo,
    "noise": _noise,
    "music": _music,
    "hum": _hum,
    "rumble": _rumble,
    "drone": _drone,
    "colouring": _colouring,
    "muffled": _muffled,
    "thin": _thin,
    "clipping": _clipping,
    "denoiser": _denoiser,
    "compression": _compression,
    "holes": _holes,
    "quantisation": _quantisation,
    "telephone": _telephone,
    "codec": _codec,
}


@dataclass(frozen=True)
class Distortion:
    """One condition. `strength` runs from 0, barely there, to 1, the worst worth calibrating for.

    `seed` fixes the room, filter, piece of music or codec, so that recordings can share them.
    """

    family: str
    strength: float
    seed: int

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:
            raise SettingsError(f"family must be one of {', '.join(FAMILIES)}: got {self.family}")
        check_range(self, "strength", 0, MAX_STRENGTH)

    def apply(self, samples: Floats, rate: int, sounds: Sounds, rng: Rng) -> Floats:
        """A distorted float32 copy. Only `speed` changes the length or the timing.

        `rng` draws what differs between recordings, such as where the music starts.
        """
        setting = _Setting(
            float(self.strength), rate, sounds, np.random.default_rng(self.seed), rng
        )
        distorted = FAMILIES[self.family](np.asarray(samples, np.float32), setting)
        return distorted.astype(np.float32, copy=False)


def random_chain(
    rng: Rng, families: Collection[str] = FAMILIES, strongest: float = 1.0
) -> tuple[Distortion, ...]:
    """One or two distortions of different families, in physical order."""
    count = min(int(rng.integers(1, 3)), len(families))
    chosen = sorted(map(str, rng.choice(sorted(families), count, False)), key=list(FAMILIES).index)
    return tuple(
        Distortion(name, strongest * rng.random(), int(rng.integers(1 << 31))) for name in chosen
    )
