"""Telling telephone-band audio from wideband audio, whatever the header says."""

import numpy as np

from sv_gmm.frontend.speech import Detection

_WIDEBAND_HZ = 5550


def is_narrowband(found: Detection, rate: int) -> bool:
    """Whether the speech ends below about 5.5 kHz. `rate` is the lowest that it passed through."""
    high = found.edges[:-1] >= _WIDEBAND_HZ
    if rate / 2 <= _WIDEBAND_HZ or not high.any():
        return True
    power = found.bands[high].sum(axis=0)
    excess = power[found.speech] - 4 * found.noise[high].sum()
    return bool(np.count_nonzero(excess > 1e-4 * found.level) < 3)
