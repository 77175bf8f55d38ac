"""Enrolling, verifying and identifying speakers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Self

from numpy.typing import ArrayLike

from sv_gmm.errors import SettingsError, SpeakerError
from sv_gmm.evaluation.metrics import Cost
from sv_gmm.failures import OnBad
from sv_gmm.files import PathLike
from sv_gmm.frontend.audio import Audio
from sv_gmm.frontend.features import Features
from sv_gmm.model.decision import Decision, OperatingPoint
from sv_gmm.model.model import Model
from sv_gmm.progress import track
from sv_gmm.speakers import learning, listening
from sv_gmm.speakers.enrolment import outcome, read_takes
from sv_gmm.speakers.explanation import Explanation, explain, read_once
from sv_gmm.speakers.gallery import Gallery
from sv_gmm.speakers.guard import refuse_strangers
from sv_gmm.speakers.identification import Identification, identify, open_set_point
from sv_gmm.speakers.listening import Heard
from sv_gmm.speakers.records import Enrolment, Recording, Speaker, fresh, speaker_name
from sv_gmm.speakers.store import Store
from sv_gmm.speakers.tables import Tables
from sv_gmm.speakers.transfer import read_speakers, write_speakers


class Verifier:
    """Speakers in the SQLite file at `path`, or in memory without one.

    The first enrolment makes the file, with its own copy of `model` (by default the bundled one).
    Threads may share a Verifier, and processes may share a file. Decisions take at most one of
    `far` (a false-accept rate), `threshold` and `cost`, and by default use the model's own rate.
    With `learn`, the most confident accepts improve their speakers, until `unlearn` undoes it.

    Audio is a path, a binary file object or `(samples, rate)`. `channel` counts from 0, and by
    default is the one with most speech.

    >>> verifier = Verifier("voices.db")
    >>> enrolment = verifier.enroll("alice", ["a1.wav", "a2.wav"])
    >>> verifier.identify("probe.wav").speaker
    'alice'
    """

    def __init__(
        self,
        path: PathLike | None = None,
        model: Model | PathLike | None = None,
        *,
        learn: bool = False,
    ) -> None:
        self._learns = learn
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
        with self._store.open("create", model) as tables:
            known = tables.recordings(name)
            is_fresh = fresh((take.recording for take in takes), known)
            new = list(compress(takes, is_fresh))
            if not force:
                speaker = tables.speaker_model(name) if known else None
                refuse_strangers(tables.model, name, new, speaker)
            added = tables.add(name, [(take.recording, take.voiceprint) for take in new])
            repeated = [take.opening.name for take in takes if take not in new]
            return outcome(tables, name, added, repeated)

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
        """Is this the speaker `name`?

        Audio that cannot be judged is never a rejection: it raises an `AudioError`, such as
        `NoSpeechError` or `UncoveredError`. An unknown name raises `SpeakerError`.
        """
        point = OperatingPoint(far=far, threshold=threshold, cost=cost)
        return self._verify(speaker_name(name), audio, point, channel)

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
        features = model.analyse(signal := read_once(audio, channel))
        decision = model.decide(speaker, features, point)
        self._learn(model, name if decision else None, features)
        return explain(model, name, speaker, signal, features, decision)

    def identify(
        self,
        audio: Audio,
        *,
        closed: bool = False,
        far: float | None = None,
        threshold: float | None = None,
        cost: Cost | None = None,
        channel: int | None = None,
    ) -> Identification:
        """Which speaker is this, if any? `far` is a stranger's chance of passing as anyone.

        With `closed`, the speaker is assumed to be enrolled, and the best one is always named.
        """
        point = open_set_point(OperatingPoint(far=far, threshold=threshold, cost=cost), closed)
        return self._identify(audio, point, channel)

    def listen(
        self,
        chunks: Iterable[ArrayLike] | None = None,
        *,
        rate: int | None = None,
        claim: str | None = None,
        closed: bool = False,
        far: float | None = None,
        threshold: float | None = None,
        cost: Cost | None = None,
        channel: int | None = None,
    ) -> Iterator[Heard]:
        """`identify` each utterance as it ends, in arrays of samples or else from the microphone.

        With a `claim`, gather speech until it is clear whether that speaker is talking, and stop.
        If the speech cannot be judged, that is an `AudioError`, as in `verify`.
        """
        point = OperatingPoint(far=far, threshold=threshold, cost=cost)
        with self._store.open("read") as tables:
            detector = tables.model.system.analyser.detector
            name = None if claim is None else tables.speaker(speaker_name(claim)).name
        stream = listening.Stream(chunks, rate, detector)
        if name is None:
            judge = partial(self._identify, point=open_set_point(point, closed), channel=channel)
            return listening.name_each(stream, judge)
        if closed:
            raise SettingsError("a claim is true or false, so it cannot be closed")
        verify = partial(
            self._verify, name, point=point, channel=channel, looks=len(listening.LOOKS)
        )
        return listening.weigh_claim(stream, name, verify)

    def _verify(
        self, name: str, audio: Audio, point: OperatingPoint, channel: int | None, looks: int = 1
    ) -> Decision:
        with self._store.open("read") as tables:
            model, speaker = tables.model, tables.speaker_model(name)
        features = model.analyse(audio, channel=channel)
        # Each look is one more chance for an impostor, just as one more speaker would be.
        decision = model.decide(speaker, features, point, n_speakers=looks)
        self._learn(model, name if decision else None, features)
        return decision

    def _identify(
        self, audio: Audio, point: OperatingPoint | None, channel: int | None
    ) -> Identification:
        with self._store.open("read") as tables:
            model = tables.model
        features = model.analyse(audio, channel=channel)
        found = identify(self._gallery, model, features, point)
        self._learn(model, found.speaker, features)
        return found

    def _learn(self, model: Model, accepted_as: str | None, features: Features) -> None:
        if self._learns and accepted_as:
            learning.offer(self._store, model, accepted_as, features)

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
        """One speaker's recordings. An unknown name raises `SpeakerError`."""
        with self._store.open("read") as tables:
            return tables.speaker(speaker_name(name))

    def remove(self, name: str, *, recording: int | None = None) -> Sequence[Recording]:
        """Erase a speaker, or just their recording with that id. Returns what was erased.

        What was learnt goes with any enrolled recording, since it was let in on its strength.
        """
        with self._store.open("write") as tables:
            speaker = tables.speaker(speaker_name(name))
            chosen = [each for each in speaker.recordings if recording in (None, each.id)]
            if not chosen:
                raise SpeakerError(f"{tables.name}: {speaker.name!r} has no recording {recording}")
            if not chosen[0].learnt:
                chosen = [each for each in speaker.recordings if each.learnt or each in chosen]
            tables.remove(speaker.name, chosen)
        return chosen

    def unlearn(self, name: str | None = None) -> list[Recording]:
        """Erase what was learnt of one speaker, or of everyone. Returns what was erased."""
        erased = []
        with self._store.open("write") as tables:
            for speaker in _chosen(tables, name):
                if learnt := [each for each in speaker.recordings if each.learnt]:
                    tables.remove(speaker.name, learnt)
                    erased += learnt
        return erased

    def rename(self, old: str, new: str) -> None:
        """Give a speaker another name, which must not be taken."""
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
            speakers = _chosen(tables, names)
            write_speakers(path, tables, speakers)
        return speakers

    def import_speakers(self, path: PathLike, *, force: bool = False) -> list[Enrolment]:
        """Add exported speakers: all of them or none.

        Two of one name are merged if they share a recording, and otherwise only with `force`.
        """
        voices, enrolments = read_speakers(path, model := self.model), []
        with self._store.open("create", model) as tables:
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
                enrolments.append(outcome(tables, name, added, repeated))
        return enrolments

    def calibrate(self, *, far: float | None = None) -> Model:
        """Set thresholds on the people enrolled, switch the store to them, and return its model."""
        from sv_gmm.training.local import MAX_SPEAKERS, calibrate_enrolled

        with self._store.open("read") as tables:
            names = sorted(tables.checksums())
            drawn = names[:: len(names) // (MAX_SPEAKERS + 1) + 1]
            model = calibrate_enrolled([*map(tables.voiceprints, drawn)], tables.model, far)
        self.use_model(model)
        return model

    def use_model(self, model: Model | PathLike) -> None:
        """Switch the store to a calibration of its model. Nobody has to enrol again."""
        model = Model.of(model)
        with self._store.open("write", model) as tables:
            tables.use_model(model)


def _chosen(tables: Tables, names: str | Iterable[str] | None) -> list[Speaker]:
    """One speaker, several, or for None everyone."""
    if names is None:
        return tables.speakers()
    given = map(speaker_name, [names] if isinstance(names, str) else names)
    return [tables.speaker(name) for name in dict.fromkeys(given)]
