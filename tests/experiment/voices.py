"""A small corpus made from the demo clips: each voice at several speeds passes for several."""

from functools import cache
from importlib.resources import files

import numpy as np
import soundfile
import soxr

RATE = 16_000
DEMO = files("sv_gmm") / "data" / "demo"
VOICES = [
    (name, speed) for speed in (1, 0.85, 1.15, 0.72) for name in ("linda", "john", "stranger")
]


@cache
def speech_of(speaker):
    name, speed = VOICES[speaker]
    clips = [soundfile.read(path)[0] for path in sorted(DEMO.glob(f"{name}-*.flac"))]
    return soxr.resample(np.concatenate(clips), RATE * speed, RATE)


def record(path, speaker, take, takes=4):
    """Write one of `takes` different parts of a speaker's speech."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, 0.8 * np.array_split(speech_of(speaker), takes)[take], RATE)
    return path


def write_corpus(folder, speakers=range(9)):
    for speaker in speakers:
        for take in range(4):
            record(folder / f"s{speaker}" / f"{take}.wav", speaker, take)
    return folder
