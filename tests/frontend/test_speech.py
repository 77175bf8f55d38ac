import numpy as np
import pytest
import soxr
from scipy import signal
from scipy.spatial import distance

from sv_gmm.errors import AudioError, NoSpeechError
from sv_gmm.frontend import analysis
from sv_gmm.frontend.analysis import Analyser
from sv_gmm.frontend.mfcc import Extractor, FrontEnd
from sv_gmm.frontend.quality import ConditionEstimator
from tests.frontend import sounds
from tests.frontend.sounds import RATE, band, buzz, clock, hiss, tone, voice, with_noise

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
VOICES = ["linda-1", "john-1", "stranger-1"]


def found_in(audio, **settings):
    audio = (audio, RATE) if isinstance(audio, np.ndarray) else audio
    extractors = [Extractor.of(FrontEnd(**settings))]
    return Analyser(extractors, estimator=ConditionEstimator.stock())(audio)


def is_speech(audio):
    try:
        return found_in(audio).speech.any()
    except NoSpeechError:
        return False


def through(samples, rate):
    return soxr.resample(soxr.resample(samples, RATE, rate), rate, RATE)


@pytest.mark.parametrize("name", sounds.NOT_SPEECH)
def test_noise_tones_and_clicks_are_no_speech(name):
    sound = sounds.NOT_SPEECH[name]()
    assert not is_speech(sound)
    assert not is_speech(with_noise(np.pad(sound, RATE // 2), hiss(7, seed=1), 50))
    assert not is_speech(sound[: RATE * 3 // 4])


def test_a_background_buzz_does_not_lend_its_pitch_to_noise():
    assert not is_speech(sounds.gated(hiss(5), 3) + buzz(5, 100))


@pytest.mark.parametrize("offset", [0, 0.3])
def test_silence_is_no_speech(offset):
    with pytest.raises(NoSpeechError, match=r"^<array>: no speech"):
        found_in(np.full(RATE, offset))


@pytest.mark.parametrize("length", [1, 399, 400, 800])
def test_a_scrap_of_audio_is_refused(length):
    scrap = voice()[RATE : RATE + length]
    with pytest.raises(NoSpeechError, match="too short"):
        found_in(scrap)


def test_too_little_speech_is_refused(monkeypatch):
    monkeypatch.setattr(analysis, "MIN_SPEECH_SECONDS", 5.8)
    with pytest.raises(NoSpeechError, match="too little speech"):
        found_in(voice())


@pytest.mark.parametrize("name", VOICES)
@pytest.mark.parametrize(
    ("change", "agreement"),
    [
        pytest.param(lambda x: x + 0.5, 0.998, id="offset"),
        pytest.param(lambda x: np.round(x * 1000), 0.97, id="coarse steps"),
        pytest.param(lambda x: x + 0.05 * tone(len(x) / RATE, 50), 0.9, id="hum"),
        pytest.param(lambda x: with_noise(x, buzz(1, 60), 15), 0.85, id="buzz"),
        pytest.param(lambda x: np.clip(x, -0.05, 0.05), 0.9, id="clipping"),
        pytest.param(lambda x: through(band(x, 300, 3400), 8000), 0.85, id="telephone"),
        pytest.param(lambda x: with_noise(x, hiss(7), 10), 0.8, id="white noise"),
        pytest.param(lambda x: with_noise(x, hiss(7, -1), 10), 0.8, id="pink noise"),
    ],
)
def test_speech_is_found_in_the_same_places(name, change, agreement):
    clean = found_in(voice(name))
    assert 4 < clean.speech_seconds < clean.seconds - 0.3
    assert np.mean(found_in(change(voice(name))).speech == clean.speech) >= agreement


@pytest.mark.parametrize(
    "extra",
    [
        pytest.param(np.zeros(10 * RATE), id="zeros"),
        pytest.param(2e-4 * hiss(120), id="minutes of quiet"),
        pytest.param(30 * tone(0.5, 1000), id="beep"),
        pytest.param(30 * tone(0.05, 2500), id="short beep"),
        pytest.param(0.3 * tone(0.3, 440), id="beep as loud as the speech"),
        pytest.param(30 * np.sign(tone(0.5, 310)), id="square beep"),
        pytest.param(30 * tone(0.3, 800) * np.exp(-8 * clock(0.3)), id="chime"),
    ],
)
def test_what_comes_before_and_after_speech_is_left_out(extra):
    clean = found_in(voice())
    found = found_in(np.concatenate([extra, voice(), extra]))
    inside = found.speech[len(extra) // 160 :][: len(clean.speech)]
    assert inside.sum() == found.speech.sum()
    assert np.mean(inside == clean.speech) > 0.97


@pytest.mark.parametrize("name", VOICES)
@pytest.mark.parametrize("rate", [RATE, 8000])
def test_most_scraps_of_the_length_of_a_word_are_speech(name, rate):
    scraps = voice(name)[8800:72800].reshape(10, -1)
    assert np.mean([is_speech((soxr.resample(each, RATE, rate), rate)) for each in scraps]) >= 0.7


@pytest.mark.xfail(reason="the detector takes this imitation of creak for clicks")
def test_a_creaky_vowel_is_speech():
    rng = np.random.default_rng(0)
    source = np.zeros(RATE)
    source[4000 + np.cumsum(rng.integers(180, 380, 18))] = 1

    def vowel(*formants):
        return sum(signal.lfilter(*signal.iirpeak(f, 8, RATE), source) for f in formants)

    glide = np.clip(4 * clock(1) - 1, 0, 1)
    word = (1 - glide) * vowel(700, 1200, 2600) + glide * vowel(400, 2000, 2700)
    assert is_speech(with_noise(word, hiss(1), 40))


@pytest.mark.parametrize(
    "settings",
    [
        {"sample_rate": 8000},
        {"sample_rate": 48000},
        {"sample_rate": 22050, "window_seconds": 0.064, "hop_seconds": 0.02},
        {"window_seconds": 0.02, "hop_seconds": 0.004},
    ],
)
def test_other_framings_find_about_as_much_speech(settings):
    expected = found_in(voice("john-1")).speech_seconds
    assert found_in(voice("john-1"), **settings).speech_seconds == pytest.approx(expected, rel=0.1)
    with pytest.raises(NoSpeechError):
        found_in(sounds.gated(hiss(5), 3), **settings)


@pytest.mark.parametrize("name", VOICES)
def test_bandwidth_is_judged_by_content(name):
    assert not found_in(voice(name)).narrowband
    assert not found_in(with_noise(voice(name), hiss(7, -1), 15)).narrowband
    assert found_in((soxr.resample(voice(name), RATE, 8000), 8000)).narrowband
    assert found_in(np.round(through(voice(name), 8000) * 2**15)).narrowband


def test_a_telephone_rate_front_end_hears_only_narrowband():
    assert found_in(voice(), sample_rate=8000).narrowband


def test_audio_as_users_bring_it(audio_formats, capfd):
    folder = audio_formats / "speech"
    reference = FrontEnd().extract(folder / "reference.wav")
    for path in folder.glob("same-*"):
        frames = FrontEnd().extract(path)
        assert not found_in(path).narrowband, path
        assert len(frames) == pytest.approx(len(reference), rel=0.02), path
        # A few frames more or fewer shift the rest, so each is held against its nearest.
        assert distance.cdist(frames, reference, "cityblock").min(axis=1).mean() < 0.15 * 39, path
    for path in [*folder.glob("lossy*"), *folder.glob("narrow-*")]:
        found = found_in(path)
        assert found.narrowband == path.name.startswith("narrow"), path
        assert len(found.streams[0]) == pytest.approx(len(reference), rel=0.03), path
    for path in folder.glob("refuse-*"):
        with pytest.raises(AudioError, match=path.name):
            found_in(path)
    assert not capfd.readouterr().err


def test_real_words_are_speech(speech):
    accepted = [is_speech(path) for path in sorted(speech.glob("words/*/*.opus"))[::2]]
    assert np.mean(accepted) > 0.97


def test_real_noises_are_no_speech(speech):
    paths = [path for path in speech.glob("noise/*.opus") if "dog" not in path.name]
    assert np.mean([is_speech(path) for path in paths]) < 0.05
