"""Finding speech: voicing says whether and where, and energy says which frames to keep.

Every test is a ratio within the recording, so gain changes nothing. Ratios are of power.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.frontend.stft import Framing, Spectra
from sv_gmm.frontend.voicing import HARMONICS_HZ, PitchTracker

N_BANDS = 24

# The background
_SILENCE = 1e-12  # Of the loudest frame.
_QUIET_SHARE = 0.32  # Taken twice, which leaves a tenth.
_HUM_SHARE = 0.03
_PAUSELESS_SECONDS = 0.8  # In a shorter recording, the quietest frames may be speech too.
_OVER_NOISE = 2.0
_WELL_OVER_NOISE = 4.0
# Tones
_STEADY_CHANGE = 0.04
_STEADY_SECONDS = 0.03
_MIN_BANDS = 5  # Of those within _BAND_RANGE of the frame's power; a sine fills fewer.
_BAND_RANGE = 1e-3
# Voiced frames
_MIN_HARMONICITY = 1.0
_MAX_PITCH_HZ = 480.0
_MAX_PITCH_STEP = 0.1  # In log pitch, from one frame to the next.
_SYLLABLE_SECONDS = 0.2
# A recording with speech
_MIN_VOICED_SHARE = 0.18
_CLEAR_HARMONICITY = 1.5
_CLEAR_RUN_SECONDS = 0.04
_MIN_CLEAR_SECONDS = 0.2
_MIN_VARIETY = 0.003
_DRONE_SECONDS = 0.6
_DRONE_PITCH_RANGE = 0.03
_DRONE_VARIETY = 0.13
# Creaky voice
_CREAK_HEIGHT = 100.0  # Times the noise.
_CREAK_RANGE = 0.2  # Of the largest amplitude.
_CREAK_SECONDS = 0.1
_MIN_HELD_SHARE = 0.65
_FORMANTS_HZ = (250.0, 4000.0)
_FORMANT_DEPTH = 4.0
# The frames kept
_KEPT_RANGE = 1e-4  # Of the speech level.
_BANG = 30.0  # Times the speech level.
_CLICK_SECONDS = 0.03
_HANGOVER_SECONDS = 0.03
_REACH_SECONDS = 0.6


@dataclass(frozen=True, eq=False)
class Detection:
    """The speech in a recording. Masks have an entry for each frame."""

    speech: Mask
    audible: Mask  # Not digital silence.
    bands: Floats  # (N_BANDS, frames) power
    edges: Floats  # (N_BANDS + 1,) hertz
    noise: Floats  # The mean power of the quiet frames.
    level: float  # The power of a strong vowel.
    clarity: float  # Grows with the amount of voiced speech and its height over the noise.


class Detector:
    """Keeps a few numbers for each frame that it is given, then decides on the whole recording."""

    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._edges, self._bank = _bands(framing)
        self._pitch = PitchTracker(framing)
        self._blocks: list[Floats] = [np.empty((N_BANDS + 2, 0), np.float32)]

    def add(self, spectra: Spectra) -> None:
        measures = np.empty((N_BANDS + 2, len(spectra.power)), np.float32)
        measures[:N_BANDS] = (spectra.power @ self._bank).T
        measures[-2], measures[-1] = self._pitch.push(spectra)
        self._blocks.append(measures)

    def decide(self) -> Detection | None:
        """The speech among the frames so far, or None if there is none."""
        self._blocks = [measures := np.concatenate(self._blocks, axis=1)]
        bands, harmonicity, log_pitch = measures[:N_BANDS], measures[-2], measures[-1]
        count = self._framing.count
        power = bands.sum(axis=0)
        silence = max(_SILENCE * float(power.max(initial=0)), 1e-30)
        audible = power > silence
        overlap = self._framing.window // self._framing.hop + 1
        margin = overlap + count(_HANGOVER_SECONDS)
        has_pause = np.count_nonzero(audible) >= count(_PAUSELESS_SECONDS)
        unbroken = ~_near(~audible, overlap)
        if not unbroken.any():
            return None
        # A steady sound that fills even the pauses is the background, not a tone to cut out.
        hum = _WELL_OVER_NOISE * _quantile(power[unbroken], _HUM_SHARE) if has_pause else 0
        lag = count(_STEADY_SECONDS)
        tones = _near(_steady(bands, power, lag) & (power > hum), lag + margin)
        if not (unbroken := unbroken & ~tones).any():
            return None

        floor = np.float32(silence * _BAND_RANGE)
        log_bands = bands + floor
        np.log(log_bands, out=log_bands)
        # Lowest in power, which a chime is not, then in log power, which hum barely moves.
        quiet = _lowest(log_bands.sum(axis=0), _lowest(power, unbroken))
        noise = _mean(bands, quiet) + floor
        background = noise if has_pause else noise * _BAND_RANGE

        weights = self._vowel_weights(bands, power, background) * (audible & ~tones)
        voiced = self._voiced(harmonicity, log_pitch, weights)
        if not self._is_voice(voiced, harmonicity, weights):
            voiced = self._creaky(log_bands, weights * (power > _CREAK_HEIGHT * background.sum()))
        shapes = bands.compress(voiced, axis=1) / power[voiced]
        if not voiced.any() or self._is_drone(shapes, log_pitch[voiced]):
            return None

        level = _quantile(power[voiced], 0.75)
        over_noise = (1 / (N_BANDS * background)) @ bands
        active = (over_noise > _OVER_NOISE) & (power > _KEPT_RANGE * level)
        bangs = (power > _BANG * level) & ~_near(voiced, margin)
        allowed = audible & ~tones & ~_near(bangs, margin) & _near(voiced, count(_REACH_SECONDS))
        active = runs(active & allowed, count(_CLICK_SECONDS)) | voiced
        speech = _near(active, count(_HANGOVER_SECONDS)) & allowed
        return Detection(
            speech=speech,
            audible=audible,
            bands=bands,
            edges=self._edges,
            noise=noise,
            level=level,
            clarity=float(np.log1p(power[voiced] / noise.sum()).sum()),
        )

    def _vowel_weights(self, bands: Floats, power: Floats, noise: Floats) -> Floats:
        """Each frame's amplitude over the noise where harmonics lie, or 0 if it fills few bands."""
        low = slice(np.searchsorted(self._edges, HARMONICS_HZ[1]))
        excess = np.maximum(bands[low].sum(axis=0) - _OVER_NOISE * noise[low].sum(), 0)
        filled = (bands > _WELL_OVER_NOISE * noise[:, None]) & (bands > _BAND_RANGE * power)
        return np.asarray(np.sqrt(excess) * (filled.sum(axis=0, dtype=np.uint8) >= _MIN_BANDS))

    def _voiced(self, harmonicity: Floats, log_pitch: Floats, weights: Floats) -> Mask:
        """Frames on a smooth pitch track, in a syllable that is harmonic as a whole."""
        surplus = harmonicity - _MIN_HARMONICITY
        voiced = (weights > 0) & (surplus > 0) & (log_pitch < np.log(_MAX_PITCH_HZ))
        voiced[1:] &= np.abs(log_pitch[1:] - log_pitch[:-1]) < _MAX_PITCH_STEP
        voiced &= _moving_sum(weights * surplus, self._framing.count(_SYLLABLE_SECONDS / 2)) > 0
        return runs(voiced, 2)

    def _is_voice(self, voiced: Mask, harmonicity: Floats, weights: Floats) -> bool:
        """Noise has voiced frames by chance, but they are neither much of it nor clearly voiced."""
        if weights[voiced].sum() > _MIN_VOICED_SHARE * weights.sum():
            return True
        count = self._framing.count
        clear = runs(voiced & (harmonicity > _CLEAR_HARMONICITY), count(_CLEAR_RUN_SECONDS))
        return bool(np.count_nonzero(clear) >= count(_MIN_CLEAR_SECONDS))

    def _creaky(self, log_bands: Floats, weights: Floats) -> Mask:
        """Vowels with no regular pitch: loud, held, and with a valley between two formants."""
        held = runs(weights > _CREAK_RANGE * weights.max(), self._framing.count(_CREAK_SECONDS))
        if weights[held].sum() <= _MIN_HELD_SHARE * weights.sum():  # Ticks and knocks die away.
            return np.zeros_like(held)
        formants = slice(*np.searchsorted(self._edges, _FORMANTS_HZ))
        reach = self._framing.count(_CREAK_SECONDS / 2)
        smooth = np.array([_moving_sum(band, reach)[held] for band in log_bands[formants]])
        below, above = np.maximum.accumulate(smooth), np.maximum.accumulate(smooth[::-1])[::-1]
        depths = (np.minimum(below, above) - smooth).max(axis=0) / (2 * reach + 1)
        return held & bool(depths.mean() > np.log(_FORMANT_DEPTH))

    def _is_drone(self, shapes: Floats, log_pitch: Floats) -> bool:
        """Whether voiced frames are a buzz: of one spectral shape, or nearly so and on one note."""
        mean_shape = np.sqrt(shapes).mean(axis=1)
        variety = 1 - float(mean_shape @ mean_shape)  # The variance of unit vectors.
        return variety < _MIN_VARIETY or (
            variety < _DRONE_VARIETY
            and len(log_pitch) >= self._framing.count(_DRONE_SECONDS)
            and _quantile(log_pitch, 0.9) - _quantile(log_pitch, 0.1) < _DRONE_PITCH_RANGE
        )


def _steady(bands: Floats, power: Floats, lag: int) -> Mask:
    """Runs of frames whose spectrum is that of `lag` frames before. No voice holds so still."""
    steady = np.zeros(len(power), bool)
    change = bands[:, lag:] - bands[:, :-lag]
    steady[lag:] = np.abs(change, out=change).sum(axis=0) < _STEADY_CHANGE * power[lag:]
    return runs(steady, lag + 1)


def _mean(bands: Floats, frames: Mask) -> Floats:
    return np.asarray(bands @ frames.astype(np.float32) / int(np.count_nonzero(frames)))


def _lowest(values: Floats, among: Mask) -> Mask:
    return among & (values <= _quantile(values[among], _QUIET_SHARE))


def _quantile(values: Floats, share: float) -> float:
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank])


def _moving_sum(values: Floats | Mask, reach: int) -> Floats:
    return np.correlate(values, _ones(2 * reach + 1), "full")[reach:-reach]


def _near(mask: Mask, reach: int) -> Mask:
    """The frames within `reach` of a marked one."""
    return _moving_sum(mask, reach) > 0 if np.count_nonzero(mask) else mask


def runs(mask: Mask, length: int) -> Mask:
    """The marked frames that lie in a run of at least `length`."""
    ends = np.correlate(mask, _ones(length), "full") == length
    return np.correlate(ends, _ones(length), "valid") > 0


@cache
def _ones(length: int) -> Floats:
    return np.ones(length, np.float32)


@cache
def _bands(framing: Framing) -> tuple[Floats, Floats]:
    """Band edges, even on the mel scale from above mains hum, and the (bins, bands) sums."""
    edges = np.geomspace(700 + 100, 700 + 0.975 * framing.rate / 2, N_BANDS + 1) - 700
    hertz = framing.hertz[:, None]
    return edges, ((edges[:-1] <= hertz) & (hertz < edges[1:])).astype(np.float32)
