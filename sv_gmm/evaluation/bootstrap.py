"""Confidence intervals that resample speakers, because one speaker's trials are not independent.

A draw takes the speakers with replacement. A trial within one speaker then counts as often as
that speaker was drawn, and a trial between two counts the product of their two counts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from sv_gmm.arrays import Floats, Integers, Mask, Rng
from sv_gmm.corpus.types import Trials
from sv_gmm.errors import DataError, SettingsError
from sv_gmm.evaluation.metrics import DEFAULT_COST, Cost, Roc, checked, log_loss
from sv_gmm.evaluation.speakers import TrialSpeakers
from sv_gmm.parallel import thread_map
from sv_gmm.progress import track

FIGURES = ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr")
MIN_SPEAKERS = 5
MIN_RESAMPLES, MAX_RESAMPLES = 100, 100_000
_WEIGHTS_PER_PASS = 1 << 22
_MAX_DRAWS_PER_PASS = 16


class TooFewSpeakersError(DataError):
    """So few speakers give an interval no meaning."""


class Interval(NamedTuple):
    """The middle 95% of a figure's resampled values."""

    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Each system's figures on the same draws of speakers, shape (draws, len(FIGURES))."""

    draws: Mapping[str, Floats]

    def intervals(self, system: str) -> dict[str, Interval]:
        """The interval of each figure."""
        return _intervals(self.draws[system])

    def difference(self, system: str, baseline: str) -> dict[str, Interval]:
        """The paired interval of each figure of `system` minus that of `baseline`."""
        return _intervals(self.draws[system] - self.draws[baseline])


def bootstrap(
    trials: Trials,
    systems: Mapping[str, Floats],
    *,
    cost: Cost = DEFAULT_COST,
    resamples: int = 1000,
    seed: int = 0,
) -> Bootstrap:
    """Resample the figures of systems that each scored all of `trials`."""
    if not MIN_RESAMPLES <= resamples <= MAX_RESAMPLES:
        raise SettingsError(
            f"resamples must be from {MIN_RESAMPLES} to {MAX_RESAMPLES}, not {resamples}"
        )
    speakers, is_target = TrialSpeakers.of(trials), trials.labels()
    if (found := len(np.unique(speakers.model[is_target]))) < MIN_SPEAKERS:
        raise TooFewSpeakersError(
            f"intervals need target trials of at least {MIN_SPEAKERS} speakers, found {found}"
        )
    size = len(speakers.names)
    codes, pair = np.unique(
        speakers.model.astype(np.int64) * size + speakers.test, return_inverse=True
    )
    first, second = np.divmod(codes, size)
    tallies = [_Tally(*checked(scores, is_target), pair, cost) for scores in systems.values()]

    def weigh(rngs: Sequence[Rng]) -> Floats:
        """How often each pair counts in one draw from each generator, shape (pairs, draws)."""
        drawn = [np.bincount(rng.integers(size, size=size), minlength=size) for rng in rngs]
        counts = np.column_stack(drawn).astype(np.float32)
        weights = counts.take(second, axis=0)
        weights[first == second] = 1
        weights *= counts.take(first, axis=0)
        return weights

    def draw(numbers: range) -> Floats:
        rngs = [np.random.default_rng([seed, number]) for number in numbers]
        weights = weigh(rngs)
        while (again := np.flatnonzero(~tallies[0].has_both_kinds(weights))).size:
            weights[:, again] = weigh([rngs[place] for place in again])
        return np.stack([tally.figures(weights) for tally in tallies], axis=1)

    # Reading the trials costs more than the sums, so each pass over them serves several draws.
    step = min(max(_WEIGHTS_PER_PASS // len(codes), 1), _MAX_DRAWS_PER_PASS)
    passes = [range(resamples)[start : start + step] for start in range(0, resamples, step)]
    draws = np.concatenate(list(track(thread_map(draw, passes), "Resampling", len(passes))))
    return Bootstrap({name: draws[:, place] for place, name in enumerate(systems)})


class _Tally:
    """One system's trials, summed by pair of speakers so that a draw is a few matrix products."""

    def __init__(self, scores: Floats, is_target: Mask, pair: Integers, cost: Cost) -> None:
        # Only the order of targets among nontargets matters, so each gap between targets is a bin.
        marks = np.unique(scores[is_target])
        below = np.searchsorted(marks, scores)
        bins = 2 * below + (marks.take(below, mode="clip") == scores)
        wrong = (scores >= np.float64(cost.threshold)) != is_target
        loss = log_loss(np.where(is_target, scores, -scores))
        shape = (2 * len(marks) + 1, int(pair.max()) + 1)
        self._cost = cost
        self._counts, sums = [], []
        for kind in (is_target, ~is_target):
            ones = np.ones(np.count_nonzero(kind), np.float32)
            self._counts.append(csc_array((ones, (bins[kind], pair[kind])), shape=shape))
            terms = (ones, wrong[kind], loss[kind])
            sums += [np.bincount(pair[kind], each, shape[1]) for each in terms]
        self._sums = np.array(sums)
        self._kinds = self._sums[::3].astype(np.float32)

    def has_both_kinds(self, weights: Floats) -> Mask:
        return np.asarray((self._kinds @ weights > 0).all(axis=0))

    def figures(self, weights: Floats) -> Floats:
        """Shape (draws, len(FIGURES)), for `weights` of shape (pairs, draws)."""
        targets, nontargets = (
            np.array((each @ weights).T, float, order="C") for each in self._counts
        )
        totals = (self._sums @ weights).reshape(2, 3, -1)
        (miss, false_accept), losses = (totals[:, 1:] / totals[:, :1]).swapaxes(0, 1)
        eer, min_dcf, min_cllr = np.transpose(list(map(self._ranked, targets, nontargets)))
        act_dcf = self._cost.dcf(miss, false_accept)
        return np.column_stack([eer, min_dcf, act_dcf, losses.mean(axis=0), min_cllr])

    def _ranked(self, targets: Floats, nontargets: Floats) -> tuple[float, float, float]:
        held = np.flatnonzero(targets + nontargets)
        hull = Roc(held.astype(np.float64), targets[held], nontargets[held]).hull
        return hull.eer(), hull.min_dcf(self._cost)[0], hull.min_cllr()


def _intervals(draws: Floats) -> dict[str, Interval]:
    bounds = np.quantile(draws, [0.025, 0.975], axis=0).T.tolist()
    return {name: Interval(*pair) for name, pair in zip(FIGURES, bounds, strict=True)}
