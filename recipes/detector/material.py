"""Band powers of labelled speech and of other sounds, ready to be mixed."""

import numpy as np
import sources
import synthetic
from scipy.ndimage import binary_opening, maximum_filter1d
from silero_vad import load_silero_vad
from synthetic import RATE, log_uniform

from sv_gmm.frontend.augment import change_speed
from sv_gmm.frontend.detector import Cues
from sv_gmm.frontend.distortions import FAMILIES, Distortion, Sounds, random_chain
from sv_gmm.frontend.sounds import synthetic_music
from sv_gmm.frontend.stft import Framing, Stft

CUES = Cues(
    # Narrow enough to part harmonics, then ever wider. Only four lie above a telephone's band.
    edges=np.r_[
        np.linspace(78, 1203, 25)[:-1], np.geomspace(1203, 3900, 21), 4700, 5600, 6600, 7700
    ],
    depth=np.float32(1e7),
    spans=np.array([8, 64]),
    ripple_lags=np.array([1, 2, 3, 6]),
)
FRAMING = Framing(RATE, 400, 160)
HANGOVER = 3
SILERO_SAMPLES = 512
# The rest come with mixing.
CHANNELS = set(FAMILIES) - {"speed", "noise", "music", "hum", "rumble", "drone"}


def spectra(samples, framing=FRAMING):
    return np.concatenate(list(Stft(framing).push(samples)))


def near(mask, reach):
    return maximum_filter1d(mask, 2 * reach + 1, axis=0)


def energy_rule(power, voice):
    """Frames near a voice that are 3 dB over the noise and within 40 dB of a strong vowel."""
    edges = np.searchsorted(FRAMING.hertz, np.geomspace(800, 8500, 25) - 700)
    bands = np.add.reduceat(power, edges, axis=1)[:, :-1]
    total = bands.sum(axis=1)
    level = np.quantile(total[voice], 0.84)
    audible = total > 1e-12 * level
    bands += 1e-15 * level
    quiet = ~near(~audible, 3) | (total == total.max())
    for measure in (total, np.log(bands).sum(axis=1)):
        quiet &= measure <= np.quantile(measure[quiet], 0.32)
    # A recording cut close around a word has no pause in which to hear the noise.
    noise = bands[quiet].mean(axis=0) * (1 if audible.sum() >= 80 else 1e-3)
    active = ((bands / noise).mean(axis=1) > 2) & (total > 1e-4 * level) & near(voice, 45)
    return near(binary_opening(active, np.ones(3, bool)), HANGOVER) & audible


def _steps(samples, rng):
    """Bands every 10 ms, at times from an unusual window and hop."""
    if rng.random() < 0.85:
        return CUES.bands(spectra(samples), FRAMING)
    framing = Framing(RATE, int(rng.integers(320, 1025)), int(rng.choice([128, 160, 240, 320])))
    padded = np.pad(samples, (max(0, framing.window - FRAMING.window) // 2, 2048))
    steps = np.arange((len(samples) - FRAMING.window) // FRAMING.hop + 1)
    return CUES.bands(spectra(padded, framing), framing)[steps * FRAMING.hop // framing.hop]


def _distort(samples, rng, chance):
    chain = random_chain(rng, CHANNELS) if rng.random() < chance else ()
    if rng.random() < chance / 3:
        chain = (Distortion("reverberation", rng.random(), int(rng.integers(1 << 31))), *chain)
    for distortion in chain:
        samples = distortion.apply(samples, RATE, Sounds(), rng)
    return samples


def _spoken(samples, silero, rng):
    """(bands, labels) as recorded, and in another voice and channel."""
    heard = silero.audio_forward(samples * (0.5 / np.abs(samples).max()), RATE) > 0.5
    for speed, chance in ((1, 0), (log_uniform(rng, 0.85, 1.35), 0.75)):
        clean = change_speed(samples, speed)
        power = spectra(clean)
        centres = (np.arange(len(power)) * FRAMING.hop + FRAMING.window / 2) * speed
        voice = heard.take((centres / SILERO_SAMPLES).astype(int), mode="clip")
        if voice.sum() < 15:
            return
        labels = energy_rule(power, voice)
        if (distorted := _distort(clean, rng, chance)) is not clean:
            labels &= energy_rule(spectra(distorted), voice)
        if labels.sum() >= 20:
            bands = _steps(distorted, rng)
            yield bands / bands[labels].sum(axis=1).mean(), labels


def _unspoken(clips, copies, rng, chance=0.3):
    made = []
    for clip in clips:
        clip = np.pad(clip, (0, max(0, RATE // 2 - len(clip)))) / (np.abs(clip).max() or 1)
        for _ in range(copies):
            samples = change_speed(clip, log_uniform(rng, 0.7, 1.45)) if copies > 1 else clip
            bands = _steps(_distort(samples, rng, chance), rng)
            if (level := bands.sum(axis=1).mean()) > 1e-6:
                made.append(bands / level)
    return made


def gather(speech, packages, rng):
    """Lists of (bands, labels) under "speech", and of bands under each other kind of sound."""
    silero = load_silero_vad(sequence=True)
    talk = [(path, 16) for path in sources.listed(speech, "background.list")]
    talk += [(path, 7) for path in sources.listed(speech, "crowd.list")]
    talk += [(path, 4) for path in sorted(packages.glob(sources.SPOKEN_NAMES))[::6]]
    music = sources.music(packages, held_out=False)
    fonts = sorted(path for path in packages.glob(sources.SOUNDFONTS) if not path.is_symlink())
    excerpts = (sources.read(path, 10, place) for path in music for place in (0.05, 0.3, 0.55, 0.8))
    effects = (sources.read(path, 8) for path in sources.effects(packages, held_out=False))
    noises = (sources.read(path, 40) for path in sources.noises(speech, held_out=False))
    return {
        "music": _unspoken(excerpts, 3, rng),
        "scores": _unspoken((s for f in fonts for s in synthetic.scores(400, f, rng)), 2, rng),
        "tunes": _unspoken((synthetic_music(RATE, seed) for seed in range(60)), 1, rng),
        "effects": _unspoken(effects, 6, rng),
        "noises": _unspoken(noises, 12, rng),
        "tones": _unspoken((synthetic.tone(rng) for _ in range(1500)), 1, rng),
        "gusts": _unspoken((synthetic.noise(rng) for _ in range(600)), 1, rng),
        "hiss": _unspoken((synthetic.noise(rng, steady=True) for _ in range(200)), 1, rng, 0),
        "speech": [each for file in talk for each in _spoken(sources.read(*file), silero, rng)],
    }
