"""Why a trial was decided as it was."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sv_gmm.arrays import Floats, Mask
from sv_gmm.errors import AudioError
from sv_gmm.files import PathLike
from sv_gmm.frontend.analysis import MIN_SPEECH_SECONDS, spectrogram
from sv_gmm.frontend.audio import Audio, Signal, open_audio
from sv_gmm.frontend.features import Features
from sv_gmm.model.decision import Decision
from sv_gmm.model.model import Model
from sv_gmm.model.voices import SpeakerModels
from sv_gmm.speakers.records import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PLOT_SECONDS = 1800

_STEPS = 40
_FIRST_STEP_SECONDS = 0.3
_LOCAL_SECONDS, _MOST_WINDOWS, _OVERLAPS = 3.0, 600, 6
_COLUMNS = 2000
_RANGE_DB = 80


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """A decision, and the score that the speech up to each of `times` would have had."""

    speaker: str
    decision: Decision
    times: Floats
    scores: Floats
    local_times: Floats
    local_scores: Floats
    """The score of just the `local_seconds` of speech around each of `local_times`."""
    local_seconds: float
    speech: Mask
    spectrogram: Floats
    """(frames, bins) decibels under the peak, from 0 Hz to `top_hz`."""
    top_hz: float

    def __bool__(self) -> bool:
        return self.decision.accepted

    def save(self, path: PathLike) -> None:
        """Write the figure as PNG, SVG or PDF, by the suffix of `path`."""
        from sv_gmm.evaluation.plots import save_plot

        save_plot(self.figure(), path)

    def figure(self) -> "Figure":
        from matplotlib.figure import Figure

        from sv_gmm.evaluation.plots import COLOURS

        decision, (blue, orange, green, pink, *_) = self.decision, COLOURS
        figure = Figure(figsize=(9, 5.6), layout="constrained")
        sound, speech, evidence = figure.subplots(3, sharex=True, height_ratios=(8, 1, 8))
        verdict = "Accepted" if decision else "Rejected"
        title = f"{verdict} as {printable(self.speaker)[:60]}"
        title += ", with several voices" * decision.several_voices
        sound.set_title(title, loc="left", fontweight="bold", parse_math=False)
        sound.set_title(
            f"{decision.speech_seconds:.1f} s of speech in {decision.seconds:.1f} s"
            + ", telephone band" * decision.telephone_band,
            loc="right",
            fontsize=10,
        )
        columns = np.arange(0, len(self.speech), max(1, len(self.speech) // _COLUMNS))
        sound.imshow(
            np.maximum.reduceat(self.spectrogram, columns).T,
            extent=(0, decision.seconds, 0, self.top_hz / 1000),
            origin="lower",
            aspect="auto",
            cmap="magma",
            vmin=-_RANGE_DB,
        )
        sound.set_ylabel("Frequency (kHz)")

        edges = np.flatnonzero(np.diff(self.speech, prepend=False, append=False)).reshape(-1, 2)
        spans = edges * decision.seconds / len(self.speech)
        speech.broken_barh([(a, b - a) for a, b in spans], (0, 1), color=green, linewidth=0)
        speech.set(ylim=(0, 1), yticks=[0.5], yticklabels=["Speech"])
        speech.tick_params(length=0)

        label = f"Score of the nearest {self.local_seconds:.1f} s of speech"
        evidence.plot(self.local_times, self.local_scores, color=pink, label=label)
        label = f"Score of the speech so far, ending at {decision.score:.2f}"
        evidence.plot(self.times, self.scores, "o-", color=blue, markevery=[-1], label=label)
        label = f"Threshold, {decision.threshold:.2f}"
        evidence.axhline(decision.threshold, color=orange, linestyle="--", label=label)
        unit = "Score" if decision.llr is None else "Log-likelihood ratio"
        evidence.set(xlabel="Time (s)", ylabel=unit, xlim=(0, decision.seconds), ymargin=0.15)
        evidence.grid(color="#e5e7eb")
        evidence.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside lower center", ncols=3, fontsize=9, frameon=False)
        return figure


def explain(
    model: Model,
    name: str,
    enrolled: SpeakerModels,
    signal: Signal,
    test: Features,
    decision: Decision,
) -> Explanation:
    """Score growing openings of `test`, of which the last is the whole, and windows."""
    framing = model.system.analyser.framing
    first = min(_FIRST_STEP_SECONDS, test.speech_seconds)
    counts = np.unique(np.rint(np.linspace(first, test.speech_seconds, _STEPS) / test.hop_seconds))
    parts = [test.opening(count * test.hop_seconds) for count in counts]
    windows = _windows(test)
    return Explanation(
        speaker=name,
        decision=decision,
        times=np.array([part.times[-1] + test.hop_seconds for part in parts]),
        scores=np.array([model.score(enrolled, [part]).values.item() for part in parts]),
        local_times=np.array([np.median(window.times) for window in windows]),
        local_scores=model.score(enrolled, windows).values[0],
        local_seconds=windows[0].speech_seconds,
        speech=test.speech,
        spectrogram=spectrogram(signal, framing),
        top_hz=framing.rate / 2,
    )


def _windows(test: Features) -> list[Features]:
    """Overlapping parts with equal amounts of speech: at most a third of it all."""
    times, hop = test.times, test.hop_seconds
    width = round(np.clip(test.speech_seconds / 3, MIN_SPEECH_SECONDS, _LOCAL_SECONDS) / hop)
    count = min(1 + _OVERLAPS * (len(times) - width) // width, _MOST_WINDOWS)
    firsts = np.linspace(0, len(times) - width, count).astype(int).tolist()
    return [test.crop(times[first], times[first + width - 1] + hop) for first in firsts]


def read_once(audio: Audio, channel: int | None) -> Signal:
    """A pipe cannot be read twice. The rate stays as it is, since it bears on the band."""
    with open_audio(audio) as recording:
        if recording.seconds() > MAX_PLOT_SECONDS:
            limit = f"{MAX_PLOT_SECONDS // 60} minutes"
            raise AudioError(f"{recording.name}: longer than the limit of {limit} for a plot")
        samples = np.concatenate(list(recording.mono(recording.rate, channel)))
        return Signal(samples, recording.rate, recording.name)
