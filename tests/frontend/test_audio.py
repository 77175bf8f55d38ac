import io
import os
import pickle
import struct
import threading

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from sv_gmm.errors import AudioError
from sv_gmm.frontend import audio as audio_module
from sv_gmm.frontend.audio import Segment, Signal, duration, load
from sv_gmm.frontend.decoding import is_recording
from tests.frontend.sounds import RATE, buzz, gated, hiss, tone, voice

PCM = np.round(voice() * 32767).astype(np.int16)
SAMPLES = PCM / np.float32(32768)
SECONDS = len(PCM) / RATE


def encoded(samples=PCM, rate=RATE, format="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format)
    return file.getvalue()


def saved(path, content=None):
    path.write_bytes(encoded() if content is None else content)
    return path


def refusal(audio, **options):
    with pytest.raises(AudioError) as caught:
        load(audio, RATE, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_every_kind_of_input_gives_the_same_samples(tmp_path):
    path = saved(tmp_path / "a é 话.WAV")
    with path.open("rb") as file:
        for audio in [
            path,
            str(path),
            file,
            file,
            io.BytesIO(encoded(format="FLAC")),
            saved(tmp_path / "sphere.wav", encoded(format="NIST")),
            Segment(path),
            Signal(SAMPLES, RATE, "signal"),
            (PCM, RATE),
            (PCM.astype(np.int32) << 16, np.int64(RATE)),
            ((PCM.astype(int) + 32768).astype(np.uint16), 16000.0),
            (PCM.astype(">i2")[None], RATE),
            (SAMPLES.astype(float).tolist(), RATE),
        ]:
            samples = load(audio, RATE).samples
            assert samples.dtype == np.float32
            np.testing.assert_array_equal(samples, SAMPLES)
            assert duration(audio) == SECONDS


@pytest.mark.parametrize("placeholder", [0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_pipe_with_a_placeholder_length_is_read_to_its_end(placeholder):
    wav, size = encoded(), struct.pack("<I", placeholder)
    read_end, write_end = os.pipe()

    def record():
        with os.fdopen(write_end, "wb") as pipe:
            pipe.write(wav[:4] + size + wav[8:40] + size + wav[44:])

    threading.Thread(target=record).start()
    with os.fdopen(read_end, "rb") as pipe:
        np.testing.assert_array_equal(load(pipe, RATE).samples, SAMPLES)


def test_flac_whose_header_gives_no_length_is_read():
    flac = bytearray(encoded(format="FLAC"))
    flac[22:26] = bytes(4)  # STREAMINFO's sample count, which an encoder on a pipe leaves at 0.
    np.testing.assert_array_equal(load(io.BytesIO(flac), RATE).samples, SAMPLES)
    assert duration(io.BytesIO(flac)) == SECONDS


@pytest.mark.parametrize("rate", [8000, 44100, 96000])
def test_resampling_in_blocks_equals_resampling_whole(rate):
    samples = np.tile(soxr.resample(SAMPLES, RATE, rate), 2)
    expected = soxr.resample(samples, rate, RATE)
    np.testing.assert_allclose(load((samples, rate), RATE).samples, expected, atol=1e-5)


def test_mp3_read_in_blocks_equals_mp3_read_whole(tmp_path, capfd):
    path = saved(tmp_path / "a.mp3", encoded(np.tile(SAMPLES, 4), format="MP3"))
    np.testing.assert_allclose(load(path, RATE).samples, soundfile.read(path)[0], atol=1e-5)
    assert not capfd.readouterr().err


def test_an_excerpt_is_a_slice(tmp_path):
    path = saved(tmp_path / "a.wav", encoded(np.stack([PCM, PCM[::-1]], axis=1)))
    excerpt = Segment(path, 1.0, 2.5, channel=1)
    np.testing.assert_array_equal(load(excerpt, RATE).samples, SAMPLES[::-1][16000:40000])
    assert duration(excerpt) == 1.5
    assert duration(Segment(path, 1.0, SECONDS + 0.1)) == pytest.approx(SECONDS - 1)
    assert {pickle.loads(pickle.dumps(excerpt))} == {excerpt}


@pytest.mark.parametrize("span", [(-1, 2), (2, 2), (3, 1), (60, None), (1, 60), (np.nan, None)])
def test_an_impossible_excerpt_is_refused(tmp_path, span):
    assert "a.wav [" in refusal(Segment(saved(tmp_path / "a.wav"), *span))


@pytest.mark.parametrize(
    "other",
    [0 * SAMPLES, hiss(SECONDS), buzz(SECONDS, 50), gated(hiss(SECONDS), 3), tone(SECONDS, 440)],
    ids=["silence", "hiss", "hum", "bursts", "tone"],
)
def test_the_channel_with_speech_is_taken(other):
    for position in range(3):
        channels = np.stack([SAMPLES if i == position else other for i in range(3)])
        for array in (channels, channels.T):
            np.testing.assert_array_equal(load((array, RATE), RATE).samples, SAMPLES)


def test_the_cleaner_of_two_channels_is_taken():
    channels = np.stack([SAMPLES + 0.02 * hiss(SECONDS), SAMPLES])
    np.testing.assert_array_equal(load((channels, RATE), RATE).samples, SAMPLES)


@pytest.mark.parametrize("subtype", ["PCM_16", "GSM610"])
def test_codecs_with_and_without_seeking_give_excerpts(tmp_path, subtype):
    path = saved(tmp_path / "a.wav", encoded(subtype=subtype))
    whole = load(path, RATE).samples
    np.testing.assert_array_equal(load(Segment(path, 1, 2), RATE).samples, whole[RATE : 2 * RATE])


def test_channels_in_antiphase_do_not_cancel():
    stereo = io.BytesIO(encoded(np.stack([PCM, -PCM], axis=1)))
    np.testing.assert_array_equal(abs(load(stereo, RATE).samples), abs(SAMPLES))
    np.testing.assert_array_equal(load(stereo, RATE, channel=1).samples, -SAMPLES)
    assert "no channel 2" in refusal(stereo, channel=2)
    assert "no channel -1" in refusal(stereo, channel=-1)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.wav", b"", "empty"),
        ("a.wav", b"<html>Not found</html>", "cannot be decoded"),
        ("a.mp3", b"<html>Not found</html>" * 99, "cannot be decoded"),
        ("a.au", b"<html>Not found</html>" * 99, "cannot be decoded"),
        ("a.m4a", b"<html>Not found</html>", "cannot be decoded"),
        ("a.wav", encoded()[:40] + bytes(4) + encoded()[44:], "no samples"),
        ("a.wav", encoded(np.full(99, np.nan), subtype="FLOAT"), "NaN"),
        ("a.wav", encoded(rate=1000), "1000 Hz"),
        ("a.wav", encoded(np.zeros((99, 33))), "33 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name_and_quietly(tmp_path, capfd, name, content, cause):
    message = refusal(saved(tmp_path / name, content))
    assert message.startswith(f"{tmp_path / name}: ")
    assert cause in message
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        ("missing.wav", "no such file"),
        ("nul\0.wav", "not a file name"),
        (io.StringIO("text"), "binary mode"),
        (io.BytesIO(), "empty"),
        (SAMPLES, "(samples, rate)"),
        ((RATE, SAMPLES), "(samples, rate)"),
        ((SAMPLES, np.nan), "whole hertz"),
        (([], RATE), "no samples"),
        (([[1, 2], [3]], RATE), "differ in length"),
        ((SAMPLES + 0j, RATE), "complex"),
        ((np.zeros((2, 2, 9)), RATE), "shape"),
        ((np.full(99, 1e300), RATE), "large"),
    ],
)
def test_bad_input_is_refused_with_its_cause(audio, cause):
    assert cause in refusal(audio)


def test_the_length_limit_is_checked_before_any_samples(monkeypatch):
    monkeypatch.setattr(audio_module, "MAX_SECONDS", 1)
    assert "limit" in refusal((np.full(2 * RATE, np.nan), RATE))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["WAV", "AIFF", "FLAC", "W64"])
@given(damage=st.dictionaries(st.integers(0, 79), st.integers(0, 255), max_size=4))
def test_a_damaged_header_decodes_or_is_refused(format, damage):
    content = bytearray(encoded(PCM[:2000], format=format))
    for position, value in damage.items():
        content[position] = value
    try:
        outcome = np.isfinite(load(io.BytesIO(content), RATE).samples).all()
    except AudioError as error:
        outcome = str(error).startswith("<stream>: ")
    assert outcome


def saved_by_pyav(path, codec, **tags):
    with av.open(str(path), "w") as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(SAMPLES[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux(stream.encode(frame) + stream.encode())
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.M4A", "aac"), ("a:b.webm", "libopus")])
def test_phone_and_browser_formats(tmp_path, name, codec):
    path = saved_by_pyav(tmp_path / name, codec)
    samples = load(path, RATE).samples
    assert np.corrcoef(samples[: 5 * RATE], SAMPLES[: 5 * RATE])[0, 1] > 0.9
    assert duration(path) == pytest.approx(SECONDS, abs=0.2)
    np.testing.assert_allclose(
        load(Segment(path, 1, 2), RATE).samples[200:-200], samples[16200:31800], atol=1e-3
    )


def test_a_tag_that_is_not_utf8_does_not_matter(tmp_path):
    path = saved_by_pyav(tmp_path / "tagged.m4a", "aac", title="Renee")
    before, after = path.read_bytes().split(b"Renee")
    path.write_bytes(before + "Renée".encode("latin-1") + after)
    assert duration(path) == pytest.approx(SECONDS, abs=0.2)


def test_a_playlist_does_not_open_the_files_that_it_names(tmp_path, monkeypatch):
    saved(tmp_path / "a.wav")
    monkeypatch.chdir(tmp_path)
    playlist = saved(tmp_path / "list.m4a", b"ffconcat version 1.0\nfile a.wav\n")
    assert "cannot be decoded" in refusal(playlist)


def test_other_projects_test_files_decode_as_in_soundfile_or_are_refused(audio_formats):
    decoded = 0
    for path in sorted(audio_formats.glob("[ch]*/*.*")) + sorted(audio_formats.glob("scipy/*")):
        try:
            expected, rate = soundfile.read(path, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError:
            expected = []
        if len(expected) and rate >= audio_module.MIN_RATE:
            np.testing.assert_array_equal(load(path, rate, channel=0).samples, expected[:, 0])
            assert len(load(path, rate).samples) == len(expected)
            decoded += 1
        else:
            assert refusal(path).startswith(str(path))
    assert decoded > 40


def test_a_recording_is_told_from_other_files_by_its_content(tmp_path):
    assert is_recording(saved(tmp_path / "no suffix"))
    assert not is_recording(saved(tmp_path / "a.wav", b"a b target\n" * 99))
    assert not is_recording(tmp_path / "missing.wav")
    assert not is_recording(tmp_path)
