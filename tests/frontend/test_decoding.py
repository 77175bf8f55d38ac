"""Files as recorders, converters and `cat` leave them are read whole, or refused with the cause."""

import io
import struct
import subprocess
import sys

import av
import numpy as np
import pytest
import soundfile
import soxr

from sv_gmm.errors import AudioError
from sv_gmm.frontend import audio as audio_module
from sv_gmm.frontend.audio import Segment, duration, load
from sv_gmm.frontend.decoding import is_recording
from sv_gmm.frontend.ffmpeg import FfmpegDecoder
from tests.frontend.sounds import RATE
from tests.frontend.test_audio import PCM, SAMPLES, SECONDS, encoded, refusal, saved


def muxed(format, codec, samples=SAMPLES, layout="mono", retime=None, **options):
    file = io.BytesIO()
    with av.open(file, "w", format=format, options=options) as container:
        stream = container.add_stream(codec, rate=RATE, layout=layout)
        planes = np.tile(samples, (av.AudioLayout(layout).nb_channels, 1))
        frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = RATE, 0
        for packet in stream.encode(frame) + stream.encode():
            if retime:
                packet.pts = packet.dts = retime(packet.pts)
            container.mux(packet)
    return file.getvalue()


def piped_mp3(samples):
    """Variable bit rate, less the first frame: that states the length, and a pipe leaves it out."""
    mp3 = encoded(samples, format="MP3")
    return mp3[mp3.index(mp3[:2], 100) :]


def shorten_sphere():
    """The simplest shorten stream: version 1, 16-bit little-endian, blocks with no prediction."""

    def rice(value, bits):
        return "0" * (value >> bits) + f"{value % 2**bits + 2**bits:b}"

    bits = "".join(rice(9, 2) + rice(each, 9) for each in (5, 1, 100, 0, 0, 0))
    bits += rice(9, 2) + rice(44, 5) + "".join(rice(each, 8) for each in encoded()[:44])
    for block in PCM[: 2 * RATE].reshape(-1, 100).tolist():
        bits += rice(0, 2) + rice(12, 3)
        bits += "".join(rice(2 * each if each >= 0 else -2 * each - 1, 13) for each in block)
    bits += rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {2 * RATE}\n"
        f"sample_rate -i {RATE}\nsample_n_bytes -i 2\nsample_byte_format -s2 01\n"
        "sample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\1" + int(bits, 2).to_bytes(len(bits) // 8)


def holds_the_voice(samples):
    """Whether the voice is there to its end, after whatever delay the codec adds."""
    size = 2 * len(samples)
    products = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(SAMPLES, size).conj())
    return products.max() > 0.9 * np.linalg.norm(samples) * np.linalg.norm(SAMPLES)


def assert_parts_make_the_whole(path):
    whole, seconds = load(path, RATE, channel=0).samples, duration(path)
    assert seconds == pytest.approx(len(whole) / RATE, abs=1 / RATE)
    for start, end in [(0, 1), (len(whole) // RATE - 1, seconds), (2, 3)]:
        part = Segment(path, start, end, channel=0)
        assert duration(part) == pytest.approx(end - start)
        expected = whole[start * RATE : round(end * RATE)]
        samples = load(part, RATE).samples
        np.testing.assert_allclose(samples[200:-200], expected[200:-200], atol=2e-3)
    assert "past the end" in refusal(Segment(path, seconds + 0.01))
    assert "past the end" in refusal(Segment(path, 1, seconds + 1))
    return whole


STREAMS = {
    "mp3": lambda: encoded(format="MP3"),
    "tagged mp3": lambda: muxed("mp3", "libmp3lame") + b"TAG".ljust(128, b"\0"),
    "piped mp3": lambda: piped_mp3(SAMPLES),
    "mp3 in wav": lambda: muxed("wav", "libmp3lame"),
    "vorbis": lambda: encoded(format="OGG"),
    "opus": lambda: encoded(format="OGG", subtype="OPUS"),
    "opus with a gap": lambda: muxed("ogg", "libopus", retime=lambda t: t + 9600 * (t > 40_000)),
    "hurried opus": lambda: muxed("ogg", "libopus", retime=lambda t: t - max(0, t) // 100),
    "flac in ogg": lambda: muxed("ogg", "flac"),
    "raw aac": lambda: muxed("adts", "aac"),
    "m4a": lambda: muxed("ipod", "aac"),
    "mov": lambda: muxed("mov", "pcm_s16be"),
    "webm": lambda: muxed("webm", "libopus", live="1"),
    "alac in caf": lambda: encoded(format="CAF", subtype="ALAC_16"),
}


@pytest.mark.parametrize("kind", STREAMS)
def test_content_decides_and_joined_files_are_read_whole(tmp_path, capfd, kind):
    content = STREAMS[kind]()
    path = saved(tmp_path / "a.wav", content)
    samples = assert_parts_make_the_whole(path)
    assert SECONDS - 0.02 <= duration(path) < SECONDS + 0.2
    assert holds_the_voice(samples)
    assert is_recording(saved(tmp_path / "no suffix", content))
    for audio in (tmp_path / "no suffix", io.BytesIO(content), content, bytearray(content)):
        np.testing.assert_array_equal(load(audio, RATE).samples, samples)

    joined = assert_parts_make_the_whole(saved(path, 2 * content))
    assert len(joined) / RATE == pytest.approx(2 * SECONDS, abs=0.4)
    assert holds_the_voice(joined[len(joined) // 2 - RATE // 4 :])
    assert not capfd.readouterr().err


@pytest.mark.parametrize("format", ["MP3", "OGG"])
def test_joined_pieces_may_differ_in_rate_and_channels(format):
    stereo = np.stack([soxr.resample(SAMPLES, RATE, 44100)] * 2, axis=1)
    joined = encoded(format=format) + encoded(stereo, 44100, format)
    samples = load(joined, RATE).samples
    assert duration(joined) == len(samples) / RATE == pytest.approx(2 * SECONDS, abs=0.2)
    assert holds_the_voice(samples[len(PCM) :])


def test_a_late_part_of_an_mp3_is_reached_without_decoding_all_before(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.mp3", piped_mp3(np.tile(SAMPLES, 4)))
    whole, convert, packets = load(path, RATE).samples, FfmpegDecoder._convert, []
    monkeypatch.setattr(
        FfmpegDecoder, "_convert", lambda *given: packets.append(given[2]) or convert(*given)
    )
    part = load(Segment(path, 15, 16), RATE).samples
    np.testing.assert_allclose(part, whole[15 * RATE : 16 * RATE], atol=1e-6)
    assert min(packets) > 300


def test_lossless_codecs_give_the_very_samples():
    alac = encoded(format="CAF", subtype="ALAC_16")
    np.testing.assert_array_equal(load(alac, RATE).samples, SAMPLES)
    np.testing.assert_array_equal(load(shorten_sphere(), RATE).samples, SAMPLES[: 2 * RATE])


def test_a_large_cover_picture_does_not_hide_the_format():
    tag = b"ID3\3\0\0\1\0\0\0" + bytes(2**21)
    np.testing.assert_array_equal(load(tag + encoded(format="FLAC"), RATE).samples, SAMPLES)


def test_eight_channels_in_m4a():
    assert holds_the_voice(load(muxed("ipod", "aac", layout="7.1"), RATE, channel=0).samples)


@pytest.mark.parametrize("format", ["WAV", "WAVEX", "AIFF", "AU", "RF64", "W64", "NIST", "FLAC"])
def test_audio_past_the_headers_end_is_never_dropped(tmp_path, format):
    first = encoded(PCM[:RATE], format=format)
    stale = first + encoded(format=format)[len(first) :]
    for content in [2 * encoded(format=format)] + [stale] * (format != "FLAC"):
        path = saved(tmp_path / "a", content)
        if format in ("W64", "NIST"):  # libsndfile goes by the size of these files.
            assert duration(path) == len(load(path, RATE).samples) / RATE >= SECONDS
        else:
            assert "joined byte by byte" in refusal(path)
            assert "joined byte by byte" in refusal(content)
            with pytest.raises(AudioError):
                duration(path)


@pytest.mark.parametrize(
    "trailer",
    [
        b"LIST" + struct.pack("<I", 5001) + b"\xf0" * 5001 + b"\0iXML" + struct.pack("<I", 2000),
        b"ID3\3\0\0\0\0\x27\x08" + b"\xf0" * 3000,
        bytes(5000),
    ],
    ids=["chunks", "tag", "zeros"],
)
def test_metadata_after_the_samples_is_no_fault(trailer):
    filling = b"\xf0" * 2000 if any(trailer) else b""
    np.testing.assert_array_equal(load(encoded() + trailer + filling, RATE).samples, SAMPLES)


def test_a_header_that_stopped_just_before_the_end_is_noticed():
    wav = encoded(np.tile(PCM, 4))
    stale = wav[:40] + struct.pack("<I", len(wav) - RATE) + wav[44:]
    assert "not finished" in refusal(stale)


def test_a_flac_that_holds_less_than_its_header_says_is_refused():
    flac = bytearray(encoded(format="FLAC"))
    flac[22:26] = (2 * len(PCM)).to_bytes(4)
    assert "cut short" in refusal(flac)


def test_a_long_compressed_file_is_refused_before_it_is_decoded(monkeypatch):
    monkeypatch.setattr(audio_module, "MAX_SECONDS", 2)
    with pytest.raises(AudioError, match="limit"):
        audio_module.open_audio(muxed("ipod", "aac")).__enter__()


def test_stray_mp3_frames_in_other_data_are_not_a_recording(tmp_path):
    frames = muxed("mp3", "libmp3lame", write_xing="0", id3v2_version="0")[:330]
    assert not is_recording(saved(tmp_path / "a.mp3", b"data" * 50 + frames + b"data" * 300))


def test_ordinary_files_do_not_load_pyav(tmp_path):
    kinds = [("WAV", None), ("FLAC", None), ("OGG", "OPUS")]
    paths = [saved(tmp_path / each, encoded(PCM, RATE, each, subtype)) for each, subtype in kinds]
    script = """
import sys
from sv_gmm.frontend.audio import duration, load
print([duration(each) == len(load(each, 16000).samples) / 16000 for each in sys.argv[1:]])
print("av" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, *paths], text=True)
    assert output.splitlines() == ["[True, True, True]", "False"]


def test_files_that_users_brought_are_read_whole(audio_formats):
    seconds = soundfile.info(audio_formats / "speech/reference.wav").duration
    for path in (audio_formats / "speech").glob("whole-*"):
        if "stopped" in path.name:
            assert "not finished" in refusal(path)
        else:
            samples = assert_parts_make_the_whole(path)
            assert len(samples) / RATE == pytest.approx(seconds, abs=0.05)
