import tracemalloc
from dataclasses import replace
from itertools import chain, repeat

import numpy as np
import pytest
import soxr

from sv_gmm import AudioError, NoSpeechError, SettingsError, SpeakerError, UncoveredError, Verifier
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.utterances import LONGEST_SECONDS, utterances
from sv_gmm.speakers.listening import LOOKS
from tests.speakers.voices import JOHN, LINDA, STRANGER, chunked, talk

DETECTOR = SpeechDetector.stock()


def spans(chunks, rate):
    return [(each.start, each.end) for each in utterances(chunks, rate, DETECTOR)]


def test_each_utterance_is_named(verifier):
    samples, rate = talk(JOHN[2], STRANGER[0])
    john, guest = verifier.listen(chunked(samples, 1600), rate=rate)
    assert (john.speaker, bool(john), guest.speaker, bool(guest)) == ("john", True, None, False)
    assert john.start < 0.3 < john.end < guest.start - 1
    assert john.score == pytest.approx(verifier.identify(JOHN[2]).score, abs=1.5)


def test_the_size_of_the_chunks_changes_nothing(verifier):
    samples, rate = talk(LINDA[2], JOHN[2], seconds=1.5)
    stereo = np.stack([np.zeros_like(samples), samples], axis=1)
    whole = list(verifier.listen([samples], rate=rate))
    assert [each.ranking[0].speaker for each in whole] == ["linda", "john"]
    for size in (7, 160, 4099):
        assert list(verifier.listen(chunked(samples, size), rate=rate)) == whole
    rows = chain([stereo[:0], stereo[:1]], chunked(stereo[1:], 999))
    assert list(verifier.listen(rows, rate=rate)) == whole


def test_a_buffer_may_be_filled_again():
    samples, rate = talk(JOHN[2], seconds=2)

    def refilled():
        buffer = np.empty(100, np.float32)
        for chunk in chunked(samples, 100):
            buffer[:] = chunk / 2**15
            yield buffer

    assert spans(refilled(), rate) == spans([samples], rate) != []


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_an_utterance_is_given_within_half_a_second_of_its_end(rate):
    samples, own_rate = talk(JOHN[0], JOHN[2], STRANGER[1])
    read = []

    def counted():
        for chunk in chunked(soxr.resample(samples, own_rate, rate), rate // 100):
            read.append(len(chunk))
            yield chunk

    delays = [sum(read) / rate - each.end for each in utterances(counted(), rate, DETECTOR)]
    assert len(delays) >= 3
    assert max(delays) < 0.46


def test_memory_is_flat_in_silence_and_in_talk_without_a_pause():
    samples, rate = talk(JOHN[2], pause=0, seconds=4)
    chunks = chain(repeat(np.zeros(rate, "int16"), 100), repeat(samples, 25))
    tracemalloc.start()
    lengths = [each.end - each.start for each in utterances(chunks, rate, DETECTOR)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(lengths) > 95
    assert max(lengths) < LONGEST_SECONDS + 0.5
    assert peak < 4 * 80 * rate  # Less than the samples of either half.


def test_speech_that_cannot_be_judged_is_reported_and_listening_goes_on(verifier):
    calibrator = verifier.model.calibrator
    nothing = replace(calibrator, covered=np.full_like(calibrator.covered, -1))
    verifier.use_model(replace(verifier.model, calibrator=nothing))
    samples, rate = talk(JOHN[2], JOHN[0], seconds=2)
    heard = list(verifier.listen([samples], rate=rate))
    assert [(each.speaker, each.score) for each in heard] == [(None, None)] * 2
    assert "cannot be judged" in heard[0].advice
    with pytest.raises(UncoveredError):  # A claim gets no answer, which a rejection would be.
        list(verifier.listen([samples], rate=rate, claim="john"))


def test_a_claim_stops_as_soon_as_it_is_settled(verifier):
    samples, rate = talk(*JOHN, *JOHN)
    chunks = chunked(samples, rate)
    *_, last = verifier.listen(chunks, rate=rate, claim="john")
    assert (last.speaker, last.final) == ("john", True)
    assert len(list(chunks)) > 20
    *_, last = verifier.listen([talk(*LINDA)[0]], rate=rate, claim="john")
    assert (last.speaker, last.final) == (None, True)


def test_the_looks_at_a_claim_share_its_rate(verifier):
    samples, rate = talk(*JOHN, *JOHN, pause=0.6)
    looks = list(verifier.listen([samples], rate=rate, claim="john", threshold=1000))
    assert [each.final for each in looks] == [False] * (len(LOOKS) - 1) + [True]
    assert looks[-1].speech_seconds < LOOKS[-1] + 3
    first = next(verifier.listen([samples], rate=rate, claim="john", far=0.02))
    alone = verifier.verify("john", JOHN[0], far=0.02 / len(LOOKS))
    assert (first.far, first.threshold) == (0.02, pytest.approx(alone.threshold, abs=0.05))


def test_a_claim_is_settled_when_the_stream_ends(verifier):
    samples, rate = talk(JOHN[0], seconds=0.8)
    (only,) = verifier.listen([samples], rate=rate, claim="john", threshold=-1000)
    assert (only.speaker, only.final) == ("john", True)
    with pytest.raises(NoSpeechError):
        list(verifier.listen([0 * samples], rate=rate, claim="john"))


@pytest.mark.parametrize(
    ("chunks", "options", "error", "cause"),
    [
        ([], {}, SettingsError, "their rate"),
        ([], {"rate": 16}, AudioError, "found 16"),
        ([], {"rate": 16000, "claim": "jon"}, SpeakerError, "did you mean"),
        ([], {"rate": 16000, "claim": "john", "closed": True}, SettingsError, "closed"),
        (np.zeros(9), {"rate": 16000}, AudioError, "in a list"),
        ([b"\0\0"], {"rate": 16000}, AudioError, "frombuffer"),
        ([np.full(9, np.nan)], {"rate": 16000}, AudioError, "NaN"),
        ([np.zeros(9), np.zeros((9, 2))], {"rate": 16000}, AudioError, "1 to 2 channels"),
    ],
)
def test_misuse_is_named(verifier, chunks, options, error, cause):
    with pytest.raises(error, match=cause):
        list(verifier.listen(chunks, **options))


def test_listening_follows_changes_to_the_store(verifier, store):
    samples, rate = talk(JOHN[2], JOHN[2])
    turns = verifier.listen(chunked(samples, rate), rate=rate)
    assert next(turns).speaker == "john"
    Verifier(store).rename("john", "jack")
    assert next(turns).speaker == "jack"
