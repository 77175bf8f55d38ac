"""Audio that is still arriving: from a microphone, or down a pipe."""

import io
import logging
import queue
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, NamedTuple

import soundfile

from sv_gmm.arrays import Floats
from sv_gmm.errors import AudioError

_log = logging.getLogger(__name__)

_BLOCKS_PER_SECOND = 25
_BACKLOG_SECONDS, _STALL_SECONDS = 60, 5
_READ_BYTES, _MAX_HEADER_BYTES = 2**16, 2**20
_WIDTHS = {"PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}


class Live(NamedTuple):
    chunks: Iterator[Floats]
    rate: int


@contextmanager
def microphone(device: int | str | None = None) -> Iterator[Live]:
    """An input device, by number or by part of its name, at its own rate."""
    try:
        import sounddevice
    except ImportError as error:
        raise AudioError("the microphone needs: pip install 'sv-gmm[microphone]'") from error
    except OSError as error:
        raise AudioError("the microphone needs PortAudio (libportaudio2 on Debian)") from error
    # A queue, so that nothing is lost while the caller acts on what was said.
    backlog: queue.Queue[Floats] = queue.Queue(_BACKLOG_SECONDS * _BLOCKS_PER_SECOND)

    def take(block: Floats, *_: Any) -> None:
        with suppress(queue.Full):
            backlog.put_nowait(block.copy())

    device = int(device) if isinstance(device, str) and device.isdecimal() else device
    with ExitStack() as stack:
        try:
            rate = round(sounddevice.query_devices(device, "input")["default_samplerate"])
            stream = sounddevice.InputStream(
                rate, rate // _BLOCKS_PER_SECOND, device, channels=1, dtype="float32", callback=take
            )
            stack.enter_context(stream)
        except (sounddevice.PortAudioError, ValueError) as error:
            raise AudioError(
                f"<microphone>: cannot be opened ({' '.join(str(error).split())}); "
                "`python -m sounddevice` lists the devices"
            ) from error
        yield Live(_drain(backlog), rate)


def _drain(backlog: "queue.Queue[Floats]") -> Iterator[Floats]:
    while True:
        if backlog.full():
            _log.warning("the microphone was left unread for over %d s", _BACKLOG_SECONDS)
            backlog.queue.clear()
        try:
            yield backlog.get(timeout=_STALL_SECONDS)
        except queue.Empty:
            raise AudioError("<microphone>: has stopped giving sound") from None


def piped(stream: io.BufferedReader, name: str, rate: int | None) -> Live:
    """A WAV stream or, given a `rate`, raw 16-bit little-endian mono PCM.

    A recorder cannot know the length when it writes a WAV header, so that length is ignored.
    """
    head = stream.read(12)
    if head[:4] != b"RIFF" or head[8:] != b"WAVE":
        if rate is None:
            cause = "is not WAV; for raw 16-bit PCM, give its rate" if head else "is empty"
            raise AudioError(f"{name}: the stream {cause}")
        return Live(_decoded(stream, head, rate, 1, "PCM_16"), rate)
    try:
        found = soundfile.info(io.BytesIO(head + _wav_header(stream, name)))
    except soundfile.SoundFileError as error:
        raise AudioError(f"{name}: the WAV header is damaged") from error
    if found.subtype not in _WIDTHS:
        raise AudioError(f"{name}: {found.subtype_info} cannot be streamed; send PCM")
    if rate not in (None, found.samplerate):
        raise AudioError(f"{name}: is WAV at {found.samplerate} Hz, not raw PCM at {rate} Hz")
    chunks = _decoded(stream, b"", found.samplerate, found.channels, found.subtype)
    return Live(chunks, found.samplerate)


def _wav_header(stream: IO[bytes], name: str) -> bytes:
    """The chunks that stand before the samples, and the opening of theirs."""
    header = b""
    while len(opening := stream.read(8)) == 8:
        if opening[:4] == b"data":
            return header + opening
        size = int.from_bytes(opening[4:], "little")
        if len(header) + size > _MAX_HEADER_BYTES:
            break
        header += opening + stream.read(size + size % 2)
    raise AudioError(f"{name}: the WAV header is damaged or cut short")


def _decoded(
    stream: io.BufferedReader, data: bytes, rate: int, channels: int, subtype: str
) -> Iterator[Floats]:
    layout = {"samplerate": rate, "channels": channels, "subtype": subtype, "endian": "LITTLE"}
    width = channels * _WIDTHS[subtype]
    while more := stream.read1(_READ_BYTES):
        data += more
        if whole := len(data) - len(data) % width:
            frames, data = io.BytesIO(data[:whole]), data[whole:]
            yield soundfile.read(frames, dtype="float32", format="RAW", **layout)[0]
