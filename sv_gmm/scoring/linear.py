"""Linear scoring (Glembek et al., 2009), alone and with inter-session variability modelling.

The score is the first-order expansion of the mean log-likelihood ratio about the background.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.scoring.backend import VectorBackend, flat
from sv_gmm.scoring.evidence import Offsets, Segments
from sv_gmm.scoring.factors import Subspace, train_subspace
from sv_gmm.settings import check_range


@dataclass(frozen=True, kw_only=True)
class LinearOptions:
    kind: Literal["linear"] = "linear"
    relevance: float = 8.0

    def __post_init__(self) -> None:
        check_range(self, "relevance", 1e-3)


@dataclass(frozen=True, kw_only=True)
class IsvOptions:
    kind: Literal["isv"] = "isv"
    relevance: float = 8.0
    rank: int = 40
    """Of the subspace in which recording conditions move the means."""
    iterations: int = 5

    def __post_init__(self) -> None:
        check_range(self, "relevance", 1e-3)
        check_range(self, "rank", 1, 1000)
        check_range(self, "iterations", 1)


class Linear(VectorBackend[LinearOptions]):
    def speaker_vectors(self, offsets: Offsets) -> Floats:
        return flat(offsets.adapted(self.options.relevance))

    def test_vectors(self, offsets: Offsets) -> Floats:
        return _per_frame(offsets)


class Isv(VectorBackend[IsvOptions]):
    """Vogt and Sridharan (2008). A speaker's recordings are pooled as one session."""

    @property
    def needs_training(self) -> bool:
        return True

    def trained(self, segments: Segments, rng: np.random.Generator) -> Self:
        options = self.options
        subspace = train_subspace(
            segments,
            self.background,
            rng,
            rank=options.rank,
            iterations=options.iterations,
            residual=partial(_less_speakers, options.relevance),
        )
        return replace(self, learnt={"sessions": subspace.loadings})

    def speaker_vectors(self, offsets: Offsets) -> Floats:
        relevance = self.options.relevance
        # Integrating the speaker out leaves this share of the statistics to tell of the session.
        share = relevance / (offsets.occupancy + relevance)
        session = self._sessions.shifts(Offsets(share * offsets.occupancy, share * offsets.first))
        return flat(offsets.less(session).adapted(relevance))

    def test_vectors(self, offsets: Offsets) -> Floats:
        return _per_frame(offsets.less(self._sessions.shifts(offsets)))

    @cached_property
    def _sessions(self) -> Subspace:
        return Subspace(self.learnt["sessions"])


def _per_frame(offsets: Offsets) -> Floats:
    return flat(offsets.first / offsets.occupancy.sum(axis=1, keepdims=True))


def _less_speakers(
    relevance: float, sessions: Subspace, offsets: Offsets, speakers: Integers
) -> Offsets:
    """The offsets without each speaker's part, found by one Gauss-Seidel sweep."""
    rough = offsets.totals_by(speakers).adapted(relevance)
    compensated = offsets.less(sessions.shifts(offsets.less(rough)))
    return offsets.less(compensated.totals_by(speakers).adapted(relevance))
