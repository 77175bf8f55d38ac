"""What stages are fitted on: segments with their speakers, in batches that load on demand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.parallel import distribute

T = TypeVar("T")
R = TypeVar("R")

_SPEAKERS_PER_BATCH = 200


@dataclass(frozen=True)
class Labelled(Generic[T]):
    """Each batch gives statistics or vectors, and a speaker's number for each.

    A batch keeps its speakers together, so it can tell what varies within one.
    """

    batches: Sequence[Callable[[], tuple[T, Integers]]]

    @staticmethod
    def of(vectors: Floats, speakers: Integers) -> "Labelled[Floats]":
        """Vectors that are already in memory."""
        groups = np.unique(speakers, return_inverse=True)[1] // _SPEAKERS_PER_BATCH
        masks = (groups == group for group in range(groups.max() + 1))
        return Labelled([partial(_pair, vectors[each], speakers[each]) for each in masks])

    def through(self, stage: Callable[[T], R]) -> "Labelled[R]":
        """The same segments, one stage further on. Nothing is computed yet."""
        return Labelled([partial(_through, stage, load) for load in self.batches])

    def map(self, function: Callable[[T, Integers], R]) -> Iterator[R]:
        """One pass, on all workers."""
        return distribute(partial(_apply, function), self.batches)

    def total(self, function: Callable[[T, Integers], Sequence[Floats]]) -> list[Floats]:
        """The float64 sum over batches of each array that `function` returns."""
        parts = self.map(function)
        totals: list[Floats] = [np.array(part, np.float64) for part in next(parts)]
        for arrays in parts:
            for total, array in zip(totals, arrays, strict=True):
                total += array
        return totals

    def in_memory(self) -> "Labelled[T]":
        """Computed now, once."""
        return Labelled([partial(_pair, *batch) for batch in self.map(_pair)])

    def gathered(self: "Labelled[Floats]") -> tuple[Floats, Integers]:
        """All the vectors in memory, and their speakers."""
        vectors, speakers = zip(*self.map(_pair), strict=True)
        return np.concatenate(vectors, dtype=np.float64), np.concatenate(speakers)


def sums_by(labels: Integers, values: Floats) -> Floats:
    """For each row of `values`, the sum of the rows that share its label."""
    names, index = np.unique(labels, return_inverse=True)
    members = (index == np.arange(len(names))[:, None]).astype(values.dtype)
    return np.tensordot(members, values, axes=1)[index]


def within(labels: Integers, values: Floats) -> Floats:
    """Each row of `values` less the mean of the rows that share its label."""
    counts = sums_by(labels, np.ones((len(values),) + (1,) * (values.ndim - 1), values.dtype))
    return values - sums_by(labels, values) / counts


def _through(stage: Callable[[T], R], load: Callable[[], tuple[T, Integers]]) -> tuple[R, Integers]:
    values, speakers = load()
    return stage(values), speakers


def _apply(function: Callable[[T, Integers], R], load: Callable[[], tuple[T, Integers]]) -> R:
    return function(*load())


def _pair(values: T, speakers: Integers) -> tuple[T, Integers]:
    return values, speakers
