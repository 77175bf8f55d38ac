"""Where to draw the line, and what was decided."""

import math
from dataclasses import dataclass

from sv_gmm.errors import SettingsError
from sv_gmm.evaluation.metrics import Cost


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    """At most one of a false-accept rate, a threshold, or a prior and costs."""

    far: float | None = None
    threshold: float | None = None
    cost: Cost | None = None

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.far, self.threshold, self.cost)) > 1:
            raise SettingsError("give only one of a false-accept rate, a threshold and costs")
        if self.far is not None and not 0 < self.far < 1:
            raise SettingsError(f"far must lie between 0 and 1 (0.01 is 1%), not {self.far}")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise SettingsError(f"the threshold must be a finite number, not {self.threshold}")


DEFAULT_POINT = OperatingPoint()


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The outcome of a trial. It is true if and only if it accepts."""

    accepted: bool
    """Whether `score` is at least `threshold`."""
    score: float
    """Higher means more alike."""
    threshold: float
    llr: float | None
    """The score, if the model is calibrated to natural-log likelihood ratios."""
    far: float
    """The share of impostors that the threshold let in where it was set."""
    seconds: float
    """The length of the tested recording."""
    speech_seconds: float
    """How much of it is speech."""
    telephone_band: bool
    """Whether either side lacks the upper half of the spectrum."""
    advice: str | None = None
    """If poor or short audio is the likely reason for a rejection: which, and what would help."""
    several_voices: bool = False
    """Whether more than one person seems to speak. The score is then that of their blend."""

    def __bool__(self) -> bool:
        return self.accepted
