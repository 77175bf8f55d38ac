"""From normalised frames to normalised scores: by way of vectors, or frame by frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.statistics import Statistics, accumulate
from sv_gmm.scoring.algebra import lengths
from sv_gmm.scoring.baum_welch import BaumWelch
from sv_gmm.scoring.cohort import Cohort, CohortOptions
from sv_gmm.scoring.compact import coarsen
from sv_gmm.scoring.comparison import Comparison
from sv_gmm.scoring.likelihood import Frames, Independent, Llr
from sv_gmm.scoring.transforms import Transform

T = TypeVar("T")

MAIN = "main"
"""The name of a back end's own score. Any others are there for calibration to weigh."""
SUBSPACE = "subspace"
"""The name of a chain of short vectors that ranks speakers roughly as a long main one does."""
SOUNDS = "sounds"
"""The name of a chain that compares what was said, and not who said it."""

_COHORT_FRAMES = 300


@dataclass(frozen=True, eq=False)
class Side(Generic[T]):
    """Some speakers or tests, as one back end scores them. Every array has a row for each."""

    vectors: Mapping[str, T]
    """By the name of the score. For tests that are scored frame by frame, the frames."""
    quality: Mapping[str, Floats]
    impostors: Floats
    """The mean and standard deviation of the main scores against the cohort, if there is one."""


class Embedder(Protocol):
    def __call__(self, statistics: BaumWelch, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Chain:
    """Baum-Welch statistics -> embedding -> transforms -> comparison."""

    embedder: Embedder
    transforms: tuple[Transform, ...]
    comparison: Comparison
    test_embedder: Embedder | None = None
    """Linear scoring embeds its tests in another way than its speakers."""

    def embed(self, statistics: BaumWelch) -> Floats:
        return self.transformed(self.embedder(statistics))

    def transformed(self, vectors: Floats) -> Floats:
        for transform in self.transforms:
            vectors = transform(vectors)
        return vectors


@dataclass(frozen=True, eq=False)
class VectorBackend:
    """Chains that share the statistics of one background model."""

    background: Mixture
    chains: Mapping[str, Chain] = field(repr=False)
    cohort: Cohort[Floats] | None = None
    rotation: Floats | None = None
    """A linear map of the frames, which lets diagonal components lie askew."""

    def summarise(self, frames: Floats) -> Statistics:
        rotated = frames if self.rotation is None else frames @ self.rotation
        return accumulate(self.background, rotated, second_order=False)

    def speakers(self, voices: Sequence[Statistics]) -> Side[Floats]:
        side = self._side(voices, as_tests=False)
        if not self.cohort:
            return side
        scores = side.vectors[MAIN] @ self.cohort.tests.T
        return replace(side, impostors=self.cohort.summarise(scores))

    def tests(self, voices: Sequence[Floats]) -> Side[Floats]:
        return self.summarised_tests([self.summarise(frames) for frames in voices])

    def summarised_tests(self, voices: Sequence[Statistics]) -> Side[Floats]:
        side = self._side(voices, as_tests=True)
        if not self.cohort:
            return side
        scores = side.vectors[MAIN] @ self.cohort.speakers.T
        return replace(side, impostors=self.cohort.summarise(scores))

    def score(self, speakers: Floats, tests: Floats, wanted: Mask | None) -> Floats:
        return speakers @ tests.T

    def with_cohort(self, impostors: Sequence[Floats], options: CohortOptions) -> Self:
        speakers = self.speakers([self.summarise(each) for each in impostors]).vectors[MAIN]
        tests = self.tests(impostors).vectors[MAIN]
        if np.array_equal(speakers, tests):  # One coarse copy then serves both sides.
            speakers = tests = coarsen(tests)
        return replace(self, cohort=Cohort(options, speakers, tests))

    def _side(self, voices: Sequence[Statistics], *, as_tests: bool) -> Side[Floats]:
        statistics = BaumWelch.of(voices, self.background)
        vectors, quality = {}, {"fit": _fits(voices)}
        for name, chain in self.chains.items():
            raw = ((as_tests and chain.test_embedder) or chain.embedder)(statistics)
            final = chain.transformed(raw)
            form = chain.comparison.tests if as_tests else chain.comparison.speakers
            vectors[name] = form(final).astype(np.float32, copy=False)
            # A distortion pushes every voice the same way, and so lengthens its vector.
            quality[f"{name}.raw_length"] = np.log(lengths(raw))
            quality[f"{name}.length"] = np.log(lengths(final))
        return Side(vectors, quality, np.empty((len(voices), 0)))


@dataclass(frozen=True, eq=False)
class FrameBackend:
    """The classic GMM-UBM: a likelihood ratio for each frame of the test."""

    scorer: Llr | Independent
    cohort: Cohort[Frames] | None = None

    @property
    def background(self) -> Mixture:
        return self.scorer.background

    def summarise(self, frames: Floats) -> "Summary":
        return self.scorer.summarise(frames)

    def speakers(self, voices: Sequence[Any]) -> Side[Floats]:
        models, cohort = self.scorer.speakers(voices), self.cohort
        statistics = [self.scorer.statistics(each) for each in voices]
        impostors: Floats = np.empty((len(voices), 0))
        if cohort:
            impostors = cohort.summarise(self.scorer.score(models, cohort.tests))
        return Side({MAIN: models}, {"fit": _fits(statistics)}, impostors)

    def tests(self, voices: Sequence[Floats]) -> Side[Frames]:
        frames, cohort = Frames.of(voices), self.cohort
        impostors: Floats = np.empty((len(voices), 0))
        if cohort:
            impostors = cohort.summarise(self.scorer.score(cohort.speakers, frames).T)
        return Side({MAIN: frames}, {}, impostors)

    def score(self, speakers: Floats, tests: Frames, wanted: Mask | None) -> Floats:
        return self.scorer.score(speakers, tests, wanted)

    def with_cohort(self, impostors: Sequence[Floats], options: CohortOptions) -> Self:
        speakers = self.speakers([self.summarise(each) for each in impostors]).vectors[MAIN]
        tests = Frames.of([each[:_COHORT_FRAMES] for each in impostors])
        return replace(self, cohort=Cohort(options, speakers, tests))


Backend: TypeAlias = VectorBackend | FrameBackend
Summary: TypeAlias = Statistics | Frames
"""What a back end keeps of enrolled speech. Summaries add with `+`."""


def _fits(voices: Sequence[Statistics]) -> Floats:
    """Log-likelihoods per frame under the background: how near each is to the training data."""
    return np.array([each.log_likelihood / each.count for each in voices])
