"""Everything measured about some systems on one list of trials."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.corpus.types import Column, Trials
from sv_gmm.errors import DataError, ListError, SettingsError
from sv_gmm.evaluation.bootstrap import Interval, TooFewSpeakersError, bootstrap
from sv_gmm.evaluation.metrics import DEFAULT_COST, Cost, Metrics, error_rates, evaluate
from sv_gmm.files import PathLike

MAX_CONDITION_VALUES = 1000
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InUse:
    """The threshold that a system decides by, and its error rates."""

    threshold: float
    miss: float
    false_accept: float


@dataclass(frozen=True, eq=False)
class Result:
    """One system's figures.

    `intervals` and `difference` go by figure; `difference` is the paired interval of this system
    minus the first. `conditions` goes by column and then value.
    """

    scores: Floats
    metrics: Metrics
    in_use: InUse | None
    intervals: Mapping[str, Interval]
    difference: Mapping[str, Interval]
    conditions: Mapping[str, Mapping[str, Metrics | None]]

    @property
    def shown_threshold(self) -> float:
        """The threshold in use or, without one, that of equal errors."""
        return self.metrics.eer_threshold if self.in_use is None else self.in_use.threshold

    def as_json(self) -> dict[str, Any]:
        """The figures as a flat object, with whichever of the other parts were measured."""
        conditions = {
            column: {value: metrics and asdict(metrics) for value, metrics in values.items()}
            for column, values in self.conditions.items()
        }
        parts = {"intervals": self.intervals, "difference": self.difference, "by": conditions}
        rates = asdict(self.in_use) if self.in_use else {}
        return asdict(self.metrics) | rates | {name: part for name, part in parts.items() if part}


@dataclass(frozen=True, eq=False)
class Assessment:
    """Results by system name, with the trials and the cost that they stand on."""

    trials: Trials
    cost: Cost
    results: Mapping[str, Result]


def assess(
    trials: Trials,
    systems: Mapping[str, Floats],
    *,
    cost: Cost = DEFAULT_COST,
    threshold: float | None = None,
    by: Sequence[str] = (),
    resamples: int = 0,
    seed: int = 0,
) -> Assessment:
    """Measure systems that each scored all of `trials`, also under each condition column in `by`.

    `threshold` is the one in use, if any.
    With `resamples` (1000 is usual) and enough speakers, add intervals and paired comparisons.
    """
    if not systems:
        raise DataError("there is no system to assess")
    if threshold is not None and not math.isfinite(threshold):
        raise SettingsError(f"the threshold must be a finite number, not {threshold}")
    metrics = {name: evaluate(own, trials.labels(), cost=cost) for name, own in systems.items()}
    conditions = {
        name: {column: by_condition(trials, own, column, cost=cost) for column in by}
        for name, own in systems.items()
    }
    draws = None
    if resamples:
        try:
            draws = bootstrap(trials, systems, cost=cost, resamples=resamples, seed=seed)
        except TooFewSpeakersError as error:
            _log.warning("%s", error)
    in_use = {
        name: InUse(float(threshold), *error_rates(own, trials.labels(), threshold))
        for name, own in systems.items()
        if threshold is not None
    }
    baseline = next(iter(systems))
    results = {
        name: Result(
            np.asarray(scores),
            metrics[name],
            in_use.get(name),
            draws.intervals(name) if draws else {},
            draws.difference(name, baseline) if draws and name != baseline else {},
            conditions[name],
        )
        for name, scores in systems.items()
    }
    return Assessment(trials, cost, results)


def by_condition(
    trials: Trials, scores: Floats, column: str, *, cost: Cost = DEFAULT_COST
) -> dict[str, Metrics | None]:
    """The figures for each value of a condition column; None where one kind of trial is absent."""
    condition = condition_column(trials, column)
    figures: dict[str, Metrics | None] = {}
    for code, value in enumerate(condition.values):
        rows = condition.index == code
        labels = trials.labels()[rows]
        has_both = labels.any() and not labels.all()
        figures[value] = evaluate(scores[rows], labels, cost=cost) if has_both else None
    return dict(sorted(figures.items()))


def condition_column(trials: Trials, column: str) -> Column:
    """A column of the key, if it is fit for a breakdown."""
    if column not in trials.conditions:
        known = ", ".join(map(repr, trials.conditions)) or "none"
        raise SettingsError(f"the trials have no condition column {column!r}; they have {known}")
    condition = trials.conditions[column]
    if len(condition.values) > MAX_CONDITION_VALUES:
        raise SettingsError(
            f"the column {column!r} has {len(condition.values)} values, "
            f"over the limit of {MAX_CONDITION_VALUES} for a breakdown"
        )
    return condition


def check_key(trials: Trials, path: PathLike) -> None:
    """Refuse trials, read from `path`, on which no error rate can be measured."""
    if trials.is_target is None:
        raise ListError(f"{path}: has no 'label' column that says target or nontarget")
    if trials.is_target.all() or not trials.is_target.any():
        raise ListError(f"{path}: error rates need both target and nontarget trials")
