import pickle
import subprocess
import sys
from dataclasses import replace

import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from sv_gmm.errors import SettingsError
from sv_gmm.frontend.analysis import Analyser, spectrogram
from sv_gmm.frontend.audio import load
from sv_gmm.frontend.mfcc import Extractor, FrontEnd
from sv_gmm.frontend.normalisation import normalise
from sv_gmm.frontend.stft import Stft
from tests.frontend.sounds import DEMO, RATE, hiss, tone, voice

VOICE = voice()
RAW = FrontEnd(normalisation="none", speech_only=False)


def analyse(*front_ends):
    return Analyser([Extractor.of(each) for each in front_ends])((VOICE, RATE))


@pytest.mark.parametrize(
    "front_end",
    [
        RAW,
        replace(RAW, log_floor=1e-4),
        replace(RAW, n_cepstra=20, n_deltas=19, n_double_deltas=0, delta_width=9),
        replace(RAW, sample_rate=8000, n_filters=24, low_hz=300, high_hz=3400, preemphasis=0),
        replace(RAW, scale="linear", n_cepstra=26, n_double_deltas=0, window_seconds=0.032),
    ],
)
def test_cepstra_and_deltas_equal_librosas(front_end):
    framing = front_end.framing
    samples = load((VOICE, RATE), framing.rate).samples.astype(float)
    centred = np.pad(samples, (framing.n_fft - framing.window) // 2)
    options = {"n_fft": framing.n_fft, "win_length": framing.window, "hop_length": framing.hop}
    spectra = librosa.stft(centred, center=False, **options)
    constant = librosa.stft(np.ones(framing.n_fft), center=False, **options)
    spectra -= spectra[0] * constant / constant[0]  # Each frame's mean.
    energies = front_end.filter_bank() @ abs(spectra) ** 2
    logs = np.log(energies + front_end.log_floor * energies.mean(axis=0))
    cepstra = librosa.feature.mfcc(S=logs, n_mfcc=front_end.n_cepstra)
    first, second = (
        librosa.feature.delta(cepstra, width=front_end.delta_width, order=order, mode="nearest")
        for order in (1, 2)
    )
    expected = np.vstack(
        [cepstra, first[: front_end.n_deltas], second[: front_end.n_double_deltas]]
    )
    frames = front_end.extract((VOICE, RATE))
    assert (frames.dtype, frames.shape[1], front_end.dimension) == (np.float32, 39, 39)
    np.testing.assert_allclose(frames, expected.T, atol=2e-3)


def test_the_filter_bank_is_librosas_times_the_preemphasis_response():
    mel = librosa.filters.mel(
        sr=RATE, n_fft=512, n_mels=40, fmin=100, fmax=7600, htk=True, norm=None
    )
    _, response = signal.freqz([1, -0.97], worN=257, include_nyquist=True)
    np.testing.assert_allclose(FrontEnd().filter_bank(), mel * abs(response) ** 2, rtol=1e-5)


def test_linear_filters_are_evenly_spaced():
    front_end = FrontEnd(scale="linear", n_filters=15, low_hz=0, high_hz=8000, preemphasis=0)
    bank = front_end.filter_bank()
    np.testing.assert_array_equal(front_end.framing.hertz[bank.argmax(axis=1)], np.r_[1:16] * 500)
    np.testing.assert_allclose(bank.sum(axis=0)[16:241], 1)


@given(st.lists(st.integers(0, 3000), max_size=6))
def test_spectra_do_not_depend_on_how_samples_arrive(cuts):
    samples = hiss(0.2).astype(np.float32)

    def power(pieces):
        stft = Stft(RAW.framing)
        return np.concatenate([each for piece in pieces for each in stft.push(piece)])

    np.testing.assert_allclose(power(np.split(samples, sorted(cuts))), power([samples]), atol=0.01)


@pytest.mark.parametrize("method", ["mean", "mean-variance", "sliding", "energy"])
@pytest.mark.parametrize("gain", [1e-6, 2**31])
def test_gain_changes_nothing(method, gain):
    extract = FrontEnd(normalisation=method).extract
    np.testing.assert_allclose(extract((gain * VOICE, RATE)), extract((VOICE, RATE)), atol=2e-3)


def test_a_beep_or_padding_changes_no_other_frame():
    clean = RAW.extract((0.01 * VOICE, RATE))
    longer = RAW.extract((np.concatenate([np.zeros(RATE), 0.01 * VOICE, tone(1, 900)]), RATE))
    np.testing.assert_allclose(longer[102 : 98 + len(clean)], clean[2:-2], atol=1e-3)
    assert abs(longer[:90]).max() < 2 * abs(clean).max()


@pytest.mark.parametrize("length", [7, 2500])
def test_normalisations_follow_their_definitions(length):
    frames = np.random.default_rng(0).normal(5, 3, (length, 3)).astype(np.float32)
    windows = [frames[max(0, min(i - 10, length - 21)) :][:21] for i in range(length)]
    pairs = list(zip(frames, windows, strict=True))
    expected = {
        "none": frames,
        "mean": frames - frames.mean(axis=0),
        "mean-variance": stats.zscore(frames),
        "energy": frames - frames.mean(axis=0) * [1, 0, 0],
        "sliding": [(x - near.mean(axis=0)) / near.std(axis=0) for x, near in pairs],
        "warp": stats.norm.ppf([((near < x).sum(axis=0) + 0.5) / len(near) for x, near in pairs]),
    }
    for method, result in expected.items():
        normalise(copy := frames.copy(), None, method, 21)
        np.testing.assert_allclose(copy, result, atol=1e-4, err_msg=method)


@pytest.mark.parametrize("method", ["mean", "mean-variance", "sliding", "warp", "energy"])
def test_statistics_are_of_speech_frames_even_when_all_frames_are_kept(method):
    some = FrontEnd(normalisation=method)
    every = replace(some, speech_only=False)
    spoken, frames = (each.extract((VOICE, RATE)) for each in (some, every))
    speech = analyse(some).speech
    assert len(spoken) < len(frames) == len(speech)
    np.testing.assert_allclose(frames[speech], spoken, atol=1e-4)


def test_extractors_together_give_what_each_gives_alone():
    wide = FrontEnd(n_cepstra=26, n_double_deltas=0, normalisation="energy")
    front_ends = [FrontEnd(), wide, FrontEnd(scale="linear")]
    together = analyse(*front_ends).streams
    for front_end, frames in zip(front_ends, together, strict=True):
        np.testing.assert_allclose(frames, analyse(front_end).streams[0], atol=1e-3)
    with pytest.raises(SettingsError, match="share one sample rate"):
        analyse(RAW, FrontEnd(sample_rate=8000))


def test_a_stored_filter_bank_needs_no_heavy_import():
    script = """
import pickle, sys
from sv_gmm.frontend.analysis import Analyser
Analyser([pickle.load(sys.stdin.buffer)])(sys.argv[1])
print(sorted({"av", "librosa", "numba", "scipy", "sklearn"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, DEMO / "john-1.flac"]
    output = subprocess.check_output(command, input=pickle.dumps(Extractor.of(FrontEnd())))
    assert output.strip() == b"[]"


def test_a_spectrogram_lines_up_with_the_speech_mask():
    decibels = spectrogram(load((VOICE, RATE), 22050), RAW.framing)
    speech = analyse(RAW).speech
    assert decibels.max() == 0
    assert speech[decibels.max(axis=1) > -20].all()


@pytest.mark.parametrize(
    "setting",
    [
        {"sample_rate": 16000.5},
        {"n_cepstra": True},
        {"n_cepstra": 41},
        {"n_deltas": 14},
        {"n_filters": 200},
        {"delta_width": 4},
        {"high_hz": 9000},
        {"low_hz": "20"},
        {"hop_seconds": np.nan},
        {"scale": "bark"},
        {"normalisation": ["mean"]},
        {"speech_only": "no"},
    ],
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(SettingsError, match=next(iter(setting))):
        FrontEnd(**setting).filter_bank()


@pytest.mark.parametrize("bank", [np.ones((40, 200)), np.full((40, 257), np.nan)])
def test_a_damaged_filter_bank_is_refused(bank):
    with pytest.raises(SettingsError, match="filter bank"):
        Extractor(FrontEnd(), bank)
