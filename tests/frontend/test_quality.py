import io
from functools import cache

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from sv_gmm.frontend.augment import add_noise, telephone
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.distortions import Distortion, Sounds
from sv_gmm.frontend.mfcc import FrontEnd
from sv_gmm.frontend.quality import ADVICE, CONDITIONS, STOCK, ConditionEstimator, worst_excess
from sv_gmm.frontend.stft import Stft

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
RATE = 16000
VOICES = ["linda-1", "john-1", "stranger-1"]
ESTIMATOR = ConditionEstimator.stock()


@cache
def voice(name="linda-1"):
    samples = soundfile.read(STOCK.parent / "demo" / f"{name}.flac", dtype="float32")[0]
    return samples / abs(samples).max()


def summary(samples, rate=RATE, block=1000, **settings):
    framing = FrontEnd(**settings).framing
    samples = soxr.resample(np.asarray(samples, np.float32), rate, framing.rate)
    power = np.concatenate(list(Stft(framing).push(samples)))
    stream = SpeechDetector.stock().stream(framing)
    speech = np.concatenate([stream.push(power), stream.finish()])
    assert speech.any()
    blocks = [slice(first, first + block) for first in range(0, len(power), block)]
    return sum(ESTIMATOR.summarise(power[rows], speech[rows], framing) for rows in blocks)


def severities(*arguments, **settings):
    return ESTIMATOR.estimate(summary(*arguments, **settings))


def excess(*arguments, **settings):
    return worst_excess(severities(*arguments, **settings), ESTIMATOR.ordinary)


def distorted(family, strength, seed=0, name="linda-1"):
    rng = np.random.default_rng(0)
    return Distortion(family, strength, seed).apply(voice(name), RATE, Sounds(), rng)


def through(samples, rate):
    return soxr.resample(soxr.resample(samples, RATE, rate), rate, RATE)


def with_hiss(samples, snr_db):
    return add_noise(samples, np.random.default_rng(0).normal(size=len(samples)), snr_db)


def mu_law(samples):
    soundfile.write(file := io.BytesIO(), 0.9 * samples, RATE, "ULAW", format="WAV")
    return soundfile.read(io.BytesIO(file.getvalue()))[0]


def interpolated(samples):
    narrow = soxr.resample(samples, RATE, 8000)
    return np.interp(np.arange(2 * len(narrow)) / 2, np.arange(len(narrow)), narrow)


@pytest.mark.parametrize("name", VOICES)
def test_plain_hissy_and_telephone_speech_are_ordinary(name):
    assert severities(voice(name)).max() < 0.25
    assert excess(voice(name)) is None
    assert excess(telephone(voice(name), RATE)) is None
    assert excess(with_hiss(voice(name), 20)) is None


@pytest.mark.parametrize("family", CONDITIONS[:-1])
def test_each_distortion_is_named_and_grows_with_its_strength(family):
    mild, severe = (
        np.mean([severities(distorted(family, strength, *at)) for at in enumerate(VOICES)], axis=0)
        for strength in (0.2, 0.9)
    )
    own = CONDITIONS.index(family)
    assert severe[:-1].argmax() == own
    assert severe[own] > mild[own] + 0.15


@pytest.mark.parametrize("family", ["music", "hum", "muffled", "thin", "denoiser", "codec"])
def test_what_makes_strangers_alike_is_not_ordinary(family):
    assert excess(distorted(family, 0.9, seed=1)) == family


@pytest.mark.parametrize("name", VOICES)
@pytest.mark.parametrize(
    ("change", "narrowband"),
    [
        pytest.param(lambda x: with_hiss(x, 25), False, id="noisy"),
        pytest.param(lambda x: signal.lfilter([1], [1, -0.7], x), False, id="dull"),
        pytest.param(lambda x: signal.lfilter([1, -0.9], [1], x), False, id="bright"),
        pytest.param(lambda x: through(x, 8000), True, id="from 8 kHz"),
        pytest.param(lambda x: through(x, 11025), True, id="from 11 kHz"),
        pytest.param(lambda x: mu_law(through(x, 8000)), True, id="mu-law"),
        pytest.param(lambda x: with_hiss(through(x, 8000), 25), True, id="hiss"),
        pytest.param(lambda x: np.clip(through(x, 8000), -0.4, 0.4), True, id="clipped"),
        pytest.param(interpolated, True, id="interpolated"),
    ],
)
def test_narrowband_is_judged_by_content(name, change, narrowband):
    assert (severities(change(voice(name)))[-1] > 0.5) == narrowband


def test_gain_silence_and_a_beep_change_next_to_nothing():
    samples = np.pad(distorted("music", 0.5), 800)
    expected = severities(samples)
    beep = 3 * np.sin(0.4 * np.arange(RATE))
    assert severities(1e-3 * samples) == pytest.approx(expected, abs=0.01)
    assert severities(3e4 * samples) == pytest.approx(expected, abs=0.01)
    assert severities(np.pad(samples, (RATE, 2 * RATE))) == pytest.approx(expected, abs=0.05)
    assert severities(np.concatenate([samples, beep])) == pytest.approx(expected, abs=0.1)


def test_what_lies_outside_the_speech_is_not_read():
    framing = FrontEnd().framing
    power = next(Stft(framing).push(with_hiss(voice(), 20).astype(np.float32)))
    speech = np.pad(np.ones(len(power), bool), (7, 50))
    silent = np.pad(power, [(7, 50), (0, 0)])
    beeping = silent.copy()
    beeping[-50:, 30] = 10 * power.sum(axis=1).max()
    expected = ESTIMATOR.summarise(power, speech[7:-50], framing)
    for block in (silent, beeping):
        assert ESTIMATOR.summarise(block, speech, framing) == pytest.approx(expected, abs=1e-4)


def test_summaries_add_in_proportion_to_their_speech():
    clean, hummed = summary(voice()), summary(distorted("hum", 1, seed=1))
    hum = [
        ESTIMATOR.estimate(each)[2] for each in (clean, 3 * clean + hummed, clean + hummed, hummed)
    ]
    assert np.all(np.diff(hum) > 0)
    long = np.tile(distorted("music", 0.7), 4)
    assert severities(long, block=400) == pytest.approx(severities(long), abs=0.1)


@pytest.mark.parametrize(
    ("rate", "window", "hop"), [(8000, 0.02, 0.02), (22050, 0.064, 0.004), (48000, 0.025, 0.01)]
)
def test_any_framing_will_do(rate, window, hop):
    settings = {"sample_rate": rate, "window_seconds": window, "hop_seconds": hop}
    assert excess(voice(), **settings) is None
    assert (severities(voice(), **settings)[-1] > 0.5) == (rate == 8000)
    assert excess(distorted("music", 0.9, seed=1), **settings) == "music"


@pytest.mark.parametrize("frames", [0, 1, 2, 7, 30])
@pytest.mark.parametrize("level", [0, 1])
def test_the_scrap_at_the_end_of_a_recording_is_harmless(frames, level):
    power, framing = np.full((frames, 257), level, np.float32), FrontEnd().framing
    assert np.isfinite(ESTIMATOR.summarise(power, np.ones(frames, bool), framing)).all()
    assert not ESTIMATOR.estimate(ESTIMATOR.summarise(power, np.zeros(frames, bool), framing)).any()


def test_every_condition_has_a_limit_and_advice():
    assert (
        len(ESTIMATOR.ordinary) == len(CONDITIONS) == len({each.cause for each in ADVICE.values()})
    )


def test_audio_as_users_bring_it(audio_formats):
    def read(path):
        return soundfile.read(path, dtype="float32")

    for path in (audio_formats / "pairs").glob("*-[ab]*.*"):
        kind = path.name.split("-")[0]
        expected = {"clean": None, "hiss": None, "denoised": "denoiser"}.get(kind, kind)
        if path.stem != "music-alone":
            assert excess(*read(path)) == expected, path
    names = ["enrol.flac", "reference.wav", "lossy.mp3", "narrow-*", "same-[dlp]*", "same-40dB*"]
    for path in (path for name in names for path in (audio_formats / "speech").glob(name)):
        assert excess(*read(path)) is None, path
        assert (severities(*read(path))[-1] > 0.5) == path.name.startswith("narrow"), path
