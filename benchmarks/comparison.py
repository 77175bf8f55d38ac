"""One line of the table: the product beside a peer."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.processes import Measurement

HEADINGS = ["Work", "Peer", "sv-gmm s", "Peer s", "Gain", "Target", "sv-gmm MB", "Peer MB", "Check"]
LAST_RELEASE = "The last release"


@dataclass(frozen=True)
class Check:
    """Whether the two sides computed the same thing, and the evidence."""

    passed: bool
    evidence: str

    @classmethod
    def close(cls, what: str, ours: ArrayLike, theirs: ArrayLike, tolerance: float) -> Self:
        if np.shape(ours) != np.shape(theirs):
            return cls(False, f"{what} of shapes {np.shape(ours)} and {np.shape(theirs)}")
        difference = float(np.abs(np.subtract(ours, theirs)).max())
        return cls(difference <= tolerance, f"{what} within {difference:.0e}")

    def __and__(self, other: "Check") -> "Check":
        return Check(self.passed and other.passed, f"{self.evidence}, {other.evidence}")


@dataclass(frozen=True)
class Comparison:
    """`target` is the least gain wanted, or else text. Without `outcome`, there is no peer."""

    work: str
    peer: str
    target: float | str | None
    ours: Measurement
    outcome: tuple[Measurement, Check] | None

    @property
    def failed(self) -> bool:
        """A missed target is only reported, since times vary with the machine."""
        return self.outcome is not None and not self.outcome[1].passed

    def cells(self) -> list[str]:
        seconds, megabytes = f"{self.ours.seconds:.3g}", f"{self.ours.megabytes:.0f}"
        is_gain = isinstance(self.target, int | float)
        target = f"{self.target:.2g}x" if is_gain else self.target or ""
        if self.outcome is None:
            return [self.work, self.peer, seconds, "", "", target, megabytes, "", "peer skipped"]
        theirs, check = self.outcome
        gain = theirs.seconds / self.ours.seconds
        if is_gain:
            target += ", met" if gain >= self.target else ", missed"
        return [
            *(self.work, self.peer, seconds, f"{theirs.seconds:.3g}", f"{gain:.2f}x", target),
            *(megabytes, f"{theirs.megabytes:.0f}"),
            f"{'ok' if check.passed else 'FAILED'}: {check.evidence}",
        ]
