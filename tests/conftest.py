import os
from pathlib import Path

import pytest
import soundfile
from hypothesis import settings

import sv_gmm
from sv_gmm.frontend.augment import change_speed
from tests.configs import FUSED, SMALL
from tests.frontend.sounds import DEMO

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


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Nine speakers: each demo voice at three speeds."""
    root = tmp_path_factory.mktemp("corpus")
    for clip in DEMO.glob("*.flac"):
        samples, rate = soundfile.read(clip, dtype="float32")
        voice, number = clip.stem.split("-")
        for speed in (0.82, 1.0, 1.2):
            folder = root / f"{voice}{speed}"
            folder.mkdir(exist_ok=True)
            soundfile.write(folder / f"{number}.wav", 0.5 * change_speed(samples, speed), rate)
    return root


@pytest.fixture(scope="session")
def classic(corpus):
    return sv_gmm.train(corpus, config=SMALL)


@pytest.fixture(scope="session")
def fused(corpus):
    return sv_gmm.train(corpus, config=FUSED)
