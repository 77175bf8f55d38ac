"""What an experiment found, as one table and as JSON."""

import json
import logging
import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

from sv_gmm.evaluation.assessment import Result
from sv_gmm.evaluation.tables import TextTable, figure_cells
from sv_gmm.version import __version__

RESULTS_FILE = "results.json"
_log = logging.getLogger(__name__)
_LIBRARIES = ("numpy", "scipy", "av", "soundfile", "soxr", "scikit-learn")


@dataclass(frozen=True, eq=False)
class Row:
    """One system on one test set. `settings` is complete: defaults and seeds are filled in."""

    system: str
    test: str
    result: Result
    settings: Mapping[str, Any]
    left_out: int
    """Trials that lack a score because a recording was unusable."""
    model: Path | None
    scores: Path
    report: Path

    def as_json(self) -> dict[str, Any]:
        files = {"model": self.model, "scores": self.scores, "report": self.report}
        return {
            "system": self.system,
            "test": self.test,
            **self.result.as_json(),
            "left_out": self.left_out,
            "files": {name: str(path) for name, path in files.items() if path},
            "settings": self.settings,
        }


@dataclass(frozen=True, eq=False)
class Results:
    """A row for each test set and system. It prints as a table."""

    title: str
    output: Path
    rows: Sequence[Row]
    key: str
    """Equal for runs with the same settings, speech and models."""

    def as_json(self) -> dict[str, Any]:
        rows = [row.as_json() for row in self.rows]
        return {"title": self.title, "key": self.key, "versions": versions(), "results": rows}

    def __str__(self) -> str:
        header = ["Test", "System", "Trials", "EER", "minDCF", "Misses", "False accepts"]
        note = "Misses and false accepts are at each model's own threshold."
        if any(row.result.intervals for row in self.rows):
            note += " Ranges are 95% intervals."
        table = TextTable(self.title, header, list(map(_cells, self.rows)), labels=2)
        return f"{table}\n\n{note}"


def free_folder(output: Path, key: str) -> Path:
    """`output`, or if another run's results are there, the first free `run-N` inside it."""
    folders = (output / f"run-{number}" if number > 1 else output for number in count(1))
    folder = next(each for each in folders if _is_free(each / RESULTS_FILE, key))
    if folder != output:
        _log.warning("%s holds the results of another run, so these go to %s", output, folder)
    return folder


def _is_free(results: Path, key: str) -> bool:
    try:
        return bool(json.loads(results.read_bytes())["key"] == key)
    except (OSError, ValueError, LookupError, TypeError):
        return not os.path.lexists(results)


def versions() -> dict[str, str]:
    """Of everything that could change a result."""
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"sv-gmm": __version__, "python": platform.python_version(), **libraries}


def _cells(row: Row) -> list[str]:
    metrics, in_use = row.result.metrics, row.result.in_use
    eer, min_dcf, *_ = figure_cells(metrics, row.result.intervals)
    rates = [f"{in_use.miss:.2%}", f"{in_use.false_accept:.2%}"] if in_use else ["-", "-"]
    return [row.test, row.system, f"{metrics.targets + metrics.nontargets:,}", eer, min_dcf, *rates]
