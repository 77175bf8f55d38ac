"""i-vectors (Dehak et al., 2011), scored by cosine or by two-covariance PLDA."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.errors import DataError
from sv_gmm.scoring.backend import VectorBackend, unit, whitener
from sv_gmm.scoring.evidence import Evidence, Offsets, Segments
from sv_gmm.scoring.factors import Subspace, train_subspace
from sv_gmm.settings import check_range


@dataclass(frozen=True, kw_only=True)
class IvectorOptions:
    kind: Literal["ivector"] = "ivector"
    rank: int = 200
    iterations: int = 5
    length_normalisation: bool = True
    lda: int = 0
    """Dimensions that linear discriminant analysis keeps; 0 for no LDA."""
    wccn: bool = False
    scoring: Literal["plda", "cosine"] = "plda"

    def __post_init__(self) -> None:
        check_range(self, "rank", 1, 1000)
        check_range(self, "iterations", 1)
        check_range(self, "lda", 0, self.rank)


class Ivector(VectorBackend[IvectorOptions]):
    """The chain is: centre, whiten, normalise length, LDA, WCCN, then cosine or PLDA."""

    @property
    def needs_training(self) -> bool:
        return True

    def trained(self, segments: Segments, rng: np.random.Generator) -> Self:
        options = self.options
        subspace = train_subspace(
            segments, self.background, rng, rank=options.rank, iterations=options.iterations
        )
        batches = segments.map(partial(_labelled_factors, subspace))
        factors, speakers = map(np.concatenate, zip(*batches, strict=True))
        mean = factors.mean(axis=0, dtype=np.float64)
        white = whitener(_scatter(factors - mean))
        vectors = self._normalised(factors, mean, white)
        projection: Floats = np.eye(options.rank)
        if options.lda:
            if options.lda >= (n_speakers := len(np.unique(speakers))):
                raise DataError(f"lda = {options.lda} needs more than the {n_speakers} speakers")
            axes = discriminants(vectors, speakers)[0][:, : options.lda]
            projection = unit(axes.T).T
        if options.wccn:
            projection = projection @ whitener(_covariances(vectors @ projection, speakers)[0])
        learnt = {
            "loadings": subspace.loadings,
            "mean": mean,
            "whitener": white,
            "projection": projection,
        }
        if options.scoring == "plda":
            vectors = vectors @ projection
            learnt["plda_mean"] = vectors.mean(axis=0)
            learnt["plda_axes"], learnt["plda_ratios"] = discriminants(vectors, speakers)
        return replace(self, learnt=learnt)

    def vectors(self, voices: Sequence[Evidence]) -> Floats:
        return self._projected(Offsets.of(voices, self.background)).astype(np.float32)

    def speaker_vectors(self, offsets: Offsets) -> Floats:
        return self._scorable(offsets, side=0)

    def test_vectors(self, offsets: Offsets) -> Floats:
        return self._scorable(offsets, side=1)

    def _scorable(self, offsets: Offsets, side: int) -> Floats:
        vectors, learnt = self._projected(offsets), self.learnt
        if self.options.scoring == "cosine":
            return unit(vectors)
        aligned = (vectors - learnt["plda_mean"]) @ learnt["plda_axes"]
        return plda_vectors(aligned, learnt["plda_ratios"])[side]

    def _projected(self, offsets: Offsets) -> Floats:
        factors, learnt = self._subspace.factors(offsets), self.learnt
        vectors = self._normalised(factors, learnt["mean"], learnt["whitener"])
        return np.asarray(vectors @ learnt["projection"])

    def _normalised(self, factors: Floats, mean: Floats, white: Floats) -> Floats:
        vectors = (factors - mean) @ white
        return unit(vectors) if self.options.length_normalisation else vectors

    @cached_property
    def _subspace(self) -> Subspace:
        return Subspace(self.learnt["loadings"])


def discriminants(vectors: Floats, speakers: Integers) -> tuple[Floats, Floats]:
    """Axes (columns) with unit variance within speakers, and the variance between, best first."""
    inside, between = _covariances(vectors, speakers)
    white = whitener(inside)
    ratios, axes = np.linalg.eigh(white @ between @ white)
    return white @ axes[:, ::-1], np.maximum(ratios[::-1], 0)


def plda_vectors(vectors: Floats, ratios: Floats) -> tuple[Floats, Floats]:
    """Speaker and test forms of `vectors`, whose inner products are PLDA's likelihood ratios.

    Each dimension has variance 1 within speakers and `ratios` between them.
    """
    cross = ratios / (2 * ratios + 1)
    constant = (np.log1p(ratios) - 0.5 * np.log1p(2 * ratios)).sum()
    own = 0.5 * (constant - vectors**2 @ (cross * ratios / (ratios + 1)))
    ones = np.ones(len(vectors))
    return np.column_stack([vectors * cross, own, ones]), np.column_stack([vectors, ones, own])


def _covariances(vectors: Floats, speakers: Integers) -> tuple[Floats, Floats]:
    """Unbiased covariances within and between speakers."""
    _, index, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    means = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(means, index, vectors / counts[index, None])
    inside = _scatter(vectors - means[index]) * len(vectors) / max(len(vectors) - len(means), 1)
    return inside, _scatter(means - means.mean(axis=0)) - inside * np.mean(1 / counts)


def _scatter(rows: Floats) -> Floats:
    return rows.T @ rows / len(rows)


def _labelled_factors(
    subspace: Subspace, offsets: Offsets, speakers: Integers
) -> tuple[Floats, Integers]:
    return subspace.factors(offsets), speakers
