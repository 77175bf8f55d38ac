"""Speakers in a file of their own, to move between stores that share a model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

import numpy as np

from sv_gmm.archive import MAX_UNPACKED_BYTES, Arrays, read_archive, write_archive
from sv_gmm.errors import ModelError, OutputError, SpeakerError
from sv_gmm.files import PathLike
from sv_gmm.model.model import Model
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.speakers.records import Recording, Speaker, printable, speaker_name
from sv_gmm.speakers.tables import Tables

KIND = "an sv-gmm speaker file"
FORMAT_VERSION = 2
MAX_EXPORT_BYTES = MAX_UNPACKED_BYTES // 2
_DAMAGE = (ArithmeticError, AttributeError, LookupError, SpeakerError, TypeError, ValueError)

Exported: TypeAlias = dict[str, list[tuple[Recording, Voiceprint]]]


def write_speakers(path: PathLike, tables: Tables, speakers: Sequence[Speaker]) -> None:
    listed: list[dict[str, Any]] = []
    arrays: Arrays = {}
    size = 0
    for speaker in speakers:
        voiceprints = tables.voiceprints(speaker.name)
        for recording, voiceprint in zip(speaker.recordings, voiceprints, strict=True):
            own = voiceprint.arrays()
            arrays |= {f"{len(listed)}/{key}": array for key, array in own.items()}
            extra = {"speaker": speaker.name, "sketch": recording.sketch.hex(), "arrays": [*own]}
            listed.append(asdict(recording) | extra)
            size += sum(array.nbytes for array in own.values())
        if size > MAX_EXPORT_BYTES:
            raise OutputError(
                f"{path}: over the limit of {MAX_EXPORT_BYTES >> 30} GiB; "
                "export fewer speakers at a time, or copy the store"
            )
    header = {"statistics_key": tables.model.statistics_key, "recordings": listed}
    write_archive(path, KIND, FORMAT_VERSION, header, arrays, private=True)


def read_speakers(path: PathLike, model: Model) -> Exported:
    """The speakers in a file, checked to be usable with `model`."""
    header, arrays = read_archive(path, KIND, FORMAT_VERSION)
    key = model.format_1_key if header["version"] == 1 else model.statistics_key
    if key is None or header.get("statistics_key") != key:
        release = "; the bundled model has changed since 0.1.0" * (header["version"] == 1)
        raise ModelError(
            f"{path}: these speakers were enrolled with another model than the store's{release}; "
            "import them into a new store with their own model, or enrol them again"
        )
    voices: Exported = {}
    try:
        for index, entry in enumerate(header["recordings"]):
            own_arrays = {name: arrays[f"{index}/{name}"] for name in entry["arrays"]}
            with np.errstate(all="ignore"):
                voiceprint = model.voiceprint_from(own_arrays, header["version"])
                data = model.system.speakers([voiceprint]).to_bytes()
            model.system.blank_speaker.from_bytes(data)  # Raises if any shape is wrong.
            usable = np.isfinite(np.frombuffer(data, "<f4")).all()
            if not (usable and 0 < voiceprint.speech_seconds <= voiceprint.seconds < np.inf):
                raise ValueError("it holds impossible numbers")
            own = voices.setdefault(speaker_name(entry["speaker"]), [])
            own.append((_recording(entry, voiceprint), voiceprint))
    except _DAMAGE as error:
        raise ModelError(f"{path}: damaged speaker file ({error})") from error
    return voices


def _recording(entry: Mapping[str, Any], voiceprint: Voiceprint) -> Recording:
    return Recording(
        source=printable(entry["source"]),
        enrolled=printable(entry["enrolled"]),
        seconds=voiceprint.seconds,
        speech_seconds=voiceprint.speech_seconds,
        learnt=bool(entry.get("learnt")),
        sketch=bytes.fromhex(entry["sketch"]),
    )
