"""Catching what makes an error rate too good to be true."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.errors import AudioError, ListError
from sv_gmm.frontend.audio import Segment, duration, open_audio
from sv_gmm.parallel import thread_map

# LibriSpeech's `speaker-chapter`, and VoxCeleb's `speaker/video/clip` or `speaker-video-clip`.
_SPEAKER_IN_ID = re.compile(r"\d+(?=-\d+$)|id\d+(?=[-/])")


def check_leakage(training: Sequence[Utterance], protocol: Protocol) -> None:
    """Raise `ListError` if a speaker or a recording is on both sides.

    The sides are training against trials, and the enrolment against the test of each trial.
    Recordings are compared by their samples, so a renamed or losslessly converted copy counts.
    """
    trained = {_normal(utterance.speaker) for utterance in training}
    for name in (*protocol.enrolments, *protocol.tests):
        inside = _SPEAKER_IN_ID.match(name)
        speaker = inside[0] if inside else name
        if (inside or name in protocol.enrolments) and _normal(speaker) in trained:
            raise ListError(f"the speaker {speaker!r} is in both the training data and the trials")

    enrolled = [audio for own in protocol.enrolments.values() for audio in own]
    tested = list(protocol.tests.values())
    content = _contents([[each.audio for each in training], enrolled, tested])
    heard = {content[each.audio]: each.audio for each in training}
    for audio in (*enrolled, *tested):
        if twin := heard.get(content[audio]):
            raise ListError(f"{audio}: is in the trials, and the same audio is trained on: {twin}")

    trials = protocol.trials
    tests_of = defaultdict(list)
    for place, name in enumerate(trials.tests):
        tests_of[content[protocol.tests[name]]].append(place)
    suspects = {
        place * len(trials.tests) + test: audio
        for place, name in enumerate(trials.models)
        for audio in protocol.enrolments[name]
        for test in tests_of.get(content[audio], ())
    }
    codes = trials.pair_codes()
    if (leaks := np.flatnonzero(np.isin(codes, list(suspects)))).size:
        model, test = trials.pair(int(leaks[0]))
        raise ListError(
            f"{protocol.tests[test]}: is tested against {model!r}, "
            f"which is enrolled on the same audio: {suspects[int(codes[leaks[0]])]}"
        )


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _contents(sides: Sequence[Sequence[Segment]]) -> dict[Segment, Hashable]:
    """A key for each recording that is equal for equal audio on different sides."""
    everything = list(dict.fromkeys(audio for side in sides for audio in side))
    lengths = dict(zip(everything, thread_map(_length, everything), strict=True))
    sides_with = Counter(length for side in sides for length in {lengths[each] for each in side})
    # Decoding is slow, and only recordings of one length can be the same.
    alike = [audio for audio in everything if sides_with[lengths[audio]] > 1]
    digests = dict(zip(alike, thread_map(_digest, alike), strict=True))
    return {audio: digests.get(audio, audio) for audio in everything}


def _length(audio: Segment) -> Hashable:
    try:
        return duration(audio)
    except AudioError:
        return audio  # Whatever reads the audio next reports it, with the other bad files.


def _digest(audio: Segment) -> Hashable:
    digest = hashlib.blake2b()
    try:
        with open_audio(audio) as recording:
            for block in recording.mono(recording.rate):
                digest.update(block.tobytes())
    except AudioError:
        return audio
    return digest.digest()
