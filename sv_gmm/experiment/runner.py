"""Running every system of a plan on every test set, and writing down what was found."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from sv_gmm.arrays import Mask
from sv_gmm.cache import content_key
from sv_gmm.corpus.lists import write_trials
from sv_gmm.corpus.scores import write_scores
from sv_gmm.errors import AudioError
from sv_gmm.evaluation.assessment import InUse, assess, condition_column
from sv_gmm.evaluation.metrics import error_rates
from sv_gmm.evaluation.report import flatten, write_report
from sv_gmm.experiment.data import Library, Testing, Training
from sv_gmm.experiment.plan import Plan, System, read_plan
from sv_gmm.experiment.results import RESULTS_FILE, Results, Row, free_folder, versions
from sv_gmm.experiment.stages import Scored, obtain_model, obtain_scores, recipe_key
from sv_gmm.failures import OnBad
from sv_gmm.files import PathLike, atomic_write
from sv_gmm.model.config import Config
from sv_gmm.model.model import Model
from sv_gmm.progress import track
from sv_gmm.settings import Settings

_Prepared: TypeAlias = tuple[System, Training, dict[str, Testing]]


@dataclass(frozen=True, eq=False)
class _Run:
    """One system's scores on one test set. `stem` names its files."""

    system: System
    stem: str
    model: Path | None
    testing: Testing
    scored: Scored
    settings: dict[str, Any]


def run_experiment(
    source: PathLike, changes: Settings | None = None, *, on_bad: OnBad | None = None
) -> Results:
    """Train, score, evaluate and report, reusing whatever an earlier run finished.

    `source` is an experiment file, or a folder with one subfolder for each speaker. `changes`
    overrides settings by dotted name. With `on_bad`, unusable recordings are left out. The results
    of other settings or speech are never overwritten: `Results.output` says where these went.
    """
    plan = read_plan(source, changes)
    on_bad = on_bad and _once_each(on_bad)
    prepared = list(_prepare(plan, on_bad))  # All are checked before the first is trained.
    key = content_key(plan.title, [_system_key(*each) for each in prepared])
    plan = replace(plan, output=free_folder(plan.output, key))
    comparisons: dict[tuple[str, str, object], list[_Run]] = {}
    for test, run in _run_all(plan, prepared, on_bad):
        alike = test, run.testing.trials_key, run.system.evaluation
        comparisons.setdefault(alike, []).append(run)

    rows: list[Row] = []
    seen: Counter[str] = Counter()
    for (test, *_), runs in comparisons.items():
        seen[test] += 1  # More than one if the sweep changes the trials or their costs.
        folder = plan.output / (test if seen[test] == 1 else f"{test}.{seen[test]}")
        rows += _compare(runs, test, folder, title=f"{plan.title}: {test}")
    results = Results(plan.title, plan.output, rows, key)
    with atomic_write(plan.output / RESULTS_FILE) as file:
        file.write(json.dumps(results.as_json(), indent=2).encode())
    return results


def _prepare(plan: Plan, on_bad: OnBad | None) -> Iterator[_Prepared]:
    library = Library(plan.cache, on_bad)
    for system in plan.systems:
        trains = isinstance(system.recipe, Config)
        training, tests = library.speech(system.train, system.tests, system.split, trains=trains)
        for testing in tests.values():
            for column in system.evaluation.by:
                condition_column(testing.protocol.trials, column)
            if isinstance(system.recipe, str):
                provenance = Model.of(system.recipe).provenance
                source = None if system.tests else system.train
                library.check_model(system.recipe, provenance, testing, source)
        yield system, training, tests


def _system_key(system: System, training: Training, tests: dict[str, Testing]) -> str:
    speech = {name: testing.key for name, testing in tests.items()}
    return content_key(system.name, recipe_key(system.recipe, training), speech, system.evaluation)


def _run_all(
    plan: Plan, prepared: Sequence[_Prepared], on_bad: OnBad | None
) -> Iterator[tuple[str, _Run]]:
    steps = track(prepared, "Systems", len(prepared))
    for number, (system, training, tests) in enumerate(steps, 1):
        stem = re.sub(r"[^\w.=-]+", "_", system.name)[:60]
        stem = f"{number}-{stem}" if system.swept else stem
        model, path = obtain_model(system.recipe, training, plan.cache, on_bad), None
        if isinstance(system.recipe, Config):
            model.save(path := plan.output / f"{stem}.npz")
            origin = {"train": system.train and asdict(system.train), "train_key": training.key}
        else:
            origin = {"model": system.recipe}
        for name, testing in tests.items():
            scored = obtain_scores(model, testing, plan.cache, on_bad)
            settings = {
                "swept": system.swept,
                **origin,
                "test": asdict(system.tests[name]) if system.tests else None,
                "test_key": testing.key,
                "split": asdict(system.split),
                "evaluation": asdict(system.evaluation),
                **asdict(model.config),
            }
            yield name, _Run(system, stem, path, testing, scored, settings)


def _compare(runs: Sequence[_Run], test: str, folder: Path, *, title: str) -> Iterator[Row]:
    """Assess systems side by side, on the trials that all of them scored."""
    kept = np.all([run.scored.done for run in runs], axis=0)
    trials, options = runs[0].testing.protocol.trials.subset(kept), runs[0].system.evaluation
    systems = {run.system.name: run.scored.values[kept] for run in runs}
    assessment = assess(
        trials, systems, cost=options.costs(), by=options.by, resamples=options.resamples
    )
    results = {
        name: replace(result, in_use=_in_use(run.scored, kept, trials.labels()))
        for run, (name, result) in zip(runs, assessment.results.items(), strict=True)
    }
    report, left_out = folder / "report.html", int(np.count_nonzero(~kept))
    by_system = {run.system.name: run.settings for run in runs}
    settings = {**_shared_first(by_system), "trials_left_out": left_out, "versions": versions()}
    write_report(report, replace(assessment, results=results), title=title, settings=settings)
    write_trials(folder / "key.txt", trials)
    for run, (name, result) in zip(runs, results.items(), strict=True):
        write_scores(scores := folder / f"{run.stem}.scores", trials, result.scores)
        yield Row(name, test, result, run.settings, left_out, run.model, scores, report)


def _in_use(scored: Scored, kept: Mask, is_target: Mask) -> InUse:
    """The errors of a model's own decisions, with the threshold that most trials met."""
    thresholds, counts = np.unique(scored.thresholds[kept], return_counts=True)
    margins = (scored.values - scored.thresholds)[kept]
    return InUse(float(thresholds[counts.argmax()]), *error_rates(margins, is_target, 0))


def _shared_first(by_system: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The settings that all systems share, then each one's own under its name."""
    flat = {name: dict(flatten(own | {"swept": {}})) for name, own in by_system.items()}
    first = next(iter(flat.values()))
    shared = {k: v for k, v in first.items() if all(own.get(k) == v for own in flat.values())}
    return shared | {
        f"[{name}] {key}": value
        for name, own in flat.items()
        for key, value in own.items()
        if key not in shared
    }


def _once_each(on_bad: OnBad) -> OnBad:
    """Several stages and systems may meet the same recording."""
    told: set[str] = set()

    def tell(error: AudioError) -> None:
        if str(error) not in told:
            told.add(str(error))
            on_bad(error)

    return tell
