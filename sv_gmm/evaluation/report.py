"""One HTML page with everything in it: no script, and nothing fetched."""

import base64
from collections.abc import Iterator, Mapping
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from sv_gmm.evaluation import tables
from sv_gmm.evaluation.assessment import Assessment
from sv_gmm.evaluation.plots import assessment_plots, render
from sv_gmm.files import PathLike, atomic_write
from sv_gmm.version import __version__


def write_report(
    path: PathLike,
    assessment: Assessment,
    *,
    title: str = "Speaker verification report",
    settings: Mapping[str, object] | None = None,
) -> None:
    """Write the report. `settings` is listed at its end, with nested keys joined by dots."""
    images = {
        name: base64.b64encode(render(figure, "svg")).decode()
        for name, figure in assessment_plots(assessment).items()
    }
    systems = [
        {
            "name": name,
            "thresholds": tables.threshold_table(assessment, name),
            "speakers": tables.worst_speaker_table(
                assessment.trials, result.scores, result.shown_threshold
            ),
            "trials": list(tables.worst_trial_tables(assessment.trials, result.scores)),
        }
        for name, result in assessment.results.items()
    ]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        title=title,
        description=tables.describe(assessment),
        summary=list(tables.summary_tables(assessment)),
        images=images,
        systems=systems,
        settings=list(flatten(settings or {})),
        version=__version__,
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def flatten(settings: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted names and values as text, without the settings that are None."""
    for name, value in settings.items():
        if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
            value = {str(place): each for place, each in enumerate(value)}
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}", str(list(value) if isinstance(value, tuple) else value)
