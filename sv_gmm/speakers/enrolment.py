"""From audio to what is stored, and whether that is enough."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sv_gmm.corpus.folders import find_audio
from sv_gmm.errors import AudioError
from sv_gmm.failures import OnBad, attempt, settle
from sv_gmm.frontend.audio import Audio, recordings
from sv_gmm.frontend.features import Features
from sv_gmm.frontend.quality import ADVICE, NARROWBAND, worst_excess
from sv_gmm.model.advice import HARMFUL
from sv_gmm.model.model import Model
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.parallel import thread_map
from sv_gmm.progress import track
from sv_gmm.speakers.records import Enrolment, Recording
from sv_gmm.speakers.tables import Tables

ENOUGH_SECONDS = 10.0
"""Of speech: about 15 s of talking."""
MOST_JUDGED_SECONDS = 30

_HARMFUL = np.where(np.arange(len(HARMFUL)) == NARROWBAND, np.inf, HARMFUL)
"""A telephone is what some users have, and no fault of a recording."""


@dataclass(frozen=True, eq=False)
class Take:
    """A recording on its way into a store. `opening` is enough of it to tell whose it is."""

    recording: Recording
    voiceprint: Voiceprint
    opening: Features
    several_voices: bool


def read_takes(
    model: Model, audio: Audio | Iterable[Audio], channel: int | None, on_bad: OnBad | None
) -> list[Take]:
    """Analyse one recording or several, and those in folders."""
    items = with_folders_opened(recordings(audio))
    results = thread_map(partial(attempt, _take, model, channel), items)
    outcomes = list(track(results, "Enrolling", len(items)))
    settle((each for each in outcomes if isinstance(each, AudioError)), on_bad)
    if not (takes := [each for each in outcomes if isinstance(each, Take)]):
        raise AudioError("there is no usable recording to enrol")
    return takes


def outcome(
    tables: Tables, name: str, added: Sequence[Recording], repeated: Sequence[str]
) -> Enrolment:
    """The speaker as they now stand, and what would help them most."""
    recordings, speaker = tables.recordings(name), tables.speaker_model(name)
    enough, advice = False, None
    if (missing := ENOUGH_SECONDS - speaker.speech_seconds.item()) > 0:
        advice = f"about {math.ceil(1.5 * missing)} s more speech"
    elif condition := worst_excess(speaker.conditions[0], _HARMFUL):
        cause, remedy = ADVICE[condition]
        advice = f"better sound, since the speech is {cause}; {remedy}"
    else:
        enough = True
        if len({each.day for each in recordings}) == 1:
            advice = "speech from another day or microphone, if all this is from one sitting"
    return Enrolment(name, recordings, added, repeated, enough, advice)


def _take(model: Model, channel: int | None, audio: Audio) -> Take:
    features = model.analyse(audio, channel=channel)
    opening = copied_opening(features, MOST_JUDGED_SECONDS)
    voiceprint = model.system.voiceprint(features)
    return Take(Recording.of(features), voiceprint, opening, model.has_several_voices(features))


def copied_opening(features: Features, speech_seconds: float) -> Features:
    """An opening to keep: a view would keep all of a long recording in memory."""
    opening = features.opening(speech_seconds)
    return replace(opening, streams=tuple(each.copy() for each in opening.streams))


def with_folders_opened(audio: Iterable[Audio]) -> list[Audio]:
    """Each folder gives way to the recordings in it."""
    opened: list[Audio] = []
    for each in audio:
        # Not Path.is_dir, to which an empty name is the current folder.
        if isinstance(each, str | os.PathLike) and os.path.isdir(each):  # noqa: PTH112
            opened += find_audio(each)
        else:
            opened.append(each)
    return opened
