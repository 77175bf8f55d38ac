import subprocess
import sys

import librosa
import numpy as np
import pytest

from sv_gmm import FrontEnd


@pytest.mark.filterwarnings("ignore:Empty filters")
@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize(("count", "low"), [(2, 0), (24, 100), (40, 20), (128, 0)])
def test_mel_filters_are_librosas(rate, count, low):
    filters = FrontEnd(sample_rate=rate, low_hz=low).filters
    filters = type(filters)(filters.framing, count, low, filters.high_hz)
    band = {"fmin": low, "fmax": filters.high_hz, "htk": True, "norm": None}
    expected = librosa.filters.mel(sr=rate, n_fft=filters.framing.n_fft, n_mels=count, **band)
    np.testing.assert_allclose(filters.mel(), expected, rtol=2**-23, atol=1e-12)


def test_a_new_filter_bank_needs_no_librosa():
    # Its import needs a writable folder for Numba's cache.
    script = "import sys, sv_gmm; sv_gmm.FrontEnd(n_filters=31).filter_bank(); print(*sys.modules)"
    assert b"librosa" not in subprocess.check_output([sys.executable, "-c", script]).split()
