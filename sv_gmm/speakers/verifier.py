"""Enrolling, verifying and identifying speakers."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Self

import numpy as np

from sv_gmm.errors import SpeakerError
from sv_gmm.evaluation.metrics import Cost
from sv_gmm.failures import OnBad
from sv_gmm.files import PathLike
from sv_gmm.frontend.audio import Audio
from sv_gmm.model.decision import Decision, OperatingPoint
from sv_gmm.model.model import Model, ScoreMatrix
from sv_gmm.progress import track
from sv_gmm.speakers.enrolment import read_takes, refuse_strangers
from sv_gmm.speakers.explanation import Explanation, explain
from sv_gmm.speakers.gallery import Gallery
from sv_gmm.speakers.records import Enrolment, Recording, Speaker, fresh, speaker_name
from sv_gmm.speakers.store import Store, check_compatible
from sv_gmm.speakers.transfer import read_speakers, write_speakers

_RANKED = 5


@dataclass(frozen=True)
class Candidate:
    speaker: str
    score: float
    threshold: float


@dataclass(frozen=True, kw_only=True)
class Identification(Decision):
    """The decision on the first of `ranking`. `speaker` is None if the voice is nobody's."""

    speaker: str | None
    ranking: Sequence[Candidate]
    """The best few: those over their threshold first, then by score."""


class Verifier:
    """Speakers in the SQLite file at `path`, or in memory without one.

    The first enrolment makes the file, with its own copy of `model` (by default the bundled one).
    Threads may share a Verifier, and processes may share a file. Decisions take at most one of
    `far` (a false-accept rate), `threshold` and `cost`, and by default use the model's own rate.

    >>> verifier = Verifier("voices.db")
    >>> enrolment = verifier.enroll("alice", ["a1.wav", "a2.wav"])
    >>> verifier.identify("probe.wav").speaker
    'alice'
    """

    def __init__(self, path: PathLike | None = None, model: Model | PathLike | None = None) -> None:
        self._given = None if model is None else Model.of(model)
        self._store = Store(path, self._given)
        self._gallery = Gallery(self._store)
        self._store.model()  # A damaged store, or one with another model, is refused at once.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the memory. Every change is already on disk."""
        self._store.close()
        self._gallery = Gallery(self._store)

    @property
    def model(self) -> Model:
        """The store's model, or the one that it will be made with."""
        return self._store.model() or Model.of(self._given)

    def enroll(
        self,
        name: str,
        audio: Audio | Iterable[Audio],
        *,
        force: bool = False,
        channel: int | None = None,
        on_bad: OnBad | None = None,
    ) -> Enrolment:
        """Add recordings, or folders of them, to a new or known speaker: all of them or none.

        One that is clearly of someone else is refused, unless `force`. With `on_bad`, unusable
        ones are passed to it and left out.
        """
        name, model = speaker_name(name), self.model
        takes = read_takes(model, audio, channel, on_bad)
        if not force and self._store.model() is None:
            refuse_strangers(model, name, takes, None)  # Before any file is made.
        with self._store.open("write", create_with=model) as tables:
            # Another process may have made the store meanwhile.
            check_compatible(tables.model, model, tables.name)
            known = tables.recordings(name)
            is_fresh = fresh((take.recording for take in takes), known)
            new = list(compress(takes, is_fresh))
            if not force:
                refuse_strangers(
                    tables.model, name, new, tables.speaker_model(name) if known else None
                )
            added = tables.add(name, [(take.recording, take.voiceprint) for take in new])
        repeated = [take.opening.name for take in takes if take not in new]
        return Enrolment(name, [*known, *added], added, repeated)

    def verify(
        self,
        name: str,
        audio: Audio,
        *,
        far: float | None = None,
        threshold: float | None = None,
        cost: Cost | None = None,
        channel: int | None = None,
    ) -> Decision:
        """Is this the speaker `name`?"""
        point = OperatingPoint(far=far, threshold=threshold, cost=cost)
        with self._store.open("read") as tables:
            model, speaker = tables.model, tables.speaker_model(speaker_name(name))
        return model.decide(speaker, model.analyse(audio, channel=channel), point)

    def explain(
        self,
        name: str,
        audio: Audio,
        *,
        far: float | None = None,
        threshold: float | None = None,
        cost: Cost | None = None,
        channel: int | None = None,
    ) -> Explanation:
        """`verify`, with the spectrogram, the speech found and the score over time."""
        point = OperatingPoint(far=far, threshold=threshold, cost=cost)
        with self._store.open("read") as tables:
            model, speaker = tables.model, tables.speaker_model(name := speaker_name(name))
        return explain(model, name, speaker, audio, point, channel)

    def identify(
        self,
        audio: Audio,
        *,
        far: float | None = None,
        threshold: float | None = None,
        cost: Cost | None = None,
        channel: int | None = None,
    ) -> Identification:
        """Which speaker is this, if any? `far` is a stranger's chance of passing as anyone."""
        point = OperatingPoint(far=far, threshold=threshold, cost=cost)
        with self._store.open("read") as tables:
            model = tables.model
        features = model.analyse(audio, channel=channel)
        found = self._gallery.shortlist(model, test := model.system.tests([features]))
        if found.model is not model:  # Another process has just switched the store's model.
            model, test = found.model, found.model.system.tests([features])
        scored = model.score(found.speakers, test)
        scores, count = scored.values[:, 0], found.n_enrolled
        thresholds = model.thresholds(scored.regimes[:, 0], point, n_speakers=count)
        order = np.lexsort((np.array(found.names), -scores, scores < thresholds))[:_RANKED]
        ranking = [Candidate(found.names[i], float(scores[i]), float(thresholds[i])) for i in order]
        first = ScoreMatrix(scored.values[order[:1]], scored.regimes[order[:1]])
        best = model.decide(
            found.speakers[order[:1]], features, point, scored=first, n_speakers=count
        )
        speaker = ranking[0].speaker if best else None
        return Identification(**asdict(best), speaker=speaker, ranking=ranking)

    def compare(
        self,
        first: Audio,
        second: Audio,
        *,
        far: float | None = None,
        threshold: float | None = None,
        cost: Cost | None = None,
        channel: int | None = None,
    ) -> Decision:
        """Are both recordings of one speaker? Nothing is stored."""
        return self.model.compare(
            first, second, far=far, threshold=threshold, cost=cost, channel=channel
        )

    def speakers(self) -> list[Speaker]:
        """Everyone enrolled, by name."""
        if self._store.model() is None:
            return []
        with self._store.open("read") as tables:
            return tables.speakers()

    def speaker(self, name: str) -> Speaker:
        with self._store.open("read") as tables:
            return tables.speaker(speaker_name(name))

    def remove(self, name: str, *, recording: int | None = None) -> Sequence[Recording]:
        """Erase a speaker, or just their recording with that id. Returns what was erased."""
        with self._store.open("write") as tables:
            speaker = tables.speaker(speaker_name(name))
            chosen = [each for each in speaker.recordings if recording in (None, each.id)]
            if not chosen:
                raise SpeakerError(f"{tables.name}: {speaker.name!r} has no recording {recording}")
            tables.remove(speaker.name, chosen)
        return chosen

    def rename(self, old: str, new: str) -> None:
        old, new = speaker_name(old), speaker_name(new)
        with self._store.open("write") as tables:
            if tables.speaker(old).name != new and tables.recordings(new):
                raise SpeakerError(f"{tables.name}: the name {new!r} is taken")
            tables.rename(old, new)

    def export_speakers(
        self, path: PathLike, names: str | Iterable[str] | None = None
    ) -> list[Speaker]:
        """Write some speakers, by default all, to a file that only its owner can read."""
        with self._store.open("read") as tables:
            if names is None:
                speakers = tables.speakers()
            else:
                chosen = map(speaker_name, [names] if isinstance(names, str) else names)
                speakers = [tables.speaker(name) for name in dict.fromkeys(chosen)]
            write_speakers(path, tables, speakers)
        return speakers

    def import_speakers(self, path: PathLike, *, force: bool = False) -> list[Enrolment]:
        """Add exported speakers: all of them or none.

        Two of one name are merged if they share a recording, and otherwise only with `force`.
        """
        voices, enrolments = read_speakers(path, model := self.model), []
        with self._store.open("write", create_with=model) as tables:
            check_compatible(tables.model, model, tables.name)
            for name, own in track(voices.items(), "Importing", len(voices)):
                known = tables.recordings(name)
                is_fresh = fresh((recording for recording, _ in own), known)
                if known and all(is_fresh) and not force:
                    raise SpeakerError(
                        f"{path}: {name!r} is already in {tables.name} with other recordings; "
                        "rename one, or force it if they are the same person"
                    )
                added = tables.add(name, list(compress(own, is_fresh)))
                repeated = [each.source for each, _ in compress(own, (not f for f in is_fresh))]
                enrolments.append(Enrolment(name, [*known, *added], added, repeated))
        return enrolments

    def use_model(self, model: Model | PathLike) -> None:
        """Switch the store to a calibration of its model. Nobody has to enrol again."""
        model = Model.of(model)
        with self._store.open("write") as old:
            tables = old.with_model(model)
            names = tables.checksums()
            for name in track(names, "Updating speakers", len(names)):
                tables.update_speaker(name)
