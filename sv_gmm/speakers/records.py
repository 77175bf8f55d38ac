"""What a store knows of speakers and their recordings."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Self

import numpy as np

from sv_gmm.errors import SpeakerError
from sv_gmm.frontend.features import Features
from sv_gmm.scoring.algebra import unit

MAX_NAME_LENGTH = 200

_SKETCH_SLICES = 32
_SAME_SKETCH = 0.8  # A cosine: about 0.9 for an MP3 copy, and under 0.5 for another take.
_SAME_SECONDS = 0.15  # Codecs pad the end.


@dataclass(frozen=True, kw_only=True)
class Recording:
    """An enrolled recording. `id` is the store's number for it, never used again."""

    id: int = 0
    source: str
    enrolled: str
    """When, in ISO 8601 and UTC."""
    seconds: float
    speech_seconds: float
    learnt: bool = False
    """Whether it was learnt from a confident accept, and not enrolled."""
    sketch: bytes = field(repr=False)
    """Whether each feature is above or below its mean, in each of a few slices of time."""

    @property
    def day(self) -> str:
        return self.enrolled.partition("T")[0]

    @classmethod
    def of(cls, features: Features) -> Self:
        return cls(
            source=printable(PurePath(features.name).name),
            enrolled=now().isoformat(timespec="seconds"),
            seconds=features.seconds,
            speech_seconds=features.speech_seconds,
            sketch=_sketch(features),
        )


@dataclass(frozen=True)
class Speaker:
    """An enrolled person, and their recordings from the oldest."""

    name: str
    recordings: Sequence[Recording]

    @property
    def speech_seconds(self) -> float:
        return sum(each.speech_seconds for each in self.recordings)


@dataclass(frozen=True)
class Enrolment(Speaker):
    """A speaker after an enrolment, and what that changed."""

    added: Sequence[Recording]
    repeated: Sequence[str]
    """The audio that was already there, or was given twice."""
    enough: bool
    """Whether the speaker now has enough clear speech to be recognised."""
    advice: str | None
    """What would help most: more speech, better sound or another day."""

    @property
    def is_new(self) -> bool:
        return len(self.added) == len(self.recordings)


def now() -> datetime:
    return datetime.now(UTC)


def speaker_name(text: str) -> str:
    """A name as it is stored and looked up: composed (NFC), without space at its ends."""
    if not isinstance(text, str):
        raise SpeakerError(f"a speaker's name must be text, not {type(text).__name__}")
    name = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise SpeakerError(f"a speaker's name must have 1 to {MAX_NAME_LENGTH} characters")
    if name != printable(name):
        raise SpeakerError(f"{name!r}: a name cannot hold control characters or undecodable bytes")
    return name


def printable(text: str) -> str:
    """`text` with a question mark for whatever would break a line, a terminal or UTF-8."""
    unsafe = ("Cc", "Cs", "Zl", "Zp")
    return "".join("?" if unicodedata.category(each) in unsafe else each for each in text)


def fresh(recordings: Iterable[Recording], known: Sequence[Recording]) -> list[bool]:
    """Whether each repeats no known or earlier one, in any container and at any rate or gain."""
    every = [*known, *recordings]
    seconds = np.array([each.seconds for each in every])
    signs = np.array([each.sketch for each in every], bytes)[:, None].view(np.int8)
    sketches = unit(signs.astype(np.float32))

    def repeats(index: int) -> bool:
        as_long = np.flatnonzero(abs(seconds[:index] - seconds[index]) <= _SAME_SECONDS)
        return bool((sketches[as_long] @ sketches[index] >= _SAME_SKETCH).any())

    return [not repeats(index) for index in range(len(known), len(every))]


def _sketch(features: Features) -> bytes:
    # A hash of the features would change with the machine's rounding.
    frames, times = features.streams[0], np.flatnonzero(features.speech)
    if len(frames) > len(times):
        frames = frames[times]
    edges = np.linspace(0, len(features.speech), _SKETCH_SLICES + 1)[1:-1]
    slices = np.split(frames - frames.mean(axis=0), np.searchsorted(times, edges))
    return np.sign([each.sum(axis=0) for each in slices]).astype(np.int8).tobytes()
