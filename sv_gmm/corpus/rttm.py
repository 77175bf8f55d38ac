"""Speaker turns, and NIST's RTTM format for them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from sv_gmm.files import PathLike, atomic_write


@dataclass(frozen=True)
class Turn:
    """Who spoke from `start` to `end`, in seconds."""

    start: float
    end: float
    speaker: str


def write_rttm(path: PathLike, recording: str, turns: Iterable[Turn]) -> None:
    turns = list(turns)
    fields = _fields(turn.speaker for turn in turns)
    (recording,) = _fields([recording]).values()
    lines = (
        f"SPEAKER {recording} 1 {turn.start:.3f} {turn.end - turn.start:.3f} "
        f"<NA> <NA> {fields[turn.speaker]} <NA> <NA>\n"
        for turn in turns
    )
    with atomic_write(path) as file:
        file.write("".join(lines).encode(errors="replace"))


def _fields(names: Iterable[str]) -> dict[str, str]:
    """A field of its own for each name. Spaces end a field, and readers pair up quotation marks."""
    fields: dict[str, str] = {}
    for name in sorted(set(names), reverse=True):  # So "a_b" keeps its name beside "a b".
        field = re.sub(r'[\s"]', "_", name)
        while field in fields.values():
            field += "_"
        fields[name] = field
    return fields
