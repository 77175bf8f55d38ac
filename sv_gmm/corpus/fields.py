"""The kinds of column in a list: what a header calls each, and what its cells look like."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from sv_gmm.frontend.audio import AUDIO_SUFFIXES

AUDIO_ENDING = f"(?:{'|'.join(map(re.escape, sorted(AUDIO_SUFFIXES)))})"
LABELS = {
    **dict.fromkeys(["target", "tgt", "1", "1.0", "true", "yes", "genuine", "same"], True),
    **dict.fromkeys(["nontarget", "non-target", "non_target", "imp", "impostor"], False),
    **dict.fromkeys(["0", "0.0", "-1", "false", "no", "imposter", "different"], False),
}
CHANNELS = {"a": 0, "b": 1}


@dataclass(frozen=True)
class Field:
    """A kind of column. `headings` are in order of preference, lower case, unpunctuated."""

    name: str
    headings: tuple[str, ...] = ()
    fits: Callable[[str], bool] = bool
    is_path: bool = False
    is_number: bool = False


def tidy(cell: str) -> str:
    """An id as it is compared: no outer spaces, and Windows backslashes as slashes."""
    return cell.strip().replace("\\", "/")


def plain_number(cell: str, *, decimal_comma: bool = True) -> float:
    """The number in a cell as a spreadsheet may write it, or NaN."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    try:
        return float(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        return math.nan


def names_audio(cell: str) -> bool:
    """Whether a cell ends in the suffix of an audio file."""
    return cell.lower().endswith(tuple(AUDIO_SUFFIXES))


def _is_number(cell: str) -> bool:
    return not math.isnan(plain_number(cell)) or cell.lower() == "nan"


def _is_decision(cell: str) -> bool:
    # Not 1 or 0: of two numeric columns, either could be the score.
    return cell.lower() in ("accept", "reject", *LABELS) and not _is_number(cell)


def _headings(words: str) -> tuple[str, ...]:
    endings = ("", "id", "name", "path", "file")
    return tuple(word + ending for word in words.split() for ending in endings)


_ENROLLED = "model enrol enroll enrolment enrollment speaker spk"
_AUDIO = "path file audio wav recording segment utterance utt"

SPEAKER = Field("speaker", _headings("speaker spk client model name person label"))
ENROLLED = Field("model", _headings(f"{_ENROLLED} name person"))
AUDIO = Field("path", _headings(_AUDIO), names_audio, is_path=True)
AUDIO_ID = Field("path", _headings(_AUDIO), is_path=True)
SIDE = Field("side", ("side", "channelside"), lambda cell: cell.lower() in CHANNELS)

MODEL = Field("model", _headings(f"{_ENROLLED} reference path1 file1 utt1"), is_path=True)
TEST = Field("test", _headings(f"test probe path2 file2 utt2 {_AUDIO}"), is_path=True)
LABEL = Field(
    "label",
    ("targettype", "label", "istarget", "target", "key", "truth", "answer", "class", "type"),
    lambda cell: cell.lower() in LABELS,
)
SCORE = Field("score", ("llr", "score", "scores", "similarity"), _is_number, is_number=True)
DECISION = Field("decision", ("decision",), _is_decision)

UTTERANCE = Field("utterance", _headings("utterance utt segment"))
RECORDING = Field("recording", _headings("recording reco"))
LOCATION = Field("path", _headings("path file audio wav"), is_path=True)
START = Field("start", ("start", "begin"), _is_number, is_number=True)
END = Field("end", ("end",), _is_number, is_number=True)
CHANNEL = Field("channel", ("channel",), str.isdecimal)
