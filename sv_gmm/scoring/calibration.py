"""From a trial's score and traits to a log-likelihood ratio.

Impostors who share a room and a microphone with the speaker score high. No offset can allow for
that without also shuffling the low scores, where it says nothing. So only the part of a score
that a shared room could explain is rescaled, by a gain that the trial's traits decide:

    llr = offset + slope * score + gain(traits) * (softplus(score - knee) - softplus(score - cap))
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sv_gmm.arrays import Floats, Mask
from sv_gmm.scoring.thresholds import Thresholds
from sv_gmm.settings import check_range

Measures: TypeAlias = Mapping[str, Floats]
"""A trial's "score", and its traits by name."""

_PRIOR = 0.1
_KNEE_QUANTILE = 0.95
_TRAIT_QUANTILES = (0.002, 0.998)
_LEAST_SLOPE = 0.05
"""The share of the slope that no gain can take away, so a higher score is never worse."""
_SCORE_DOUBT, _TRAIT_DOUBT, _OFFSET_DOUBT = 0.01, 0.1, 0.05
_RELAXATION_PER_SPEAKER = 0.5
_NEWTON_STEPS = 100


@dataclass(frozen=True, kw_only=True)
class CalibrationOptions:
    method: Literal["logistic", "none"] = "logistic"
    """Turn scores into log-likelihood ratios, or only set thresholds on them."""
    far: float = 0.01
    """The false-accept rate of the default threshold."""
    held_out: float = 0.1
    """The share of the speakers that is kept from training to set thresholds on."""
    rooms: int = 0
    """How many times the trials are repeated with everyone in one simulated room."""

    def __post_init__(self) -> None:
        check_range(self, "far", 1e-9, 0.5)
        check_range(self, "held_out", 0.01, 0.9)
        check_range(self, "rooms", 0, 1000)


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled trials from one kind of recording conditions."""

    measures: Measures
    is_target: Mask
    speakers: NDArray[Any]
    """Whose model each trial tests."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        names = parts[0].measures
        return cls(
            {name: np.concatenate([each.measures[name] for each in parts]) for name in names},
            np.concatenate([each.is_target for each in parts]),
            np.concatenate([each.speakers for each in parts]),
        )

    def select(self, kept: Mask) -> Self:
        measures = {name: values[kept] for name, values in self.measures.items()}
        return type(self)(measures, self.is_target[kept], self.speakers[kept])

    def closer_half(self) -> Self:
        """With only the higher half of each speaker's impostor scores.

        Half of a mixed group is of the other sex, and a real impostor seldom is.
        """
        kept = self.is_target.copy()
        for speaker in np.unique(self.speakers[~self.is_target]):
            impostors = (self.speakers == speaker) & ~self.is_target
            scores = self.measures["score"][impostors]
            kept[impostors] = scores >= np.median(scores)
        return self.select(kept)


@dataclass(frozen=True)
class Trait:
    """A trait's weight in the gain. Past the range seen in fitting, it counts as at its edge."""

    name: str
    weight: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Curve:
    """The formula above. By default it leaves the score as it is."""

    offset: float = 0.0
    slope: float = 1.0
    knee: float = 0.0
    cap: float = 0.0
    softness: float = 1.0
    gain: float = 0.0
    traits: tuple[Trait, ...] = field(default=())

    def apply(self, measures: Measures) -> Floats:
        terms = (
            each.weight * measures[each.name].clip(each.low, each.high) for each in self.traits
        )
        gain = np.maximum(self.gain + sum(terms), (_LEAST_SLOPE - 1) * self.slope)
        score = measures["score"].astype(np.float64)
        return np.asarray(self.offset + self.slope * score + gain * self._excess(score))

    def _excess(self, score: Floats) -> Floats:
        low, high = (np.logaddexp(0, (score - at) / self.softness) for at in (self.knee, self.cap))
        return np.asarray(self.softness * (low - high))

    @classmethod
    def fit(cls, samples: Sequence[Sample]) -> Self:
        """Logistic regression (Brümmer et al., 2007), with every sample counting alike."""
        impostors = [each.measures["score"][~each.is_target] for each in samples]
        easiest = min(impostors, key=lambda scores: np.quantile(scores, _KNEE_QUANTILE))
        knee, softness = np.quantile(easiest, _KNEE_QUANTILE), max(easiest.std() / 2, 1e-6)
        cap = max(knee + 4 * softness, *(np.quantile(each, _KNEE_QUANTILE) for each in impostors))
        curve = cls(knee=float(knee), cap=float(cap), softness=float(softness))

        pooled = Sample.join(samples)
        score = pooled.measures["score"]
        names = [name for name in pooled.measures if name != "score"]
        values = np.column_stack([pooled.measures[name] for name in names])
        lows, highs = np.quantile(values, _TRAIT_QUANTILES, axis=0)
        values = values.clip(lows, highs)
        centres = values.mean(axis=0)
        # A trait that hardly varied here must not get a weight that is huge elsewhere.
        spreads = np.maximum(values.std(axis=0), 1e-3)
        unit, excess = max(score.std(), 1e-6), curve._excess(score)
        gains = np.column_stack([np.ones(len(score)), (values - centres) / spreads])
        design = np.column_stack(
            [np.ones(len(score)), score / unit, gains * excess[:, None] / unit]
        )

        # Trials are far from independent: each speaker counts as about one observation.
        doubts = np.array([0.0, _SCORE_DOUBT, *[_TRAIT_DOUBT] * gains.shape[1]])
        ridge = doubts / sum(len(np.unique(each.speakers)) for each in samples)
        shares = np.concatenate([_shares(each.is_target) / len(samples) for each in samples])
        regress = partial(_logistic_regression, pooled.is_target, shares)
        # The gain must not take over from the slope, or low scores would lose their order.
        least = max(regress(design[:, :2], ridge[:2])[1] / 2, 1e-3)
        offset, *solution = regress(design, ridge)
        if solution[0] < least:
            others = np.delete(design, 1, axis=1), np.delete(ridge, 1)
            offset, *solution = np.insert(regress(*others, least * design[:, 1]), 1, least)
        slope, gain, *weights = np.array(solution) / unit
        weights = weights / spreads
        rows = zip(names, weights.tolist(), lows.tolist(), highs.tolist(), strict=True)
        return replace(
            curve,
            offset=float(offset),
            slope=float(slope),
            gain=float(gain - weights @ centres),
            traits=tuple(Trait(*row) for row in rows),
        )


@dataclass(frozen=True)
class Calibration:
    curve: Curve
    thresholds: Thresholds
    trained: Thresholds
    """The thresholds that training set, however often they have moved since."""

    @classmethod
    def fit(cls, samples: Sequence[Sample], options: CalibrationOptions) -> Self:
        """One curve for all samples, and thresholds that hold on the hardest."""
        curve = Curve.fit(samples) if options.method == "logistic" else Curve()
        impostors = (curve.apply(each.measures)[~each.is_target] for each in samples)
        thresholds = Thresholds.safest([Thresholds.of(each) for each in impostors])
        return cls(curve, thresholds, thresholds)

    def moved_to(self, sample: Sample, options: CalibrationOptions) -> Self:
        """For the conditions of `sample`, which has too few speakers to refit the whole curve."""
        curve, n_speakers = self.curve, len(np.unique(sample.speakers))
        if options.method == "logistic":
            ridge, ones = np.array([_OFFSET_DOUBT / n_speakers]), np.ones((len(sample.speakers), 1))
            llrs, shares = curve.apply(sample.measures), _shares(sample.is_target)
            (shift,) = _logistic_regression(sample.is_target, shares, ones, ridge, llrs)
            curve = replace(curve, offset=curve.offset + float(shift))
        close = sample.closer_half()
        measured = Thresholds.of(curve.apply(close.measures)[~close.is_target])
        # A few people may happen to sound unlike each other, so they can relax it only so far.
        least = self.trained.relaxed(_RELAXATION_PER_SPEAKER * n_speakers)
        return replace(self, curve=curve, thresholds=Thresholds.safest([measured, least]))


def _logistic_regression(
    is_target: Mask, shares: Floats, design: Floats, ridge: Floats, base: Floats | float = 0.0
) -> Floats:
    """Weights that make `base + design @ weights` log-likelihood ratios, by Newton's method."""
    prior_odds = base + np.log(_PRIOR / (1 - _PRIOR))
    weights = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        posterior = 0.5 + 0.5 * np.tanh((design @ weights + prior_odds) / 2)
        gradient = design.T @ (shares * (posterior - is_target)) + ridge * weights
        curvature = (design.T * (shares * posterior * (1 - posterior))) @ design
        step = np.linalg.solve(curvature + np.diag(ridge + 1e-12), gradient)
        weights -= step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    return weights


def _shares(is_target: Mask) -> Floats:
    n_targets = np.count_nonzero(is_target)
    return np.where(is_target, _PRIOR / n_targets, (1 - _PRIOR) / (len(is_target) - n_targets))
