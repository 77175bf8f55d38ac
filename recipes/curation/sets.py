"""The labelled clips that `figures.py` draws its folders from."""

import sys
from pathlib import Path

import soundfile

from sv_gmm.corpus.protocols import SEGMENT_SECONDS
from sv_gmm.frontend.audio import load
from sv_gmm.frontend.augment import telephone

sys.path.insert(0, str(Path(__file__).parents[1] / "bundled"))
from build import read_set, split

RATE = 16_000
NAMES = ("dev", "an4", "accent", "children", "home", "telephone", "eval")


def listed(speech, name):
    """Every recording of a set's lists, with the folder that names its speaker."""
    paths = sorted({each.path for each in read_set(speech, name).recordings()})
    depth = 1 if name in ("dev", "eval") else 0
    return {path: path.parents[depth].name for path in paths}


def home(speech, scratch):
    """Common Voice speakers who were kept from training, with each sitting cut into clips."""
    speakers = {}
    for each in split(speech)[1]:
        samples, size = load(each.audio, RATE).samples, int(SEGMENT_SECONDS * RATE)
        for start in range(0, len(samples) - size // 2, size):
            path = scratch / f"{each.speaker}-{each.audio.path.stem}-{start:07}.wav"
            soundfile.write(path, samples[start : start + size], RATE)
            speakers[path] = each.speaker
    return speakers


def by_telephone(speech, scratch):
    """Half of the dev speakers, as they sound down a line."""
    speakers = listed(speech, "dev")
    chosen = sorted(set(speakers.values()))[::2]
    copies = {}
    for path, speaker in speakers.items():
        if speaker in chosen:
            copy = scratch / f"{path.stem}.wav"
            soundfile.write(copy, telephone(load(path, RATE).samples, RATE), RATE)
            copies[copy] = speaker
    return copies


def read(speech, name, scratch):
    """The speaker of each clip. Clips that have to be made are written to `scratch`."""
    makers = {"home": home, "telephone": by_telephone}
    return makers[name](speech, scratch) if name in makers else listed(speech, name)
