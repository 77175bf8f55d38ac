"""Giving each moment of speech to the speaker whose adapted mixture fits it best.

A speaker's mixture is the background model with all its means moved by one shift, and the
components share one full covariance, learnt from the recording. With so few numbers to a speaker,
a mixture cannot learn a wrongly labelled turn by heart, as one with MAP means does. Frames keep
their alignment to the background, so each step needs only the sum of its frames' residuals.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.frontend.features import Features
from sv_gmm.mixture.parameters import exponentiate
from sv_gmm.model.system import System
from sv_gmm.scoring.algebra import scatter, whitener
from sv_gmm.scoring.backends import VectorBackend

_STEP_SECONDS = 0.1
_CHANGE_COST = 0.5
"""In nats, times the hop: neighbouring frames are far from independent."""
_PAUSE_SECONDS = 0.3
"""A change of speaker costs half after a pause this long."""
_PASSES = 2
_GENTLEST_FIRST = ("none", "energy", "mean", "mean-variance", "sliding", "warp")


@dataclass(frozen=True, eq=False)
class Steps:
    """The speech in steps of about 0.1 s. Labels, one for each step, count speakers from 0."""

    starts: Integers
    """Each step's first row of `Features.times`."""
    sizes: Integers
    sums: Floats
    """Of its frames' residuals, which have zero mean and unit covariance in the recording."""
    change_costs: Floats

    @classmethod
    def of(cls, system: System, features: Features) -> Self:
        residuals, times = _residuals(system, features), features.times
        residuals -= residuals.mean(axis=0, dtype=np.float64)
        starts = cut(features, _STEP_SECONDS, pause=_STEP_SECONDS / 2)
        sums = np.add.reduceat(residuals, starts) @ whitener(scatter(residuals).astype(np.float64))
        paused = times[starts] - times[starts - 1] > _PAUSE_SECONDS
        costs = _CHANGE_COST / features.hop_seconds / (1 + paused)
        return cls(starts, np.diff(starts, append=len(times)), sums, costs)

    def resegment(self, labels: Integers, *, fewest: int = 1) -> Integers:
        """Adapt and decode in turn. Speakers may vanish, as long as `fewest` remain."""
        for _ in range(_PASSES if labels.any() else 0):
            decoded = renumbered(viterbi(self._log_likelihoods(labels), self.change_costs))
            if decoded.max() + 1 < fewest:
                break
            labels = decoded
        return labels

    def adapted(self, labels: Integers) -> tuple[Floats, Floats]:
        """Each speaker's shift, and the map to its space, where a speaker has unit covariance."""
        counts = np.bincount(labels, self.sizes)[:, None]
        shifts = np.column_stack([np.bincount(labels, each) for each in self.sums.T]) / counts
        white = whitener(np.eye(shifts.shape[1]) - shifts.T @ (counts * shifts) / counts.sum())
        return shifts @ white, white

    def _log_likelihoods(self, labels: Integers) -> Floats:
        """(steps, speakers), less what all speakers share."""
        shifts, white = self.adapted(labels)
        likelihoods: Floats = self.sums @ (white @ shifts.T)
        likelihoods -= np.outer(self.sizes, np.vecdot(shifts, shifts) / 2)
        return likelihoods


def viterbi(log_likelihoods: Floats, change_costs: Floats) -> Integers:
    """The likeliest state at each step, where entering a step in a new state has that cost."""
    totals = log_likelihoods.copy()
    leaders, entries = [0], [-np.inf]
    for (before, now), cost in zip(pairwise(totals), change_costs[1:].tolist(), strict=True):
        leaders.append(leader := int(before.argmax()))
        entries.append(entry := before[leader] - cost)
        now += np.maximum(before, entry)
    states = np.empty(len(totals), np.intp)
    state = int(totals[-1].argmax())
    for step in reversed(range(len(totals))):
        states[step] = state
        if totals[step - 1, state] < entries[step]:
            state = leaders[step]
    return states


def cut(features: Features, seconds: float, *, pause: float) -> Integers:
    """The first rows of pieces with about `seconds` of speech, none of which spans a `pause`."""
    times = features.times
    edges = np.flatnonzero(np.diff(times, prepend=-np.inf, append=np.inf) > pause)
    counts = np.maximum(1, np.rint(np.diff(edges) * features.hop_seconds / seconds)).astype(int)
    firsts = np.concatenate([[0], counts.cumsum()])
    return np.interp(np.arange(firsts[-1]), firsts, edges).astype(np.intp)


def renumbered(labels: Integers) -> Integers:
    """Counted from 0 with no gaps, in the order in which they first appear."""
    _, firsts, index = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[index]


def _residuals(system: System, features: Features) -> Floats:
    """Each frame less what the background model expects of its sound."""
    methods = [each.front_end.normalisation for each in system.analyser.extractors]
    index = methods.index(min(methods, key=_GENTLEST_FIRST.index))
    if methods[index] in ("sliding", "warp"):  # These would blend each speaker into the next.
        return features.spoken(features.streams[index]).copy()
    # The others map the whole recording alike, which keeps the differences between speakers.
    frames, backend = features.spoken(system.frames(features, index)), system.backends[index]
    if isinstance(backend, VectorBackend) and backend.rotation is not None:
        frames = frames @ backend.rotation
    background, means = backend.background, backend.background.means.astype(np.float32)

    def expectation(log_joint: Floats) -> Floats:
        totals, _ = exponentiate(log_joint)
        return np.asarray(log_joint.T @ means / totals[:, None])

    precision = background.precision_for(frames)
    frames -= background.evaluate(frames, expectation, np.empty_like(frames), precision)
    return frames
