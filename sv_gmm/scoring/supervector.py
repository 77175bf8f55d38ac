"""Cosines between supervectors of adapted means, with nuisance attribute projection (NAP)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.progress import track
from sv_gmm.scoring.backend import VectorBackend, flat, unit, whitener
from sv_gmm.scoring.compact import coarsen
from sv_gmm.scoring.evidence import Evidence, Offsets, Segments, within
from sv_gmm.settings import check_range

_SPARE_DIRECTIONS = 30
_POWER_ITERATIONS = 3
_PRIOR_SPEAKERS = 20
"""In `adapted`, the training centre counts as this many of the new speakers."""


@dataclass(frozen=True, kw_only=True)
class SupervectorOptions:
    kind: Literal["supervector"] = "supervector"
    relevance: float = 3.0
    unit_components: bool = True
    """Keep only the direction in which each mean moves, so that no one sound dominates."""
    whiten: bool = True
    """Equalise the variation within a speaker across the feature dimensions."""
    nap_rank: int = 150
    soft_nap: bool = True
    """Shrink the nuisance directions to the level of the rest, rather than remove them."""

    def __post_init__(self) -> None:
        check_range(self, "relevance", 1e-3)
        check_range(self, "nap_rank", 0, 2000)


class Supervector(VectorBackend[SupervectorOptions]):
    symmetric = True

    @property
    def needs_training(self) -> bool:
        return True

    def trained(self, segments: Segments, rng: np.random.Generator) -> Self:
        dimension = self.background.dimension
        backend = replace(self, learnt={"whitener": np.eye(dimension, dtype=np.float32)})
        if self.options.whiten:
            (scatter,) = segments.total(backend._scatter_of_components)
            white = whitener(scatter * dimension / max(np.trace(scatter), 1e-30))
            backend = replace(self, learnt={"whitener": white.astype(np.float32)})

        # Subspace iteration finds the directions in which one speaker's segments differ most.
        size = self.background.means.size
        rank = min(self.options.nap_rank, size - 1)
        basis = rng.standard_normal((size, min(rank + _SPARE_DIRECTIONS, size)), np.float32)
        for _ in track(range(_POWER_ITERATIONS), "Nuisance directions", _POWER_ITERATIONS):
            basis = np.linalg.qr(basis)[0]
            trial = replace(backend, learnt={**backend.learnt, "basis": basis})
            image, total, count = segments.total(trial._scatter_times_basis)
            projected, searched, basis = basis.T @ image, basis, image.astype(np.float32)
        variances, axes = np.linalg.eigh(projected)
        variances = np.maximum(variances[::-1], 1e-3 * variances[-1] + 1e-30)
        kept = np.sqrt(variances[rank] / variances[:rank]) if self.options.soft_nap else 0.0
        nuisance = (searched @ axes[:, ::-1][:, :rank] * np.sqrt(1 - kept)).T
        learnt = {"centre": (total / count).astype(np.float32), "nuisance": coarsen(nuisance)}
        return replace(backend, learnt=backend.learnt | learnt)

    def adapted(self, speakers: Sequence[Sequence[Evidence]]) -> Self:
        means = [self._stacked(Offsets.of(own, self.background)).mean(axis=0) for own in speakers]
        centre = np.sum(means, axis=0) + _PRIOR_SPEAKERS * self.learnt["centre"]
        centre /= len(means) + _PRIOR_SPEAKERS
        return replace(self, learnt=self.learnt | {"centre": centre})

    def speaker_vectors(self, offsets: Offsets) -> Floats:
        centred = self._stacked(offsets) - self.learnt["centre"]
        nuisance = self.learnt["nuisance"]
        return unit(centred - (centred @ nuisance.T) @ nuisance)

    def _stacked(self, offsets: Offsets) -> Floats:
        """Supervectors (n, K * D), each component scaled as in the bound on KL divergence."""
        first = np.tensordot(offsets.first, self.learnt["whitener"], axes=1)
        scales = np.sqrt(self.background.weights, dtype=np.float32)[:, None]
        scales = scales / (offsets.occupancy + self.options.relevance)
        if self.options.unit_components:
            first, scales = unit(first), scales * offsets.occupancy
        return flat(np.multiply(first, scales, out=first))

    def _scatter_of_components(self, offsets: Offsets, speakers: Integers) -> list[Floats]:
        rows = within(speakers, self._stacked(offsets)).reshape(-1, self.background.dimension)
        return [rows.T @ rows]

    def _scatter_times_basis(self, offsets: Offsets, speakers: Integers) -> list[Floats]:
        stacked = self._stacked(offsets)
        image = stacked.T @ within(speakers, stacked @ self.learnt["basis"])
        return [image, stacked.sum(axis=0), np.array(float(len(stacked)))]
