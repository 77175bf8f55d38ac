"""Decoding with FFmpeg, through PyAV. Lengths are counted, since its headers only estimate."""

import io
from bisect import bisect_left
from collections.abc import Hashable, Iterator
from contextlib import closing, contextmanager
from itertools import accumulate, islice, pairwise
from typing import IO, Any

import av
import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.errors import AudioError
from sv_gmm.frontend.containers import past_id3, piece_starts
from sv_gmm.frontend.samples import Decoder

# A playlist would make FFmpeg open other files or addresses.
_ONLY = {
    "format_whitelist": "aac,amr,asf,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,wav",
    "protocol_whitelist": "none",
}
_LEAST_PROBE_SCORE = 25  # Of 100. Almost any bytes hold something like one MP3 frame.
_MARK_PACKETS = 64  # Also the run-up to a mark, in which a decoder regains its state.
_MAX_REMEMBERED = 256

_marks_of: dict[Hashable, list[int]] = {}
"""For recent files, the samples before every 64th packet. Each part is then quick to reach."""


class FfmpegDecoder(Decoder):
    """Pieces whose rate or channels differ are converted to those of the first.

    `identity` is equal for two openings only if the content is.
    """

    def __init__(self, file: IO[bytes], name: str, identity: Hashable | None) -> None:
        self._file, self.name, self._identity = file, name, identity
        self._size = file.seek(0, io.SEEK_END)
        # The first frame knows the true rate and layout; an AAC header may not.
        with closing(self._frames(0, self._size)) as frames:
            _, first = next(frames, (0, None))
        if first is None:
            raise AudioError(f"{name}: holds no samples")
        self.rate, self._layout = first.sample_rate, first.layout
        self.channels = first.layout.nb_channels

    def blocks(self, start: int) -> Iterator[Floats]:
        starts = piece_starts(self._file)
        # AAC's noise generator and shorten's predictor remember everything before them.
        can_skip = self._identity and self._format in ("mp3", "ogg") and len(starts) == 1
        marks = _marks_of.get(self._identity, [0])
        mark = max(0, bisect_left(marks, start) - 1)
        position, marks = marks[mark], marks[: mark + 1]
        held: list[Floats] = []
        try:
            for packet, samples in self._converted(starts, mark * _MARK_PACKETS):
                while packet >= len(marks) * _MARK_PACKETS:
                    marks.append(position)
                if position + len(samples) > start:
                    held.append(samples[max(0, start - position) :])
                position += len(samples)
                if len(held) == _MARK_PACKETS:
                    yield np.concatenate(held)
                    held = []
            if held:
                yield np.concatenate(held)
        finally:
            if can_skip and len(marks) > len(_marks_of.get(self._identity, [0])):
                if len(_marks_of) >= _MAX_REMEMBERED:
                    _marks_of.clear()
                _marks_of[self._identity] = marks

    def count(self, limit: int) -> int:
        marks = _marks_of.get(self._identity, [0])
        return self._count_from(marks[max(0, bisect_left(marks, limit) - 1)], limit)

    def is_known_to_pass(self, length: int) -> bool:
        with self._open(0, self._size) as source:
            if (source.duration or 0) * self.rate <= length * av.time_base:
                return False
            # That may be a wild guess. Packets tell, and much sooner than decoding would.
            ticks = length / self.rate / source.streams.audio[0].time_base
            totals = accumulate(packet.duration or 0 for packet in source.demux(audio=0))
            return any(total > ticks for total in totals)

    def _converted(self, starts: list[int], first_packet: int) -> Iterator[tuple[int, Floats]]:
        kind, converter, packet = None, None, 0
        for begin, end in pairwise([*starts, self._size]):
            for packet, frame in self._frames(begin, end, first_packet):
                if kind != (kind := (frame.sample_rate, frame.layout.name, frame.format.name)):
                    yield from self._convert(converter, packet, None)
                    converter = av.AudioResampler("fltp", self._layout, self.rate)
                yield from self._convert(converter, packet, frame)
        yield from self._convert(converter, packet, None)

    def _convert(self, converter: Any, packet: int, frame: Any) -> list[tuple[int, Floats]]:
        with self._decoding():
            frames = converter.resample(frame) if converter else []
            return [(packet, each.to_ndarray().T) for each in frames]

    def _frames(self, begin: int, end: int, first_packet: int = 0) -> Any:
        """Yield each frame between two bytes of the file, after the number of its packet."""
        with self._open(begin, end) as source:
            packets = enumerate(source.demux(audio=0))
            for number, packet in islice(packets, max(0, first_packet - _MARK_PACKETS), None):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    # With no container, tags, pictures and a cut frame come as packets too.
                    if self._format in ("aac", "mp3"):
                        continue
                    raise
                if number >= first_packet:
                    yield from ((number, each) for each in frames)

    @contextmanager
    def _open(self, begin: int, end: int) -> Iterator[Any]:
        # Behind a large cover picture, FFmpeg would take any audio for MP3.
        window: Any = _Window(self._file, past_id3(self._file, begin), end)
        with self._decoding(), av.open(window, "r", container_options=_ONLY) as source:
            if source.probe_score < _LEAST_PROBE_SCORE:
                raise AudioError(f"{self.name}: cannot be decoded (not a known audio format)")
            if not source.streams.audio:
                raise AudioError(f"{self.name}: has no audio track")
            self._format, codec = source.format.name, source.streams.audio[0].codec_context
            if (self._format, codec.name) == ("caf", "alac"):
                codec.options = {"flags2": "+skip_manual"}  # Or its end is trimmed twice.
            yield source

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise AudioError(f"{self.name}: cannot be decoded ({cause})") from error


class _Window:
    """Part of a file, with a position of its own and no name for FFmpeg to judge by."""

    def __init__(self, file: IO[bytes], begin: int, end: int) -> None:
        self._file, self._begin, self._size, self._position = file, begin, max(0, end - begin), 0

    def read(self, count: int) -> bytes:
        if not 0 <= self._position < self._size:
            return b""
        self._file.seek(self._begin + self._position)
        data = self._file.read(min(count, self._size - self._position))
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position
