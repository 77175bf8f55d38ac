"""A recording -> features -> a speaker for each frame -> names -> turns."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count

import numpy as np

from sv_gmm.arrays import Integers
from sv_gmm.corpus.rttm import Turn
from sv_gmm.diarization.clustering import find_speakers, samples
from sv_gmm.diarization.timeline import Diarization, Participant
from sv_gmm.errors import SettingsError, SpeakerError
from sv_gmm.files import PathLike
from sv_gmm.frontend.audio import Audio
from sv_gmm.frontend.features import Features
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.model.model import Model
from sv_gmm.speakers.gallery import Gallery
from sv_gmm.speakers.identification import Identification, identify
from sv_gmm.speakers.store import Store

MAX_SPEAKERS = 100
LONGEST_PAUSE = 1.0
"""In seconds. A longer one ends a turn."""


def diarize(
    audio: Audio,
    *,
    store: PathLike | None = None,
    speakers: int | None = None,
    model: Model | PathLike | None = None,
    far: float | None = None,
    channel: int | None = None,
) -> Diarization:
    """Who spoke when. The number of `speakers` is found unless it is given.

    People who are enrolled in `store` get their names, and a stranger gets one at the rate `far`.
    Channels are mixed unless one is chosen, since a call often has a channel for each person.

    >>> [turn.speaker for turn in diarize("a1.wav")]
    ['speaker-1']
    """
    if speakers is not None and speakers not in range(1, MAX_SPEAKERS + 1):
        raise SettingsError(f"speakers must be from 1 to {MAX_SPEAKERS}, not {speakers!r}")
    if far is not None and store is None:
        raise SettingsError("a false-accept rate applies to names, so it needs a store")
    point, given = OperatingPoint(far=far), None if model is None else Model.of(model)

    def label(model: Model) -> tuple[Features, Integers]:
        features = model.system.analyser(audio, channel="all" if channel is None else channel)
        return features, find_speakers(model, model.admit(features), speakers and int(speakers))

    if store is None:
        return _timeline(*label(Model.of(given)), [], set(), one_each=True)
    with closing(Store(store, given)) as opened:
        with opened.open("read") as tables:
            model, enrolled = tables.model, set(tables.checksums())
        if not enrolled:
            raise SpeakerError(f"{opened.name}: nobody is enrolled")
        features, labels = label(model)
        gallery = Gallery(opened)
        matches = [identify(gallery, model, each, point) for each in samples(features, labels)]
    return _timeline(features, labels, matches, enrolled, one_each=speakers is not None)


def _timeline(
    features: Features,
    labels: Integers,
    matches: Sequence[Identification],
    enrolled: set[str],
    *,
    one_each: bool,
) -> Diarization:
    """Voices that match one person share the name, unless `one_each`: then the best has it."""
    named: dict[int, str] = {}
    for label, match in sorted(enumerate(matches), key=lambda pair: -pair[1].score):
        if match.speaker is not None and not (one_each and match.speaker in named.values()):
            named[label] = match.speaker
    anonymous = (name for number in count(1) if (name := f"speaker-{number}") not in enrolled)
    names = [named.get(label) or next(anonymous) for label in range(labels.max() + 1)]
    first_of_name = np.array([names.index(name) for name in names])
    turns = list(_turns(features, first_of_name[labels], names))
    speakers = []
    for name in dict.fromkeys(names):
        own = [turn.end - turn.start for turn in turns if turn.speaker == name]
        theirs = (match for match, each in zip(matches, names, strict=False) if each == name)
        best = max(theirs, key=lambda match: match.score, default=None)
        speakers.append(
            Participant(
                name=name,
                enrolled=name in enrolled,
                seconds=round(sum(own), 3),
                turns=len(own),
                score=None if best is None else best.score,
                threshold=None if best is None else best.threshold,
            )
        )
    return Diarization(
        recording=features.name,
        seconds=features.seconds,
        far=matches[0].far if matches else None,
        speakers=speakers,
        turns=turns,
    )


def _turns(features: Features, labels: Integers, names: Sequence[str]) -> Iterator[Turn]:
    times = features.times
    ends_turn = (np.diff(labels) != 0) | (np.diff(times) > LONGEST_PAUSE)
    firsts = np.flatnonzero(np.append(True, ends_turn))
    ends = times[np.append(ends_turn, True)] + features.hop_seconds
    starts = times[firsts].tolist()
    for start, end, label in zip(starts, ends.tolist(), labels[firsts], strict=True):
        yield Turn(round(start, 3), round(end, 3), names[label])
