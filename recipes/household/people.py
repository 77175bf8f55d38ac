"""The people that households are drawn from. The bundled model was trained on none of them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recipes.bundled.build import read_set, split
from sv_gmm.frontend.audio import Segment, load

GROUPS = {"dev": "Read speech", "home": "Home microphones", "an4": "One room"}
RATE = 16000
ENROLMENT_SECONDS, COMMAND_SECONDS = 15, 3
MAX_COMMANDS = 6


@dataclass(frozen=True, eq=False)
class Sitting:
    """Speech of one person on one occasion: up to 15 s to enrol, and commands of 3 s."""

    person: str
    enrolment: np.ndarray
    commands: list[np.ndarray]

    @property
    def is_full(self) -> bool:
        return len(self.enrolment) == ENROLMENT_SECONDS * RATE


def sittings(speech: Path, group: str) -> list[Sitting]:
    """Those of `dev` (a chapter each), `home` (Common Voice) or `an4` (one for each person)."""
    if group == "home":
        return [_sitting(each.speaker, [each.audio], [each.audio]) for each in split(speech)[1]]
    protocol, tests = read_set(speech, group), defaultdict(list)
    for audio in protocol.tests.values():
        tests[audio.path.parent].append(audio)
    return [
        _sitting(name.split("-")[0], own, tests[own[0].path.parent], cut=False)
        for name, own in protocol.enrolments.items()
    ]


def _sitting(person: str, enrolment: list[Segment], tests: list[Segment], cut=True) -> Sitting:
    joined = np.concatenate([load(each, RATE).samples for each in enrolment])
    length, size = ENROLMENT_SECONDS * RATE, COMMAND_SECONDS * RATE
    clips = [load(each, RATE).samples for each in tests]
    commands = [
        clip[start : start + size]
        for clip in clips
        for start in (range(0, len(clip) - size + 1, size) if cut else [0])
    ]
    return Sitting(person, joined[:length], commands[:MAX_COMMANDS])
