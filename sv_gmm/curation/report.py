"""An audit as one HTML page with its audio inside: no script, and nothing fetched."""

import base64
from functools import cache
from importlib.resources import files
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile
from jinja2 import Environment, StrictUndefined

from sv_gmm.curation.findings import Audit
from sv_gmm.errors import AudioError
from sv_gmm.files import PathLike, atomic_write
from sv_gmm.frontend.audio import Segment, open_audio
from sv_gmm.speakers.records import printable
from sv_gmm.version import __version__

PLAYABLE = 100
"""How many findings of each kind get players. A page with thousands would not open."""
EXCERPT_SECONDS = 8

_RATE = 16_000
_LEAD_SECONDS = 0.3


def write_report(path: PathLike, audit: Audit) -> None:
    """Write the page. It holds voices, so only its owner may read it."""

    @cache
    def excerpt(clip: Path) -> str:
        start = max(0.0, audit.speech_starts.get(clip, 0.0) - _LEAD_SECONDS)
        try:
            return base64.b64encode(_mp3(Segment(clip, start))).decode()
        except AudioError:
            return ""

    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    parts = environment.from_string(template).generate(
        audit=audit,
        excerpt=excerpt,
        playable=PLAYABLE,
        seconds=EXCERPT_SECONDS,
        version=__version__,
    )
    with atomic_write(path, private=True) as file:
        file.writelines(part.encode(errors="replace") for part in parts)


def _mp3(audio: Segment) -> bytes:
    """The first few seconds, in a format that every browser plays."""
    samples = np.empty(0, np.float32)
    with open_audio(audio) as reader:
        for block in reader.mono(_RATE):
            samples = np.concatenate([samples, block])[: EXCERPT_SECONDS * _RATE]
            if len(samples) == EXCERPT_SECONDS * _RATE:
                break
    buffer = BytesIO()
    soundfile.write(buffer, samples / np.abs(samples).max(initial=1), _RATE, format="MP3")
    return buffer.getvalue()
