import numpy as np
import pytest
from scipy.signal import correlate, welch

from sv_gmm.errors import SettingsError
from sv_gmm.frontend import codecs
from sv_gmm.frontend.distortions import FAMILIES, Distortion, Sounds, random_chain

RATE = 16000


def bursts(rate=RATE, seconds=1.0):
    """Dull noise that swells and fades like syllables."""
    time = np.arange(int(seconds * rate)) / rate
    noise = np.convolve(np.random.default_rng(0).normal(size=len(time)), [1, 0.9], "same")
    return (0.1 * noise * (0.02 + np.sin(8 * time) ** 4)).astype(np.float32)


def distort(family, strength, seed=0, samples=None, rate=RATE, sounds=None, varied=0):
    samples = bursts(rate) if samples is None else samples
    rng = np.random.default_rng(varied)
    return Distortion(family, strength, seed).apply(samples, rate, sounds or Sounds(), rng)


def snr_db(clean, distorted):
    return 10 * np.log10(np.sum(clean**2) / np.sum((distorted - clean) ** 2))


def gain_db(family, strength, seed, hertz):
    frequencies, before = welch(bursts(), RATE)
    after = welch(distort(family, strength, seed), RATE)[1]
    return np.interp(hertz, frequencies, 10 * np.log10(after / before))


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_works_at_any_rate_and_strength(family):
    for seed, (rate, strength) in enumerate([(8000, 1.5), (11025, 0), (16000, 1), (48000, 0.6)]):
        clean = bursts(rate, 0.3)
        distorted = distort(family, strength, seed, clean, rate)
        assert distorted.dtype == np.float32
        assert np.isfinite(distorted).all()
        assert len(distorted) == len(clean) or family == "speed"
        assert not np.array_equal(distorted, clean)
        assert np.array_equal(clean, bursts(rate, 0.3))
        assert np.array_equal(distorted, distort(family, strength, seed, clean, rate))


@pytest.mark.parametrize("family", FAMILIES)
def test_silence_stays_finite(family):
    assert np.isfinite(distort(family, 1, samples=np.zeros(4000))).all()


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"speed"}))
def test_more_strength_does_more_damage(family):
    def likeness(strength):
        copies = [distort(family, strength, seed) for seed in range(3)]
        return np.mean([abs(correlate(copy, bursts())).max() / copy.std() for copy in copies])

    assert likeness(1.2) < likeness(0.1)


@pytest.mark.parametrize(("family", "expected"), [("noise", 3), ("music", 3), ("hum", 0)])
def test_added_sounds_reach_their_stated_level(family, expected):
    assert snr_db(bursts(), distort(family, 1)) == pytest.approx(expected, abs=0.01)


def test_filters_reach_their_stated_cut_offs():
    for seed in range(6):
        assert gain_db("muffled", 1, seed, 800) > -2 > -10 > gain_db("muffled", 1, seed, 3000)
        assert gain_db("thin", 1, seed, 1700) > -3 > -10 > gain_db("thin", 1, seed, 450)


def test_the_seed_fixes_the_condition_and_the_generator_varies_the_rest():
    def hum(seed, varied):
        return distort("hum", 1, seed, varied=varied) - bursts()

    def spectrum(samples):
        return abs(np.fft.rfft(samples))

    assert not np.allclose(hum(1, 0), hum(1, 1), atol=1e-3)
    assert np.allclose(spectrum(hum(1, 0)), spectrum(hum(1, 1)), atol=0.01)
    assert not np.allclose(spectrum(hum(1, 0)), spectrum(hum(2, 0)), atol=0.01)


@pytest.mark.parametrize("family", ["noise", "music"])
def test_recorded_and_synthetic_sounds_are_both_used(family):
    sounds = Sounds(**{"noises" if family == "noise" else "music": [np.ones(99, np.float32)]})
    added = [distort(family, 1, seed, sounds=sounds) - bursts() for seed in range(8)]
    assert {bool(sound.std() < 1e-6) for sound in added} == {True, False}


@pytest.mark.parametrize("name", ["MP3", "OPUS", "AAC", "G722", "G726", "ADPCM"])
def test_codecs_keep_the_timing_and_level(name):
    codec, clean = getattr(codecs, name), bursts()
    coded = codecs.transcode(clean, RATE, codec, codec.rates[-1], codec.good_kbps)
    assert abs(correlate(coded, clean).argmax() - (len(clean) - 1)) < 0.002 * RATE
    assert coded.std() == pytest.approx(clean.std(), rel=0.3)


def test_chains_are_short_and_in_physical_order():
    rng = np.random.default_rng(0)
    chains = [random_chain(rng, ["codec", "noise", "reverberation"]) for _ in range(60)]
    assert {" ".join(step.family for step in chain) for chain in chains} == {
        *("codec", "noise", "reverberation"),
        *("noise codec", "reverberation codec", "reverberation noise"),
    }


@pytest.mark.parametrize(("family", "strength"), [("fog", 1), ("hum", -0.1), ("hum", 1.6)])
def test_unknown_distortions_are_refused(family, strength):
    with pytest.raises(SettingsError):
        Distortion(family, strength, 0)
