"""What an audit finds. Each list starts with its surest finding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Mislabelled:
    """A clip that is filed under `label`, and is probably someone else's."""

    path: Path
    label: str
    speaker: str | None
    """Whose it seems to be, or None if it matches nobody in the folder."""
    score: float
    """The evidence against the label, as a log-likelihood ratio."""
    label_clips: Sequence[Path]
    speaker_clips: Sequence[Path]
    """The clips of `label` and of `speaker` that are most like it."""


@dataclass(frozen=True, kw_only=True)
class SamePerson:
    """Two speakers who are probably one person, and some clips of each."""

    speakers: tuple[str, str]
    score: float
    clips: tuple[Sequence[Path], Sequence[Path]]


@dataclass(frozen=True, kw_only=True)
class Duplicates:
    """Copies of one recording, and the speakers that they are filed under."""

    paths: Sequence[Path]
    labels: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Unusable:
    """`kind` and `message` are those of the `AudioError`."""

    path: Path
    kind: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Audit:
    """The counts are of usable clips, and of the speakers who have any."""

    n_clips: int
    n_speakers: int
    mislabelled: Sequence[Mislabelled]
    same_person: Sequence[SamePerson]
    duplicates: Sequence[Duplicates]
    unusable: Sequence[Unusable]
    speech_starts: Mapping[Path, float] = field(repr=False)
    """When the speech of each clip begins, in seconds."""
