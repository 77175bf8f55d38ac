"""Which few components matter to which rows, so that a pass of EM can skip the rest."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.mixture.parameters import BLAS_STEP, Mixture
from sv_gmm.parallel import thread_map

_NEAR_NATS = 2.5
"""A component is listed if it comes this close to the best one for any row of a group."""
_MAX_DRIFT = 0.7
"""In nats. Both were set on speech, to cost under 0.01 of held-out log-likelihood a frame."""
_MIN_COMPONENTS = 64
"""With fewer, a shortlist would hold most of them."""
_GROUP_ROWS = 256
_GROUPS_PER_BLOCK = 8
_CHUNK_ROWS = 256 * _GROUP_ROWS
"""Rows are grouped within runs of this many, which bounds memory and keeps reads local."""


@dataclass(frozen=True, eq=False)
class Shortlists:
    """Equal `groups` (G, n) of row numbers, each with the first `lengths` (G,) of its `lists`.

    The groups cover the first G * n rows. Any later row meets every component.
    """

    groups: Integers
    lists: Integers
    lengths: Integers

    @cached_property
    def blocks(self) -> list[tuple[Integers, Integers]]:
        """A few groups at a time: their rows, and their lists padded to one length."""
        blocks: list[tuple[Integers, Integers]] = []
        for start in range(0, len(self.groups), _GROUPS_PER_BLOCK):
            some = slice(start, start + _GROUPS_PER_BLOCK)
            length = int(self.lengths[some].max())
            lists = self.lists[some, : length + -length % BLAS_STEP]
            blocks.append((self.groups[some].ravel(), lists.astype(np.intp)))
        return blocks


def choose_shortlists(mixture: Mixture, rows: Floats) -> Shortlists:
    """Put like `rows` (n, D) in groups, and list the components that matter to each group."""
    chunks = [(np.empty((0, _GROUP_ROWS), int), np.empty((0, mixture.n_components), bool))]
    if mixture.n_components >= _MIN_COMPONENTS and mixture.shares_origin:
        whole = rows[: len(rows) - len(rows) % _GROUP_ROWS]
        choose = partial(_choose_in_chunk, mixture, _places(mixture), whole)
        chunks += thread_map(choose, range(0, len(whole), _CHUNK_ROWS))
    groups, listed = map(np.concatenate, zip(*chunks, strict=True))
    lists = np.argsort(~listed, axis=1, kind="stable")
    return Shortlists(groups, lists.astype(np.min_scalar_type(lists.shape[1])), listed.sum(axis=1))


def has_drifted(anchor: Mixture, mixture: Mixture) -> bool:
    """Whether shortlists chosen under `anchor` no longer suit `mixture`."""
    structure = anchor.structure
    spreads = structure.pack(mixture.untie(mixture.covariances))
    spreads = spreads + structure.products(mixture.means - anchor.means)
    distances = (structure.quadratic_form(anchor.untie(anchor.precisions)) * spreads).sum(axis=1)
    # Kullback-Leibler, with the change of weight: the mean gain in each component's log joint.
    gains = (distances - anchor.dimension) / 2 + mixture.log_peaks - anchor.log_peaks
    # By root mean square, one component that has leapt counts as much as many that have crept.
    return not np.hypot.reduce(gains) <= _MAX_DRIFT * np.sqrt(len(gains))


def _choose_in_chunk(
    mixture: Mixture, places: Integers, rows: Floats, start: int
) -> tuple[Integers, Mask]:
    """Groups of row numbers, and which components each lists."""
    rows, precision = rows[start : start + _CHUNK_ROWS], mixture.precision_for(rows)
    coefficients: Floats = mixture.coefficients_about(mixture.origin).T.astype(precision)

    def contenders(block: slice) -> tuple[Integers, Integers]:
        """Each row's best component, and as bits those that are near it."""
        log_joint = mixture.terms(rows[block], precision).T @ coefficients
        best = log_joint.argmax(axis=1)
        peaks = np.take_along_axis(log_joint, best[:, None], axis=1)
        return best, np.packbits(log_joint >= peaks - _NEAR_NATS, axis=1)

    found = thread_map(contenders, mixture.blocks(len(rows)))
    best, near = map(np.concatenate, zip(*found, strict=True))
    groups = np.argsort(places[best], kind="stable").reshape(-1, _GROUP_ROWS)
    bits = np.bitwise_or.reduce(near.take(groups.T, axis=0))
    listed = np.unpackbits(bits, axis=1, count=mixture.n_components).astype(bool)
    by_length = np.argsort(listed.sum(axis=1), kind="stable")  # So that little is padded.
    return start + groups[by_length], listed[by_length]


def _places(mixture: Mixture) -> Integers:
    """Each component's place on a walk that always steps to the nearest mean not yet visited.

    A group spans components with consecutive places, which then want much the same list.
    """
    points = (mixture.means - mixture.origin) / np.sqrt(mixture.weights @ mixture.variances)
    half_squares = np.square(points).sum(axis=1) / 2
    places = np.empty(len(points), np.min_scalar_type(len(points)))
    here = half_squares.argmax()
    for place in range(len(points)):
        places[here], half_squares[here] = place, np.inf
        here = (half_squares - points @ points[here]).argmin()
    return places
