"""Which things a chain of links joins."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sv_gmm.arrays import Integers


def linked(count: int, pairs: ArrayLike) -> Integers:
    """A label for each of `count` things, equal where a chain of `pairs` (n, 2) joins them."""
    ends = np.asarray(pairs, int).reshape(-1, 2).T
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1])
