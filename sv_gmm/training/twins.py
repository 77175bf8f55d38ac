"""Strangers who share a speaker's room, microphone and words, which few corpora hold.

A *twin* is a speaker's own recordings, played fast or slow enough to be another voice.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from sv_gmm.arrays import Rng
from sv_gmm.corpus.types import Protocol
from sv_gmm.frontend.features import Features
from sv_gmm.frontend.sounds import Sounds
from sv_gmm.model.system import System
from sv_gmm.parallel import distribute
from sv_gmm.progress import track
from sv_gmm.training.samples import Sample, measure
from sv_gmm.training.simulation import Condition, Listener, Voice, draw_voices

_LOG_SPEEDS = (0.08, 0.2)
"""Any closer, and a twin would be within the speaker's own range."""
_ECHO_SECONDS = (0.8, 12.0)
_TESTS, _ECHOES = 3, 3


def measure_twins(
    system: System, protocols: Sequence[Protocol], count: int, rng: Rng
) -> Iterator[tuple[int, Sample]]:
    """`count` small samples, each with the number of the protocol that its speakers are from."""
    casts = [draw_voices(each, rng) for each in protocols]
    numbers = [turn % len(protocols) for turn in range(count)]
    tasks = [(next(casts[number]), int(rng.integers(1 << 31))) for number in numbers]
    recordings = sum(len(v.enrolment) + len(v.tests) for voices, _ in tasks for v in voices)
    samples = distribute(partial(_measure, system), tasks, recordings=recordings)
    pairs = zip(numbers, track(samples, "Twins", count), strict=True)
    return ((number, sample) for number, sample in pairs if sample)


def _measure(system: System, task: tuple[Sequence[Voice], int]) -> Sample | None:
    """Each speaker against their own tests, and against a twin's other words and the same words."""
    voices, rng = task[0], np.random.default_rng(task[1])
    samples = []
    # A twin goes by another speaker's number, which makes its trials an impostor's.
    for voice, other in zip(voices, [*voices[1:], voices[0]], strict=True):
        speed = float(np.exp(rng.choice([-1, 1]) * rng.uniform(*_LOG_SPEEDS)))
        both = [Listener(system, Condition(speed=each), Sounds()) for each in (1, speed)]
        enrolment, echoed = (each.usable(voice.enrolment) for each in both)
        own, false = (each.usable(voice.tests[:_TESTS]) for each in both)
        if not (enrolment and echoed and own) or other is voice:
            continue
        false += [_excerpt(Features.join(echoed), rng) for _ in range(_ECHOES)]
        tested = np.repeat([voice.speaker, other.speaker], [len(own), len(false)])
        speaker = system.speakers([system.voiceprint(Features.join(enrolment))])
        measures = measure(system, speaker, own + false, np.ones((1, len(tested)), bool))
        samples.append(Sample(measures, np.full_like(tested, voice.speaker), tested))
    return Sample.join(samples) if samples else None


def _excerpt(features: Features, rng: Rng) -> Features:
    seconds, times = np.exp(rng.uniform(*np.log(_ECHO_SECONDS))), features.times
    start = rng.choice(times[: max(1, len(times) - round(seconds / features.hop_seconds))])
    return features.crop(start, times[-1] + features.hop_seconds).opening(seconds)
