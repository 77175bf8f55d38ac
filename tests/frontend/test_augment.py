import numpy as np
import pytest
from scipy.signal import butter, sosfilt

from sv_gmm.frontend import augment

RATE = 16000


def tone(hertz):
    return np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE).astype(np.float32)


def power(samples):
    return np.mean(np.square(samples))


def test_speed_shortens_and_raises_pitch():
    faster = augment.change_speed(tone(1000), 1.25)
    assert len(faster) == RATE / 1.25
    assert np.abs(np.fft.rfft(faster, RATE)).argmax() == 1250


def test_noise_is_added_at_the_stated_ratio():
    noise = augment.coloured_noise(3000, RATE, np.random.default_rng(0))
    added = augment.add_noise(tone(500), noise, 12) - tone(500)
    assert 10 * np.log10(power(tone(500)) / power(added)) == pytest.approx(12, abs=0.01)


def test_a_room_decays_60_db_in_the_stated_time():
    response = augment.room_response(RATE, 0.5, 6, np.random.default_rng(0))
    assert 10 * np.log10(1 / np.sum(response[1:] ** 2)) == pytest.approx(6)
    early, late = power(response[1:1001]), power(response[4001:5001])
    assert 10 * np.log10(early / late) == pytest.approx(30, abs=1)


def test_a_telephone_passes_only_its_band():
    spectrum = np.abs(np.fft.rfft(augment.telephone(tone(80) + tone(1000) + tone(6000), RATE)))
    assert max(spectrum[80], spectrum[6000]) < spectrum[1000] / 100


def test_one_seed_is_one_microphone_for_any_recording():
    conditions = augment.Conditions(reverberation=0, noise=0)

    def gain(samples):
        heard = conditions.simulate(samples, RATE, [], np.random.default_rng(1))
        return power(heard) / power(samples)

    assert gain(tone(2000)) == pytest.approx(gain(tone(2000)[:9000]), rel=0.01)
    assert gain(tone(2000)) != pytest.approx(gain(tone(500)), rel=0.01)


@pytest.mark.parametrize("length", [1, 3839, 4090])
def test_the_line_is_a_butterworth_filter(length):
    samples = np.random.default_rng(0).standard_normal(length, np.float32)
    sections = butter(4, augment.TELEPHONE_BAND_HZ, "bandpass", fs=8000, output="sos")
    assert augment._band_pass(samples) == pytest.approx(sosfilt(sections, samples), abs=1e-5)
