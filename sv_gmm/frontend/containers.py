"""What a file's bytes show of whether a decoder will see all of it."""

import os
import re
import struct
from itertools import pairwise
from typing import IO

FLAC_OPENING = re.compile(rb"fLaC[\0\x80]\0\0\x22")

_OPENINGS = [
    FLAC_OPENING,
    re.compile(rb"OggS\0\x02"),
    re.compile(rb"(?s)\x1a\x45\xdf\xa3.{1,8}\x42\x86\x81"),  # Matroska and WebM.
    re.compile(rb"(?s)\0\0\0.ftyp[ -~]{4}"),  # MP4 and QuickTime.
    re.compile(rb"(?s)RIFF....WAVE|FORM....AIF"),
    re.compile(rb"caff\0\x01\0\0desc"),
]
_LONGEST_OPENING = 16
_LEAST_PIECE_BYTES = 256  # Ogg streams that play together have their first pages side by side.
_READ_BYTES = 2**20

_TAG = re.compile(rb"ID3[\x02-\x04]|APETAGEX")
_CHUNK = re.compile(rb"(?s)\0?(?!RIF[FX]|FORM)[ -~]{4}(....)")
_SLACK_BYTES = 1024  # Padding and small tags, or under 0.2 s of PCM.

_OGG_PAGE = struct.Struct("<5sBq12xB")  # Signature, flags, position and segments (RFC 3533).
_OGG_FIRST, _OGG_LAST = 2, 4
_OPUS_FRAME_MS = (10, 20, 40, 60) * 3 + (10, 20) * 2 + (2.5, 5, 10, 20) * 4  # RFC 6716, table 2.


def piece_starts(file: IO[bytes]) -> list[int]:
    """The bytes at which the container begins: several, if files were joined byte by byte."""
    file.seek(0)
    head = file.read(_LONGEST_OPENING)
    opening = next((each for each in _OPENINGS if each.match(head)), None)
    found, position = [], 0
    while opening and head:
        file.seek(position)
        head = file.read(_READ_BYTES + _LONGEST_OPENING)
        found += [position + each.start() for each in opening.finditer(head)]
        position += _READ_BYTES
    return [0, *(this for last, this in pairwise(found) if this - last >= _LEAST_PIECE_BYTES)]


def past_id3(file: IO[bytes], start: int) -> int:
    """The byte after an ID3 tag at `start`, if one is there. Its size has seven bits a byte."""
    file.seek(start)
    if not (head := file.read(10)).startswith(b"ID3"):
        return start
    return start + 10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))


def is_only_metadata(file: IO[bytes], position: int) -> bool:
    """Whether the file holds nothing but chunks, tags and zeros from `position` on."""
    size = file.seek(0, os.SEEK_END)
    while size - position > _SLACK_BYTES:
        file.seek(position)
        if _TAG.search(head := file.read(9)):
            return True
        chunk = _CHUNK.match(head)
        length = min(int.from_bytes(chunk[1], "little"), int.from_bytes(chunk[1])) if chunk else 0
        if not chunk or position + length > size:
            file.seek(position)
            return not any(
                block.strip(b"\0") for block in iter(lambda: file.read(_READ_BYTES), b"")
            )
        position += chunk.end() + length
    return True


def is_steady_opus(file: IO[bytes]) -> bool:
    """Whether Ogg Opus is one finished stream whose pages give every packet the same length.

    Only then is its stated length exact. Audio converted from a live capture has uneven times.
    """
    size, start, reached, step = file.seek(0, os.SEEK_END), 0, 0, 0.0
    while start + _OGG_PAGE.size <= size:
        file.seek(start)
        page = file.read(_OGG_PAGE.size + 255 + 2)
        signature, flags, position, count = _OGG_PAGE.unpack_from(page)
        if signature != b"OggS\0" or (start and flags & _OGG_FIRST):
            break
        segments = page[_OGG_PAGE.size :][:count]
        start += _OGG_PAGE.size + count + sum(segments)
        packets = count - segments.count(255)
        if position <= 0:  # Headers, or part of one packet.
            continue
        step = step or _opus_length(page[_OGG_PAGE.size + count :].ljust(2))
        if flags & _OGG_LAST:  # Its end may be trimmed.
            fits = (packets - 2) * step < position - reached <= packets * step
            return bool(fits and start == size)
        if position - reached != packets * step:
            break
        reached = position
    return False


def _opus_length(packet: bytes) -> float:
    """A packet's samples at 48 kHz, the rate at which Ogg counts them."""
    frames = (1, 2, 2, packet[1] & 63)[packet[0] & 3]
    return 48 * _OPUS_FRAME_MS[packet[0] >> 3] * frames
