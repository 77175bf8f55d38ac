"""Plots of scores, as Matplotlib figures that pyplot never sees."""

import io
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit, ndtri

from sv_gmm.arrays import Floats, Mask
from sv_gmm.errors import SettingsError
from sv_gmm.evaluation.assessment import Assessment
from sv_gmm.evaluation.metrics import DEFAULT_COST, Cost, Roc
from sv_gmm.files import PathLike, atomic_write

FORMATS = ("png", "svg", "pdf")

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GREY = "#6b7280"
_DET_PERCENTS = np.array([0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95])


def det_plot(
    systems: Mapping[str, Floats], is_target: Mask, *, cost: Cost = DEFAULT_COST
) -> Figure:
    """Misses against false accepts on normal-deviate axes, with a dot at each least cost."""
    figure, axes = _canvas("Detection error trade-off", "False accepts (%)", "Misses (%)")
    handles, labels = [], []
    for (name, scores), colour in zip(systems.items(), cycle(COLOURS)):
        roc = Roc.of(scores, is_target)
        points = ndtri(np.clip([roc.false_accept, roc.miss], 1e-9, 1 - 1e-9))
        # Millions of points look the same as one for each half pixel.
        moved = np.diff(np.round(200 * points), prepend=np.inf).any(axis=0)
        handles += axes.plot(*points[:, moved], color=colour)
        best = np.searchsorted(roc.thresholds, roc.min_dcf(cost)[1])
        axes.plot(*points[:, best], "o", color=colour, markeredgecolor="white")
        labels.append(f"{name} (EER {roc.eer():.2%})")
    axes.axline((0, 0), slope=1, color=_GREY, linewidth=0.8, linestyle=":")
    for axis, limit, kind in (
        (axes.xaxis, axes.set_xlim, ~is_target),
        (axes.yaxis, axes.set_ylim, is_target),
    ):
        # An axis reaches just past the rate of a single error.
        lowest = np.searchsorted(_DET_PERCENTS, min(100 / np.count_nonzero(kind), 1), "right")
        percents = _DET_PERCENTS[max(lowest - 1, 0) :]
        axis.set_ticks(ndtri(percents / 100), [f"{percent:g}" for percent in percents])
        limit(*ndtri(percents[[0, -1]] / 100))
    _legend(axes, handles, labels)
    return figure


def histogram_plot(
    scores: Floats, is_target: Mask, threshold: float, *, title: str = "Scores"
) -> Figure:
    """The densities of target and nontarget scores, with a threshold."""
    figure, axes = _canvas(title, "Score", "Density")
    kinds = {"Targets": scores[is_target], "Nontargets": scores[~is_target]}
    # A stray score must not squeeze the rest into one bar: it is counted in the outermost.
    ends = np.quantile(kinds["Targets"], [0.002, 0.998]), np.quantile(scores, [0.0005, 0.9995])
    bars = int(np.clip(2 * np.sqrt(min(map(len, kinds.values()))), 15, 80))
    edges = np.histogram_bin_edges(ends, bars)
    handles: list[Artist] = []
    for values, colour in zip(kinds.values(), COLOURS, strict=False):
        density, _ = np.histogram(np.clip(values, edges[0], edges[-1]), edges, density=True)
        handles.append(axes.stairs(density, edges, fill=True, color=colour, alpha=0.55))
    axes.margins(y=0.3)  # Room for the legend.
    handles.append(axes.axvline(threshold, color="black", linewidth=1.2, linestyle="--"))
    labels = [f"{name} ({len(values):,})" for name, values in kinds.items()]
    _legend(axes, handles, [*labels, f"Threshold {threshold:.4g}"])
    return figure


def calibration_plot(
    systems: Mapping[str, Floats], is_target: Mask, *, cost: Cost = DEFAULT_COST
) -> Figure:
    """Actual and least cost over a range of applications: the normalised Bayes error plot.

    The gap between a system's two curves is what reading its scores as likelihood ratios loses.
    """
    figure, axes = _canvas("Calibration", "Prior log-odds of a target", "Normalised cost (DCF)")
    log_odds = np.linspace(min(-8, -cost.threshold - 1), max(4, 1 - cost.threshold), 241)
    priors = expit(np.clip(log_odds, -27, 27))  # `Cost` refuses longer odds.
    costs = [Cost(prior=prior) for prior in priors]
    handles = []
    for scores, colour in zip(systems.values(), cycle(COLOURS)):
        roc = Roc.of(scores, is_target)
        places = np.searchsorted(roc.scores, -log_odds)
        actual = list(map(Cost.dcf, costs, roc.miss[places], roc.false_accept[places]))
        handles += axes.plot(log_odds, actual, color=colour)
        axes.plot(log_odds, [roc.hull.min_dcf(each)[0] for each in costs], "--", color=colour)
    handles += axes.plot([], [], "--", color=_GREY)
    axes.axvline(-cost.threshold, color=_GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=log_odds[[0, -1]], ylim=(0, 1.25))
    _legend(axes, handles, [*systems, "If calibrated perfectly"])
    return figure


def assessment_plots(assessment: Assessment) -> dict[str, Figure]:
    """`det`, `calibration` and `scores-1`, `scores-2`... for each system in turn."""
    systems = {name: result.scores for name, result in assessment.results.items()}
    is_target = assessment.trials.labels()
    figures = {
        "det": det_plot(systems, is_target, cost=assessment.cost),
        "calibration": calibration_plot(systems, is_target, cost=assessment.cost),
    }
    for number, (name, result) in enumerate(assessment.results.items(), start=1):
        shown = result.shown_threshold
        figures[f"scores-{number}"] = histogram_plot(result.scores, is_target, shown, title=name)
    return figures


def save_plot(figure: Figure, path: PathLike) -> None:
    """Write a figure as PNG, SVG or PDF, by the suffix of `path`."""
    image = render(figure, Path(path).suffix.lower().removeprefix("."))
    with atomic_write(path) as file:
        file.write(image)


def render(figure: Figure, format: str) -> bytes:
    """A figure in one of `FORMATS`. The same figure always gives the same bytes."""
    if format not in FORMATS:
        raise SettingsError(f"a plot is saved as {', '.join(FORMATS)}, not {format!r}")
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    buffer = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sv-gmm"}),
        warnings.catch_warnings(),
    ):
        # SVG keeps text, which the viewer draws in any script. The others draw a box for a letter
        # that Matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure.savefig(buffer, format=format, dpi=160, metadata=undated)
    return buffer.getvalue()


def _canvas(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.6, 4.4), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.set_title(_printable(title), loc="left", fontweight="bold", parse_math=False)
    axes.grid(color="#e5e7eb", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return figure, axes


def _legend(axes: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    # Set afterwards, since Matplotlib reads `$` as mathematics and hides labels that start with _.
    legend = axes.legend(handles, ["-"] * len(handles), loc="upper right", fontsize=9)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=_printable(label), parse_math=False)


def _printable(text: str) -> str:
    """Text that fits a plot and that XML can hold."""
    text = "".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in text)
    return text if len(text) <= 48 else f"\N{HORIZONTAL ELLIPSIS}{text[-47:]}"
