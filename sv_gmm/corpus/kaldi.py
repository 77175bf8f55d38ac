"""Kaldi data directories: `wav.scp`, `utt2spk` and `segments`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from sv_gmm.corpus.fields import SPEAKER, Field, named, number
from sv_gmm.corpus.table import Table, read_table
from sv_gmm.corpus.types import Utterance
from sv_gmm.errors import ListError
from sv_gmm.files import PathLike
from sv_gmm.frontend.audio import Segment

T = TypeVar("T")
_UTTERANCE = named("utterance", "utterance utt segment")
_RECORDING = named("recording", "recording reco")
_LOCATION = named("path", "path file audio wav", ".+")
_CHANNEL = Field("channel", ("channel",), re.compile(r"\d{1,4}").fullmatch, "a number from 0")
_SEGMENT = (_UTTERANCE, _RECORDING, number("start", "start begin"), number("end", "end"))


def read_data_directory(folder: PathLike, root: PathLike | None = None) -> list[Utterance]:
    """The utterances of a data directory, with their speakers."""
    audio = read_audio_table(folder, root)
    table = read_table(Path(folder, "utt2spk"), [(_UTTERANCE, SPEAKER)])
    speakers = _by_id(table, "utterance", list(table.text["speaker"]))
    for row, name in enumerate(table.text["utterance"]):
        if name not in audio:
            raise table.error(row, f"{name!r} has no audio in wav.scp or segments")
    for name in audio:
        if name not in speakers:
            raise ListError(f"{table.path}: {name!r} has audio but no speaker")
    return [Utterance(name, speaker, audio[name]) for name, speaker in speakers.items()]


def read_audio_table(folder: PathLike, root: PathLike | None = None) -> dict[str, Segment]:
    """The audio of each utterance id in a data directory.

    Relative paths start at `root`. Without one they start at the directory if its audio is
    there, and otherwise at the working directory, as in Kaldi.
    """
    table = read_table(Path(folder, "wav.scp"), [(_RECORDING, _LOCATION)])
    locations = list(table.text["path"])
    for row, location in enumerate(locations):
        if location.endswith("|"):
            raise table.error(row, "commands are never run; save the audio and list its file")
        if location == "-" or re.search(r"\.ark:\d+$", location):
            raise table.error(row, f"{location!r} is not an audio file; save it as one")
    if root is None:
        relative = (name for name in locations if not Path(name).is_absolute())
        root = folder if any(Path(folder, name).exists() for name in relative) else Path()
    recordings = _by_id(table, "recording", [Path(root, name) for name in locations])
    if Path(folder, "segments").exists():
        return _read_segments(Path(folder, "segments"), recordings)
    return {name: Segment(path) for name, path in recordings.items()}


def _read_segments(path: Path, recordings: dict[str, Path]) -> dict[str, Segment]:
    table = read_table(path, [_SEGMENT, (*_SEGMENT, _CHANNEL)])
    excerpts = []
    for row, name in enumerate(table.text["recording"]):
        start, end = float(table.numbers["start"][row]), float(table.numbers["end"][row])
        channel = int(table.text["channel"][row]) if "channel" in table.text else None
        if name not in recordings:
            raise table.error(row, f"the recording {name!r} is not in wav.scp")
        if start < 0 or (end <= start and end != -1):  # -1 is the end of the recording.
            raise table.error(row, f"a segment cannot run from {start:g} s to {end:g} s")
        excerpts.append(Segment(recordings[name], start, None if end == -1 else end, channel))
    return _by_id(table, "utterance", excerpts)


def _by_id(table: Table, column: str, values: Sequence[T]) -> dict[str, T]:
    entries: dict[str, T] = {}
    for row, (name, value) in enumerate(zip(table.text[column], values, strict=True)):
        if entries.setdefault(name, value) != value:
            raise table.error(row, f"{name!r} is listed twice, with different values")
    return entries
