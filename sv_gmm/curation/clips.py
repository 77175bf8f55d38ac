"""Many clips, of which only an embedding and a sketch are sure to be in memory.

What calibrated scores need is a hundred times larger. It is held for up to `MOST_HELD` clips. Of
more, it is held for `AT_ONCE`, and made again from the audio for the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.errors import AudioError, SettingsError
from sv_gmm.failures import attempt
from sv_gmm.frontend.features import Features
from sv_gmm.model.model import Model
from sv_gmm.model.voices import SpeakerModels
from sv_gmm.parallel import batched, distribute
from sv_gmm.progress import track
from sv_gmm.scoring.embedding import MAX_SIZE
from sv_gmm.speakers.enrolment import copied_opening
from sv_gmm.speakers.records import Recording

AT_ONCE = 800
"""The most clips that are scored against each other in one go."""
MOST_HELD = 6000
"""With the bundled model, these take 750 MB."""
HEARD_SECONDS = 30
"""How much of a clip's speech is used."""

_PER_TASK = 16
_TESTS_PER_BLOCK = 64


@dataclass(frozen=True, eq=False)
class Clip:
    path: Path
    recording: Recording
    speech_start: float


@dataclass(frozen=True, eq=False)
class _Heard:
    clip: Clip
    embedding: Floats
    sides: SpeakerModels
    """Two rows: the clip as a speaker, and as a test."""


class Clips:
    """The usable clips among some files. A clip is known by its row."""

    def __init__(self, model: Model, clips: Sequence[Clip], embeddings: Floats) -> None:
        self.model, self.clips, self.embeddings = model, clips, embeddings
        self._held: dict[int, SpeakerModels] = {}

    @classmethod
    def read(cls, model: Model, paths: Sequence[Path]) -> tuple[Self, dict[Path, AudioError]]:
        """The clips, and why each of the other files is unusable."""
        embeddings = np.empty((len(paths), _embedding_size(model)), np.float32)
        clips: list[Clip] = []
        held, failures = {}, {}
        results = track(_hear_all(model, paths), "Reading", len(paths))
        for path, heard in zip(paths, results, strict=True):
            if isinstance(heard, AudioError):
                failures[path] = heard
                continue
            if len(paths) <= MOST_HELD:
                held[len(clips)] = heard.sides
            embeddings[len(clips)] = heard.embedding
            clips.append(heard.clip)
        usable = cls(model, clips, embeddings[: len(clips)])
        usable._held = held
        return usable, failures

    def __len__(self) -> int:
        return len(self.clips)

    def scores(self, rows: Integers, wanted: Mask | None = None) -> Floats:
        """Symmetric log-likelihood ratios between `rows`, or NaN where they are not `wanted`."""
        wanted = np.ones((len(rows), len(rows)), bool) if wanted is None else wanted | wanted.T
        self._hold(rows.tolist())
        speakers = SpeakerModels.concatenate([self._held[row][:1] for row in rows])
        blocks = []
        for block in batched(range(len(rows)), _TESTS_PER_BLOCK):
            tests = SpeakerModels.concatenate([self._held[row][1:] for row in rows[block]])
            blocks.append(self.model.score(speakers, tests, wanted[:, block]).values)
        scores = np.hstack(blocks)
        return (scores + scores.T) / 2

    def _hold(self, rows: list[int]) -> None:
        if not (missing := [row for row in rows if row not in self._held]):
            return
        self._held = {row: self._held[row] for row in rows if row in self._held}
        results = _hear_all(self.model, [self.clips[row].path for row in missing])
        for row, heard in zip(missing, results, strict=True):
            if isinstance(heard, AudioError):
                raise AudioError(f"{heard} (it was usable when the work began)")
            self._held[row] = heard.sides


def _embedding_size(model: Model) -> int:
    """That of a model which can do this work. Any other is refused."""
    if model.is_calibrated and not model.system.scores_frames:
        size: int = model.embeddings([model.system.blank]).shape[1]
        if size <= MAX_SIZE:
            return size
    raise SettingsError(
        "this needs a model with a compact embedding and calibrated scores, "
        "such as the bundled one or any of the default preset"
    )


def _hear_all(model: Model, paths: Sequence[Path]) -> Iterator[_Heard | AudioError]:
    tasks = batched(paths, _PER_TASK)
    for results in distribute(partial(_hear, model), tasks, recordings=len(paths)):
        yield from results


def _hear(model: Model, paths: Sequence[Path]) -> list[_Heard | AudioError]:
    results = [attempt(_analyse, model, path) for path in paths]
    failures = [each for each in results if isinstance(each, AudioError)]
    if len(failures) == len(results):
        return [*failures]
    clips, features = zip(*(r for r in results if not isinstance(r, AudioError)), strict=True)
    system = model.system
    voiceprints = [system.voiceprint(each) for each in features]
    # Tests that are vectors can be sliced and joined just as speakers can.
    tests = SpeakerModels(**vars(system.stored_tests(voiceprints))).rounded()
    sides = SpeakerModels.concatenate([system.speakers(voiceprints), tests])
    heard = (
        _Heard(clips[row], embedding, sides[np.array([row, row + len(clips)])])
        for row, embedding in enumerate(model.embeddings(voiceprints))
    )
    return [each if isinstance(each, AudioError) else next(heard) for each in results]


def _analyse(model: Model, path: Path) -> tuple[Clip, Features]:
    whole = model.analyse(path)
    opening = copied_opening(whole, HEARD_SECONDS)
    return Clip(path, Recording.of(whole), float(whole.times[0])), opening
