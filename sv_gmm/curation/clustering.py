"""Grouping clips by voice: average linkage on calibrated scores, a neighbourhood at a time."""

from collections.abc import Iterable
from os.path import abspath
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, fcluster, linkage
from scipy.spatial.distance import squareform

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.corpus.folders import find_audio
from sv_gmm.curation.clips import AT_ONCE, Clips
from sv_gmm.curation.neighbours import centres, members, nearest, packed, spread
from sv_gmm.errors import DataError
from sv_gmm.failures import OnBad, settle
from sv_gmm.files import PathLike
from sv_gmm.model.model import Model
from sv_gmm.progress import track

_EXEMPLARS = 8
"""How many clips stand for a group when it meets groups from other neighbourhoods."""
_NEIGHBOURS = 4
_CERTAIN = 100.0
"""Scores are taken from this to give distances."""
_USUAL_LIKENESS = -1.5
"""What a tenth of the pairs of different voices score above, in a typical collection."""
_LEAST_LIKENESS = -2.0
"""Or else a varied collection would join clips whose scores speak against it."""


def cluster_clips(
    folders: PathLike | Iterable[PathLike],
    model: Model | PathLike | None = None,
    *,
    on_bad: OnBad | None = None,
) -> list[list[Path]]:
    """The recordings in some folders or files, grouped by voice, with the largest group first."""
    paths: dict[str, Path] = {}
    for path in find_audio(folders):  # Folders may overlap. A link counts as a clip of its own.
        paths.setdefault(abspath(path), path)  # noqa: PTH100
    clips, failures = Clips.read(Model.of(model), list(paths.values()))
    settle(failures.values(), on_bad)
    if not len(clips):
        raise DataError("no recording is usable")
    return [[clips.clips[row].path for row in rows] for rows in group(clips)]


def group(clips: Clips) -> list[Integers]:
    """The rows of each voice."""
    groups = list(np.arange(len(clips))[:, None])
    changed = np.ones(len(groups), bool)
    while changed.any():
        exemplars = [spread(rows, _EXEMPLARS) for rows in groups]
        sizes = np.array([len(rows) for rows in exemplars])
        places = _neighbourhoods(centres(clips.embeddings, groups), sizes, changed)
        labels = np.arange(len(groups))
        for chosen in track(places, "Grouping", len(places)):
            scores = clips.scores(np.concatenate([exemplars[each] for each in chosen]))
            for joined in members(_link(scores, sizes[chosen], len(scores) / sizes.sum())):
                labels[chosen[joined]] = chosen[joined[0]]
        merged = members(labels)
        # Those that were all in one neighbourhood have nobody left to meet.
        changed = np.array([len(each) > 1 and len(places) > 1 for each in merged])
        groups = [np.sort(np.concatenate([groups[i] for i in each])) for each in merged]
    return sorted(groups, key=lambda rows: (-len(rows), rows[0]))


def _neighbourhoods(vectors: Floats, sizes: Integers, changed: Mask) -> list[Integers]:
    """Sets of groups that can be scored at once, made by joining the nearest first."""
    rows = np.flatnonzero(changed)
    near, cosines = nearest(vectors[rows], vectors, _NEIGHBOURS, but=rows)
    sets, totals = DisjointSet(np.union1d(rows, near).tolist()), sizes.tolist()
    order = np.argsort(-cosines, axis=None, kind="stable")
    for pair in zip(rows.repeat(near.shape[1])[order], near.flat[order], strict=True):
        first, second = (sets[int(each)] for each in pair)
        if first != second and (total := totals[first] + totals[second]) <= AT_ONCE:
            sets.merge(first, second)
            totals[sets[first]] = total
    subsets = (np.array(sorted(each)) for each in sets.subsets())
    batches = packed(subsets, lambda each: int(sizes[each].sum()), AT_ONCE)
    return [np.sort(np.concatenate(each)) for each in batches]


def _link(scores: Floats, sizes: Integers, share: float) -> Integers:
    """A label for each group, from the scores between exemplars. They are `share` of all."""
    if len(sizes) < 2:
        return np.zeros(1, int)
    starts, owners = np.cumsum(sizes) - sizes, np.repeat(range(len(sizes)), sizes)
    sums = np.add.reduceat(np.add.reduceat(scores, starts), starts, axis=1)
    distances = _CERTAIN - np.minimum(sums / np.outer(sizes, sizes), _CERTAIN)
    np.fill_diagonal(distances, 0)  # A group is never split again.
    tree = linkage(squareform(distances[np.ix_(owners, owners)], checks=False), "average")
    threshold = _threshold(scores, fcluster(tree, _CERTAIN, "distance"), share)
    return np.asarray(fcluster(tree, max(0, _CERTAIN - threshold), "distance")[starts])


def _threshold(scores: Floats, rough: Integers, share: float) -> float:
    """The mean score at which groups join, given a `rough` grouping at even odds.

    More evidence is needed among many voices, and where different voices score high, as they do
    in one room. Few voices say little about that. recipes/curation measures the rule.
    """
    different = scores[rough[:, None] != rough]
    if not different.size:
        return 0.0
    voices = len(rough) ** 2 / (scores.size - different.size)
    trust = (voices - 1) / (voices + 2)
    measured = max(np.quantile(different, 0.9), _LEAST_LIKENESS)
    alike = trust * measured + (1 - trust) * _USUAL_LIKENESS
    # Only some of the voices outside a neighbourhood are rivals, since it holds the nearest.
    return float(alike + 2 / 3 * np.log(voices / np.sqrt(share)) - 0.25)
