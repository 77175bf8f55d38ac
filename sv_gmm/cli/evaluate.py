"""`sv-gmm evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sv_gmm.cli.options import expand_wildcards
from sv_gmm.cli.outputs import check_folder, check_output
from sv_gmm.cli.terminal import show, show_json
from sv_gmm.corpus.lists import read_trials
from sv_gmm.corpus.scores import read_scores
from sv_gmm.evaluation import tables
from sv_gmm.evaluation.assessment import Assessment, assess, check_key
from sv_gmm.evaluation.metrics import COST_PRESETS, cost_of

_cost_option = partial(typer.Option, rich_help_panel="Costs")
_detail_option = partial(typer.Option, rich_help_panel="Detail")
_output_option = partial(typer.Option, rich_help_panel="Output")


class PlotFormat(StrEnum):
    PNG = "png"
    SVG = "svg"
    PDF = "pdf"


def evaluate(
    scores: Annotated[
        list[Path],
        typer.Argument(
            help="Files of 'model test score' lines, from any system.", callback=expand_wildcards
        ),
    ],
    trials: Annotated[
        Path, typer.Option(metavar="LIST", help="The key: 'model test target|nontarget' lines.")
    ],
    preset: Annotated[
        str | None, _cost_option("--cost", metavar="NAME", help=f"{', '.join(COST_PRESETS)}.")
    ] = None,
    prior: Annotated[
        float | None, _cost_option(help="Probability of a target.", show_default="0.01")
    ] = None,
    miss_cost: Annotated[
        float | None, _cost_option(help="Cost of rejecting a target.", show_default="1")
    ] = None,
    false_accept_cost: Annotated[
        float | None, _cost_option(help="Cost of accepting an impostor.", show_default="1")
    ] = None,
    intervals: Annotated[
        bool | None,
        _detail_option(
            "--intervals/--no-intervals",
            help="95% intervals over speakers, and paired comparisons with the first file.",
            show_default="on for a report or several files",
        ),
    ] = None,
    resamples: Annotated[int, _detail_option(help="Draws behind each interval.")] = 1000,
    seed: Annotated[int, _detail_option(min=0, help="Seed of the draws.")] = 0,
    by: Annotated[
        list[str] | None,
        _detail_option(
            metavar="COLUMN", help="Break down by a column of the key. Can be repeated."
        ),
    ] = None,
    threshold: Annotated[
        float | None, _detail_option(help="Also give the errors of this threshold.")
    ] = None,
    as_json: Annotated[
        bool, _output_option("--json", help="Print JSON, with rates as fractions.")
    ] = False,
    report: Annotated[
        Path | None, _output_option(metavar="FILE.html", help="Write a one-page report.")
    ] = None,
    plots: Annotated[
        Path | None, _output_option(metavar="DIR", help="Save the plots in a folder.")
    ] = None,
    plot_format: Annotated[
        PlotFormat, _output_option(help="Format of the plots.")
    ] = PlotFormat.PNG,
) -> None:
    """Measure error rates and costs from scores and a key.

    \b
    Examples:
      sv-gmm evaluate dev.scores --trials dev.trials
      sv-gmm evaluate old.scores new.scores --trials dev.trials --report dev.html
      sv-gmm evaluate sre.tsv --trials key.tsv --cost sre16-2 --by gender --json
    """
    cost = cost_of(preset, prior=prior, miss=miss_cost, false_accept=false_accept_cost)
    if report:
        check_output(report, [*scores, trials])
    if plots:
        check_folder(plots)
    key = read_trials(trials)
    check_key(key, trials)
    systems = {name: read_scores(path, key) for name, path in _named(scores).items()}
    if intervals is None:
        intervals = report is not None or len(systems) > 1
    assessment = assess(
        key,
        systems,
        cost=cost,
        threshold=threshold,
        by=by or (),
        resamples=resamples if intervals else 0,
        seed=seed,
    )

    if report:
        from sv_gmm.evaluation.report import write_report

        settings = {"trials": trials, "scores": ", ".join(map(str, scores)), "cost": asdict(cost)}
        draws = {"resamples": resamples, "seed": seed} if intervals else {}
        write_report(report, assessment, settings=settings | draws)
    if plots:
        from sv_gmm.evaluation.plots import assessment_plots, save_plot

        for name, figure in assessment_plots(assessment).items():
            save_plot(figure, plots / f"{name}.{plot_format}")
    if as_json:
        show_json(_json(assessment))
    else:
        show(*_text(assessment).split("\n"))


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    """Files by name, or by path if two share a name."""
    by_name = {path.name: path for path in paths}
    return by_name if len(by_name) == len(paths) else {str(path): path for path in paths}


def _json(assessment: Assessment) -> object:
    systems = {name: result.as_json() for name, result in assessment.results.items()}
    return systems if len(systems) > 1 else systems.popitem()[1]


def _text(assessment: Assessment) -> str:
    shown = [
        *tables.summary_tables(assessment),
        *(tables.threshold_table(assessment, name) for name in assessment.results),
    ]
    return "\n\n".join([tables.describe(assessment), *map(str, shown)])
