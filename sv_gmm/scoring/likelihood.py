"""The classic score: the mean over frames of log p(x | speaker) - log p(x | background)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Literal

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.errors import DataError
from sv_gmm.mixture.adaptation import MapOptions, adapt
from sv_gmm.mixture.em import EmOptions, fit
from sv_gmm.mixture.parameters import exponentiate
from sv_gmm.mixture.starts import by_splitting
from sv_gmm.mixture.statistics import accumulate
from sv_gmm.parallel import thread_map
from sv_gmm.scoring.backend import Backend, Probes
from sv_gmm.scoring.evidence import Evidence
from sv_gmm.settings import check_range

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
        check_range(self, "n_components", 1, 1024)


class Llr(Backend[LlrOptions]):
    """A template is what MAP adds to the background's coefficients."""

    tests_need_frames = True

    def templates(self, voices: Sequence[Evidence]) -> Floats:
        prior = self.background
        base = prior.coefficients_about(prior.origin)
        # Unless variances adapt, the squares' coefficients do not change.
        used = prior.n_terms if self.options.variances else 1 + prior.dimension
        speakers = (adapt(prior, each.statistics_under(prior), self.options) for each in voices)
        changes = [(each.coefficients_about(prior.origin) - base)[:, :used] for each in speakers]
        return np.array(changes, np.float32).reshape(len(voices), -1)

    def probes(self, voices: Sequence[Evidence]) -> Probes:
        return Probes.of_frames([each.kept_frames() for each in voices])

    def score(self, templates: Floats, probes: Probes, wanted: Mask | None = None) -> Floats:
        scores = np.zeros((len(templates), len(probes)))
        for speakers, tests in _groups(wanted, scores.shape):
            chosen = probes.select(tests)
            changes = templates[speakers].reshape(len(speakers), self.background.n_components, -1)
            ratios = self.frame_ratios(changes, chosen.rows)
            scores[np.ix_(speakers, tests)] = chosen.averages(ratios)
        return scores

    def frame_ratios(self, changes: Floats, frames: Floats) -> Floats:
        """The log-likelihood ratio of each frame and speaker (n, m), for `changes` (m, K, T)."""
        n_components = self.background.n_components
        top = min(self.options.top or n_components, n_components)
        step = _BLOCK_ELEMENTS // (top * min(len(changes), _SPEAKERS_AT_ONCE) + n_components // 2)
        step = min(max(step, 16), _MAX_BLOCK_FRAMES)
        by_component = np.ascontiguousarray(changes.transpose(1, 2, 0))
        blocks = (frames[start : start + step] for start in range(0, len(frames), step))
        return np.concatenate(list(thread_map(partial(self._ratios, by_component, top), blocks)))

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
        sorted_terms = np.ascontiguousarray(terms[: changes.shape[1]].T)[order % len(frames)]
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        ratios = np.empty((len(frames), changes.shape[2]), np.float32)
        for first in range(0, changes.shape[2], _SPEAKERS_AT_ONCE):
            speakers = slice(first, first + _SPEAKERS_AT_ONCE)
            some = changes[..., speakers]
            gains = np.empty((len(order), some.shape[2]), np.float32)
            for change, (start, stop) in zip(some, pairwise(bounds.tolist()), strict=True):
                if start < stop:
                    np.dot(sorted_terms[start:stop], change, out=gains[start:stop])
            gains = gains.take(places.reshape(top, -1), axis=0)
            gains += log_posteriors[..., None]
            _, ratios[:, speakers] = exponentiate(gains)
        return ratios


class Independent(Backend[IndependentOptions]):
    """A template is the coefficients of the speaker's own mixture."""

    tests_need_frames = True
    speakers_need_frames = True

    @cached_property
    def template_width(self) -> int:
        return self.options.n_components * self.background.n_terms

    def templates(self, voices: Sequence[Evidence]) -> Floats:
        return np.array([self._coefficients(each.kept_frames()) for each in voices], np.float32)

    def probes(self, voices: Sequence[Evidence]) -> Probes:
        return Probes.of_frames([each.kept_frames() for each in voices])

    def score(self, templates: Floats, probes: Probes, wanted: Mask | None = None) -> Floats:
        scores = np.zeros((len(templates), len(probes)))
        for speakers, tests in _groups(wanted, scores.shape):
            chosen = probes.select(tests)
            own = templates[speakers].reshape(len(speakers), self.options.n_components, -1)
            blocks = (chosen.rows[block] for block in self.background.blocks(len(chosen.rows)))
            ratios = np.concatenate(list(thread_map(partial(self._ratios, own), blocks)))
            scores[np.ix_(speakers, tests)] = chosen.averages(ratios)
        return scores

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


def _best(log_joint: Floats, top: int) -> tuple[Integers, Floats]:
    """The `top` best components in each row of `log_joint` (n, K) and their values, (top, n)."""
    n_frames, n_components = log_joint.shape
    if top == n_components:
        return np.indices((top, n_frames), np.uint16)[0], np.ascontiguousarray(log_joint.T)
    # For the usual handful, repeated argmax is several times quicker than argpartition.
    components = np.empty((top, n_frames), np.uint16)
    values = np.empty((top, n_frames), log_joint.dtype)
    frames = np.arange(n_frames)
    for rank in range(top):
        components[rank] = best = log_joint.argmax(axis=1)
        values[rank] = log_joint[frames, best]
        log_joint[frames, best] = -np.inf
    return components, values


def _groups(wanted: Mask | None, shape: tuple[int, ...]) -> list[tuple[Integers, Mask]]:
    """The tests that meet the same speakers: their indices, and a mask of those tests."""
    if wanted is None:
        return [(np.arange(shape[0]), np.ones(shape[1], bool))]
    codes: dict[bytes, int] = {}
    groups = np.array([codes.setdefault(column.tobytes(), len(codes)) for column in wanted.T])
    masks = (groups == group for group in range(len(codes)))
    pairs = ((np.flatnonzero(wanted[:, tests.argmax()]), tests) for tests in masks)
    return [(speakers, tests) for speakers, tests in pairs if len(speakers)]
