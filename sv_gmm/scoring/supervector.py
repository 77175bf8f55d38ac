"""Cosines between supervectors of adapted means, with nuisance attribute projection (NAP)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self, TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.progress import track
from sv_gmm.scoring.backend import Probes, VectorBackend, flat, unit, whitener
from sv_gmm.scoring.compact import coarsen
from sv_gmm.scoring.evidence import Evidence, Offsets, Segments, within
from sv_gmm.settings import check_range

_Rows: TypeAlias = Callable[[Offsets, Integers], tuple[Floats, Floats]]
"""From a batch, the rows to find axes of, and the supervectors themselves."""

_SPARE_DIRECTIONS = 30
_POWER_ITERATIONS = 3
_PRIOR_SPEAKERS = 15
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
    speaker_rank: int = 80
    """Of the subspace in which the training speakers differ most."""

    def __post_init__(self) -> None:
        check_range(self, "relevance", 1e-3)
        check_range(self, "nap_rank", 0, 2000)
        check_range(self, "speaker_rank", 1, 2000)


class Supervector(VectorBackend[SupervectorOptions]):
    """A vector is the unit supervector, followed by its unit part in the speaker subspace."""

    symmetric = True

    @property
    def needs_training(self) -> bool:
        return True

    def trained(self, segments: Segments, rng: np.random.Generator) -> Self:
        options, dimension = self.options, self.background.dimension
        size = self.background.means.size
        backend = replace(self, learnt={"whitener": np.eye(dimension, dtype=np.float32)})
        if options.whiten:
            (scatter,) = segments.total(backend._scatter_of_components)
            white = whitener(scatter * dimension / max(np.trace(scatter), 1e-30))
            backend = backend._with(whitener=white.astype(np.float32))

        rank = min(options.nap_rank, size - 1)
        axes, variances, centre = _principal_axes(segments, backend._nuisances, size, rank + 1, rng)
        kept = np.sqrt(variances[-1] / variances[:-1, None]) if options.soft_nap else 0.0
        backend = backend._with(centre=centre, nuisance=coarsen(axes[:-1] * np.sqrt(1 - kept)))
        rank = min(options.speaker_rank, size)
        axes, _, _ = _principal_axes(segments, backend._speaker_means, size, rank, rng)
        return backend._with(speakers=coarsen(axes))

    def adapted(self, speakers: Sequence[Sequence[Evidence]]) -> Self:
        means = [self._stacked(Offsets.of(own, self.background)).mean(axis=0) for own in speakers]
        centre = np.sum(means, axis=0) + _PRIOR_SPEAKERS * self.learnt["centre"]
        return self._with(centre=centre / (len(means) + _PRIOR_SPEAKERS))

    def speaker_vectors(self, offsets: Offsets) -> Floats:
        projected = self._projected(self._stacked(offsets))
        return np.column_stack([unit(projected), unit(projected @ self.learnt["speakers"].T)])

    def vectors(self, voices: Sequence[Evidence]) -> Floats:
        return self.templates(voices)[:, : self.background.means.size]

    def score(self, templates: Floats, probes: Probes, wanted: Mask | None = None) -> Floats:
        size = self.background.means.size
        return templates[:, :size] @ probes.rows[:, :size].T

    def sketch(self, templates: Floats, probes: Probes) -> Floats:
        size = self.background.means.size
        return templates[:, size:] @ probes.rows[:, size:].T

    def traits(self, templates: Floats, probes: Probes) -> dict[str, Floats]:
        # A strange room pushes two supervectors the same way, but mostly not along directions in
        # which the training speakers differ. The cosine along those shows which it was.
        return {"subspace_cosine": self.sketch(templates, probes)}

    def _with(self, **arrays: Floats) -> Self:
        return replace(self, learnt=self.learnt | arrays)

    def _stacked(self, offsets: Offsets) -> Floats:
        """Supervectors (n, K * D), each component scaled as in the bound on KL divergence."""
        first = np.tensordot(offsets.first, self.learnt["whitener"], axes=1)
        scales = np.sqrt(self.background.weights, dtype=np.float32)[:, None]
        scales = scales / (offsets.occupancy + self.options.relevance)
        if self.options.unit_components:
            first, scales = unit(first), scales * offsets.occupancy
        return flat(np.multiply(first, scales, out=first))

    def _projected(self, stacked: Floats) -> Floats:
        centred, nuisance = stacked - self.learnt["centre"], self.learnt["nuisance"]
        return np.asarray(centred - (centred @ nuisance.T) @ nuisance)

    def _scatter_of_components(self, offsets: Offsets, speakers: Integers) -> list[Floats]:
        rows = within(speakers, self._stacked(offsets)).reshape(-1, self.background.dimension)
        return [rows.T @ rows]

    def _nuisances(self, offsets: Offsets, speakers: Integers) -> tuple[Floats, Floats]:
        stacked = self._stacked(offsets)
        return within(speakers, stacked), stacked

    def _speaker_means(self, offsets: Offsets, speakers: Integers) -> tuple[Floats, Floats]:
        stacked = self._stacked(offsets)
        _, firsts = np.unique(speakers, return_index=True)
        return self._projected((stacked - within(speakers, stacked))[firsts]), stacked


def _principal_axes(
    segments: Segments, rows_of: _Rows, size: int, rank: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """The rows' leading axes (rank, size) and their scatters, and the mean supervector.

    Subspace iteration (Halko, Martinsson and Tropp, 2011) never forms the scatter matrix.
    """
    image: Floats = rng.standard_normal((size, min(rank + _SPARE_DIRECTIONS, size)))
    for _ in track(range(_POWER_ITERATIONS), "Subspace", _POWER_ITERATIONS):
        basis = np.linalg.qr(image.astype(np.float32))[0]
        image, total, count = segments.total(partial(_scatter_times, basis, rows_of))
    variances, axes = np.linalg.eigh(basis.T @ image)
    variances = np.maximum(variances, 1e-3 * variances[-1] + 1e-30)
    leading = slice(-1, -rank - 1, -1)
    return (basis @ axes[:, leading]).T, variances[leading], (total / count).astype(np.float32)


def _scatter_times(
    basis: Floats, rows_of: _Rows, offsets: Offsets, speakers: Integers
) -> list[Floats]:
    rows, stacked = rows_of(offsets, speakers)
    return [rows.T @ (rows @ basis), stacked.sum(axis=0), np.array(float(len(stacked)))]
