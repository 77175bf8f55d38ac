"""The chain up to calibration: audio -> features -> statistics -> vectors -> normalised scores."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.errors import SettingsError
from sv_gmm.frontend.analysis import Analyser
from sv_gmm.frontend.features import Features
from sv_gmm.frontend.mfcc import Extractor
from sv_gmm.frontend.quality import CONDITIONS
from sv_gmm.mixture.statistics import Statistics
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.model.voices import SpeakerModels, Voices
from sv_gmm.scoring.backends import (
    MAIN,
    SUBSPACE,
    Backend,
    FrameBackend,
    Side,
    Summary,
    VectorBackend,
)
from sv_gmm.scoring.curve import Measures
from sv_gmm.scoring.embedding import MAX_SIZE
from sv_gmm.scoring.likelihood import MAX_OWN_COMPONENTS

ENROLMENT, TEST = "enrolment.", "test."
"""How the names of each side's quality measures begin."""

_BLANK_FRAMES = 64


@dataclass(frozen=True, eq=False)
class System:
    """Subsystem i is the analyser's extractor i with back end i."""

    analyser: Analyser[Extractor]
    backends: tuple[Backend, ...]

    @property
    def scores_frames(self) -> bool:
        """Whether a test needs its frames. Otherwise its voiceprint is enough."""
        return any(isinstance(each, FrameBackend) for each in self.backends)

    def frames(self, features: Features, subsystem: int) -> Floats:
        """What a subsystem scores: its frames, normalised."""
        extractor = self.analyser.extractors[subsystem]
        return extractor.normalised(features.streams[subsystem], features.speech)

    def summary(self, voice: Features | Voiceprint, subsystem: int) -> Summary:
        """What one subsystem keeps of some speech."""
        if isinstance(voice, Voiceprint):
            return voice.summaries[subsystem]
        return self.backends[subsystem].summarise(self.frames(voice, subsystem))

    def voiceprint(self, features: Features) -> Voiceprint:
        """Speech as it is kept for enrolment."""
        summaries = [_rounded(self.summary(features, index)) for index in range(len(self.backends))]
        return Voiceprint(summaries, features.seconds, features.speech_seconds, features.conditions)

    def speakers(self, voiceprints: Sequence[Voiceprint]) -> SpeakerModels:
        """A speaker model for each voiceprint."""
        summaries: list[Any] = list(zip(*(each.summaries for each in voiceprints), strict=True))
        sides = [each.speakers(own) for each, own in zip(self.backends, summaries, strict=True)]
        return SpeakerModels(tuple(sides), *_durations_and_conditions(voiceprints)).rounded()

    def tests(self, features: Sequence[Features], needed: Container[int] | None = None) -> Voices:
        """Recordings, turns or windows, ready to be scored by all subsystems or those `needed`."""
        sides = [
            backend.tests([self.frames(each, index) for each in features])
            if needed is None or index in needed
            else Side({}, {}, np.empty((len(features), 0)))
            for index, backend in enumerate(self.backends)
        ]
        return Voices(tuple(sides), *_durations_and_conditions(features))

    def stored_tests(self, voiceprints: Sequence[Voiceprint]) -> Voices:
        """`tests`, for recordings of which only the voiceprints are left."""
        sides = []
        for index, backend in enumerate(self.backends):
            if not isinstance(backend, VectorBackend):
                raise SettingsError(
                    "this model scores frames, so it needs the recordings themselves"
                )
            own: list[Any] = [each.summaries[index] for each in voiceprints]
            sides.append(backend.summarised_tests(own))
        return Voices(tuple(sides), *_durations_and_conditions(voiceprints))

    def measure(self, speakers: Voices, tests: Voices, wanted: Mask) -> Measures:
        """The scores and quality measures of the `wanted` (speakers, tests), row by row."""
        rows, columns = np.nonzero(wanted)
        measures = dict(_quality(ENROLMENT, speakers, rows)) | dict(_quality(TEST, tests, columns))
        parts = zip(self.backends, speakers.sides, tests.sides, strict=True)
        for index, (backend, enrolled, tested) in enumerate(parts):
            for name, vectors in tested.vectors.items():
                scores = backend.score(enrolled.vectors[name], vectors, wanted)
                if name == MAIN and backend.cohort:
                    scores = backend.cohort.normalise(scores, enrolled.impostors, tested.impostors)
                measures[f"{index}.{name}"] = scores[rows, columns]
        return measures

    def outlines(self, voices: Voices) -> Floats:
        """Short vectors whose inner products rank speakers roughly as their scores would."""
        parts = [
            side.vectors.get(SUBSPACE, side.vectors[MAIN])
            for backend, side in zip(self.backends, voices.sides, strict=True)
            if isinstance(backend, VectorBackend)
        ]
        short = [each for each in parts if each.shape[1] <= MAX_SIZE] or parts
        return np.hstack([np.empty((len(voices), 0), np.float32), *short])

    @cached_property
    def blank(self) -> Features:
        """Features of no recording, which show the shapes of things and try a loaded model."""
        framing = self.analyser.framing
        # A speaker's own mixture needs a frame for each of its components.
        count = MAX_OWN_COMPONENTS if self.scores_frames else _BLANK_FRAMES
        means = [each.background.means.astype(np.float32) for each in self.backends]
        return Features(
            name="<blank>",
            streams=tuple(np.resize(each, (count, each.shape[1])) for each in means),
            speech=np.ones(count, bool),
            hop_seconds=framing.hop / framing.rate,
            seconds=count * framing.hop / framing.rate,
            conditions=np.zeros(len(CONDITIONS)),
        )

    @cached_property
    def blank_speaker(self) -> SpeakerModels:
        return self.speakers([self.voiceprint(self.blank)])


def subsystems_behind(measures: Iterable[str]) -> set[int]:
    """Those that give the measures of these names."""
    return {int(part) for name in measures for part in name.split(".") if part.isdigit()}


def _rounded(summary: Summary) -> Summary:
    """As a store keeps it, so that scores do not depend on having passed through one."""
    if isinstance(summary, Statistics):
        return replace(summary, moments=summary.moments.astype(np.float32))
    return summary


def _durations_and_conditions(voices: Sequence[Voiceprint | Features]) -> tuple[Floats, Floats]:
    seconds = np.array([each.speech_seconds for each in voices], np.float32)
    return seconds, np.array([each.conditions for each in voices], np.float32)


def _quality(prefix: str, voices: Voices, rows: Integers) -> Iterator[tuple[str, Floats]]:
    own = {"seconds": np.log(voices.speech_seconds)}
    own |= dict(zip(CONDITIONS, voices.conditions.T, strict=True))
    for index, side in enumerate(voices.sides):
        own |= {f"{index}.{name}": each for name, each in side.quality.items()}
    values = np.array([*own.values()], np.float32).take(rows, axis=1)
    return zip((prefix + name for name in own), values, strict=True)
