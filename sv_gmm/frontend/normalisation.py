"""Ways to take the channel out of a recording's features. All statistics are of speech frames."""

from functools import cache
from typing import Literal, TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Integers

Normalisation: TypeAlias = Literal["mean", "mean-variance", "sliding", "warp", "energy", "none"]

_MIN_VARIANCE = 1e-8
_BLOCK_FRAMES = 2048


def normalise(frames: Floats, speech: Integers | None, method: Normalisation, width: int) -> None:
    """Normalise (n, d) `frames` in place.

    `speech` lists the rows that are speech, or is None if all are. The sliding methods look at
    `width` speech frames, centred on each frame as far as the ends of the recording allow.
    """
    if method == "none":
        return
    rows = slice(None) if speech is None else speech
    if method == "energy":
        frames[:, 0] -= frames[rows, 0].mean(dtype=np.float64)
    elif method in ("mean", "mean-variance"):
        frames -= _mean(frames[rows])
        if method == "mean-variance":
            frames /= np.sqrt(np.maximum(_mean(frames[rows], squared=True), _MIN_VARIANCE))
    else:
        reference = frames[rows].copy()
        width = min(width, len(reference))
        centres = np.arange(len(frames))
        if speech is not None:
            centres = np.searchsorted(speech, centres)
        starts = np.clip(centres - width // 2, 0, len(reference) - width)
        transform = _standardise if method == "sliding" else _warp
        for first in range(0, len(frames), _BLOCK_FRAMES):
            block = slice(first, first + _BLOCK_FRAMES)
            near = starts[block]
            context = reference[near[0] : near[-1] + width]
            frames[block] = transform(frames[block], context, near - near[0], width)


def _mean(frames: Floats, *, squared: bool = False) -> Floats:
    """Column means. Summing by blocks keeps float32 exact enough for hours of frames."""
    total = np.zeros(frames.shape[1])
    for first in range(0, len(frames), _BLOCK_FRAMES):
        block = frames[first : first + _BLOCK_FRAMES]
        total += np.ones(len(block), block.dtype) @ (block * block if squared else block)
    return (total / len(frames)).astype(frames.dtype)


def _standardise(frames: Floats, context: Floats, starts: Integers, width: int) -> Floats:
    """Zero mean and unit variance within each frame's window, `context[start : start + width]`."""

    def window_means(values: Floats) -> Floats:
        sums = np.zeros((len(values) + 1, values.shape[1]))
        np.cumsum(values, axis=0, out=sums[1:])
        return (sums[starts + width] - sums[starts]) / width

    wide = context.astype(np.float64)
    mean = window_means(wide)
    variance = np.maximum(window_means(wide**2) - mean**2, _MIN_VARIANCE)
    return np.asarray((frames - mean) / np.sqrt(variance))


def _warp(frames: Floats, context: Floats, starts: Integers, width: int) -> Floats:
    """Feature warping (Pelecanos and Sridharan, 2001): the normal quantile of each rank."""
    ranks = np.zeros(frames.shape, np.uint16)
    for offset in range(width):
        ranks += context.take(starts + offset, axis=0) < frames
    return _normal_quantiles(width).take(ranks, mode="clip")


@cache
def _normal_quantiles(count: int) -> Floats:
    from statistics import NormalDist

    quantile = NormalDist().inv_cdf
    return np.array([quantile((rank + 0.5) / count) for rank in range(count)], np.float32)
