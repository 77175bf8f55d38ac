from pathlib import Path

import pytest
import soundfile

import sv_gmm
from sv_gmm.frontend.augment import change_speed

DEMO = Path(sv_gmm.__file__).parent / "data" / "demo"
SMALL = {"preset": "classic", "background": {"n_components": 16}, "calibration": {"held_out": 0.34}}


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
def small():
    return SMALL


@pytest.fixture(scope="session")
def classic(corpus):
    return sv_gmm.train(corpus, config=SMALL)
