"""Which curve and thresholds judge a trial, and which recordings none of them covers."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.frontend.quality import NARROWBAND
from sv_gmm.scoring.curve import Curve, Measures
from sv_gmm.scoring.thresholds import Thresholds
from sv_gmm.settings import check_range

_NOTICEABLE = 0.25
"""The severity from which a condition on both sides counts as a shared distortion."""


@dataclass(frozen=True, kw_only=True)
class CalibrationOptions:
    method: Literal["logistic", "none"] = "logistic"
    """Turn scores into log-likelihood ratios, or only set thresholds on them."""
    far: float = 0.01
    """The false-accept rate of the default threshold."""
    held_out: float = 0.1
    """The share of the speakers that is kept from training to set thresholds on."""
    rooms: int = 0
    """How many times some trials are repeated with everyone in one ordinary simulated room."""
    distortions: int = 0
    """How many times they are repeated with random distortions, on both sides or on the test."""
    twins: int = 0
    """How many times a few speakers meet their own recordings, played as another voice."""

    def __post_init__(self) -> None:
        check_range(self, "far", 1e-9, 0.5)
        check_range(self, "held_out", 0.01, 0.9)
        check_range(self, "rooms", 0, 1000)
        check_range(self, "distortions", 0, 5000)
        check_range(self, "twins", 0, 1000)


class TrialKind(IntEnum):
    """Each has its own thresholds, since impostors score higher where a voice is harder to hear."""

    WIDE = 0
    MIXED = 1
    """One side is telephone-band."""
    TELEPHONE = 2
    DISTORTED = 3
    """Both sides are wideband, and share a distortion."""

    @property
    def by_telephone(self) -> bool:
        return self in (TrialKind.MIXED, TrialKind.TELEPHONE)


def kinds_of(enrolments: Floats, tests: Floats) -> Integers:
    """The `TrialKind` of each trial, from its two sides' conditions."""
    both = (enrolments > _NOTICEABLE) & (tests > _NOTICEABLE)
    narrow = np.add(enrolments[..., NARROWBAND] > 0.5, tests[..., NARROWBAND] > 0.5, dtype=np.int8)
    return np.where(
        both[..., :NARROWBAND].any(axis=-1) & (narrow == 0), TrialKind.DISTORTED, narrow
    )


@dataclass(frozen=True, eq=False)
class Calibration:
    curve: Curve
    thresholds: Thresholds


@dataclass(frozen=True, eq=False)
class LocalCalibration:
    """What `calibrate` adds. It judges only tests whose conditions are like those it heard."""

    by_kind: tuple[Calibration, ...]
    low: Floats
    high: Floats

    def is_familiar(self, conditions: Floats) -> Mask:
        return np.asarray(((self.low <= conditions) & (conditions <= self.high)).all(axis=-1))


@dataclass(frozen=True, eq=False)
class Calibrator:
    """A trial's *regime* is the index of its calibration: its kind, plus 4 if judged locally."""

    trained: tuple[Calibration, ...]
    """One for each `TrialKind`. Nothing changes them after training."""
    covered: Floats
    """The greatest severity of each condition that they hold for."""
    local: LocalCalibration | None = None

    @property
    def calibrations(self) -> tuple[Calibration, ...]:
        return self.trained + (self.local.by_kind if self.local else ())

    @property
    def usual_regime(self) -> int:
        """That of a wideband trial in the conditions that the model is meant for."""
        return len(TrialKind) if self.local else TrialKind.WIDE

    def limits(self, conditions: Floats) -> Floats:
        """The greatest severities of the calibration that would judge one recording."""
        local = self.local
        return local.high if local and local.is_familiar(conditions) else self.covered

    def regimes(self, enrolments: Floats, tests: Floats) -> Integers:
        """The regime of every pair, (enrolments, tests), from each side's conditions."""
        kinds = kinds_of(enrolments[:, None], tests)
        if self.local:
            kinds[:, self.local.is_familiar(tests)] += len(TrialKind)
        return kinds

    def __call__(self, measures: Measures, regimes: Integers) -> Floats:
        """The final score of each trial."""
        scores = np.empty(len(regimes))
        for regime in np.flatnonzero(np.bincount(regimes)).tolist():  # unique() imports numpy.ma.
            chosen = regimes == regime
            own = measures if chosen.all() else {k: each[chosen] for k, each in measures.items()}
            scores[chosen] = self.calibrations[regime].curve(own)
        return scores
