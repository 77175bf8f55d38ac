"""Names for the array types in signatures."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Rng: TypeAlias = "np.random.Generator"
"""Quoted, so that deciding does not pay for importing `numpy.random`."""

# glibc hands freed memory back to the system until it has seen a block of that size freed
# (mallopt(3), M_MMAP_THRESHOLD). Faulting each temporary in again would double the time.
np.empty(16 << 20, np.uint8)
