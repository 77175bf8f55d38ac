"""Linear scoring (Glembek et al., 2009), alone and with inter-session variability modelling.

The score is the first-order expansion of the mean log-likelihood ratio about the background.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from sv_gmm.arrays import Floats, Integers, Rng
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.scoring.algebra import flat
from sv_gmm.scoring.backends import Chain
from sv_gmm.scoring.baum_welch import BaumWelch
from sv_gmm.scoring.comparison import InnerProduct
from sv_gmm.scoring.factors import Subspace, train_subspace
from sv_gmm.scoring.labelled import Labelled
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


@dataclass(frozen=True, eq=False)
class MeanShifts:
    """A speaker: how far MAP moves the means. A speaker's recordings count as one session."""

    relevance: float
    sessions: Subspace | None

    def __call__(self, statistics: BaumWelch) -> Floats:
        if self.sessions:
            # Integrating the speaker out leaves this share of the statistics to the session.
            share = self.relevance / (statistics.occupancy + self.relevance)
            left = BaumWelch(share * statistics.occupancy, share * statistics.first)
            statistics = statistics.less(self.sessions.shifts(left))
        return flat(statistics.adapted(self.relevance))


@dataclass(frozen=True, eq=False)
class Gradient:
    """A test: how its log-likelihood per frame changes with the means."""

    sessions: Subspace | None

    def __call__(self, statistics: BaumWelch) -> Floats:
        if self.sessions:
            statistics = statistics.less(self.sessions.shifts(statistics))
        return flat(statistics.first / statistics.occupancy.sum(axis=1, keepdims=True))


def linear_chain(relevance: float, sessions: Subspace | None = None) -> Chain:
    return Chain(MeanShifts(relevance, sessions), (), InnerProduct(), Gradient(sessions))


def fit_isv(
    options: IsvOptions,
    segments: Labelled[BaumWelch],
    background: Mixture,
    rng: Rng,
) -> Chain:
    """Vogt and Sridharan (2008)."""
    residual = partial(_less_speakers, options.relevance)
    sessions = train_subspace(
        segments,
        background,
        rng,
        rank=options.rank,
        iterations=options.iterations,
        residual=residual,
    )
    return linear_chain(options.relevance, sessions)


def _less_speakers(
    relevance: float, sessions: Subspace, statistics: BaumWelch, speakers: Integers
) -> BaumWelch:
    """The statistics without each speaker's part, found by one Gauss-Seidel sweep."""
    rough = statistics.totals_by(speakers).adapted(relevance)
    compensated = statistics.less(sessions.shifts(statistics.less(rough)))
    return statistics.less(compensated.totals_by(speakers).adapted(relevance))
