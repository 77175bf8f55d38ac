"""Finding speech with a small trained network, as the audio arrives. recipes/detector trains it.

Spectra are summed into bands and taken every 10 ms, whatever the hop. Four such steps make a
block, and the network runs once a block. Its cues are ratios, so gain changes nothing. They are 0
in digital silence and it has no biases, so silence is just like the time outside the recording.
"""

from copy import deepcopy
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.errors import SettingsError
from sv_gmm.frontend.bands import BandSums
from sv_gmm.frontend.stft import Framing

STEPS_PER_SECOND = 100
BLOCK_STEPS = 4

_SILENCE = 1e-25
_MAX_BLOCKS = 10_000


@dataclass(frozen=True, eq=False)
class Cues:
    """What the network is told of each block. Times count blocks."""

    edges: Floats  # (bands + 1,) hertz
    depth: Floats  # () The ratio of power, under a block's own, past which all is alike.
    spans: Integers  # (2,) How long the recent peak lasts, and how long the level and noise do.
    ripple_lags: Integers  # How far back the harmonics are compared.

    def bands(self, power: Floats, framing: Framing) -> Floats:
        """(n, bands) sums of (n, bins) power spectra."""
        return _band_sums(self, framing)(power)


class CueStream:
    """Turns consecutive (blocks, ..., BLOCK_STEPS, bands) power into (blocks, ..., cues)."""

    def __init__(self, cues: Cues) -> None:
        self._depth = float(cues.depth)
        self._recent, self._long = cues.spans.tolist()
        self._lags = cues.ripple_lags.tolist()
        self._spectra = _Past(self._long, np.inf)
        self._totals = _Past(self._long - 1)
        self._ripples = _Past(max(self._lags))

    def push(self, bands: Floats) -> Floats:
        count, outer, n_bands = len(bands), bands.shape[:-2], bands.shape[-1]
        energy = np.einsum("...b->...", bands)
        spectrum = np.einsum("...sb->...b", bands)
        total = np.einsum("...s->...", energy)[..., None]
        audible = total > _SILENCE
        floor = total / self._depth + _SILENCE
        spectrum += floor

        # The noise is each band's least power. Taking the louder of two blocks skips the fade
        # into digital silence, which is no measure of it.
        unbroken = (energy > _SILENCE).all(axis=-1, keepdims=True)
        past = self._spectra.extend(np.where(unbroken, spectrum, np.inf))
        noise = _trailing(np.minimum, np.maximum(past[1:], past[:-1]), self._long)
        per_noise = 1 / np.minimum(np.maximum(noise, floor / self._depth), spectrum)
        totals = self._totals.extend(total)
        peak = _trailing(np.maximum, totals, self._recent)
        level = _trailing(np.maximum, totals, self._long)
        ratios = [
            bands.reshape(*outer, -1) / floor,
            spectrum * per_noise * audible,
            np.vecdot(bands, per_noise[..., None, :]) / n_bands,
            energy / (peak[-count:] / self._depth + _SILENCE),
            energy / (level / self._depth + _SILENCE),
        ]
        logs = np.concatenate(ratios, axis=-1)
        logs += 1
        np.log(logs, out=logs)

        # Harmonics ripple the spectrum. An instrument holds them still, and a voice does not.
        slope = np.diff(np.log(spectrum / floor))
        ripple = (slope[..., 1:] - slope[..., :-1]).reshape(*outer, 2, -1)
        height = np.sqrt(np.vecdot(ripple, ripple))
        ripple /= height[..., None] + 1
        ripples = self._ripples.extend(ripple)
        held = [np.vecdot(ripple, ripples[-count - lag : -lag]) for lag in self._lags]
        return np.concatenate([logs, height, *held, audible], axis=-1)


@dataclass(frozen=True, eq=False)
class SpeechDetector(Cues):
    """A residual network of dilated convolutions over the cues. Every field is an array.

    It scores each step as speech, and each block for how sure it is of a voice. Steps count only
    while it has lately been sure, so that it can be strict with music and still keep weak sounds.
    """

    first: Floats  # (cues, hidden)
    second: Floats  # (hidden, width)
    layers: Floats  # (layers, taps * width, width)
    lags: Integers  # (layers, taps) A layer adds to its first tap, so those sum to the look-ahead.
    last: Floats  # (width, BLOCK_STEPS + 1)
    thresholds: Floats  # (2,) For a step's score, and for being sure.
    hold: Integers  # () How many blocks being sure lasts.

    def __post_init__(self) -> None:
        if not all(np.isfinite(getattr(self, field.name)).all() for field in fields(self)):
            raise SettingsError("the speech detector's numbers must be finite")
        times = (self.spans - 1, self.ripple_lags - 1, self.lags, self.hold - 1)
        if not all(t.dtype.kind == "i" and ((t >= 0) & (t < _MAX_BLOCKS)).all() for t in times):
            raise SettingsError("the speech detector's spans and lags are out of range")
        try:  # One run over silence checks that the shapes agree.
            self.stream(Framing(16000, 400, 160)).finish()
        except (ValueError, IndexError, TypeError) as error:
            raise SettingsError("the speech detector's arrays do not fit together") from error

    @staticmethod
    @cache
    def stock() -> "SpeechDetector":
        """The detector that comes with the package."""
        with np.load(Path(__file__).parents[1] / "data" / "detector.npz") as arrays:
            return SpeechDetector(**arrays)

    def stream(self, framing: Framing) -> "SpeechStream":
        return SpeechStream(self, framing)


class SpeechStream:
    """Decides on consecutive frames, at most 0.3 s behind, however they are cut into pushes."""

    def __init__(self, detector: SpeechDetector, framing: Framing) -> None:
        self._detector, self._framing = detector, framing
        self._cues = CueStream(detector)
        self._lags = detector.lags.tolist()
        self._inputs = [_Past(max(lags)) for lags in self._lags]
        self._sure = _Past(int(detector.hold) - 1, -np.inf)
        self._ahead = BLOCK_STEPS * sum(lags[0] for lags in self._lags)
        # Frames and steps are placed on one clock of whole numbers, so that they never drift.
        self._frame_ticks, self._step_ticks = framing.hop * STEPS_PER_SECOND, framing.rate
        self._n_frames = 0
        self._next_step = -self._ahead  # The first that is not yet decided.
        self._steps: Floats = np.empty((0, len(detector.edges) - 1), np.float32)  # Not yet run.
        self._audible: Mask = np.empty(0, bool)  # Of the frames not yet decided.

    def push(self, power: Floats) -> Mask:
        """Take (n, bins) power spectra, and return which of the next frames are speech."""
        return self._decide(self._steps_of(power))

    def finish(self, power: Floats | None = None) -> Mask:
        """Take any last spectra, and decide on all the remaining frames. The stream ends here."""
        steps = self._steps[:0] if power is None else self._steps_of(power)
        count = self._ahead + -(len(self._steps) + len(steps)) % BLOCK_STEPS
        return self._decide(np.concatenate([steps, np.zeros((count, steps.shape[1]), np.float32)]))

    def _steps_of(self, power: Floats) -> Floats:
        bands = self._detector.bands(power, self._framing)
        start, self._n_frames = self._n_frames, self._n_frames + len(bands)
        self._audible = np.concatenate([self._audible, np.einsum("nb->n", bands) > _SILENCE])
        frames = _covering(start, self._n_frames, self._frame_ticks, self._step_ticks)
        return bands.take(frames, axis=0)

    def peek(self) -> Mask:
        """What `finish` would give now. The stream goes on, and may yet decide otherwise."""
        return deepcopy(self, {id(self._detector): self._detector}).finish()

    def _decide(self, steps: Floats) -> Mask:
        steps = np.concatenate([self._steps, steps])
        count = len(steps) - len(steps) % BLOCK_STEPS
        self._steps = steps[count:].copy()
        if not count:
            return np.empty(0, bool)
        scores = self._scores(steps[:count].reshape(-1, BLOCK_STEPS, steps.shape[1]))
        least_score, least_sure = self._detector.thresholds
        sure = _trailing(np.maximum, self._sure.extend(scores[:, -1:]), int(self._detector.hold))
        speech = ((scores[:, :-1] > least_score) & (sure > least_sure)).reshape(count)

        start, self._next_step = max(self._next_step, 0), self._next_step + count
        own = _covering(start, self._next_step, self._step_ticks, self._frame_ticks)
        own = own[: len(self._audible)] + (count - self._next_step + start)
        audible, self._audible = self._audible[: len(own)], self._audible[len(own) :]
        return np.asarray(speech[own] & audible)

    def _scores(self, blocks: Floats) -> Floats:
        detector, count = self._detector, len(blocks)
        hidden = np.maximum(self._cues.push(blocks) @ detector.first, 0) @ detector.second
        for weights, lags, inputs in zip(detector.layers, self._lags, self._inputs, strict=True):
            past = inputs.extend(hidden)
            taps = [past[-count - lag : len(past) - lag] for lag in lags]
            hidden = np.maximum(np.concatenate(taps, axis=1) @ weights, 0)
            hidden += taps[0]
        return np.asarray(hidden @ detector.last)


class _Past:
    """The last rows of a sequence, which is taken to be `fill` before it starts."""

    def __init__(self, length: int, fill: float = 0) -> None:
        self._length, self._fill = length, fill
        self._rows: Floats | None = None

    def extend(self, rows: Floats) -> Floats:
        """The remembered rows, followed by the new ones."""
        if self._rows is None:
            self._rows = np.full((self._length, *rows.shape[1:]), self._fill, np.float32)
        joined = np.concatenate([self._rows, rows])
        self._rows = joined[len(rows) :]
        return joined


def _trailing(extreme: np.ufunc, rows: Floats, span: int) -> Floats:
    """The least or greatest of each `span` consecutive rows, in log2(span) passes."""
    covered = 1
    while shift := min(covered, span - covered):
        rows = extreme(rows[shift:], rows[:-shift])
        covered += shift
    return rows


def _covering(start: int, stop: int, ticks: int, other_ticks: int) -> Integers:
    """For each tick of another clock within periods `start` to `stop`, its period from `start`."""
    return np.arange(-start * ticks % other_ticks, (stop - start) * ticks, other_ticks) // ticks


@lru_cache(maxsize=8)
def _band_sums(cues: Cues, framing: Framing) -> BandSums:
    """A bin that straddles an edge is shared between the two bands."""
    edges = cues.edges * framing.n_fft / framing.rate + 0.5
    bins = np.arange(framing.n_fft // 2 + 1)[:, None]
    return BandSums(np.diff(np.clip(edges - bins, 0, 1)))
