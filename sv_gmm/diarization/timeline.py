"""Who spoke when, and a picture of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from sv_gmm.corpus.rttm import Turn, write_rttm
from sv_gmm.files import PathLike
from sv_gmm.speakers.records import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_NAME = 32
_MINUTES_FROM = 300


@dataclass(frozen=True, kw_only=True)
class Participant:
    """Someone who spoke. With a store, `score` and `threshold` are those of the best match."""

    name: str
    enrolled: bool
    seconds: float
    """The total length of their turns."""
    turns: int
    score: float | None = None
    threshold: float | None = None


@dataclass(frozen=True, kw_only=True)
class Diarization(Sequence[Turn]):
    """The turns of a recording, in order and never overlapping. It is a sequence of them."""

    recording: str
    seconds: float
    far: float | None
    """With a store, a stranger's chance of getting anyone's name."""
    speakers: Sequence[Participant]
    """In the order in which they first speak."""
    turns: Sequence[Turn]

    def __len__(self) -> int:
        return len(self.turns)

    def __getitem__(self, index: Any) -> Any:
        return self.turns[index]

    def save_rttm(self, path: PathLike) -> None:
        """The file's id is the recording's name without its folder and suffix."""
        write_rttm(path, PurePath(self.recording).stem, self.turns)

    def save_plot(self, path: PathLike) -> None:
        """Write the timeline as PNG, SVG or PDF, by the suffix of `path`."""
        from sv_gmm.evaluation.plots import save_plot

        save_plot(self.figure(), path)

    def figure(self) -> "Figure":
        from matplotlib.figure import Figure

        from sv_gmm.evaluation.plots import COLOURS

        count = len(self.speakers)
        unit, unit_name = (60, "minutes") if self.seconds >= _MINUTES_FROM else (1, "s")
        figure = Figure(figsize=(9, 1.1 + 0.36 * count), layout="constrained")
        axes = figure.add_subplot(xlabel=f"Time ({unit_name})", axisbelow=True)
        title = _shortened(PurePath(self.recording).name, 2 * _LONGEST_NAME)
        axes.set_title(title, loc="left", fontweight="bold", parse_math=False)
        for row, (speaker, colour) in enumerate(zip(self.speakers, cycle(COLOURS))):
            own = [turn for turn in self.turns if turn.speaker == speaker.name]
            spans = [(turn.start / unit, (turn.end - turn.start) / unit) for turn in own]
            # The edge keeps a short turn in a long recording visible.
            axes.broken_barh(spans, (row - 0.35, 0.7), color=colour, linewidth=0.2)
        names = [_shortened(each.name, _LONGEST_NAME) for each in self.speakers]
        axes.set_yticks(range(count), names, parse_math=False)
        axes.set(xlim=(0, self.seconds / unit), ylim=(count - 0.5, -0.5))
        totals = axes.secondary_yaxis("right")
        totals.set_yticks(range(count), [clock(each.seconds) for each in self.speakers])
        axes.set_title("Talk time", loc="right", x=1.07, fontsize=10)
        for each in (axes, totals):
            each.tick_params(axis="y", length=0)
            each.spines[["top", "left", "right"]].set_visible(False)
        axes.grid(axis="x", color="#e5e7eb")
        return figure


def clock(seconds: float) -> str:
    """To a tenth of a second, with hours only where needed.

    >>> clock(59.97), clock(3723.4)
    ('1:00.0', '1:02:03.4')
    """
    minutes, tenths = divmod(round(10 * seconds), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{start}:{tenths / 10:04.1f}"


def _shortened(text: str, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else f"{text[: length - 1]}\N{HORIZONTAL ELLIPSIS}"
