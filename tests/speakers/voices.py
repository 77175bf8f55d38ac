"""The demo voices, and a small model that is not the bundled one."""

import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

import sv_gmm
from sv_gmm.cli.demo import CLIPS

LINDA, JOHN, STRANGER = (
    sorted(CLIPS.glob(f"{name}-*.flac")) for name in ("linda", "john", "stranger")
)


def write_corpus(root):
    for clip in (*LINDA, *JOHN, *STRANGER):
        folder = root / clip.stem.split("-")[0]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(clip, folder / clip.name)
    return root


@cache
def small_model():
    with TemporaryDirectory() as folder:
        settings = {"front_end": {"scale": "linear"}}
        corpus = write_corpus(Path(folder))
        return sv_gmm.train(corpus, preset="classic", n_components=8, config=settings)


def recalibrated(model, far):
    """A model that can read `model`'s voiceprints, with another default threshold."""
    calibration = replace(model.config.calibration, far=far)
    return replace(model, config=replace(model.config, calibration=calibration))


def piece(clip, start, seconds=2.0):
    samples, rate = soundfile.read(clip, dtype="float32")
    return samples[round(start * rate) : round((start + seconds) * rate)], rate


def talk(*clips, pause=1.0, seconds=None):
    """Clips as one 16-bit stream with pauses, and its rate. `seconds` shortens each."""
    parts = []
    for clip in clips:
        samples, rate = soundfile.read(clip, dtype="int16")
        parts += [
            samples[: seconds and round(seconds * rate)],
            np.zeros(int(pause * rate), "int16"),
        ]
    return np.concatenate(parts), rate


def chunked(samples, size):
    return (samples[start : start + size] for start in range(0, len(samples), size))
