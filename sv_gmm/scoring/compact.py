"""Storing large matrices in 8 bits with no change between saving and loading.

Training rounds such a matrix once, with `coarsen`. From then on `encode` and `decode` are exact.
"""

import numpy as np

from sv_gmm.archive import Arrays
from sv_gmm.arrays import Floats

_STEPS = ".steps"


def coarsen(rows: Floats) -> Floats:
    """Round each row to 255 levels, a power of two apart."""
    steps = _steps(rows)
    return np.asarray(np.rint(rows / steps) * steps, np.float32)


def encode(arrays: Arrays) -> Arrays:
    """`arrays`, with each coarse float32 matrix as int8 codes and the rows' steps."""
    encoded = dict(arrays)
    for key, rows in arrays.items():
        if rows.dtype == np.float32 and rows.ndim == 2 and np.array_equal(rows, coarsen(rows)):
            steps = encoded[key + _STEPS] = _steps(rows)
            encoded[key] = (rows / steps).astype(np.int8)
    return encoded


def decode(arrays: Arrays) -> Arrays:
    """Undo `encode`."""
    return {
        key: array * arrays[key + _STEPS] if array.dtype == np.int8 else array
        for key, array in arrays.items()
        if not key.endswith(_STEPS)
    }


def _steps(rows: Floats) -> Floats:
    peaks = np.abs(rows).max(axis=1, keepdims=True, initial=1e-20).astype(np.float64)
    return np.asarray(2.0 ** np.ceil(np.log2(peaks / 127)), np.float32)
