"""A quick look for a second voice, which needs no model.

Sounds change many times a second and a voice does not. So the direction in which whitened frames
vary most *slowly* is the one that tells voices apart (Wiskott and Sejnowski, 2002).
"""

from typing import NamedTuple

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.frontend.features import Features
from sv_gmm.scoring.algebra import scatter, whitener

MOST_CONTRASTED_SECONDS = 30.0
"""More speech than this makes a contrast no surer, since one voice drifts too."""

_EVEN_CONTRAST, _CONTRAST_WEIGHT = 5.0, 2.5  # Chosen as recipes/diarization says.
_LEAST_CONTRAST = 11.0
"""This only spares most single voices the cost of being scored."""
_STEP_SECONDS, _JUDGED_SECONDS = 0.1, 10.0
_FEWEST_STEPS, _WHOLE_STEPS = 10, 200
_REACH = 7
"""Steps on each side that smooth the sounds away."""


class Split(NamedTuple):
    one: Features
    other: Features
    contrast: float


def contrast_odds(contrasts: Floats | float) -> Floats:
    """What the contrast between two parts of a recording adds to the log odds of one voice.

    Calibrated scores allow for another day and microphone, so they forgive too much within one
    recording. A contrast is Hotelling's T squared between the parts' frames, counted in seconds.
    """
    return np.asarray(_CONTRAST_WEIGHT * np.log(_EVEN_CONTRAST / np.maximum(contrasts, 1e-9)))


def bisect(features: Features) -> Split | None:
    """Samples of the two parts of the speech that differ most, if they might be two voices."""
    size = round(_STEP_SECONDS / features.hop_seconds)
    frames = features.spoken(features.streams[0])
    if (count := len(frames) // size) < 2 * _FEWEST_STEPS:
        return None
    steps = _whitened_means(frames[: count * size], size)
    totals = np.cumsum(np.vstack([np.zeros_like(steps[0]), steps]), axis=0)
    starts, stops = (np.clip(np.arange(count) + by, 0, count) for by in (-_REACH, _REACH + 1))
    smooth = (totals[stops] - totals[starts]) / (stops - starts)[:, None]
    order = np.argsort(smooth @ np.linalg.eigh(smooth.T @ smooth).eigenvectors[:, -1])

    # The share of the variance that each cut explains, along the direction that suits it best.
    sizes = np.arange(_FEWEST_STEPS, count - _FEWEST_STEPS + 1)
    sums = np.cumsum(steps[order], axis=0)[sizes - 1]
    explained = np.vecdot(sums, sums) / (sizes * (count - sizes))
    best = explained.argmax()
    seconds = min(features.speech_seconds, 2 * MOST_CONTRASTED_SECONDS)
    if (contrast := seconds * explained[best] / max(1 - explained[best], 1e-9)) < _LEAST_CONTRAST:
        return None
    # Only the far ends of long speech count, since a blend of several people is like anyone.
    most = max(count // 4, _WHOLE_STEPS)
    ends = order[: sizes[best]][:most], order[sizes[best] :][-most:]
    step_of = np.arange(len(frames)) // size
    one, other = (features.sample(np.isin(step_of, each), _JUDGED_SECONDS) for each in ends)
    return Split(one, other, contrast)


def _whitened_means(frames: Floats, size: int) -> Floats:
    """The mean of each `size` frames, in a space where frames have unit covariance about zero."""
    centred = frames - frames.mean(axis=0)
    means = np.einsum("nsd->nd", centred.reshape(-1, size, frames.shape[1])) / size
    return np.asarray(means @ whitener(scatter(centred)))
