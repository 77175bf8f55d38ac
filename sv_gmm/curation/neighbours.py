"""Finding with embeddings which few comparisons are worth a calibrated score."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.parallel import thread_map
from sv_gmm.scoring.algebra import unit

T = TypeVar("T")

_CELLS_PER_BLOCK = 4_000_000


def nearest(
    vectors: Floats, candidates: Floats, count: int, *, but: Integers
) -> tuple[Integers, Floats]:
    """The `count` nearest candidates to each vector, best first, and their cosines.

    Vector i never gets candidate `but[i]`. There are fewer columns if candidates are few.
    """
    count = min(count, len(candidates) - 1)
    size = max(1, _CELLS_PER_BLOCK // len(candidates))
    places = np.empty((len(vectors), count), np.intp)
    cosines = np.empty((len(vectors), count), np.float32)

    def search(start: int) -> None:
        block = slice(start, start + size)
        every = vectors[block] @ candidates.T
        rows = np.arange(len(every))
        every[rows, but[block]] = -np.inf
        for rank in range(count):  # For so few, quicker than partitioning.
            places[block, rank] = best = every.argmax(axis=1)
            cosines[block, rank], every[rows, best] = every[rows, best], -np.inf

    list(thread_map(search, range(0, len(vectors), size)))
    return places, cosines


def members(labels: Integers) -> list[Integers]:
    """The rows that have each of the labels, in the order of the labels."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def centres(embeddings: Floats, groups: list[Integers]) -> Floats:
    """The direction of each group's mean."""
    means = np.empty((len(groups), embeddings.shape[1]), np.float32)
    for place, rows in enumerate(groups):
        means[place] = unit(embeddings[rows].sum(axis=0))
    return means


def spread(rows: Integers, count: int) -> Integers:
    """At most `count` of `rows`, evenly spaced."""
    return rows.take(np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int))


def packed(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """`items` in order, in lists whose sizes add up to at most `limit`."""
    batch: list[T] = []
    total = 0
    for item in items:
        if batch and total + size(item) > limit:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size(item)
    if batch:
        yield batch
