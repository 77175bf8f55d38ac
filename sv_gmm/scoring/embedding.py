"""The learnt embedding: a supervector, projected so as to tell speakers apart.

The projection, the mixture and a rotation of the frames are fitted together, by
`training.discriminative`.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.frontend.augment import check_speeds
from sv_gmm.scoring.algebra import flat
from sv_gmm.scoring.baum_welch import BaumWelch
from sv_gmm.scoring.compensation import CompensationOptions
from sv_gmm.settings import check_range

MAX_SIZE = 512


@dataclass(frozen=True, kw_only=True)
class EmbeddingOptions(CompensationOptions):
    kind: Literal["embedding"] = "embedding"
    size: int = 192
    relevance: float = 3.0
    speeds: tuple[float, ...] = (0.8, 0.9, 1.0, 1.1, 1.2)
    """Each counts as another speaker."""
    epochs: float = 16.0
    """How often the speech is heard at each speed, distorted afresh every time."""
    max_steps: int = 6000
    colouring_db: float = 3.0
    """The typical depth of the random microphone responses."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "lda", 0, self.size)
        check_range(self, "size", 2, MAX_SIZE)
        check_range(self, "relevance", 1e-3)
        check_range(self, "epochs", 0.01)
        check_range(self, "max_steps", 1)
        check_range(self, "colouring_db", 0, 30)
        check_speeds(self.speeds)


@dataclass(frozen=True, eq=False)
class SaturatedShifts:
    """How far MAP moves each mean, with every move squeezed to a length under 1."""

    relevance: float
    softness: float = 0.3

    def __call__(self, statistics: BaumWelch) -> Floats:
        shifts = statistics.adapted(self.relevance)
        return flat(shifts * self.scales(shifts))

    def scales(self, shifts: Floats) -> Floats:
        squares = np.einsum("nkd,nkd->nk", shifts, shifts)[..., None]
        return np.asarray(1 / np.sqrt(squares + self.softness))


@dataclass(frozen=True, eq=False)
class Occupancy:
    """Which sounds are more common than usual. Two voices that say the same words agree in it."""

    weights: Floats

    def __call__(self, statistics: BaumWelch) -> Floats:
        counts = statistics.occupancy[..., 0]
        shares: Floats = counts / counts.sum(axis=1, keepdims=True)
        return np.sqrt(shares) - np.sqrt(self.weights)
