"""Training rows that may not fit in memory, read as many times as EM needs."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Rng
from sv_gmm.errors import DataError
from sv_gmm.mixture.em import Gather, Shortlisted
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.statistics import Statistics, accumulate

Batch: TypeAlias = tuple[Floats, Floats | None]
"""Rows (n, D), and their weights (n,) unless all are one."""

_CHUNK_ELEMENTS = 1 << 16


@dataclass(frozen=True)
class Dataset:
    """`read` starts a fresh pass over the batches."""

    read: Callable[[], Iterable[Batch]]

    @cached_property
    def _totals(self) -> tuple[int, float]:
        n_rows, weight = 0, 0.0
        for rows, weights in self.read():
            n_rows += len(rows) if weights is None else int(np.count_nonzero(weights))
            weight += len(rows) if weights is None else float(weights.sum())
        return n_rows, weight

    @property
    def n_rows(self) -> int:
        """How many rows have any weight."""
        return self._totals[0]

    @property
    def weight(self) -> float:
        return self._totals[1]

    def batches(self) -> Iterator[Batch]:
        """One pass, which must be as long as the first was."""
        expected, found = self.n_rows, 0
        for rows, weights in self.read():
            found += len(rows) if weights is None else int(np.count_nonzero(weights))
            yield rows, weights
        if found != expected:
            raise DataError(
                f"the batches gave {expected} rows on the first pass and {found} on a later one; "
                "EM reads them many times, so pass a list or a function that starts a new pass"
            )

    def gather(self, mixture: Mixture) -> Statistics:
        return reduce(operator.add, (accumulate(mixture, *batch) for batch in self.batches()))

    def shortlisted(self) -> Gather:
        """`gather` on shortlists, for one run of EM. They hold only for one unchanging batch."""
        (batch,) = self.batches()
        return Shortlisted.over(*batch)

    def sample(self, size: int, rng: Rng) -> tuple[Floats, Floats]:
        """At most `size` distinct rows, with weights that make them stand for all the rows.

        They are sorted, so neither the data's order nor repeating a row in place of weighting it
        changes a start made from data that fits.
        """
        if self.n_rows > size:
            rows, weights = self._priority_sample(size, rng)
        else:
            rows, weights = map(np.concatenate, zip(*self._chunks(), strict=True))
        rows = np.ascontiguousarray(rows)
        as_bytes = rows.view(np.dtype((np.void, rows[0].nbytes)))[:, 0]
        order = as_bytes.argsort()
        rows, weights = rows[order], weights[order]
        firsts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
        return rows[firsts] if len(firsts) < len(rows) else rows, np.add.reduceat(weights, firsts)

    def _chunks(self) -> Iterator[tuple[Floats, Floats]]:
        """The rows that have weight, in pieces small enough to copy."""
        for rows, weights in self.batches():
            step = max(_CHUNK_ELEMENTS // (rows.shape[1] + 8), 1)
            for start in range(0, len(rows), step):
                chunk = rows[start : start + step]
                if weights is None:
                    yield chunk, np.ones(len(chunk))
                elif (present := weights[start : start + step] > 0).any():
                    yield chunk[present], weights[start : start + step][present]

    def _priority_sample(self, size: int, rng: Rng) -> tuple[Floats, Floats]:
        """Priority sampling (Duffield, Lund and Thorup, 2007) that favours outlying rows.

        A uniform sample would miss a small, distant cluster, and EM seldom finds one by itself.
        """
        mean, variance = self._mean_and_variance()
        held: list[tuple[Floats, ...]] = []
        threshold, n_held = 0.0, 0
        for rows, weights in self._chunks():
            deviations = rows - mean
            importance = weights * (variance + np.einsum("nd,nd->n", deviations, deviations))
            priority = importance / (1 - rng.random(len(rows)))
            chosen = np.flatnonzero(priority >= threshold)
            held.append((rows[chosen], weights[chosen], importance[chosen], priority[chosen]))
            n_held += len(chosen)
            if n_held > size + size // 4:
                threshold, n_held = _keep_highest(held, size), size
        if n_held > size:
            threshold = _keep_highest(held, size)
        rows, weights, importance, _ = map(np.concatenate, zip(*held, strict=True))
        return rows, weights * np.maximum(1, threshold / importance)

    def _mean_and_variance(self) -> tuple[Floats, float]:
        """The variance is summed over the columns, and is positive."""
        origin = next(self._chunks())[0][0].astype(np.float64)
        shift, squares = np.zeros_like(origin), 0.0
        for rows, weights in self._chunks():
            deviations, shares = rows - origin, weights / self.weight
            shift += shares @ deviations
            squares += shares @ np.einsum("nd,nd->n", deviations, deviations)
        variance = float(squares - shift @ shift)
        return origin + shift, variance if variance > 0 else 1.0


def _keep_highest(held: list[tuple[Floats, ...]], size: int) -> float:
    """Thin `held` to the `size` rows of highest priority; return the highest priority dropped."""
    priorities = np.concatenate([piece[-1] for piece in held])
    threshold = float(np.partition(priorities, -size - 1)[-size - 1])
    for index, piece in enumerate(held):
        kept = piece[-1] > threshold
        held[index] = tuple(array[kept] for array in piece)
    held[:] = [piece for piece in held if len(piece[-1])]
    return threshold
