"""Fitting a calibration curve by prior-weighted logistic regression (Brümmer et al., 2007)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.model.system import ENROLMENT, TEST
from sv_gmm.parallel import distribute
from sv_gmm.progress import track
from sv_gmm.scoring.curve import Curve, Network, Ramps, columns, combine, softplus
from sv_gmm.training.adam import Adam
from sv_gmm.training.samples import Sample

PRIOR = 0.1

_FOLDS = 4
_UNITS = 96
_MEAN_KNOTS, _OWN_KNOTS, _SOFTNESS = (-1, 1, 2, 3, 4.5, 7), (-3, 0, 1.5, 3), 0.3
"""In standard deviations of the impostors' scores."""
_JITTER = 2.0
"""Over the root of the number of speakers: the noise on the measures that hides who is who."""
_BLOCK_TRIALS = 10_000
_TARGETS, _IMPOSTORS = 192, 832
_TRIALS_PER_STEP, _STEPS = 300, (800, 5000)
_RATE, _DECAY = 4e-3, 0.1


@dataclass(frozen=True, eq=False)
class _Problem:
    """Standardised quality measures, ramps, labels and weights, with a row for each trial."""

    qualities: Floats
    ramps: Floats
    is_target: Mask
    weights: Floats
    folds: Integers
    """(2, trials): those of the enrolled and the tested speaker."""
    twins: Integers
    """For each measure, the column of the same measure of the other side."""
    n_speakers: int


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
    twins = np.array([qualities.index(_other_side(name)) for name in qualities])
    both = np.vstack([inputs, inputs[:, twins]])
    centre, spread = (
        both.mean(axis=0),
        np.maximum(both.std(axis=0), 0.02 * np.abs(both).mean(axis=0)),
    )
    spread = np.maximum(spread, 1e-3)
    low, high = both.min(axis=0), both.max(axis=0)
    inputs = np.ascontiguousarray((inputs - centre) / spread, np.float32)

    speakers, places = np.unique([sample.enrolled, sample.tested], return_inverse=True)
    folds = (rng.permutation(len(speakers)) % _FOLDS)[places].reshape(2, -1)
    problem = _Problem(
        inputs,
        _in_blocks(ramps, raw),
        sample.is_target,
        weights,
        folds,
        twins,
        len(speakers),
    )
    tasks = range(min(_FOLDS, len(speakers)))
    networks = list(
        track(distribute(partial(_fit, problem, seed), tasks), "Calibrating", len(tasks))
    )

    unseen = np.empty(len(sample))
    for fold, network in enumerate(networks):
        own = folds[0] == fold
        unseen[own] = combine(network(inputs[own]), problem.ramps[own])
    network = Network.average(networks)
    scaled = network.hidden[:-1] / spread[:, None]
    hidden = np.vstack([scaled, network.hidden[-1] - centre @ scaled])
    curve = Curve(
        scores=tuple(scores),
        qualities=tuple(qualities),
        low=low,
        high=high,
        network=replace(network, hidden=hidden),
        ramps=ramps,
    )
    return curve, unseen


def cross_entropy(llrs: Floats, is_target: Mask, doubt: float = 0) -> tuple[float, Floats]:
    """The loss, and its gradient by each ratio. Each kind of trial weighs as `PRIOR` says.

    Labels count as wrong with the chance `doubt` (Platt, 1999), so few speakers give modest ratios.
    """
    n_targets = np.count_nonzero(is_target)
    shares = np.where(is_target, PRIOR / n_targets, (1 - PRIOR) / (len(is_target) - n_targets))
    odds = llrs + float(np.log(PRIOR / (1 - PRIOR)))
    labels = np.where(is_target, 1 - doubt, doubt * PRIOR)
    return float(shares @ (softplus(odds) - labels * odds)), shares * (_logistic(odds) - labels)


def _in_blocks(ramps: Ramps, scores: Floats) -> Floats:
    blocks = np.array_split(scores, 1 + len(scores) // _BLOCK_TRIALS)
    return np.concatenate([ramps(each).astype(np.float32) for each in blocks])


def _other_side(name: str) -> str:
    if name.startswith(TEST):
        return ENROLMENT + name.removeprefix(TEST)
    return TEST + name.removeprefix(ENROLMENT) if name.startswith(ENROLMENT) else name


def _ramps(impostors: Floats) -> Ramps:
    """Each score in its impostors' standard deviations; stretches of each; and of their mean.

    A score's own stretches let it level off, so that one fooled subsystem cannot carry a trial.
    """
    scales = 1 / np.maximum(impostors.std(axis=0, dtype=np.float64), 1e-9)
    mean = scales[:, None] / max(float((impostors @ scales).std()), 1e-9)
    centre, own = impostors.mean(axis=0), Ramps.straight(np.diag(scales))
    parts = [replace(own, base=own.base - centre * scales)]
    for weights, knots in ((mean, _MEAN_KNOTS), (own.weights, _OWN_KNOTS)):
        for low, high in pairwise(knots):
            middle, ones = centre @ weights, np.ones(weights.shape[1])
            bounds = {"low": middle + low, "high": middle + high, "base": min(low, 0) * ones}
            parts.append(Ramps(weights=weights, softness=_SOFTNESS * ones, **bounds))
    return Ramps.join(parts)


def gradients(
    network: Network, inputs: Floats, ramps: Floats, is_target: Mask, doubt: float = 0
) -> tuple[float, Network]:
    """The loss on some trials, and its gradient by each of the network's weights."""
    units = network.units(inputs)
    outputs = units @ network.output[:-1] + network.output[-1]
    loss, d_llrs = cross_entropy(combine(outputs, ramps), is_target, doubt)
    d_outputs = _logistic(outputs)
    d_outputs[:, 0] = 1
    d_outputs[:, 1:] *= ramps
    d_outputs *= d_llrs[:, None]
    d_units = (d_outputs @ network.output[:-1].T) * (units > 0)
    return loss, Network(
        hidden=np.vstack([inputs.T @ d_units, d_units.sum(axis=0)]),
        output=np.vstack([units.T @ d_outputs, d_outputs.sum(axis=0)]),
    )


def _fit(problem: _Problem, seed: int, fold: int) -> Network:
    rng, same = np.random.default_rng([seed, fold]), problem.is_target
    used = (problem.folds != fold).all(axis=0)
    if same[used].all() or not same[used].any():  # Two speakers cannot spare one.
        used[:] = True
    n_steps = int(np.clip(len(same) // _TRIALS_PER_STEP, *_STEPS))

    def draw(kind: Mask, count: int) -> Integers:
        chances = problem.weights * (used & kind)
        return rng.choice(len(same), (n_steps, count), p=chances / chances.sum())

    width, n_ramps = problem.qualities.shape[1], problem.ramps.shape[1]
    network = Network(
        hidden=rng.normal(0, 0.5 / width**0.5, (width + 1, _UNITS)).astype(np.float32),
        output=rng.normal(0, 0.005, (_UNITS + 1, 1 + n_ramps)).astype(np.float32),
    )
    network.output[-1] = [-3, *[-1.5] * n_ramps]
    hidden, output = (
        Adam(each, _RATE, _DECAY, n_steps) for each in (network.hidden, network.output)
    )
    jitter = _JITTER / problem.n_speakers**0.5
    doubt = 1 / (2 * problem.n_speakers) ** 2
    noise = rng.normal(0, jitter, (16 * (_TARGETS + _IMPOSTORS), width)).astype(np.float32)
    for step, rows in enumerate(np.hstack([draw(same, _TARGETS), draw(~same, _IMPOSTORS)])):
        inputs = problem.qualities[rows]
        inputs = inputs[:, problem.twins] if step % 2 else inputs
        inputs += noise[rng.integers(len(noise) - len(rows)) :][: len(rows)]
        _, gradient = gradients(network, inputs, problem.ramps[rows], same[rows], doubt)
        hidden.step(gradient.hidden)
        output.step(gradient.output)
    return network


def _logistic(values: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(values / 2)
