"""Supervectors of adapted means (Campbell et al., 2006)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np

from sv_gmm.arrays import Floats, Integers, Rng
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.scoring.algebra import flat, unit, whitener
from sv_gmm.scoring.backends import MAIN, SUBSPACE, Chain
from sv_gmm.scoring.baum_welch import BaumWelch
from sv_gmm.scoring.compact import coarsen
from sv_gmm.scoring.compensation import CompensationOptions, Draft
from sv_gmm.scoring.labelled import Labelled, within
from sv_gmm.scoring.transforms import Centring, Projection
from sv_gmm.settings import check_range

_SPEAKER_RANK = 80


@dataclass(frozen=True, kw_only=True)
class SupervectorOptions(CompensationOptions):
    kind: Literal["supervector"] = "supervector"
    relevance: float = 3.0
    unit_components: bool = True
    """Keep only the direction in which each mean moves, so that no one sound dominates."""
    whiten: bool = True
    """Equalise the variation within a speaker across the feature dimensions."""
    nap_rank: int = 150
    speaker_rank: int = _SPEAKER_RANK
    """Of the subspace in which the training speakers differ most; 0 for none, if none is needed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "relevance", 1e-3)
        check_range(self, "speaker_rank", 0, 2000)
        check_range(self, "lda", 0, self.speaker_rank or _SPEAKER_RANK)


@dataclass(frozen=True, eq=False)
class Supervector:
    """How far MAP moves each mean, end to end, scaled as in the bound on KL divergence."""

    weights: Floats
    whitener: Floats
    relevance: float
    unit_components: bool

    def __call__(self, statistics: BaumWelch) -> Floats:
        first = np.tensordot(statistics.first, self.whitener, axes=1)
        scales = np.sqrt(self.weights, dtype=np.float32)[:, None]
        scales = scales / (statistics.occupancy + self.relevance)
        if self.unit_components:
            first, scales = unit(first), scales * statistics.occupancy
        return flat(np.multiply(first, scales, out=first))

    @classmethod
    def fit(
        cls, options: SupervectorOptions, segments: Labelled[BaumWelch], background: Mixture
    ) -> Self:
        dimension = background.dimension
        identity = np.eye(dimension, dtype=np.float32)
        plain = cls(background.weights, identity, options.relevance, options.unit_components)
        if not options.whiten:
            return plain
        (scatter,) = segments.through(plain).total(partial(_scatter_of_components, dimension))
        white = whitener(scatter * dimension / max(np.trace(scatter), 1e-30))
        return replace(plain, whitener=white.astype(np.float32))


def fit_supervector(
    options: SupervectorOptions,
    segments: Labelled[BaumWelch],
    background: Mixture,
    rng: Rng,
) -> dict[str, Chain]:
    """The whole supervector after NAP, and its part in the speaker subspace.

    A strange room pushes two supervectors the same way, but mostly not along directions in which
    the training speakers differ. So the second score shows which it was.
    """
    supervector = Supervector.fit(options, segments, background)
    centred = Draft(supervector, segments.through(supervector))
    centred = centred.then(Centring.fit(centred.vectors))
    whole = centred.with_nap(options, rng)
    if not (options.speaker_rank or options.needs_short_vectors):
        return {MAIN: whole.finish(options)}
    axes = Projection.speaker_subspace(
        whole.vectors, options.speaker_rank or _SPEAKER_RANK, rng
    ).axes
    for nap in whole.transforms[1:]:  # It is symmetric, so the few axes can take it instead.
        axes = nap(axes)
    short = centred.then(Projection(coarsen(axes))).finish(options)
    if options.needs_short_vectors:
        return {MAIN: short}
    return {MAIN: whole.finish(options), SUBSPACE: short}


def _scatter_of_components(dimension: int, vectors: Floats, speakers: Integers) -> list[Floats]:
    rows = within(speakers, vectors).reshape(-1, dimension)
    return [rows.T @ rows]
