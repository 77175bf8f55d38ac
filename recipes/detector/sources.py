"""The recordings that the detector learns from, and those held out to measure it."""

import zlib

import numpy as np
import soundfile
import soxr
from synthetic import RATE

# Patterns within the folder where the Debian packages are unpacked, each under its own name.
MUSIC = (
    "asc-music/**/*.mp3",
    "asterisk-moh-opsound-wav/**/*.wav",
    "colobot-common-sounds/**/*.ogg",
    "drascula-music/**/*.ogg",
    "hyperrogue-music/**/music/*.ogg",
    "lomiri-sounds/**/ringtones/*.ogg",
    "singularity-music/**/*.ogg",
    "wesnoth-1.16-music/**/*.ogg",
)
EFFECTS = (
    "colobot-common-sounds/**/*.wav",
    "lomiri-sounds/**/notifications/*.ogg",
    "oxygen-sounds/**/*.ogg",
    "sonic-pi-samples/**/*.flac",
    "tuxpaint-stamps-default/**/animals/**/*.ogg",
    "tuxpaint-stamps-default/**/hobbies/**/*.ogg",
    "tuxpaint-stamps-default/**/household/**/*.ogg",
    "tuxpaint-stamps-default/**/vehicles/**/*.ogg",
)
UNTOUCHED_MUSIC = "nexuiz-music/**/*.ogg"  # Neither trained nor tuned on.
SPOKEN_NAMES = "tuxpaint-stamps-default/**/*_desc*.ogg"
SOUNDFONTS = "*-soundfont*/**/*.sf2"


def read(path, seconds=None, place=0.0):
    """Mono samples: all, or an excerpt from `place`, where 0 is the start and 1 the end."""
    with soundfile.SoundFile(path) as file:
        count = file.frames if seconds is None else min(file.frames, int(seconds * file.samplerate))
        file.seek(int(place * (file.frames - count)))
        samples = file.read(count, "float32", always_2d=True)
    mono = samples @ np.full(file.channels, 1 / file.channels, np.float32)
    return mono if file.samplerate == RATE else soxr.resample(mono, file.samplerate, RATE)


def listed(speech, *names):
    """The recordings that some lists name in their second column."""
    lines = [line for name in names for line in (speech / "lists" / name).read_text().splitlines()]
    return [speech / path for path in sorted({line.split()[1] for line in lines})]


def _split(paths, held_out):
    """One name in five is held out."""
    return [path for path in paths if (zlib.crc32(path.stem.encode()) % 5 == 0) == held_out]


def _matching(folder, patterns):
    paths = {path for pattern in patterns for path in folder.glob(pattern)}
    unspoken = (path for path in paths if "_desc" not in path.name and path.stem != "silence")
    return sorted(path for path in unspoken if not path.is_symlink())


def music(packages, *, held_out):
    return _split(_matching(packages, MUSIC), held_out)


def effects(packages, *, held_out):
    return _split(_matching(packages, EFFECTS), held_out)


def noises(speech, *, held_out):
    """Field recordings. The coffee shop is left out, since people talk in it."""
    paths = [*speech.glob("noise/*"), *speech.glob("ambience/*")]
    return _split(sorted(p for p in paths if p.stem not in ("CREDITS", "coffee-shop")), held_out)
