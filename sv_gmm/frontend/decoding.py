"""Files, pipes and arrays behind one interface: a header, then blocks of float32 samples."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from sv_gmm.arrays import Floats
from sv_gmm.errors import AudioError

SOUNDFILE_SUFFIXES = frozenset(
    {".aif", ".aifc", ".aiff", ".au", ".caf", ".flac", ".mp3", ".oga", ".ogg", ".opus"}
    | {".rf64", ".sph", ".w64", ".wav", ".wave"}
)
PYAV_SUFFIXES = frozenset({".3gp", ".aac", ".amr", ".m4a", ".mp4", ".webm"})
MAX_STREAM_BYTES = 2**32

_BLOCK_SAMPLES = 2**18
_SPOOL_BYTES = 2**26
_UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's SF_COUNT_MAX


class Decoder(ABC):
    """An open recording. `length` counts samples per channel, if the header gives it."""

    name: str
    rate: int
    channels: int
    length: int | None

    @abstractmethod
    def blocks(self, start: int) -> Iterator[Floats]:
        """Yield (n, channels) blocks from sample `start` on. Each call begins afresh."""

    @property
    def _block_length(self) -> int:
        return _BLOCK_SAMPLES // self.channels


class ArrayDecoder(Decoder):
    """Samples in memory. Integers are scaled to ±1, and the shorter axis holds the channels."""

    def __init__(self, samples: Any, rate: Any, name: str) -> None:
        if not isinstance(rate, Real) or not float(rate).is_integer():
            raise AudioError(f"{name}: expected (samples, rate) with the rate in whole hertz")
        try:
            array = np.asarray(samples)
        except ValueError as error:
            raise AudioError(f"{name}: the channels differ in length") from error
        if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
            raise AudioError(
                f"{name}: expected integer or float samples on one or two axes, "
                f"found {array.dtype.name} of shape {array.shape}"
            )
        if not array.size:
            raise AudioError(f"{name}: holds no samples")
        array = array.reshape(len(array), -1)
        self._samples = array if len(array) >= array.shape[1] else array.T
        self.name, self.rate = name, int(float(rate))
        self.length, self.channels = self._samples.shape

    def blocks(self, start: int) -> Iterator[Floats]:
        for first in range(start, len(self._samples), self._block_length):
            yield _to_float(self._samples[first : first + self._block_length])


class _SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after every read, which restarts the MP3 and Opus decoders.
        return False


class _SoundfileDecoder(Decoder):
    def __init__(self, file: _SequentialFile, name: str) -> None:
        self._file, self._is_fresh = file, True
        self.name, self.rate, self.channels = name, file.samplerate, file.channels
        self.length = None if file.frames == _UNKNOWN_LENGTH else file.frames

    def blocks(self, start: int) -> Iterator[Floats]:
        if not soundfile.SoundFile.seekable(self._file):  # Some telephone codecs, all of them mono.
            for position in range(0, start, self._block_length):
                self._file.read(min(self._block_length, start - position), dtype="int16")
        elif start or not self._is_fresh:
            self._file.seek(start)
        self._is_fresh = False
        size = min(self._block_length, self.length or self._block_length)
        # NumPy converts the commonest depth several times as fast as libsndfile does.
        dtype = "int16" if self._file.subtype == "PCM_16" else "float32"
        while len(block := self._file.read(size, dtype=dtype, always_2d=True)):
            yield _to_float(block)


class _PyavDecoder(Decoder):
    def __init__(self, path: Path) -> None:
        self._path, self.name = path, str(path)
        with self._open() as container:
            # The first frame knows the true rate and layout; an AAC header may not.
            first = next(container.decode(audio=0), None)
            if first is None:
                raise AudioError(f"{path}: holds no samples")
            self.rate, self.channels = first.sample_rate, first.layout.nb_channels
            microseconds = container.duration
            self.length = round(microseconds * self.rate / 1e6) if microseconds else None

    def blocks(self, start: int) -> Iterator[Floats]:
        with self._open() as container:
            import av

            to_float = av.AudioResampler(format="fltp")
            for decoded in container.decode(audio=0):
                for frame in to_float.resample(decoded):
                    if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, self.channels):
                        raise AudioError(f"{self.name}: the rate or the channels change midway")
                    if start < frame.samples:
                        yield _to_float(frame.to_ndarray().T[start:])
                    start = max(0, start - frame.samples)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            import av
        except ImportError as error:
            raise AudioError(
                f"{self.name}: reading {self._path.suffix} needs the 'formats' extra (PyAV)"
            ) from error
        # FFmpeg goes by content, and a playlist would make it open other files or addresses.
        only = {"format_whitelist": "aac,amr,matroska,mov", "protocol_whitelist": "file"}
        address = f"file:{self._path}"
        try:
            with av.open(address, container_options=only) as container:
                if not container.streams.audio:
                    raise AudioError(f"{self.name}: has no audio track")
                yield container
        except (av.FFmpegError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise AudioError(f"{self.name}: cannot be decoded ({cause})") from error


@contextmanager
def open_path(path: Path) -> Iterator[Decoder]:
    """Open a file with the one library that its suffix calls for."""
    name = str(path)
    if "\0" in name:
        raise AudioError(f"{name!r}: not a file name")
    with _reading(name):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            with path.open("rb") as pipe, open_stream(pipe, name) as decoder:
                yield decoder
        elif not status.st_size:
            raise AudioError(f"{name}: the file is empty")
        elif path.suffix.lower() in PYAV_SUFFIXES:
            yield _PyavDecoder(path)
        else:
            # Given a name, libsndfile would take any bytes for headerless audio by their suffix.
            descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
            with _SequentialFile(descriptor) as file:
                yield _SoundfileDecoder(file, name)


def is_recording(path: Path) -> bool:
    """Whether a regular file opens as audio. Little more than its header is read."""
    try:
        if not path.is_file():
            return False
        with open_path(path):
            return True
    except (AudioError, OSError):
        return False


class _Spool(SpooledTemporaryFile[bytes]):
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        # A damaged header can point anywhere, and an exception here is printed, not raised.
        try:
            return super().seek(offset, whence)
        except (OSError, OverflowError, ValueError):
            return self.tell()


@contextmanager
def open_stream(stream: IO[bytes], name: str) -> Iterator[Decoder]:
    """Open a binary file object from its beginning.

    It is copied first: libsndfile must know the true size to see past a placeholder length.
    """
    with _reading(name), _Spool(_SPOOL_BYTES) as copy:
        if getattr(stream, "closed", False) or not isinstance(stream.read(0), bytes):
            raise AudioError(f"{name}: must be open for reading in binary mode")
        if hasattr(stream, "seekable") and stream.seekable():
            stream.seek(0)
        while chunk := stream.read(2**20):
            copy.write(chunk)
            if copy.tell() > MAX_STREAM_BYTES:
                raise AudioError(f"{name}: longer than the limit of {MAX_STREAM_BYTES >> 30} GiB")
        if not copy.tell():
            raise AudioError(f"{name}: the stream is empty")
        copy.seek(0)
        with _SequentialFile(copy, "r") as file:
            yield _SoundfileDecoder(file, name)


def _to_float(block: NDArray[Any]) -> Floats:
    """Float32 samples, with the full range of an integer type at ±1."""
    with np.errstate(over="ignore"):  # The reader refuses what overflows.
        samples = block.astype(np.float32, copy=False)
    if block.dtype.kind != "f":
        samples *= 2.0 ** (1 - 8 * block.itemsize)
    if block.dtype.kind == "u":
        samples -= 1
    return samples


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AudioError(f"{name}: {str(error.strerror or error).lower()}") from error
    except soundfile.LibsndfileError as error:
        cause = " ".join(error.error_string.split()).rstrip(".")
        raise AudioError(f"{name}: cannot be decoded ({cause})") from error
