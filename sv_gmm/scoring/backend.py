"""What every back end offers, and the part shared by those whose scores are inner products."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np

from sv_gmm.archive import Arrays
from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.scoring.evidence import Evidence, Offsets, Segments

OptionsT = TypeVar("OptionsT")


@dataclass(frozen=True, eq=False)
class Probes:
    """Tests made ready for scoring. Test i is the next `lengths[i]` of `rows`."""

    rows: Floats
    lengths: Integers

    @classmethod
    def of_vectors(cls, vectors: Floats) -> Self:
        return cls(vectors, np.ones(len(vectors), np.int64))

    @classmethod
    def of_frames(cls, tests: Sequence[Floats]) -> Self:
        return cls(np.concatenate(tests), np.array([len(frames) for frames in tests]))

    def __len__(self) -> int:
        return len(self.lengths)

    def select(self, chosen: Mask) -> Self:
        return type(self)(self.rows[np.repeat(chosen, self.lengths)], self.lengths[chosen])

    def averages(self, values: Floats) -> Floats:
        """Each test's mean of `values` (rows, m), as (m, tests)."""
        starts = np.cumsum(self.lengths) - self.lengths
        return np.add.reduceat(values, starts, dtype=np.float64).T / self.lengths


@dataclass(frozen=True, eq=False)
class Backend(ABC, Generic[OptionsT]):
    """A way to score tests against speakers, given a background model."""

    options: OptionsT
    background: Mixture
    learnt: Arrays = field(default_factory=dict)

    tests_need_frames: ClassVar[bool] = False
    speakers_need_frames: ClassVar[bool] = False
    symmetric: ClassVar[bool] = False
    """Whether a voice's template and probe are the same vector."""

    @property
    def needs_training(self) -> bool:
        return False

    def trained(self, segments: Segments, rng: np.random.Generator) -> Self:
        """This back end with what it learns from the training speech."""
        return self

    def adapted(self, speakers: Sequence[Sequence[Evidence]]) -> Self:
        """This back end moved towards the conditions in which `speakers` were recorded."""
        return self

    @cached_property
    def template_width(self) -> int:
        return int(self.templates([Evidence(None, self.background.means)]).shape[1])

    @abstractmethod
    def templates(self, voices: Sequence[Evidence]) -> Floats:
        """A speaker model for each voice, as float32 rows."""

    @abstractmethod
    def probes(self, voices: Sequence[Evidence]) -> Probes:
        """Each voice as a test."""

    @abstractmethod
    def score(self, templates: Floats, probes: Probes, wanted: Mask | None = None) -> Floats:
        """Scores as (templates, probes). Those outside `wanted` may be left at zero."""

    def sketch(self, templates: Floats, probes: Probes) -> Floats:
        """Scores that rank the templates roughly as `score` does, as cheaply as can be."""
        return self.score(templates, probes)

    def traits(self, templates: Floats, probes: Probes) -> dict[str, Floats]:
        """What else calibration may weigh. Each broadcasts to (templates, probes)."""
        return {}


class VectorBackend(Backend[OptionsT]):
    """Scores are inner products of vectors made from statistics."""

    @abstractmethod
    def speaker_vectors(self, offsets: Offsets) -> Floats: ...

    def test_vectors(self, offsets: Offsets) -> Floats:
        return self.speaker_vectors(offsets)

    def vectors(self, voices: Sequence[Evidence]) -> Floats:
        """One vector for each voice, for use elsewhere."""
        return self.templates(voices)

    def templates(self, voices: Sequence[Evidence]) -> Floats:
        return self.speaker_vectors(Offsets.of(voices, self.background)).astype(np.float32)

    def probes(self, voices: Sequence[Evidence]) -> Probes:
        vectors = self.test_vectors(Offsets.of(voices, self.background))
        return Probes.of_vectors(vectors.astype(np.float32))

    def score(self, templates: Floats, probes: Probes, wanted: Mask | None = None) -> Floats:
        return templates @ probes.rows.T


def unit(vectors: Floats) -> Floats:
    """Scaled to length one along the last axis. Zero stays zero."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    scaled: Floats = vectors / np.maximum(lengths, 1e-15)
    return scaled


def flat(supervectors: Floats) -> Floats:
    """(n, K, D) as (n, K * D)."""
    return supervectors.reshape(len(supervectors), -1)


def whitener(scatter: Floats) -> Floats:
    """The symmetric inverse square root, with directions that barely vary held back."""
    variances, axes = np.linalg.eigh(scatter)
    variances = np.maximum(variances, 1e-4 * variances.mean() + 1e-30)
    return np.asarray(axes / np.sqrt(variances) @ axes.T)
