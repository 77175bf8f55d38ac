"""`sv-gmm run`."""

from pathlib import Path
from typing import Annotated

import typer

from sv_gmm.cli import options
from sv_gmm.cli.terminal import show, show_json


def run(
    experiment: Annotated[
        Path,
        typer.Argument(
            metavar="EXPERIMENT", help="A TOML file, or a folder with a subfolder for each speaker."
        ),
    ],
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="The system to train, as for train.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Test this model file, or 'bundled', and train nothing."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. Can be repeated."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Write here.", show_default="NAME-results"
        ),
    ] = None,
    as_json: options.Json = False,
    skip_bad: options.SkipBad = False,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train, score, evaluate and report. A later run reuses whatever is finished.

    \b
    Examples:
      sv-gmm run corpus/ --preset classic
      sv-gmm run corpus/ --model bundled
      sv-gmm run experiment.toml --set 'sweep.background.n_components=[64, 256]'
    """
    from sv_gmm.experiment.plan import parse_change
    from sv_gmm.experiment.runner import run_experiment

    given = {"preset": preset, "model": model, "output": output}
    overrides = dict(map(parse_change, changes or ()))
    overrides |= {name: value for name, value in given.items() if value is not None}
    with options.workers(threads, scheduler):
        results = run_experiment(experiment, overrides, on_bad=options.on_bad(skip_bad))
    if as_json:
        show_json(results.as_json())
    else:
        reports = dict.fromkeys(f"Report: {row.report}" for row in results.rows)
        show(*str(results).split("\n"), *reports)
