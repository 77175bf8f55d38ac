import dataclasses
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

from sv_gmm.errors import SettingsError
from sv_gmm.frontend.augment import telephone
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.stft import Framing, Stft
from tests.frontend.sounds import DEMO, NOT_SPEECH, RATE, hiss, tone, voice, with_noise

USUAL = Framing(RATE, 400, 160)
FRAMINGS = [
    USUAL,
    Framing(8000, 160, 32),
    Framing(8000, 512, 160),
    Framing(22050, 551, 220),
    Framing(44100, 882, 750),
    Framing(48000, 3072, 192),
]


def spectra(samples, framing=USUAL):
    samples = soxr.resample(samples, RATE, framing.rate).astype(np.float32)
    return np.concatenate(list(Stft(framing).push(samples)))


def detect(samples, framing=USUAL, detector=None):
    stream = (detector or SpeechDetector.stock()).stream(framing)
    return np.concatenate([stream.push(spectra(samples, framing)), stream.finish()])


@pytest.mark.parametrize("path", sorted(DEMO.glob("*.flac")), ids=lambda path: path.stem)
def test_the_demo_voices_are_speech(path):
    assert detect(soundfile.read(path)[0]).mean() > 0.7


def test_pauses_are_left_out():
    samples = np.concatenate([voice(), 2e-4 * hiss(1), voice("john-1")])
    pause = len(voice()) // USUAL.hop
    assert not detect(samples)[pause : pause + 100].any()


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_other_sounds_are_not_speech(name):
    assert detect(NOT_SPEECH[name]()).sum() < 20


@pytest.mark.parametrize("name", ["pink hiss", "50 Hz buzz", "tune"])
def test_speech_is_found_over_other_sounds(name):
    clean, found = detect(voice()), detect(with_noise(voice(), NOT_SPEECH[name](), 10))
    assert found[clean].mean() > 0.6
    assert found[~clean].mean() < 0.2


def test_speech_is_found_on_a_telephone():
    assert (detect(telephone(voice(), RATE)) == detect(voice())).mean() > 0.85


@pytest.mark.parametrize("gain", [1e-5, 32768])
def test_gain_changes_nothing(gain):
    assert np.array_equal(detect(gain * voice()), detect(voice()))


@pytest.mark.parametrize("frames", [1, 50, 203])
@pytest.mark.parametrize("loudness", [0, 10])
def test_silence_or_a_loud_beep_around_speech_changes_little(frames, loudness):
    alone = detect(voice())
    edge = loudness * tone(frames / 100, 1000)
    found = detect(np.concatenate([edge, voice(), edge]))
    within = found[frames : frames + len(alone)]
    assert (within == alone).mean() > 0.95
    assert found.sum() - within.sum() <= 3


def test_digital_silence_is_never_speech_even_within_a_word():
    power = spectra(voice())
    dropped = np.flatnonzero(detect(voice()))[::25]
    power[dropped] = 0
    stream = SpeechDetector.stock().stream(USUAL)
    found = np.concatenate([stream.push(power), stream.finish()])
    assert found.mean() > 0.5
    assert not found[dropped].any()


def test_nothing_is_speech_until_the_detector_is_sure():
    never_sure = dataclasses.replace(SpeechDetector.stock(), thresholds=np.array([0, 1e6]))
    assert not detect(voice(), detector=never_sure).any()


@pytest.mark.parametrize("framing", FRAMINGS[1:], ids=str)
def test_every_framing_finds_the_same_stretches(framing):
    found = detect(voice(), framing)
    centres = (np.arange(len(found)) * framing.hop + framing.window / 2) / framing.rate
    usual = detect(voice()).take(np.round(centres * 100 - 1.25).astype(int), mode="clip")
    assert (found == usual).mean() > 0.88


@pytest.mark.parametrize("framing", FRAMINGS, ids=str)
@pytest.mark.parametrize("most", [1, 9, 150])
def test_any_cutting_gives_the_same_answer_soon_enough(framing, most):
    power, rng = spectra(voice(), framing), np.random.default_rng(most)
    stream, pushed, found = SpeechDetector.stock().stream(framing), 0, []
    while pushed < len(power):
        piece = power[pushed : pushed + rng.integers(most + 1)]
        found.extend(stream.push(piece))
        pushed += len(piece)
        assert 0 <= (pushed - len(found)) * framing.hop / framing.rate <= 0.3
    found.extend(stream.finish())
    assert len(found) == len(power)
    assert np.array_equal(found, detect(voice(), framing))


@pytest.mark.parametrize("framing", FRAMINGS, ids=str)
def test_every_frame_of_a_short_recording_is_decided(framing):
    power = spectra(voice(), framing)
    for count in range(12):
        stream = SpeechDetector.stock().stream(framing)
        assert len(stream.push(power[:count])) + len(stream.finish()) == count


def test_memory_is_flat():
    power, stream = spectra(voice()), SpeechDetector.stock().stream(USUAL)
    tracemalloc.start()
    held = []
    for _ in range(2):
        for _ in range(100):
            stream.push(power)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 100 * len(power) / 2


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("last", lambda array: array * np.nan, "finite"),
        ("hold", lambda array: array * 1000, "out of range"),
        ("lags", lambda array: -array, "out of range"),
        ("first", lambda array: array[1:], "fit together"),
        ("last", lambda array: array[:, 1:], "fit together"),
    ],
)
def test_damaged_arrays_are_refused(name, damage, message):
    stock = SpeechDetector.stock()
    with pytest.raises(SettingsError, match=message):
        dataclasses.replace(stock, **{name: damage(getattr(stock, name))})


def test_real_music_is_not_speech_but_a_voice_over_it_is(audio_formats):
    assert not detect(soundfile.read(audio_formats / "pairs" / "music-alone.flac")[0]).any()
    assert detect(soundfile.read(audio_formats / "pairs" / "music-a.flac")[0]).mean() > 0.5
