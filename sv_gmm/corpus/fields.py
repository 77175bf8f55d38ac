"""The kinds of column in a list: what a header calls each, and what its cells hold."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from sv_gmm.frontend.audio import AUDIO_SUFFIXES

AUDIO_ENDING = f"(?i:(?:{'|'.join(map(re.escape, sorted(AUDIO_SUFFIXES)))})(?::[ab])?)"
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
    fits: Callable[[str], object] = lambda _: True
    expected: str = ""
    """What every cell must be. Without it, `fits` only tells one layout from another."""
    pattern: str = r"\S+"
    """What a cell may span where spaces separate the cells and nothing is quoted."""
    is_number: bool = False

    def fault(self, cell: str) -> str | None:
        """What is wrong with a cell, if anything."""
        if self.headings and not cell:
            return f"the {self.name} is missing"
        if self.expected and not self.fits(cell):
            return f"the {self.name} must be {self.expected}, not {cell[:120]!r}"
        return None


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


def as_file(kind: Field) -> Field:
    """A column that is known by the suffixes of the audio files in it."""
    return replace(kind, fits=re.compile(rf"{AUDIO_ENDING}$").search)


def named(name: str, words: str, pattern: str = r"\S+") -> Field:
    """A column of ids, headed by one of `words`."""
    endings = ("", "id", "name", "path", "file")
    headings = tuple(word + ending for word in words.split() for ending in endings)
    return Field(name, headings, bool, pattern=pattern)


def _choice(name: str, headings: str, words: list[str], expected: str = "") -> Field:
    return Field(name, tuple(headings.split()), lambda cell: cell.lower() in words, expected)


def number(name: str, headings: str) -> Field:
    """A column of numbers."""

    def fits(cell: str) -> bool:
        return not math.isnan(plain_number(cell)) or cell.lower() == "nan"

    return Field(name, tuple(headings.split()), fits, is_number=True)


_ENROLLED = "model enrol enroll enrolment enrollment speaker spk"
_AUDIO = "path file audio wav recording segment utterance utt"
_LABEL = "targettype label istarget target key truth answer class type"
# A path may hold spaces, since its suffix shows where it ends. A model's id is such a path only
# before another: `a t1.wav positive` is not the model "a t1.wav".
_PATH = rf"\S(?:(?!{AUDIO_ENDING}\s).)*?{AUDIO_ENDING}"

SPEAKER = named("speaker", "speaker spk client model name person label")
ENROLLED = named("model", f"{_ENROLLED} name person")
AUDIO = named("path", _AUDIO, rf"{_PATH}|\S+")
MODEL = named("model", f"{_ENROLLED} reference path1 file1 utt1", rf"{_PATH}(?=\s+{_PATH})|\S+")
TEST = named("test", f"test probe path2 file2 utt2 {_AUDIO}", AUDIO.pattern)
SIDE = _choice("side", "side channelside", [*CHANNELS], "a or b")
SEX = _choice("sex", "", ["m", "f", "male", "female"], "m or f")
LABEL = _choice("label", _LABEL, [*LABELS], "target or nontarget")
SCORE = number("score", "llr score scores similarity")
# Not 1 or 0: of two numeric columns, either could be the score.
_DECISIONS = ["accept", "reject", *(word for word in LABELS if not SCORE.fits(word))]
DECISION = _choice("decision", "decision", _DECISIONS)
NIST_KEY = (MODEL, TEST, SIDE, LABEL)
