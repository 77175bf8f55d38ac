"""Error rates and costs of a detector. A trial is accepted when its score >= the threshold.

The convex-hull EER, Cllr and minCllr follow Brümmer and de Villiers, "The BOSARIS Toolkit" (2011).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from sv_gmm.arrays import Floats, Mask
from sv_gmm.errors import DataError, SettingsError
from sv_gmm.settings import suggest


@dataclass(frozen=True)
class Cost:
    """An application: the prior probability of a target and the price of each kind of error."""

    prior: float = 0.01
    miss: float = 1.0
    false_accept: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.prior < 1:
            raise SettingsError(f"the prior must lie between 0 and 1, not {self.prior}")
        for price in (self.miss, self.false_accept):
            if not 0 < price < math.inf:
                raise SettingsError(f"the cost of an error must be positive, not {price}")
        if not 1e-12 < self.miss / self.false_accept * self.prior / (1 - self.prior) < 1e12:
            raise SettingsError("this prior and these costs make one kind of error all but free")

    @property
    def threshold(self) -> float:
        """The Bayes threshold: the cheapest one for true natural-log likelihood ratios."""
        return math.log(self.false_accept * (1 - self.prior) / (self.miss * self.prior))

    def dcf(self, miss: ArrayLike, false_accept: ArrayLike) -> Floats:
        """The expected cost of these error rates. Deciding without listening costs 1."""
        odds = math.exp(self.threshold)
        return np.asarray((np.asarray(miss) + odds * np.asarray(false_accept)) / min(1.0, odds))


DEFAULT_COST = Cost()
COST_PRESETS = {
    "sre08": Cost(prior=0.01, miss=10.0),
    "sre10": Cost(prior=0.001),
    "sre16-1": Cost(prior=0.01),
    "sre16-2": Cost(prior=0.005),
    "sre18-vast": Cost(prior=0.05),
    "voxsrc": Cost(prior=0.05),
}


def cost_of(preset: str | None, **changes: float | None) -> Cost:
    """A preset, or for None the default cost, with those `changes` that are not None."""
    if preset is not None and preset.lower() not in COST_PRESETS:
        raise SettingsError(f"cost cannot be {preset!r}; {suggest(preset, COST_PRESETS)}")
    cost = DEFAULT_COST if preset is None else COST_PRESETS[preset.lower()]
    return replace(cost, **{name: value for name, value in changes.items() if value is not None})


class ErrorRates(NamedTuple):
    """The fractions of targets rejected and of nontargets accepted."""

    miss: float
    false_accept: float


@dataclass(frozen=True)
class Metrics:
    """A system's figures. Rates are fractions, costs are normalised and Cllr is in bits."""

    eer: float
    eer_threshold: float
    kaldi_eer: float
    min_dcf: float
    min_dcf_threshold: float
    act_dcf: float
    cllr: float
    min_cllr: float
    targets: int
    nontargets: int


@dataclass(frozen=True, eq=False)
class Roc:
    """The weight of targets and of nontargets at each distinct score, in rising order.

    Tied trials share an entry, so no threshold separates them and their order never matters.
    """

    scores: Floats
    targets: Floats
    nontargets: Floats

    @classmethod
    def of(cls, scores: ArrayLike, is_target: ArrayLike) -> Self:
        """Count trials, given as two arrays of shape (trials,)."""
        scores, is_target = checked(scores, is_target)
        distinct, counts = np.unique(scores, return_counts=True)
        places = np.searchsorted(distinct, np.sort(scores[is_target]))
        targets = np.bincount(places, minlength=len(distinct)).astype(np.float64)
        return cls(distinct, targets, counts - targets)

    @cached_property
    def thresholds(self) -> Floats:
        """Each score, then one threshold that rejects everything. Shape (scores + 1,)."""
        return np.append(self.scores, np.nextafter(self.scores[-1], np.inf))

    @cached_property
    def miss(self) -> Floats:
        """The miss rate at each of `thresholds`."""
        below = np.append(0.0, np.cumsum(self.targets))
        return np.asarray(below / below[-1])

    @cached_property
    def false_accept(self) -> Floats:
        """The false-accept rate at each of `thresholds`."""
        above = np.append(0.0, np.cumsum(self.nontargets[::-1]))[::-1]
        return np.asarray(above / above[0])

    @cached_property
    def hull(self) -> "Roc":
        """The convex hull: scores pooled until the share of targets rises with the score."""
        from scipy.optimize import isotonic_regression

        total = self.targets + self.nontargets
        starts = isotonic_regression(self.targets / total, weights=total).blocks[:-1]
        targets = np.add.reduceat(self.targets, starts)
        return Roc(self.scores[starts], targets, np.add.reduceat(self.nontargets, starts))

    def eer(self) -> float:
        """The error rate where the convex hull crosses miss = false accept."""
        return float(np.interp(0.0, self.hull.miss - self.hull.false_accept, self.hull.miss))

    def eer_threshold(self) -> float:
        """The threshold at which the larger of the two error rates is least."""
        return float(self.thresholds[np.argmin(np.maximum(self.miss, self.false_accept))])

    def min_dcf(self, cost: Cost) -> tuple[float, float]:
        """The least cost of any threshold, and a threshold that reaches it."""
        costs = cost.dcf(self.miss, self.false_accept)
        best = np.argmin(costs)
        return float(costs[best]), float(self.thresholds[best])

    def min_cllr(self) -> float:
        """Cllr after the best order-preserving map from scores to likelihood ratios."""
        targets, nontargets = np.diff(self.hull.miss), -np.diff(self.hull.false_accept)
        shares = np.concatenate([targets, nontargets])
        totals = np.tile(targets + nontargets, 2)
        held = shares > 0
        return float(np.sum(shares[held] * np.log2(totals[held] / shares[held])) / 2)


def evaluate(scores: ArrayLike, is_target: ArrayLike, *, cost: Cost = DEFAULT_COST) -> Metrics:
    """Measure `scores` against the truth; both have shape (trials,).

    `act_dcf` and `cllr` read the scores as natural-log likelihood ratios. The other figures
    depend only on their order.
    """
    scores, is_target = checked(scores, is_target)
    targets, nontargets = scores[is_target], scores[~is_target]
    roc = Roc.of(scores, is_target)
    min_dcf, min_dcf_threshold = roc.min_dcf(cost)
    return Metrics(
        eer=roc.eer(),
        eer_threshold=roc.eer_threshold(),
        kaldi_eer=_kaldi_eer(targets, nontargets),
        min_dcf=min_dcf,
        min_dcf_threshold=min_dcf_threshold,
        act_dcf=float(cost.dcf(*error_rates(scores, is_target, cost.threshold))),
        cllr=float(log_loss(targets).mean() + log_loss(-nontargets).mean()) / 2,
        min_cllr=roc.min_cllr(),
        targets=len(targets),
        nontargets=len(nontargets),
    )


def error_rates(scores: ArrayLike, is_target: ArrayLike, threshold: float) -> ErrorRates:
    """The miss and false-accept rates of one threshold."""
    scores, is_target = checked(scores, is_target)
    accepted = scores >= np.float64(threshold)
    return ErrorRates(float(np.mean(~accepted[is_target])), float(np.mean(accepted[~is_target])))


def threshold_at_far(nontarget_scores: ArrayLike, rate: float) -> float:
    """The lowest threshold that accepts at most the fraction `rate` of these nontargets."""
    if not 0 <= rate < 1:
        raise SettingsError(f"a false-accept rate must be at least 0 and below 1, not {rate}")
    falling = np.sort(_finite(nontarget_scores))[::-1]
    # Comparing fractions avoids the rounding in rate * n: 0.29 * 100 is below 29.
    allowed = np.count_nonzero(np.arange(1, len(falling)) / len(falling) <= rate)
    return float(np.nextafter(falling[allowed], np.inf))


def log_loss(llr: Floats) -> Floats:
    """What it costs, in bits, to give a target this log-likelihood ratio."""
    return np.asarray(np.logaddexp(0.0, -llr, dtype=np.float64) / math.log(2))


def checked(scores: ArrayLike, is_target: ArrayLike) -> tuple[Floats, Mask]:
    """Scores and labels as arrays, or a `DataError` if they cannot be evaluated."""
    values, labels = _finite(scores), np.asarray(is_target)
    if labels.shape != values.shape:
        raise DataError(f"expected {len(values)} labels, one a score, found shape {labels.shape}")
    if labels.dtype != bool and not np.isin(labels, (0, 1)).all():
        raise DataError("labels must be True or 1 for a target, False or 0 for a nontarget")
    if labels.all() or not labels.any():
        missing = "nontarget" if labels.all() else "target"
        raise DataError(f"error rates need both kinds of trial, and there is no {missing} trial")
    return values, labels.astype(bool, copy=False)


def _finite(scores: ArrayLike) -> Floats:
    values = np.asarray(scores)
    if values.dtype != np.float32:  # Kept, so that a threshold just above a score stays above it.
        values = values.astype(np.float64, copy=False)
    if values.ndim != 1 or not values.size:
        raise DataError(f"expected one score for each trial, found shape {values.shape}")
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise DataError(f"{bad} of {len(values)} scores are NaN or infinite")
    return values


def _kaldi_eer(targets: Floats, nontargets: Floats) -> float:
    """Kaldi's definition: the least miss rate k / targets not below the false-accept rate.

    It takes no hull and counts tied targets one by one, so it is usually a little higher.
    """
    rising = np.sort(targets)
    accepted = len(nontargets) - np.searchsorted(np.sort(nontargets), rising)
    crossed = accepted * len(rising) <= np.arange(len(rising)) * len(nontargets)
    crossed[-1] = True
    return int(np.argmax(crossed)) / len(rising)
