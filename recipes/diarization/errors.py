"""Diarization error by pyannote.metrics, with no collar and with overlapped speech counted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

from sv_gmm.corpus.rttm import Turn

_EVERYTHING = Timeline([Segment(0, 1e6)])


@dataclass(frozen=True)
class Errors:
    """Shares of the true speech, and of the recordings."""

    total: float
    confusion: float
    missed: float
    right_count: float


def errors(pairs: Iterable[tuple[Sequence[Turn], Sequence[Turn]]]) -> Errors:
    """Of (true turns, found turns), pooled over the recordings."""
    metric, counts = DiarizationErrorRate(), []
    for pair in pairs:
        truth, found = map(_annotation, pair)
        metric(truth, found, uem=_EVERYTHING)
        counts.append(len(truth.labels()) == len(found.labels()))
    confusion, missed = (
        metric[name] / metric["total"] for name in ("confusion", "missed detection")
    )
    return Errors(abs(metric), confusion, missed, sum(counts) / len(counts))


def _annotation(turns: Sequence[Turn]) -> Annotation:
    annotation = Annotation()
    for track, turn in enumerate(turns):
        annotation[Segment(turn.start, turn.end), track] = turn.speaker
    return annotation
