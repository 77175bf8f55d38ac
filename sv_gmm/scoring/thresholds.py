"""Which threshold lets in which share of impostors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.errors import SettingsError

RATES = np.array([0.9, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 5e-3, 2e-3, 1e-3, 1e-4, 1e-6, 1e-15])
_SUPPORT = 30
"""A rate is read off the scores only while this many lie above its threshold."""
_FEWEST_ABOVE_SHARE = 0.002


@dataclass(frozen=True)
class Thresholds:
    """The threshold at each of `RATES`, rising. Between them it is linear in the log rate."""

    values: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.values) != len(RATES) or sorted(self.values) != list(self.values):
            raise SettingsError(f"expected {len(RATES)} rising thresholds")

    @classmethod
    def of(cls, impostors: Floats) -> Self:
        """From impostors' scores: quantiles where there are enough, then a cautious tail."""
        measured = min(max(_SUPPORT / len(impostors), _FEWEST_ABOVE_SHARE), 0.5) <= RATES
        last = RATES[measured][-1]
        anchor = np.quantile(impostors, 1 - last)
        # An exponential tail, matched to the scores above the anchor, outlasts a Gaussian one.
        excess = impostors[impostors >= anchor].mean() - anchor
        tail = anchor + max(excess, 1e-3) * np.log(last / RATES)
        values = np.where(measured, np.quantile(impostors, 1 - RATES), tail)
        if len(impostors) < _SUPPORT / 0.1:
            from statistics import NormalDist

            # So few scores may not show their tail at all.
            deviates = np.array([NormalDist().inv_cdf(1 - rate) for rate in RATES])
            doubt = 1 + 2 / np.sqrt(len(impostors))
            values = np.maximum(values, impostors.mean() + doubt * deviates * impostors.std())
        return cls(tuple(np.maximum.accumulate(values).tolist()))

    @classmethod
    def safest(cls, candidates: Sequence[Self]) -> Self:
        """At each rate, the highest."""
        return cls(tuple(np.max([each.values for each in candidates], axis=0).tolist()))

    def relaxed(self, factor: float) -> Self:
        """The thresholds that let in `factor` times as many."""
        return type(self)(tuple(self.at(factor * rate) for rate in RATES))

    def at(self, rate: float) -> float:
        return float(np.interp(-np.log(rate), -np.log(RATES), self.values))

    def rate_of(self, threshold: float) -> float:
        """The false-accept rate that `threshold` stands for."""
        return float(np.exp(np.interp(threshold, self.values, np.log(RATES), left=0.0)))
