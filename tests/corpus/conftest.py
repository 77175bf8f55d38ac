from itertools import count

import numpy as np
import pytest
import soundfile


@pytest.fixture
def save(tmp_path):
    """Write text under the test's folder exactly as given, and return its path."""

    def save(text, name="list.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.fixture
def record(tmp_path):
    """Write noise that differs from every other file's, and return its path."""
    seeds = count()

    def record(name, seconds=1.0, format=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(next(seeds)).integers(-99, 99, int(8000 * seconds), np.int16)
        soundfile.write(path, noise, 8000, format=format)
        return path

    return record
