"""Stages from vectors to vectors. Any of them can follow any embedding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Integers, Rng
from sv_gmm.errors import DataError
from sv_gmm.progress import track
from sv_gmm.scoring.algebra import covariances, discriminants, scatter, unit, whitener
from sv_gmm.scoring.compact import coarsen
from sv_gmm.scoring.labelled import Labelled, within

_SPARE_DIRECTIONS = 30
_POWER_ITERATIONS = 3


@dataclass(frozen=True, eq=False)
class Centring:
    mean: Floats

    def __call__(self, vectors: Floats) -> Floats:
        return vectors - self.mean

    @classmethod
    def fit(cls, segments: Labelled[Floats]) -> Self:
        total, count = segments.total(_sum_and_count)
        return cls((total / count).astype(np.float32))


@dataclass(frozen=True, eq=False)
class LengthNormalisation:
    def __call__(self, vectors: Floats) -> Floats:
        return unit(vectors)


@dataclass(frozen=True, eq=False)
class Nap:
    """Nuisance attribute projection: it takes out what varies most within a speaker."""

    axes: Floats
    """Orthogonal rows. The square of a row's length is the share of it that is removed."""

    def __call__(self, vectors: Floats) -> Floats:
        return np.asarray(vectors - (vectors @ self.axes.T) @ self.axes)

    @classmethod
    def fit(cls, segments: Labelled[Floats], rank: int, rng: Rng, *, soft: bool) -> Self:
        """If `soft`, the nuisance directions only shrink, to the level of the rest."""
        axes, variances = _principal_axes(segments, within, rank + 1, rng)
        kept = np.sqrt(variances[-1] / variances[:-1, None]) if soft else 0.0
        return cls(coarsen(axes[:-1] * np.sqrt(1 - kept)))


@dataclass(frozen=True, eq=False)
class Projection:
    """A linear map, with a way to fit it for each of the usual aims."""

    axes: Floats
    """(outputs, inputs)"""

    def __call__(self, vectors: Floats) -> Floats:
        return vectors @ self.axes.T

    @classmethod
    def whitening(cls, segments: Labelled[Floats]) -> Self:
        """To unit variance in every direction. The vectors must be centred."""
        return cls(whitener(scatter(segments.gathered()[0])))

    @classmethod
    def speaker_subspace(cls, segments: Labelled[Floats], rank: int, rng: Rng) -> Self:
        """On to the directions in which the speakers' means differ most."""
        return cls(_principal_axes(segments, _speaker_means, rank, rng)[0].astype(np.float32))

    @classmethod
    def lda(cls, segments: Labelled[Floats], rank: int) -> Self:
        """Linear discriminant analysis."""
        vectors, speakers = segments.gathered()
        if rank >= (n_speakers := len(np.unique(speakers))):
            raise DataError(f"lda = {rank} needs more than the {n_speakers} speakers")
        return cls(unit(discriminants(vectors, speakers)[0][:, :rank].T))

    @classmethod
    def wccn(cls, segments: Labelled[Floats]) -> Self:
        """Within-class covariance normalisation."""
        return cls(whitener(covariances(*segments.gathered())[0]))


Transform: TypeAlias = Centring | LengthNormalisation | Nap | Projection
_Rows: TypeAlias = Callable[[Integers, Floats], Floats]


def _principal_axes(
    segments: Labelled[Floats], rows_of: _Rows, rank: int, rng: Rng
) -> tuple[Floats, Floats]:
    """The leading axes (rank, size) of the rows that each batch gives, and their scatters.

    Subspace iteration (Halko, Martinsson and Tropp, 2011) never forms the scatter matrix.
    """
    (size,) = next(Labelled(segments.batches[:1]).map(_sum_and_count))[0].shape
    image: Floats = rng.standard_normal((size, min(rank + _SPARE_DIRECTIONS, size)))
    for _ in track(range(_POWER_ITERATIONS), "Subspace", _POWER_ITERATIONS):
        basis = np.linalg.qr(image.astype(np.float32))[0]
        (image,) = segments.total(partial(_scatter_times, basis, rows_of))
    variances, axes = np.linalg.eigh(basis.T @ image)
    variances = np.maximum(variances, 1e-3 * variances[-1] + 1e-30)
    leading = slice(-1, -rank - 1, -1)
    return (basis @ axes[:, leading]).T, variances[leading]


def _scatter_times(
    basis: Floats, rows_of: _Rows, vectors: Floats, speakers: Integers
) -> list[Floats]:
    rows = rows_of(speakers, vectors)
    return [rows.T @ (rows @ basis)]


def _speaker_means(speakers: Integers, vectors: Floats) -> Floats:
    _, firsts = np.unique(speakers, return_index=True)
    return (vectors - within(speakers, vectors))[firsts]


def _sum_and_count(vectors: Floats, speakers: Integers) -> list[Floats]:
    return [vectors.sum(axis=0), np.array(float(len(vectors)))]
