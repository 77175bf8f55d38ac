"""What back ends are given: one voice's statistics, or many voices' in arrays."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self, TypeVar

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.statistics import Statistics, accumulate
from sv_gmm.parallel import distribute

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Evidence:
    """Speech as a background model sees it. Either part is None where nothing will use it."""

    statistics: Statistics | None
    frames: Floats | None = None

    @classmethod
    def pool(cls, parts: Sequence[Self]) -> Self:
        """Several recordings as one."""
        statistics = [part.statistics for part in parts if part.statistics is not None]
        frames = [part.frames for part in parts if part.frames is not None]
        return cls(
            reduce(operator.add, statistics) if statistics else None,
            np.concatenate(frames) if frames else None,
        )

    def statistics_under(self, background: Mixture) -> Statistics:
        return self.statistics or accumulate(background, self.kept_frames())

    def kept_frames(self) -> Floats:
        if self.frames is None:
            raise ValueError("this back end needs frames, and the voiceprint kept none")
        return self.frames


@dataclass(frozen=True, eq=False)
class Offsets:
    """Statistics of n voices about the component means, in units of standard deviations.

    `occupancy` is (n, K, 1) and `first` is (n, K, D), both float32.
    """

    occupancy: Floats
    first: Floats

    @classmethod
    def of(cls, voices: Sequence[Evidence], background: Mixture) -> Self:
        used = 1 + background.dimension
        moments = np.array([each.statistics_under(background).moments[:, :used] for each in voices])
        occupancy = moments[..., :1]
        centred = moments[..., 1:] - occupancy * (background.means - background.centres)
        first = centred / np.sqrt(background.variances)
        return cls(occupancy.astype(np.float32), first.astype(np.float32))

    def __len__(self) -> int:
        return len(self.first)

    def adapted(self, relevance: float) -> Floats:
        """How far MAP moves each mean, (n, K, D)."""
        return self.first / (self.occupancy + relevance)

    def less(self, shifts: Floats) -> Self:
        """The statistics with the means moved by `shifts` (n, K, D)."""
        return replace(self, first=self.first - self.occupancy * shifts)

    def totals_by(self, labels: Integers) -> Self:
        """For each voice, the sum over the voices that share its label."""
        return type(self)(sums_by(labels, self.occupancy), sums_by(labels, self.first))


@dataclass(frozen=True)
class Segments:
    """Training speech in pieces: batches that load their offsets and speaker labels on demand.

    A batch keeps its speakers together, so it can tell what varies within one.
    """

    batches: Sequence[Callable[[], tuple[Offsets, Integers]]]

    def map(self, function: Callable[[Offsets, Integers], R]) -> Iterator[R]:
        """One pass, on all workers."""
        return distribute(partial(_apply, function), self.batches)

    def total(self, function: Callable[[Offsets, Integers], Sequence[Floats]]) -> list[Floats]:
        """The float64 sum over batches of each array that `function` returns."""
        parts = self.map(function)
        totals: list[Floats] = [np.array(part, np.float64) for part in next(parts)]
        for arrays in parts:
            for total, array in zip(totals, arrays, strict=True):
                total += array
        return totals


def sums_by(labels: Integers, values: Floats) -> Floats:
    """For each row of `values`, the sum of the rows that share its label."""
    names, index = np.unique(labels, return_inverse=True)
    members = (index == np.arange(len(names))[:, None]).astype(values.dtype)
    return np.tensordot(members, values, axes=1)[index]


def within(labels: Integers, values: Floats) -> Floats:
    """Each row of `values` less the mean of the rows that share its label."""
    counts = sums_by(labels, np.ones((len(values),) + (1,) * (values.ndim - 1), values.dtype))
    return values - sums_by(labels, values) / counts


def _apply(
    function: Callable[[Offsets, Integers], R], load: Callable[[], tuple[Offsets, Integers]]
) -> R:
    return function(*load())
