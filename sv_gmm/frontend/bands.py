"""Weighted sums of a spectrum's bins, where each sum takes only a few neighbours."""

import numpy as np

from sv_gmm.arrays import Floats

_BANDS_PER_PRODUCT = 16


class BandSums:
    """The product with (bins, bands) weights, in parts that leave out most of their zeros."""

    def __init__(self, weights: Floats) -> None:
        self._count = weights.shape[1]
        self._parts = []
        for first in range(0, self._count, _BANDS_PER_PRODUCT):
            bands = slice(first, first + _BANDS_PER_PRODUCT)
            used = np.flatnonzero(weights[:, bands].any(axis=1))
            bins = slice(used.min(initial=len(weights)), used.max(initial=0) + 1)
            part = np.ascontiguousarray(weights[bins, bands], np.float32)
            self._parts.append((bins, bands, part))

    def __call__(self, power: Floats) -> Floats:
        """(n, bins) to (n, bands)."""
        sums = np.empty((len(power), self._count), np.float32)
        for bins, bands, weights in self._parts:
            np.matmul(power[:, bins], weights, out=sums[:, bands])
        return sums
