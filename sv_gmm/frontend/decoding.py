"""Opening files and streams with the one library that their content calls for."""

import os
import re
import stat
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from sv_gmm.errors import AudioError
from sv_gmm.frontend.containers import is_steady_opus
from sv_gmm.frontend.samples import Decoder
from sv_gmm.frontend.sndfile import open_sndfile

MAX_STREAM_BYTES = 2**32

_SPOOL_BYTES = 2**26
_HEAD_BYTES = 1024
_FOR_SNDFILE = re.compile(
    rb"""
      RIF[FX]....WAVE (?! .*? fmt[ ].\0\0\0\x55\0 )  # Unless it wraps MP3.
    | RF64 | riff | FORM....AIF | \.snd | dns\. | fLaC
    | NIST_1A (?! .*? embedded-shorten )
    """,
    re.DOTALL | re.VERBOSE,
)
_OGG_OPUS = re.compile(rb"OggS.{24}OpusHead", re.DOTALL)


@contextmanager
def open_path(path: Path) -> Iterator[Decoder]:
    name = str(path)
    if "\0" in name:
        raise AudioError(f"{name!r}: not a file name")
    with _reading(name), path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            opened: AbstractContextManager[Decoder] = open_stream(file, name)
        elif not status.st_size:
            raise AudioError(f"{name}: the file is empty")
        else:
            opened = _open(file, name, (name, status.st_ino, status.st_size, status.st_mtime_ns))
        with opened as decoder:
            yield decoder


@contextmanager
def open_stream(stream: IO[bytes], name: str) -> Iterator[Decoder]:
    """Open a binary file object from its beginning. It is copied, since decoders must seek."""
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
        with _open(copy, name, None) as decoder:
            yield decoder


def is_recording(path: Path) -> bool:
    """Whether a regular file is audio, by its header or else its first frame."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            if _FOR_SNDFILE.match(file.read(_HEAD_BYTES)):  # Even a damaged one is worth keeping.
                return True
        with open_path(path):
            return True
    except (AudioError, OSError):
        return False


def _open(file: IO[bytes], name: str, identity: Hashable | None) -> AbstractContextManager[Decoder]:
    """libsndfile takes what states its exact length, in a codec that it has. FFmpeg the rest."""
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    if _FOR_SNDFILE.match(head) or (_OGG_OPUS.match(head) and is_steady_opus(file)):
        return open_sndfile(file, name)
    from sv_gmm.frontend.ffmpeg import FfmpegDecoder

    return nullcontext(FfmpegDecoder(file, name, identity))


class _Spool(SpooledTemporaryFile[bytes]):
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        # A damaged header can point anywhere, and an exception here is printed, not raised.
        try:
            return super().seek(offset, whence)
        except (OSError, OverflowError, ValueError):
            return self.tell()


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AudioError(f"{name}: {str(error.strerror or error).lower()}") from error
