"""From the subsystems' scores and the recordings' traits to one log-likelihood ratio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.scoring.thresholds import Thresholds
from sv_gmm.settings import check_range

Measures: TypeAlias = Mapping[str, Floats]
"""What is known of each trial, by name. "score" is the mean of the subsystems' scores."""

_PRIOR = 0.1
_NEWTON_STEPS = 50


@dataclass(frozen=True, kw_only=True)
class CalibrationOptions:
    fusion: Literal["logistic", "mean"] = "logistic"
    """Calibrate to log-likelihood ratios, or leave the mean of the subsystems' scores as it is."""
    far: float = 0.01
    """The false-accept rate of the default threshold."""
    held_out: float = 0.2
    """The share of the speakers that is kept from training to set thresholds on."""

    def __post_init__(self) -> None:
        check_range(self, "far", 1e-9, 0.5)
        check_range(self, "held_out", 0.01, 0.9)


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled trials from one set of recording conditions."""

    measures: Measures
    is_target: Mask
    speakers: Integers
    """Whose model each trial tests."""

    @property
    def n_speakers(self) -> int:
        return len(np.unique(self.speakers))

    def closer_half(self) -> Self:
        """With only the higher half of each speaker's impostor scores.

        Half of a mixed group is of the other sex, and a real impostor seldom is.
        """
        kept = self.is_target.copy()
        for speaker in np.unique(self.speakers[~self.is_target]):
            impostors = (self.speakers == speaker) & ~self.is_target
            scores = self.measures["score"][impostors]
            kept[impostors] = scores >= np.median(scores)
        measures = {name: values[kept] for name, values in self.measures.items()}
        return type(self)(measures, self.is_target[kept], self.speakers[kept])


@dataclass(frozen=True, eq=False)
class Calibration:
    """A score is `offset` plus the weighted sum of the measures."""

    weights: Mapping[str, float]
    offset: float
    thresholds: Thresholds

    def apply(self, measures: Measures) -> Floats:
        return _weigh(self.weights, self.offset, measures)

    @classmethod
    def fit(cls, samples: Sequence[Sample], options: CalibrationOptions) -> Self:
        """Weights on all samples alike, and thresholds that hold on the hardest."""
        weights, offset = {"score": 1.0}, 0.0
        if options.fusion == "logistic":
            weights, offset = logistic_regression(samples)
        impostors = (_weigh(weights, offset, each.measures)[~each.is_target] for each in samples)
        return cls(weights, offset, Thresholds.safest([Thresholds.of(each) for each in impostors]))


def logistic_regression(samples: Sequence[Sample]) -> tuple[dict[str, float], float]:
    """Weights and an offset that give log-likelihood ratios (Brümmer et al., 2007).

    Each speaker counts as about one observation, so with few of them the weights stay small.
    """
    names = list(samples[0].measures)
    rows = np.vstack([np.column_stack([each.measures[name] for name in names]) for each in samples])
    is_target = np.concatenate([each.is_target for each in samples])
    shares = np.concatenate([_shares(each.is_target) / len(samples) for each in samples])
    centre, spread = rows.mean(axis=0), np.maximum(rows.std(axis=0), 1e-6)
    design = np.column_stack([(rows - centre) / spread, np.ones(len(rows))])
    doubts = [0.01 if name == "score" else 0.1 for name in names] + [0.0]
    ridge = np.array(doubts) / sum(each.n_speakers for each in samples)
    prior_odds = np.log(_PRIOR / (1 - _PRIOR))
    solution = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        posterior = 0.5 + 0.5 * np.tanh((design @ solution + prior_odds) / 2)
        gradient = design.T @ (shares * (posterior - is_target)) + ridge * solution
        curvature = (design.T * (shares * posterior * (1 - posterior))) @ design
        step = np.linalg.solve(curvature + np.diag(ridge + 1e-12), gradient)
        solution -= step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    weights = solution[:-1] / spread
    return dict(zip(names, weights.tolist(), strict=True)), float(solution[-1] - weights @ centre)


def _shares(is_target: Mask) -> Floats:
    n_targets = np.count_nonzero(is_target)
    return np.where(is_target, _PRIOR / n_targets, (1 - _PRIOR) / (len(is_target) - n_targets))


def _weigh(weights: Mapping[str, float], offset: float, measures: Measures) -> Floats:
    return np.asarray(offset + sum(weight * measures[name] for name, weight in weights.items()))
