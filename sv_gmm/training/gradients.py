"""The learnt embedding's loss, and its gradient by the chain rule.

frames -> rotation -> posteriors -> Baum-Welch statistics -> saturated shifts of the means
       -> unit length -> projection -> unit length -> additive-margin softmax (Wang et al., 2018)
"""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.mixture.parameters import Mixture, exponentiate
from sv_gmm.scoring.algebra import flat, lengths
from sv_gmm.scoring.embedding import SaturatedShifts

T = TypeVar("T")

_SCALE = 30.0
_CHUNK_FRAMES = 1536  # So that a chunk's posteriors stay in the cache.


class Parameters(NamedTuple, Generic[T]):
    """What is learnt, or something for each part of it, such as its gradient."""

    rotation: T  # (D, D)
    log_weights: T  # (K,)
    means: T  # (K, D)
    log_deviations: T  # (K, D)
    axes: T  # (size, K * D)
    bias: T  # (size,)
    voices: T  # (voices, size) Where each training voice's embeddings should point.


@dataclass(frozen=True, eq=False)
class _Chunk:
    """A few pieces on their way through the mixture. Frames are columns."""

    frames: Floats  # (pieces * length, D)
    terms: Floats  # (1 + 2 D, pieces * length)
    posteriors: Floats  # (K, pieces * length)
    count: int

    def by_piece(self, columns: Floats) -> Floats:
        """(rows, pieces * length) as a view (pieces, rows, length)."""
        return columns.reshape(len(columns), self.count, -1).swapaxes(0, 1)

    @property
    def linear_terms(self) -> Floats:
        return self.by_piece(self.terms[: 1 + self.frames.shape[1]])


def mixture_of(parameters: Parameters[Floats]) -> Mixture:
    weights = np.exp(parameters.log_weights.astype(np.float64))
    variances = np.exp(2 * parameters.log_deviations.astype(np.float64))
    return Mixture(weights / weights.sum(), parameters.means.astype(np.float64), variances)


def loss_and_gradient(
    parameters: Parameters[Floats],
    embedder: SaturatedShifts,
    pieces: Floats,
    voices: Integers,
    kept: Floats,
    margin: float,
) -> tuple[float, Parameters[Floats]]:
    """For `pieces` (n, length, D) of `voices`. `kept` (n, K, 1) is 0 for components dropped out."""
    means, deviations = parameters.means, np.exp(parameters.log_deviations)
    coefficients = mixture_of(parameters).coefficients_about(np.zeros(means.shape[1]))
    coefficients = coefficients.astype(pieces.dtype)
    step = max(1, _CHUNK_FRAMES // pieces.shape[1])
    parts = [slice(start, start + step) for start in range(0, len(pieces), step)]
    chunks = [_align(pieces[part], parameters.rotation, coefficients) for part in parts]
    moments = np.concatenate([c.by_piece(c.posteriors) @ c.linear_terms.mT for c in chunks])
    occupancy, pooled = moments[..., :1], moments[..., :1] + embedder.relevance
    shifts = (moments[..., 1:] - occupancy * means) / (deviations * pooled)
    scales = embedder.scales(shifts)
    saturated = shifts * scales
    supervectors = _Unit(flat(saturated * kept))
    embeddings = _Unit(supervectors.rows @ parameters.axes.T + parameters.bias)
    targets = _Unit(parameters.voices)
    loss, d_cosines = _margin_softmax(embeddings.rows @ targets.rows.T, voices, margin)

    d_embeddings = embeddings.back(d_cosines @ targets.rows)
    d_shifts = supervectors.back(d_embeddings @ parameters.axes).reshape(shifts.shape) * kept
    d_shifts -= saturated * np.vecdot(d_shifts, saturated)[..., None]
    d_shifts *= scales
    d_first = d_shifts / (deviations * pooled)
    d_occupancy = -np.vecdot(d_first, means) - np.vecdot(d_shifts, shifts) / pooled[..., 0]
    d_moments = np.concatenate([d_occupancy[..., None], d_first], axis=2)
    backs = [_align_back(c, d_moments[p], coefficients) for c, p in zip(chunks, parts, strict=True)]
    d_coefficients, d_rotation = (np.sum(each, axis=0) for each in zip(*backs, strict=True))

    d_constant, d_linear, d_square = np.split(d_coefficients, [1, 1 + means.shape[1]], axis=1)
    precisions = deviations**-2
    d_log_deviations = precisions * (d_constant * means**2 - 2 * d_linear * means + d_square)
    return loss, Parameters(
        rotation=d_rotation,
        log_weights=d_constant[:, 0],
        means=precisions * (d_linear - d_constant * means) - (d_first * occupancy).sum(axis=0),
        log_deviations=d_log_deviations - d_constant - np.einsum("nkd,nkd->kd", d_shifts, shifts),
        axes=d_embeddings.T @ supervectors.rows,
        bias=d_embeddings.sum(axis=0),
        voices=targets.back(d_cosines.T @ embeddings.rows),
    )


class _Unit:
    """Rows scaled to length one, and the way back for a gradient."""

    def __init__(self, rows: Floats) -> None:
        self._scales = 1 / lengths(rows)[:, None]
        self.rows = rows * self._scales

    def back(self, gradient: Floats) -> Floats:
        gradient -= self.rows * np.vecdot(gradient, self.rows)[:, None]
        return np.multiply(gradient, self._scales, out=gradient)


def _margin_softmax(cosines: Floats, voices: Integers, margin: float) -> tuple[float, Floats]:
    own = voices, np.arange(len(voices))
    logits = _SCALE * cosines.T
    logits[own] -= _SCALE * margin
    right = logits[own]
    totals, log_totals = exponentiate(logits)
    logits /= totals
    logits[own] -= 1
    return float((log_totals - right).mean()), logits.T * (_SCALE / len(voices))


def _align(pieces: Floats, rotation: Floats, coefficients: Floats) -> _Chunk:
    frames, dimension = pieces.reshape(-1, len(rotation)), len(rotation)
    terms = np.ones((1 + 2 * dimension, len(frames)), frames.dtype)
    np.square(np.matmul(rotation.T, frames.T, out=terms[1 : 1 + dimension]), out=terms[-dimension:])
    posteriors = coefficients @ terms
    posteriors *= 1 / exponentiate(posteriors, negligible=30)[0]
    return _Chunk(frames, terms, posteriors, len(pieces))


def _align_back(chunk: _Chunk, d_moments: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """The gradients of the coefficients and of the rotation."""
    dimension, posteriors = chunk.frames.shape[1], chunk.posteriors
    d_joint = np.empty_like(posteriors)
    np.matmul(d_moments, chunk.linear_terms, out=chunk.by_piece(d_joint))
    d_joint -= np.einsum("kn,kn->n", d_joint, posteriors)
    d_joint *= posteriors
    d_terms = coefficients.T @ d_joint
    d_rotated = d_terms[1 : 1 + dimension]
    d_rotated += 2 * chunk.terms[1 : 1 + dimension] * d_terms[-dimension:]
    chunk.by_piece(d_rotated)[...] += d_moments[..., 1:].mT @ chunk.by_piece(posteriors)
    return d_joint @ chunk.terms.T, (d_rotated @ chunk.frames).T
