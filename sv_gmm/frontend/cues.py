"""Statistics of a block of spectra that betray how it was recorded, whatever its gain."""

from functools import cache

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.frontend.stft import Framing

_EDGES_HZ = (
    *(0, 80, 160, 250, 350, 480, 640, 820, 1020, 1260, 1550, 1900),
    *(2300, 2750, 3200, 3600, 4000, 4400, 5000, 5550, 6100, 6700, 7250, 7700),
)
_STEP_SECONDS = 0.03
"""Frames any closer overlap, and add more cost than information."""
_PAUSE_STEPS = 10
_FLOOR = 1e-8
_SILENCE = 1e-9
_LEVELS = np.array([0.03, 0.2, 0.5, 0.8, 0.97])
_EXTREMES = np.array([0.08, 0.97])
_GROUP_EDGES = np.array([0.25, 0.6])
"""Ranks by loudness that part the quiet, middling and loud frames."""
_LAGS = (1, 4)
_MIRROR_HZ = 4000


def cues(power: Floats, speech: Mask, framing: Framing) -> Floats:
    """One float32 vector, of the same length for any framing. `speech` must mark a frame."""
    bands, spacing, mirrored = _layout(framing)
    rows, level = _frames_to_read(power, speech, framing)
    spectra = power[rows, : len(bands)] / np.float32(level / len(bands))
    # Pauses are often all but empty, so what lies far under the speech counts as nothing.
    spectra += _FLOOR
    energies = np.log(spectra @ bands + _FLOOR)
    loudness = np.log(np.einsum("nb->n", spectra))
    logs = np.log(spectra, out=spectra)
    groups = _groups(loudness)

    # Harmonics, hum and holes all make ripples across frequency. Music's and hum's last.
    ripples = np.zeros_like(logs)
    np.subtract(logs[:, spacing:], logs[:, :-spacing], out=ripples[:, spacing:])
    depth = groups @ np.square(ripples) @ bands + 0.01
    lasting = [groups[:, lag:] @ (ripples[lag:] * ripples[:-lag]) @ bands / depth for lag in _LAGS]
    steady = np.square(groups @ ripples) @ bands / depth
    flicker = groups[:, 1:] @ np.abs(logs[1:] - logs[:-1]) @ bands
    # Crude upsampling mirrors the bass into the treble.
    bass = ripples[:, spacing : mirrored // 3]
    images = groups @ np.vecdot(bass, ripples[:, mirrored::-1][:, : bass.shape[1]])

    by_group = groups @ energies
    centred = energies - energies.mean(axis=0)
    spread = np.sqrt(np.einsum("nb,nb->b", centred, centred) / len(rows)) + 0.01
    parts = [
        _quantiles(energies, _LEVELS),
        _quantiles(energies - loudness[:, None], _EXTREMES),
        _quantiles(np.diff(energies, axis=0, prepend=energies[:1]), _EXTREMES),
        by_group[[0, -1]],
        by_group - groups @ logs @ bands,
        (loudness - loudness.mean()) @ centred / (len(rows) * spread * (loudness.std() + 0.01)),
        np.log(depth),
        *lasting,
        steady,
        flicker,
        images / max(bass.shape[1], 1),
        np.log([len(rows), framing.window / framing.rate, framing.hertz[len(bands) - 1]]),
    ]
    return np.concatenate(parts, axis=None, dtype=np.float32)


def _frames_to_read(power: Floats, speech: Mask, framing: Framing) -> tuple[Integers, float]:
    """Spaced frames of the speech and the pauses beside it, and the power of loud speech."""
    step = framing.count(_STEP_SECONDS)
    # Counting from the first speech picks the same frames however much silence came before.
    spaced = slice(int(speech.argmax()) % step, None, step)
    spoken, totals = speech[spaced], np.einsum("nb->n", power[spaced, : len(_layout(framing)[0])])
    level = float(_quantiles(totals[spoken], np.array([0.75]))[0]) or 1.0
    # A pause is no louder than speech, and does not touch digital silence.
    pauses = _near(spoken, _PAUSE_STEPS) & (totals < level) & ~_near(totals < _SILENCE * level, 1)
    return np.arange(len(speech))[spaced][spoken | pauses], level


def _near(marked: Mask, reach: int) -> Mask:
    return np.convolve(marked, np.ones(2 * reach + 1))[reach:-reach] > 0


def _quantiles(values: Floats, shares: Floats) -> Floats:
    """Down the first axis. `np.quantile` alone would take longer than all the rest."""
    return np.sort(values, axis=0).take((shares * len(values)).astype(int), axis=0)


def _groups(loudness: Floats) -> Floats:
    """(3, n) weights that average the quiet, the middling and the loud frames."""
    ranks = loudness.argsort().argsort() / len(loudness)
    members = np.searchsorted(_GROUP_EDGES, ranks) == np.arange(len(_GROUP_EDGES) + 1)[:, None]
    return np.asarray(members / np.maximum(members.sum(axis=1, keepdims=True), 1), np.float32)


@cache
def _layout(framing: Framing) -> tuple[Floats, int, int]:
    """(bins, bands) averaging weights, the bins that a ripple spans, and twice the mirror's bin."""
    hertz = framing.hertz[framing.hertz <= 2 * _MIRROR_HZ]
    members = np.digitize(hertz, _EDGES_HZ)[:, None] == np.arange(1, len(_EDGES_HZ))
    bands = (members / np.maximum(members.sum(axis=0), 1)).astype(np.float32)
    mirrored = round(2 * _MIRROR_HZ / hertz[1])
    spacing = round(1.6 * framing.n_fft / framing.window)
    return bands, spacing, len(hertz) - 1 if mirrored <= len(hertz) else 0
