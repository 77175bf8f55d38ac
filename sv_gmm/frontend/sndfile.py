"""Decoding with libsndfile, which seeks exactly but believes whatever a header says."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import soundfile

from sv_gmm.arrays import Floats
from sv_gmm.errors import AudioError
from sv_gmm.frontend.containers import FLAC_OPENING, is_only_metadata, piece_starts
from sv_gmm.frontend.samples import Decoder

_UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's SF_COUNT_MAX
_FLAC_READ_AHEAD = 2**16
_JOINED = "files were joined byte by byte"


class _SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after every read, which restarts the Opus decoder.
        return False


@contextmanager
def open_sndfile(file: IO[bytes], name: str) -> Iterator[Decoder]:
    file.seek(0)
    # A descriptor is read without calls into Python. Its copy shares the file's position.
    source = os.dup(file.fileno()) if isinstance(file, io.FileIO) else file
    try:
        with _SequentialFile(source, "r") as sound:
            yield _SndfileDecoder(sound, file, name)
    except soundfile.LibsndfileError as error:
        cause = " ".join(error.error_string.split()).rstrip(".")
        cause = _JOINED if piece_starts(file)[1:] else cause
        raise AudioError(f"{name}: cannot be decoded ({cause})") from error


class _SndfileDecoder(Decoder):
    def __init__(self, sound: _SequentialFile, file: IO[bytes], name: str) -> None:
        self._sound, self._file, self._is_fresh = sound, file, True
        self.name, self.rate, self.channels = name, sound.samplerate, sound.channels
        self.length = None if sound.frames == _UNKNOWN_LENGTH else sound.frames
        # Some telephone codecs cannot seek. All of them are mono.
        self._can_seek = soundfile.SoundFile.seekable(sound)

    def blocks(self, start: int) -> Iterator[Floats]:
        if not self._can_seek:
            for position in range(0, start, self._block_length):
                self._sound.read(min(self._block_length, start - position), dtype="int16")
        elif start or not self._is_fresh:
            self._sound.seek(start)
        self._is_fresh = False
        # NumPy converts the commonest depth several times as fast as libsndfile does.
        dtype = "int16" if self._sound.subtype == "PCM_16" else "float32"
        # Asking for more than is left would move the file's position past the samples.
        while (size := min(self._block_length, self._sound.frames - start)) > 0:
            if not len(block := self._sound.read(size, dtype=dtype, always_2d=True)):
                break
            if (start := start + len(block)) == self.length:
                self._check_end()
            yield block * np.float32(2**-15) if dtype == "int16" else block
        if self.length is not None and start < self.length:
            raise AudioError(
                f"{self.name}: damaged or cut short: it holds {start / self.rate:g} s, "
                f"and its header says {self.length / self.rate:g} s"
            )

    def count(self, limit: int) -> int:
        if self.length is None:
            return super().count(limit)
        # A seek to the end of joined FLAC files can land at the end of the last one.
        if self._sound.format == "FLAC" and limit > self.length and self._has_pieces():
            raise AudioError(f"{self.name}: cannot be decoded ({_JOINED})")
        # Ogg's pages have been checked. Any other length is tested by reading the end.
        if self._can_seek and self._sound.format != "OGG":
            list(self.blocks(self.length - 1))
        return self.length

    def _has_pieces(self) -> bool:
        position = self._file.tell()
        starts = piece_starts(self._file)
        self._file.seek(position)
        return len(starts) > 1

    def _check_end(self) -> None:
        """Refuse audio that goes on where the header says that it ends."""
        position = self._file.tell()
        if self._sound.format == "FLAC":
            self._file.seek(max(1, position - _FLAC_READ_AHEAD))
            goes_on = bool(FLAC_OPENING.search(self._file.read(2 * _FLAC_READ_AHEAD)))
        else:
            goes_on = self._sound.format != "OGG" and not is_only_metadata(self._file, position)
        self._file.seek(position)
        if goes_on:
            raise AudioError(
                f"{self.name}: holds more than the {self._sound.frames / self.rate:g} s that its "
                f"header says; the recording was not finished, or {_JOINED}"
            )
