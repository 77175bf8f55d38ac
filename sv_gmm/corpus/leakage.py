"""Catching what makes an error rate too good to be true."""

import hashlib
import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from sv_gmm.cache import content_key
from sv_gmm.corpus.protocols import group_by
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.errors import AudioError, ListError
from sv_gmm.frontend.audio import Segment, duration, open_audio
from sv_gmm.parallel import thread_map

MAX_DIGESTS = 4096
_DIGEST_LENGTH = 14
_log = logging.getLogger(__name__)

# LibriSpeech's `speaker-chapter`, and VoxCeleb's `speaker/video/clip` or `speaker-video-clip`.
_SPEAKER_IN_ID = re.compile(r"\d+(?=-\d+$)|id\d+(?=[-/])")


def check_leakage(training: Sequence[Utterance], protocol: Protocol) -> None:
    """Raise `ListError` if a speaker or a recording is on both sides.

    The sides are training against trials, and the enrolment against the test of each trial.
    Recordings are compared by their samples, so a renamed or losslessly converted copy counts.
    """
    trained = {speaker_digest(utterance.speaker) for utterance in training}
    if shared := _speakers_among(trained, protocol):
        raise ListError(f"the speaker {shared[0]!r} is in both the training data and the trials")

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


def training_record(utterances: Sequence[Utterance]) -> dict[str, list[str]]:
    """What a model's provenance keeps of its training data: digests, and no names or paths.

    A large corpus is sampled, with as many recordings from each speaker as from any other.
    """
    speakers = group_by(sorted(utterances, key=lambda each: each.id), lambda each: each.speaker)
    in_turn = filter(None, chain.from_iterable(zip_longest(*speakers.values())))
    sample = [each.audio for each in islice(in_turn, MAX_DIGESTS)]
    return {
        "training_digests": sorted(map(speaker_digest, speakers))[:MAX_DIGESTS],
        "recording_digests": sorted(set(thread_map(_recording_digest, sample))),
    }


def check_unheard(
    model: str, provenance: Mapping[str, Any], protocol: Protocol, recordings: Sequence[Segment]
) -> None:
    """Raise `ListError` if a model's `training_record` has one of the trials' `recordings`.

    A shared name alone only warns, since unrelated corpora both have a speaker "01".
    """
    heard = set(provenance["recording_digests"])
    for audio, digest in zip(recordings, thread_map(_recording_digest, recordings), strict=True):
        if digest in heard:
            raise ListError(
                f"{audio}: is in the trials, and {model} was trained on it; test on other speakers"
            )
    if names := _speakers_among(set(provenance["training_digests"]), protocol):
        _log.warning(
            "%s was trained on %d speakers named like those tested, such as %r; "
            "if they are the same people, its error rates are too low",
            *(model, len(names), names[0]),
        )


def speaker_digest(name: str) -> str:
    """Stands for a speaker's name, however its accents are encoded."""
    return content_key(unicodedata.normalize("NFC", name), release="")[:_DIGEST_LENGTH]


def _recording_digest(audio: Segment) -> str:
    """Of the file's bytes, which unlike decoded samples are the same for every later release."""
    span = float(audio.start), audio.end and float(audio.end), audio.channel
    return content_key(audio.path, span, release="")[:_DIGEST_LENGTH]


def _speakers_among(digests: Container[str], protocol: Protocol) -> list[str]:
    """The speakers that a protocol's ids name, and whose digests are among those given."""
    names = [found[0] if (found := _SPEAKER_IN_ID.match(n)) else n for n in protocol.enrolments]
    names += [found[0] for name in protocol.tests if (found := _SPEAKER_IN_ID.match(name))]
    return [name for name in dict.fromkeys(names) if speaker_digest(name) in digests]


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
