"""From a trial's scores and quality measures to a log-likelihood ratio.

    llr = offset(quality) + sum over j of slope_j(quality) * ramp_j(scores)

A small network gives the offset and the slopes. Slopes are positive and ramps rise, so with all
else equal a higher score is never worse. The first ramps are the scores themselves; the others are
stretches of them and of their mean, which let the curve flatten where shared conditions could
explain a score.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from sv_gmm.arrays import Floats

Measures: TypeAlias = Mapping[str, Floats]
"""Scores and quality measures by name, with a value for each trial."""

UNBOUNDED = 1e8
_BLOCK_TRIALS = 2048


@dataclass(frozen=True, eq=False, kw_only=True)
class Ramps:
    """Each is a weighted sum of the scores that rises from `base` between `low` and `high`."""

    weights: Floats
    """(scores, ramps), none negative."""
    low: Floats
    high: Floats
    softness: Floats
    base: Floats

    def __call__(self, scores: Floats) -> Floats:
        sums = scores.astype(np.float64) @ self.weights
        rise, fall = (softplus((sums - at) / self.softness) for at in (self.low, self.high))
        return np.asarray(self.base + self.softness * (rise - fall))

    @classmethod
    def straight(cls, weights: Floats) -> Self:
        ones = np.ones(weights.shape[1])
        low = -UNBOUNDED * ones
        return cls(weights=weights, low=low, high=-low, softness=ones, base=low)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        names = cls.__dataclass_fields__
        return cls(**{name: np.hstack([getattr(each, name) for each in parts]) for name in names})


@dataclass(frozen=True, eq=False, kw_only=True)
class Network:
    """One hidden layer of rectifiers. Each matrix ends with a row of biases."""

    hidden: Floats
    output: Floats

    def __call__(self, inputs: Floats) -> Floats:
        return np.asarray(self.units(inputs) @ self.output[:-1] + self.output[-1])

    def units(self, inputs: Floats) -> Floats:
        sums = inputs @ self.hidden[:-1]
        sums += self.hidden[-1]
        return np.asarray(sums.clip(0, np.inf, out=sums))

    @classmethod
    def average(cls, networks: Sequence[Self]) -> Self:
        """One wider network that gives the mean of their outputs."""
        outputs = [each.output / len(networks) for each in networks]
        biases = sum(each[-1] for each in outputs)
        return cls(
            hidden=np.hstack([each.hidden for each in networks]),
            output=np.vstack([*(each[:-1] for each in outputs), biases]),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve:
    """The formula above. `training.calibration` fits it."""

    scores: tuple[str, ...]
    qualities: tuple[str, ...]
    low: Floats
    high: Floats
    """A quality measure counts only between `low` and `high`."""
    network: Network
    ramps: Ramps

    def __call__(self, measures: Measures) -> Floats:
        scores = columns(measures, self.scores)
        qualities = columns(measures, self.qualities).clip(self.low, self.high)
        llrs = np.empty(len(scores))
        for start in range(0, len(scores), _BLOCK_TRIALS):
            block = slice(start, start + _BLOCK_TRIALS)
            llrs[block] = combine(self.network(qualities[block]), self.ramps(scores[block]))
        return llrs

    def shifted(self, shift: float) -> Self:
        output = self.network.output.copy()
        output[-1, 0] += shift
        return replace(self, network=replace(self.network, output=output))

    @classmethod
    def mean(cls, weights: Mapping[str, float]) -> Self:
        """No calibration: just the weighted mean of some scores."""
        shares = np.array([[*weights.values()]]).T / sum(weights.values())
        unit_slope = np.log(np.e - 1)
        return cls(
            scores=tuple(weights),
            qualities=(),
            low=np.empty(0),
            high=np.empty(0),
            network=Network(hidden=np.empty((1, 0)), output=np.array([[0, unit_slope]])),
            ramps=Ramps.straight(shares),
        )


def combine(outputs: Floats, ramps: Floats) -> Floats:
    """The ratio for each trial, from the network's outputs and the ramps."""
    return np.asarray(outputs[:, 0] + np.einsum("nj,nj->n", softplus(outputs[:, 1:]), ramps))


def columns(measures: Measures, names: Sequence[str]) -> Floats:
    """(trials, names)"""
    count = len(next(iter(measures.values())))
    return np.array([measures[name] for name in names]).reshape(len(names), count).T


def softplus(values: Floats) -> Floats:
    # Several times as quick as logaddexp.
    return np.asarray(values.clip(0, np.inf) + np.log1p(np.exp(-np.abs(values).clip(0, 40))))
