"""Round trips through real lossy codecs, in memory."""

import io
from dataclasses import dataclass, field

import numpy as np
import soxr

from sv_gmm.arrays import Floats


@dataclass(frozen=True)
class Codec:
    """An FFmpeg encoder, and the bit rates in kbit/s at which it is good and poor."""

    encoder: str
    container: str
    rates: tuple[int, ...]
    good_kbps: float
    poor_kbps: float
    least_kbps: float
    options: dict[str, str] = field(default_factory=dict)
    delay: int = 0
    """Samples that the encoder adds at the start, and that the container does not take off."""


# The options choose quick searches, since hours of speech pass through here.
_MP3_RATES = (8000, 11025, 16000, 16000, 16000, 22050, 24000)
MP3 = Codec("libmp3lame", "mp3", _MP3_RATES, 48, 8, 8, {"compression_level": "5"}, 1105)
OPUS = Codec("libopus", "ogg", (16000,), 24, 6, 5, {"compression_level": "2"})
AAC = Codec("aac", "mp4", (16000, 16000, 22050), 48, 10, 6, {"aac_coder": "fast"})
G722 = Codec("g722", "wav", (16000,), 64, 64, 64)
G726 = Codec("g726", "wav", (8000,), 40, 16, 16)
ADPCM = Codec("adpcm_ima_wav", "wav", (16000,), 64, 64, 64)


def transcode(samples: Floats, rate: int, codec: Codec, coded_rate: int, kbps: float) -> Floats:
    """Encode at `coded_rate` and decode again, keeping the rate, length, level and timing."""
    import av

    coded, scale = _prepare(samples, rate, coded_rate)
    file = io.BytesIO()
    # The header that gives an MP3 file its delay does not fit in the smallest frames.
    with av.open(file, "w", codec.container, {"write_xing": "0"} if codec is MP3 else {}) as output:
        stream = output.add_stream(codec.encoder, coded_rate, dict(codec.options), layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = round(kbps) * 1000
        frame = av.AudioFrame.from_ndarray(coded[None], "flt", "mono")
        frame.sample_rate, frame.pts = coded_rate, 0
        output.mux(stream.encode(frame) + stream.encode(None))
    file.seek(0)
    with av.open(file, "r", codec.container) as source:
        blocks = av.AudioResampler("flt", "mono", frame_size=1 << 15)
        frames = [part for got in (*source.decode(audio=0), None) for part in blocks.resample(got)]
    decoded = np.concatenate([part.to_ndarray()[0] for part in frames])[codec.delay :]
    return _restore(decoded * scale, frames[0].sample_rate, rate, len(samples))


def gsm(samples: Floats, rate: int) -> Floats:
    """Through the full-rate GSM codec of mobile telephones."""
    import soundfile

    coded, scale = _prepare(samples, rate, 8000)
    file = io.BytesIO()
    soundfile.write(file, coded, 8000, "GSM610", format="WAV")
    file.seek(0)
    decoded = soundfile.read(file, len(coded), dtype="float32")[0]
    return _restore(decoded * scale, 8000, rate, len(samples))


def _prepare(samples: Floats, rate: int, coded_rate: int) -> tuple[Floats, float]:
    """At half of full scale, with a tail that pushes the last samples through the encoder."""
    scale = 2 * float(np.abs(samples).max()) or 1.0
    padded = np.pad(samples / scale, (0, rate // 4)).astype(np.float32)
    return soxr.resample(padded, rate, coded_rate), scale


def _restore(decoded: Floats, coded_rate: int, rate: int, length: int) -> Floats:
    return np.asarray(soxr.resample(decoded, coded_rate, rate)[:length])
