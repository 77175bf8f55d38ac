"""Fitting a calibration curve by prior-weighted logistic regression (Brümmer et al., 2007)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.model.system import ENROLMENT, TEST
from sv_gmm.parallel import distribute
from sv_gmm.progress import track
from sv_gmm.scoring.curve import Curve, Network, Ramps, columns, combine, softplus
from sv_gmm.training.samples import Sample

PRIOR = 0.1

_FOLDS = 4
_UNITS = 24
_KNOTS = np.array([-1.0, 1.0, 2.0, 3.0, 4.5, 7.0])
"""In standard deviations of the mean score."""
_DOUBT = 0.1
"""The ridge on the network's weights, times the number of speakers."""
_ITERATIONS = 150
_MAX_TRIALS = 200_000


@dataclass(frozen=True, eq=False)
class _Problem:
    """Standardised quality measures, ramps, labels and weights, with a row for each trial."""

    qualities: Floats
    ramps: Floats
    is_target: Mask
    weights: Floats
    folds: Integers
    """(2, trials): those of the enrolled and the tested speaker."""
    ridge: float


def fit_curve(
    sample: Sample, weights: Floats, scores: Sequence[str], qualities: Sequence[str], seed: int
) -> tuple[Curve, Floats]:
    """The curve, and each trial's ratio from a network that never met its enrolled speaker.

    A network partly learns its speakers, so thresholds set on its own fit would be too low. The
    curve is the mean of one network for each fold of the speakers.
    """
    rng = np.random.default_rng(seed)
    raw, inputs = columns(sample.measures, scores), columns(sample.measures, qualities)
    ramps = _ramps(raw[~sample.is_target])
    # Either side could be the enrolment, so each measure has one scale and range for both.
    twins = [qualities.index(_other_side(name)) for name in qualities]
    both = np.vstack([inputs, inputs[:, twins]])
    centre, spread = (
        both.mean(axis=0),
        np.maximum(both.std(axis=0), 0.02 * np.abs(both).mean(axis=0)),
    )
    spread = np.maximum(spread, 1e-3)
    low, high = both.min(axis=0), both.max(axis=0)
    inputs = ((inputs - centre) / spread).astype(np.float32)

    speakers, places = np.unique([sample.enrolled, sample.tested], return_inverse=True)
    folds = (rng.permutation(len(speakers)) % _FOLDS)[places].reshape(2, -1)
    whole = _Problem(
        inputs,
        ramps(raw).astype(np.float32),
        sample.is_target,
        weights,
        folds,
        _DOUBT / len(speakers),
    )
    problem = _thinned(whole, raw.mean(axis=1), rng)
    swapped = rng.random(len(problem.weights)) < 0.5
    problem.qualities[swapped] = problem.qualities[swapped][:, twins]
    tasks = range(min(_FOLDS, len(speakers)))
    networks = list(
        track(distribute(partial(_fit, problem, seed), tasks), "Calibrating", len(tasks))
    )

    unseen = np.empty(len(sample))
    for fold, network in enumerate(networks):
        own = folds[0] == fold
        unseen[own] = combine(network(inputs[own]), whole.ramps[own])
    network = Network.average(networks)
    scaled = network.hidden[:-1] / spread[:, None]
    hidden = np.vstack([scaled, network.hidden[-1] - centre @ scaled])
    curve = Curve(
        scores=tuple(scores),
        qualities=tuple(qualities),
        low=low.astype(np.float64),
        high=high.astype(np.float64),
        network=replace(network, hidden=hidden.astype(np.float64)),
        ramps=ramps,
    )
    return curve, unseen


def cross_entropy(llrs: Floats, is_target: Mask, weights: Floats) -> tuple[float, Floats]:
    """The loss, and its gradient by each ratio. Each kind of trial weighs as `PRIOR` says."""
    shares = weights * np.where(
        is_target, PRIOR / weights[is_target].sum(), (1 - PRIOR) / weights[~is_target].sum()
    )
    odds = llrs + float(np.log(PRIOR / (1 - PRIOR)))
    loss = shares @ softplus(np.where(is_target, -odds, odds))
    return float(loss), shares * (_logistic(odds) - is_target)


def _other_side(name: str) -> str:
    if name.startswith(TEST):
        return ENROLMENT + name.removeprefix(TEST)
    return TEST + name.removeprefix(ENROLMENT) if name.startswith(ENROLMENT) else name


def _ramps(impostors: Floats) -> Ramps:
    """Each score in its impostors' standard deviations, and stretches of the mean of those."""
    scales = 1 / np.maximum(impostors.std(axis=0, dtype=np.float64), 1e-9)
    mean = impostors @ scales
    weights = scales / max(float(mean.std()), 1e-9)
    knots = _KNOTS + impostors.mean(axis=0) @ weights
    count = len(knots) - 1
    stretches = Ramps(
        weights=np.outer(weights, np.ones(count)),
        low=knots[:-1],
        high=knots[1:],
        softness=np.full(count, 0.3),
        base=np.zeros(count),
    )
    own = Ramps.straight(np.diag(scales))
    return Ramps.join([replace(own, base=own.base - impostors.mean(axis=0) * scales), stretches])


def _thinned(problem: _Problem, scores: Floats, rng: np.random.Generator) -> _Problem:
    """Fewer of the many easy impostors, with those kept weighing as much as all did."""
    hardness = np.where(
        problem.is_target, 1, (scores.argsort().argsort() / len(scores)) ** 3 + 0.03
    )
    chances = hardness * problem.weights / problem.weights.mean()
    chances = np.minimum(chances * _MAX_TRIALS / chances.sum(), 1)
    kept = rng.random(len(scores)) < chances
    return _Problem(
        problem.qualities[kept],
        problem.ramps[kept],
        problem.is_target[kept],
        problem.weights[kept] / chances[kept],
        problem.folds[:, kept],
        problem.ridge,
    )


def _fit(problem: _Problem, seed: int, fold: int) -> Network:
    from scipy.optimize import minimize

    used = (problem.folds != fold).all(axis=0)
    if len(np.unique(problem.is_target[used])) < 2:  # Two speakers cannot spare one.
        used[:] = True
    inputs, ramps = problem.qualities[used], problem.ramps[used]
    is_target, weights = problem.is_target[used], problem.weights[used]
    shapes = (inputs.shape[1] + 1, _UNITS), (_UNITS + 1, 1 + ramps.shape[1])

    def unpack(values: Floats) -> Network:
        hidden, output = np.split(values.astype(np.float32), [shapes[0][0] * _UNITS])
        return Network(hidden=hidden.reshape(shapes[0]), output=output.reshape(shapes[1]))

    def objective(values: Floats) -> tuple[float, Floats]:
        network = unpack(values)
        units = network.units(inputs)
        outputs = units @ network.output[:-1] + network.output[-1]
        loss, d_llrs = cross_entropy(combine(outputs, ramps), is_target, weights)
        d_outputs = np.column_stack(
            [np.ones(len(ramps), np.float32), _logistic(outputs[:, 1:]) * ramps]
        )
        d_outputs *= d_llrs.astype(np.float32)[:, None]
        d_units = (d_outputs @ network.output[:-1].T) * (units > 0)
        parts = inputs.T @ d_units, d_units.sum(axis=0), units.T @ d_outputs, d_outputs.sum(axis=0)
        change = ridges * (values - rest)
        return loss + float(change @ (values - rest)) / 2, np.concatenate(parts, axis=None) + change

    hidden, output = np.zeros(shapes[0]), np.zeros(shapes[1])
    output[-1] = [-3, *[-1.5] * ramps.shape[1]]
    rest = np.concatenate([hidden, output], axis=None)
    ridges = np.full(len(rest), problem.ridge)
    ridges[-shapes[1][1] :] /= 10  # Few speakers should still set the offset and the slopes.
    start = rest + np.random.default_rng([seed, fold]).normal(0, 0.05, len(rest))
    found = minimize(
        objective, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}
    )
    return unpack(found.x)


def _logistic(values: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(values / 2)
