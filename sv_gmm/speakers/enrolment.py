"""From audio to what is stored, leaving out repeats and refusing other people."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.corpus.folders import find_audio
from sv_gmm.errors import AudioError, SpeakerError
from sv_gmm.failures import OnBad, settle
from sv_gmm.frontend.analysis import Analysis
from sv_gmm.frontend.audio import Audio, recordings
from sv_gmm.model.batches import try_analyse
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.model.model import Model
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.parallel import thread_map
from sv_gmm.progress import track
from sv_gmm.speakers.records import Recording

_LEAST_NORMALISED = -0.5  # In standard deviations of the cohort's scores.
_LENIENT = OperatingPoint(far=0.9)
_LEAST_JUDGED_SECONDS, _MOST_JUDGED_SECONDS = 1, 30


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
    items = [each for item in recordings(audio) for each in _expanded(item)]
    results = thread_map(partial(_take, model, channel), items)
    outcomes = list(track(results, "Enrolling", len(items)))
    settle((each for each in outcomes if isinstance(each, AudioError)), on_bad)
    if not (takes := [each for each in outcomes if isinstance(each, Take)]):
        raise AudioError("there is no usable recording to enrol")
    return takes


def refuse_strangers(
    model: Model, name: str, takes: Sequence[Take], template: Floats | None
) -> None:
    """Raise if the worst take, with those that sound more like it, is clearly someone else.

    A new speaker, who has no `template`, is whoever speaks in the longest take.
    """
    judged = [take for take in takes if take.recording.speech_seconds >= _LEAST_JUDGED_SECONDS]
    reference = repr(name)
    if template is None and judged:
        longest = max(judged, key=lambda take: take.recording.speech_seconds)
        judged.remove(longest)
        template, reference = model.templates([longest.voiceprint])[0], longest.opening.name
    if template is None or not judged:
        return
    tests = [take.opening for take in judged]
    to_speaker = plausibility(model, template, tests)
    worst = judged[int(to_speaker.argmin())]
    suspects = plausibility(model, model.templates([worst.voiceprint])[0], tests) > to_speaker
    if suspects.any() and to_speaker[suspects].mean() < 0:
        raise SpeakerError(
            f"{', '.join(test.name for test in compress(tests, suspects))}: clearly not the same "
            f"speaker as {reference}, so nothing was enrolled; force it if you are sure"
        )


def plausibility(model: Model, template: Floats, tests: Sequence[Analysis]) -> Floats:
    """For each test, how far it scores above a level that the true speaker hardly ever misses."""
    if any(each.cohort.normalisation == "none" for each in model.config.subsystems):
        (scores,), (bands,) = model.score(template[None], tests)
        return np.asarray(scores - [model.threshold(_LENIENT, band)[0] for band in bands])
    # The score before calibration, since one made in a single room is harsh on any other.
    parts = model.measure(template[None], tests)
    normalised = sum(trials[0] * measures["score"][0] for _, trials, measures in parts)
    return np.asarray(normalised - _LEAST_NORMALISED)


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
    count = model.extractors[0].front_end.framing.count(_MOST_JUDGED_SECONDS)
    return Take(Recording.of(analysis), model.voiceprint(analysis), opening(analysis, count))


def _expanded(audio: Audio) -> Sequence[Audio]:
    # Not Path.is_dir, to which an empty name is the current folder.
    if isinstance(audio, str | os.PathLike) and os.path.isdir(audio):  # noqa: PTH112
        return find_audio(audio)
    return [audio]
