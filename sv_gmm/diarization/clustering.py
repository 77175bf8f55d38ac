"""From windows of speech to speakers: first too many groups, then merged by calibrated scores."""

from functools import partial

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.diarization.resegmentation import Steps, cut, renumbered
from sv_gmm.errors import DataError
from sv_gmm.frontend.features import Features
from sv_gmm.mixture.kmeans import lloyd, nearest_centres, spread_seeds
from sv_gmm.model.bisection import MOST_CONTRASTED_SECONDS
from sv_gmm.model.model import Model
from sv_gmm.parallel import batched, thread_map
from sv_gmm.progress import track
from sv_gmm.scoring.algebra import unit

_WINDOW_SECONDS, _PAUSE_SECONDS = 1.0, 0.5
_WINDOWS_AT_ONCE = 128
_JUDGED_SECONDS = 15.0
_CHANCE_SECONDS = 4.0
"""Groups are picked for being unlike, so about this much speech can seem a speaker by chance."""


def find_speakers(model: Model, features: Features, count: int | None) -> Integers:
    """The speaker of each frame of speech, counted from 0 in the order in which they speak."""
    steps, fewest = Steps.of(model.system, features), count or 1
    labels = steps.resegment(_groups(model, features, steps, fewest), fewest=fewest)
    if labels.max() + 1 < fewest:
        raise DataError(
            f"{features.name}: {features.speech_seconds:.1f} s of speech is too little "
            f"to tell {count} speakers apart"
        )
    while labels.max() + 1 > fewest:
        sizes = np.bincount(labels)
        merged = merge(_evidence(model, features, steps, labels), sizes, count)
        if merged.max() == labels.max():
            break
        labels = steps.resegment(renumbered(merged[labels]), fewest=fewest)
    return labels.repeat(steps.sizes)


def samples(features: Features, labels: Integers) -> list[Features]:
    """Enough of each speaker's frames to judge them by. `labels` has one for each frame."""
    return [features.sample(labels == each, _JUDGED_SECONDS) for each in range(labels.max() + 1)]


def merge(evidence: Floats, sizes: Integers, count: int | None) -> Integers:
    """Average linkage of groups: down to `count`, or else while the evidence is for it."""
    evidence, sizes, labels = evidence.astype(float), sizes.copy(), np.arange(len(sizes))
    np.fill_diagonal(evidence, -np.inf)
    for _ in range(len(sizes) - (count or 1)):
        kept, gone = pair = [*np.unravel_index(evidence.argmax(), evidence.shape)]
        if count is None and evidence[kept, gone] < 0:
            break
        evidence[kept] = evidence[:, kept] = sizes[pair] @ evidence[pair] / sizes[pair].sum()
        evidence[gone] = evidence[:, gone] = -np.inf
        sizes[kept] += sizes[gone]
        labels[labels == gone] = kept
    return renumbered(labels)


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


def _groups(model: Model, features: Features, steps: Steps, fewest: int) -> Integers:
    """A group for each step, by k-means on windows. There are far more groups than speakers."""
    starts, times = cut(features, _WINDOW_SECONDS, pause=_PAUSE_SECONDS), features.times
    sizes = np.diff(starts, append=len(times))
    window_of = np.searchsorted(starts, steps.starts + steps.sizes // 2, "right") - 1
    if any(each.backend.kind == "embedding" for each in model.config.subsystems):
        spans = np.column_stack([times[starts], times[starts + sizes - 1] + features.hop_seconds])
        batches = list(batched(spans.tolist(), _WINDOWS_AT_ONCE))
        embedded = thread_map(partial(_embeddings, model, features), batches)
        vectors = np.concatenate(list(track(embedded, "Listening", len(batches))))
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


def _embeddings(model: Model, features: Features, spans: list[list[float]]) -> Floats:
    """Each window is normalised on its own, so that no speaker colours another's."""
    around = features.crop(spans[0][0], spans[-1][1])
    return model.embeddings([around.crop(start, end) for start, end in spans])
