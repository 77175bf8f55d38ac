"""The classic score: the mean over frames of log p(x | speaker) - log p(x | background)."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.errors import DataError
from sv_gmm.mixture.adaptation import MapOptions, adapt
from sv_gmm.mixture.em import EmOptions, fit
from sv_gmm.mixture.parameters import Mixture, exponentiate
from sv_gmm.mixture.starts import by_splitting
from sv_gmm.mixture.statistics import Statistics, accumulate
from sv_gmm.parallel import thread_map
from sv_gmm.settings import check_range

MAX_OWN_COMPONENTS = 1024

_BLOCK_ELEMENTS = 1 << 21
_MAX_BLOCK_FRAMES = 8192
_SPEAKERS_AT_ONCE = 128
_SPEAKER_EM = EmOptions(variance_floor=0.05)


@dataclass(frozen=True, kw_only=True)
class LlrOptions(MapOptions):
    """MAP-adapted speaker models."""

    kind: Literal["llr"] = "llr"
    top: int = 5
    """Score each frame on its best components under the background model; 0 for all."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "top", 0)


@dataclass(frozen=True, kw_only=True)
class IndependentOptions:
    """A mixture trained from nothing for each speaker."""

    kind: Literal["independent"] = "independent"
    n_components: int = 16

    def __post_init__(self) -> None:
        check_range(self, "n_components", 1, MAX_OWN_COMPONENTS)


@dataclass(frozen=True, eq=False)
class Frames:
    """The frames of several recordings. Recording i is the next `lengths[i]` of `rows`."""

    rows: Floats
    lengths: Integers

    @classmethod
    def of(cls, recordings: Sequence[Floats]) -> Self:
        return cls(np.concatenate(recordings), np.array([len(each) for each in recordings]))

    def __len__(self) -> int:
        return len(self.lengths)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            np.vstack([self.rows, other.rows]), np.append(self.lengths, other.lengths)
        )

    def select(self, chosen: Integers) -> Self:
        lengths = self.lengths[chosen]
        spans = zip(self._starts[chosen].tolist(), lengths.tolist(), strict=True)
        return self.of([self.rows[start : start + length] for start, length in spans])

    def averages(self, values: Floats) -> Floats:
        """Each recording's mean of `values` (rows, m), as (m, recordings)."""
        return np.add.reduceat(values, self._starts, dtype=np.float64).T / self.lengths

    @cached_property
    def _starts(self) -> Integers:
        return np.asarray(np.cumsum(self.lengths) - self.lengths)


@dataclass(frozen=True, eq=False)
class Llr:
    """A speaker model is what MAP adds to the background's coefficients."""

    options: LlrOptions
    background: Mixture

    def summarise(self, frames: Floats) -> Statistics:
        return accumulate(self.background, frames, second_order=self.options.variances)

    def statistics(self, voice: Statistics) -> Statistics:
        return voice

    def speakers(self, voices: Sequence[Statistics]) -> Floats:
        prior = self.background
        base = prior.coefficients_about(prior.origin)
        # Unless variances adapt, the squares' coefficients do not change.
        used = prior.n_terms if self.options.variances else 1 + prior.dimension
        speakers = (adapt(prior, each, self.options) for each in voices)
        changes = [(each.coefficients_about(prior.origin) - base)[:, :used] for each in speakers]
        return np.array(changes, np.float32).reshape(len(voices), -1)

    def score(self, speakers: Floats, tests: Frames, wanted: Mask | None = None) -> Floats:
        """Scores as (speakers, tests). Those outside `wanted` may be left at zero."""
        return _mean_ratios(
            self.frame_ratios, self.background.n_components, speakers, tests, wanted
        )

    def frame_ratios(self, changes: Floats, frames: Floats) -> Floats:
        """The log-likelihood ratio of each frame and speaker (n, m), for `changes` (m, K, T)."""
        n_components = self.background.n_components
        top = min(self.options.top or n_components, n_components)
        step = _BLOCK_ELEMENTS // (top * min(len(changes), _SPEAKERS_AT_ONCE) + n_components // 2)
        step = min(max(step, 16), _MAX_BLOCK_FRAMES)
        blocks = np.array_split(frames, max(1, round(len(frames) / step)))
        ratios = partial(self._ratios, changes.transpose(1, 2, 0), top)
        return np.concatenate(list(thread_map(ratios, blocks)))

    @cached_property
    def _background_coefficients(self) -> Floats:
        return self.background.coefficients_about(self.background.origin).T.astype(np.float32)

    def _ratios(self, changes: Floats, top: int, frames: Floats) -> Floats:
        background = self.background
        terms = background.terms(frames)
        components, log_joint = _best(terms.T @ self._background_coefficients, top)
        log_posteriors = log_joint - exponentiate(log_joint.copy())[1]
        # Sorted by component, each component's frames meet all speakers in one product.
        order = np.argsort(components, axis=None, kind="stable")
        bounds = np.searchsorted(components.ravel()[order], np.arange(background.n_components + 1))
        sorted_terms = terms[: changes.shape[1]].T.copy().take(order % len(frames), axis=0)
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        ratios = np.empty((len(frames), changes.shape[2]), np.float32)
        for first in range(0, changes.shape[2], _SPEAKERS_AT_ONCE):
            speakers = slice(first, first + _SPEAKERS_AT_ONCE)
            some = changes[..., speakers]
            gains = np.empty((len(order), some.shape[2]), np.float32)
            for change, (start, stop) in zip(some, pairwise(bounds.tolist()), strict=True):
                if start < stop:
                    np.matmul(sorted_terms[start:stop], change, out=gains[start:stop])
            gains = gains.take(places.reshape(top, -1), axis=0)
            gains += log_posteriors[..., None]
            _, ratios[:, speakers] = exponentiate(gains)
        return ratios


@dataclass(frozen=True, eq=False)
class Independent:
    """A speaker model is the coefficients of the speaker's own mixture."""

    options: IndependentOptions
    background: Mixture

    def summarise(self, frames: Floats) -> Frames:
        return Frames.of([frames])

    def statistics(self, voice: Frames) -> Statistics:
        return accumulate(self.background, voice.rows, second_order=False)

    def speakers(self, voices: Sequence[Frames]) -> Floats:
        return np.array([self._coefficients(each.rows) for each in voices], np.float32)

    def score(self, speakers: Floats, tests: Frames, wanted: Mask | None = None) -> Floats:
        return _mean_ratios(self.frame_ratios, self.options.n_components, speakers, tests, wanted)

    def frame_ratios(self, speakers: Floats, frames: Floats) -> Floats:
        blocks = (frames[block] for block in self.background.blocks(len(frames)))
        return np.concatenate(list(thread_map(partial(self._ratios, speakers), blocks)))

    def _ratios(self, speakers: Floats, frames: Floats) -> Floats:
        terms = self.background.terms(frames)
        _, background = exponentiate(self.background.log_joint(terms))
        return np.column_stack([exponentiate(own @ terms)[1] - background for own in speakers])

    def _coefficients(self, frames: Floats) -> Floats:
        n_components = self.options.n_components
        if len(frames) < n_components:
            raise DataError(
                f"{len(frames)} frames of speech are fewer than a speaker's {n_components} "
                "components; enrol more speech"
            )
        # In a fixed order, so that the order of enrolment cannot change even the rounding.
        frames = frames[np.lexsort(frames.T[:2])]
        start = by_splitting(frames, n_components, _SPEAKER_EM, np.random.default_rng(0))
        mixture = fit(start, partial(accumulate, rows=frames), _SPEAKER_EM)
        return mixture.coefficients_about(self.background.origin).ravel()


def frame_scorer(
    options: LlrOptions | IndependentOptions, background: Mixture
) -> Llr | Independent:
    if isinstance(options, LlrOptions):
        return Llr(options, background)
    return Independent(options, background)


def _mean_ratios(
    frame_ratios: Callable[[Floats, Floats], Floats],
    n_components: int,
    speakers: Floats,
    tests: Frames,
    wanted: Mask | None,
) -> Floats:
    scores = np.zeros((len(speakers), len(tests)))

    def score(task: tuple[Integers, Integers]) -> None:
        rows, columns = task
        chosen, models = tests.select(columns), speakers[rows].reshape(len(rows), n_components, -1)
        scores[np.ix_(rows, columns)] = chosen.averages(frame_ratios(models, chosen.rows))

    list(thread_map(score, _tasks(wanted, len(speakers), tests.lengths)))
    return scores


def _best(log_joint: Floats, top: int) -> tuple[Integers, Floats]:
    """The `top` best components in each row of `log_joint` (n, K) and their values, (top, n)."""
    n_frames, n_components = log_joint.shape
    if top == n_components:
        return np.indices((top, n_frames), np.uint16)[0], np.ascontiguousarray(log_joint.T)
    # For the usual handful, repeated argmax is several times quicker than argpartition.
    components = np.empty((top, n_frames), np.uint16)
    values = np.empty((top, n_frames), log_joint.dtype)
    every, starts = log_joint.reshape(-1), np.arange(n_frames) * n_components
    for rank in range(top):
        components[rank] = best = log_joint.argmax(axis=1)
        best += starts
        values[rank], every[best] = every.take(best), -np.inf
    return components, values


def _tasks(
    wanted: Mask | None, n_speakers: int, lengths: Integers
) -> Iterator[tuple[Integers, Integers]]:
    """Some speakers, and about a block's worth of the tests that meet just those."""
    wanted = np.ones((n_speakers, len(lengths)), bool) if wanted is None else wanted
    groups: dict[bytes, list[int]] = {}
    for test, column in enumerate(wanted.T):
        groups.setdefault(column.tobytes(), []).append(test)
    for tests in groups.values():
        if len(speakers := np.flatnonzero(wanted[:, tests[0]])):
            count = min(math.ceil(lengths[tests].sum() / _MAX_BLOCK_FRAMES), len(tests))
            yield from ((speakers, some) for some in np.array_split(tests, count))
