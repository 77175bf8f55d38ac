import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def data_folder(name):
    """A folder of real audio under $SV_GMM_TEST_DATA (see data/README.md); skips without it."""
    root = os.environ.get("SV_GMM_TEST_DATA")
    if not root or not Path(root, name).is_dir():
        pytest.skip(f"needs $SV_GMM_TEST_DATA/{name}")
    return Path(root, name).resolve()


@pytest.fixture(scope="session")
def speech():
    return data_folder("speech")


@pytest.fixture(scope="session")
def audio_formats():
    return data_folder("audio-formats")
