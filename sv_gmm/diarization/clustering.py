"""From windows of speech to speakers: first too many groups, then merged by calibrated scores."""

import math
from functools import partial
from itertools import starmap

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.diarization.resegmentation import Steps, cut, renumbered
from sv_gmm.errors import DataError
from sv_gmm.frontend.features import Features
from sv_gmm.mixture.kmeans import lloyd, nearest_centres, spread_seeds
from sv_gmm.model.bisection import MOST_CONTRASTED_SECONDS
from sv_gmm.model.model import Model
from sv_gmm.parallel import thread_map
from sv_gmm.progress import track
from sv_gmm.scoring.algebra import unit

_WINDOW_SECONDS, _PAUSE_SECONDS = 1.0, 0.5
_PART_SECONDS, _MOST_PARTS = 100.0, 40
_JUDGED_SECONDS = 15.0
_CHANCE_SECONDS = 4.0
"""Groups are picked for being unlike, so about this much speech can seem a speaker by chance."""


def find_speakers(model: Model, features: Features, count: int | None) -> Integers:
    """The speaker of each frame of speech, counted from 0 in the order in which they speak."""
    fewest = count or 1
    steps, labels = _groups(model, features, fewest)
    if labels.max() + 1 < fewest:
        raise DataError(
            f"{features.name}: {features.speech_seconds:.1f} s of speech is too little "
            f"to tell {count} speakers apart"
        )
    while True:
        merged = _merged(model, features, steps, labels, fewest, forced=count is not None)
        if merged.max() == labels.max():
            return labels.repeat(steps.sizes)
        labels = merged


def samples(features: Features, labels: Integers) -> list[Features]:
    """Enough of each speaker's frames to judge them by. `labels` has one for each frame."""
    return [features.sample(labels == each, _JUDGED_SECONDS) for each in range(labels.max() + 1)]


def merge(evidence: Floats, sizes: Integers, fewest: int, *, forced: bool) -> Integers:
    """Average linkage of groups, down to `fewest`: while the evidence is for it, or if `forced`."""
    evidence, sizes, labels = evidence.astype(float), sizes.copy(), np.arange(len(sizes))
    np.fill_diagonal(evidence, -np.inf)
    for _ in range(len(sizes) - fewest):
        kept, gone = pair = [*np.unravel_index(evidence.argmax(), evidence.shape)]
        if not forced and evidence[kept, gone] < 0:
            break
        evidence[kept] = evidence[:, kept] = sizes[pair] @ evidence[pair] / sizes[pair].sum()
        evidence[gone] = evidence[:, gone] = -np.inf
        sizes[kept] += sizes[gone]
        labels[labels == gone] = kept
    return renumbered(labels)


def _groups(model: Model, features: Features, fewest: int) -> tuple[Steps, Integers]:
    """A group for each step. A group is one speaker's, but a speaker may have several.

    Long speech is taken in parts. Clustered whole, its windows would be sorted by what was said.
    """
    steps = Steps.of(model.system, features)
    n_parts = min(math.ceil(features.speech_seconds / _PART_SECONDS), _MOST_PARTS)
    if n_parts == 1:
        return steps, steps.resegment(_k_means(model, features, steps, fewest), fewest=fewest)
    spans = [
        (own[0], own[-1] + features.hop_seconds) for own in np.array_split(features.times, n_parts)
    ]
    label = partial(_label_part, model, math.ceil(fewest / n_parts))
    parts = track(thread_map(label, starmap(features.crop, spans)), "Listening", n_parts)
    labels = np.concatenate([own * n_parts + number for number, own in enumerate(parts)])
    return steps, renumbered(labels[steps.starts + steps.sizes // 2])


def _label_part(model: Model, fewest: int, features: Features) -> Integers:
    steps, labels = _groups(model, features, fewest)
    return _merged(model, features, steps, labels, fewest, forced=False).repeat(steps.sizes)


def _merged(
    model: Model, features: Features, steps: Steps, labels: Integers, fewest: int, *, forced: bool
) -> Integers:
    """One round: score the groups, merge them, and resegment if any were merged."""
    if labels.max() + 1 <= fewest:
        return labels
    evidence = _evidence(model, features, steps, labels)
    merged = merge(evidence, np.bincount(labels), fewest, forced=forced)[labels]
    if merged.max() == labels.max():
        return labels
    return steps.resegment(renumbered(merged), fewest=fewest)


def _evidence(model: Model, features: Features, steps: Steps, labels: Integers) -> Floats:
    """For each pair of groups, the log odds that they are one speaker."""
    parts = samples(features, labels.repeat(steps.sizes))
    seconds = np.minimum(
        np.bincount(labels, steps.sizes) * features.hop_seconds, MOST_CONTRASTED_SECONDS
    )
    shifts, _ = steps.adapted(labels)
    squares = np.square(shifts[:, None] - shifts).sum(axis=2)
    scarcity = np.add.outer(1 / seconds, 1 / seconds)
    odds = model.one_voice(parts, parts, squares / scarcity)
    return np.asarray((odds + odds.T) / 2 + _CHANCE_SECONDS * scarcity)


def _k_means(model: Model, features: Features, steps: Steps, fewest: int) -> Integers:
    """A group for each step, by k-means on windows. There are far more groups than speakers."""
    starts, times = cut(features, _WINDOW_SECONDS, pause=_PAUSE_SECONDS), features.times
    sizes = np.diff(starts, append=len(times))
    window_of = np.searchsorted(starts, steps.starts + steps.sizes // 2, "right") - 1
    if model.learnt_subsystems:
        # Each window is normalised on its own, so that no speaker colours another's.
        ends = times[starts + sizes - 1] + features.hop_seconds
        vectors = model.embeddings([*map(features.crop, times[starts], ends)])
    else:  # The shift of a mixture that is adapted to the window serves almost as well.
        sums = [np.bincount(window_of, each, len(starts)) for each in steps.sums.T]
        vectors = np.column_stack(sums) / sizes[:, None]
    own = unit(vectors - sizes @ vectors / sizes.sum()) * sizes[:, None]

    # Neighbours are mostly one speaker's, unless a long pause parts them.
    links = 0.5 / (1 + times[starts[1:]] - times[starts[1:] - 1])[:, None]
    points = own.copy()
    points[1:] += links * own[:-1]
    points[:-1] += links * own[1:]
    points, weights = unit(points), sizes.astype(float)
    count = min(len(points), max(2 * fewest, round(features.speech_seconds**0.5)))
    seeds = points[spread_seeds(points, weights, count, np.random.default_rng(0))]
    return renumbered(nearest_centres(points, lloyd(points, weights, seeds))[window_of])
