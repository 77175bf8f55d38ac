"""From audio to what is stored, leaving out repeats and refusing other people."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.corpus.folders import find_audio
from sv_gmm.errors import AudioError, SpeakerError
from sv_gmm.frontend.analysis import Analysis
from sv_gmm.frontend.audio import Audio
from sv_gmm.model.batches import OnBad, settle, try_analyse
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.model.model import Band, Model
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.parallel import thread_map
from sv_gmm.progress import track
from sv_gmm.speakers.records import Recording

_STRANGER_LLR = -5.0
_STRANGER_SHARE = 0.5
"""Without calibration: a score that this share of impostors beats."""
_JUDGED_SECONDS = 30


@dataclass(frozen=True, eq=False)
class Take:
    """A recording on its way into a store. `opening` is enough of it to tell whose it is."""

    recording: Recording
    voiceprint: Voiceprint
    opening: Analysis


def read_takes(
    model: Model, audio: Audio | Iterable[Audio], channel: int | None, on_bad: OnBad | None
) -> list[Take]:
    """Analyse one recording or several, and those in folders."""
    items = [each for item in _several(audio) for each in _expanded(item)]
    results = thread_map(partial(_take, model, channel), items)
    outcomes = list(track(results, "Enrolling", len(items)))
    settle((each for each in outcomes if isinstance(each, AudioError)), on_bad)
    if not (takes := [each for each in outcomes if isinstance(each, Take)]):
        raise AudioError("there is no usable recording to enrol")
    return takes


def fresh(recordings: Iterable[Recording], known: Iterable[Recording]) -> list[bool]:
    """For each recording, whether it repeats neither a known one nor an earlier one."""
    seen, flags = list(known), []
    for recording in recordings:
        flags.append(not any(map(recording.repeats, seen)))
        if flags[-1]:
            seen.append(recording)
    return flags


def refuse_strangers(
    model: Model, name: str, takes: Sequence[Take], template: Floats | None
) -> None:
    """Raise unless a chain of plausible matches leads from the speaker to every take.

    A new speaker, who has no `template`, is whoever speaks in the longest take.
    """
    doubtful, reference = list(takes), repr(name)
    if template is None:
        longest = max(takes, key=lambda take: take.recording.speech_seconds)
        doubtful.remove(longest)
        template, reference = model.templates([longest.voiceprint])[0], longest.opening.name
    matched = template[None]
    while doubtful:
        scores, bands = model.score(matched, [take.opening for take in doubtful])
        plausible = [not each.all() for each in is_stranger(model, scores, bands).T]
        if not any(plausible):
            raise SpeakerError(
                f"{', '.join(take.opening.name for take in doubtful)}: clearly not the same "
                f"speaker as {reference}, so nothing was enrolled; force it if you are sure"
            )
        found = [take.voiceprint for take, ok in zip(doubtful, plausible, strict=True) if ok]
        if doubtful := [take for take, ok in zip(doubtful, plausible, strict=True) if not ok]:
            matched = model.templates(found)


def is_stranger(model: Model, scores: Floats, bands: Integers) -> Mask:
    """Whether each score is so low that the true speaker almost never gets it."""
    if model.is_calibrated:
        return scores < _STRANGER_LLR
    point = OperatingPoint(far=_STRANGER_SHARE)
    limits = np.array([model.threshold(point, band)[0] for band in Band])
    return np.asarray(scores < limits[bands])


def opening(analysis: Analysis, count: int) -> Analysis:
    """The recording up to the end of its first `count` frames of speech."""
    times = np.flatnonzero(analysis.speech)
    if count >= len(times):
        return analysis
    end = times[count - 1] + 1
    # A front end keeps either the speech frames or all of them.
    frames = (each[: count if len(each) == len(times) else end].copy() for each in analysis.frames)
    return replace(
        analysis,
        frames=tuple(frames),
        seconds=analysis.seconds * end / len(analysis.speech),
        speech_seconds=analysis.speech_seconds * count / len(times),
        speech=analysis.speech[:end],
    )


def _take(model: Model, channel: int | None, audio: Audio) -> Take | AudioError:
    analysis = try_analyse(audio, model.extractors, channel)
    if isinstance(analysis, AudioError):
        return analysis
    count = model.extractors[0].front_end.framing.count(_JUDGED_SECONDS)
    return Take(Recording.of(analysis), model.voiceprint(analysis), opening(analysis, count))


def _several(audio: Any) -> list[Any]:
    match audio:
        case (_, Real()) | str() | bytes() | np.ndarray():
            return [audio]
        case Iterable() if not hasattr(audio, "read"):
            return list(audio)
    return [audio]


def _expanded(audio: Audio) -> Sequence[Audio]:
    # Not Path.is_dir, to which an empty name is the current folder.
    if isinstance(audio, str | os.PathLike) and os.path.isdir(audio):  # noqa: PTH112
        return find_audio(audio)
    return [audio]
