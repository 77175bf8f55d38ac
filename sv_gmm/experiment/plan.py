"""From a settings file, overrides and a sweep to the systems to run, checked before any work."""

import json
import logging
import math
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from sv_gmm.errors import SettingsError
from sv_gmm.experiment.options import BUNDLED, EvaluationOptions, Source, SplitOptions, TrialSet
from sv_gmm.files import PathLike
from sv_gmm.model.config import Config, SubsystemOptions
from sv_gmm.settings import Settings, from_table, read_toml, suggest

MAX_SYSTEMS = 100

_WHOLE_RUN = ("title", "directory", "output", "cache", "sweep")
_SYSTEM = ("model", "train", "tests", "split", "evaluation")
_TRAINING = ("preset", *Config.__dataclass_fields__, *SubsystemOptions.__dataclass_fields__)
_PATHS = {"directory", "output", "cache", "model", "noise_folder", "music_folder"}
_PATHS |= {"folders", "list", "root", "trials", "enroll", "test_data"}
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class System:
    """One point of the sweep. `recipe` is what to train, or else names a finished model."""

    name: str
    swept: Settings
    recipe: Config | str
    train: Source | None
    tests: Mapping[str, TrialSet]
    split: SplitOptions
    evaluation: EvaluationOptions


@dataclass(frozen=True)
class Plan:
    title: str
    output: Path
    cache: Path
    systems: Sequence[System]


def read_plan(source: PathLike, changes: Settings | None = None) -> Plan:
    """Read an experiment file, or take a folder of speakers, with dotted `changes` laid over it.

    Paths in the file start at its folder, and those in `changes` at the working directory.
    """
    path = Path(source).absolute()
    if path.is_dir():
        train = {"list": str(path)} if (path / "wav.scp").exists() else {"folders": str(path)}
        table, name, home = {"train": train}, path.resolve().name, Path.cwd()
    else:
        table, name, home = read_toml(source), path.stem, path.parent
    try:
        table["sweep"] = dict(_flatten(_typed(table, "sweep", {})))
        for key, value in _flatten(changes or {}):
            value = _anchored(key, value, Path.cwd())
            if key.startswith("sweep."):
                table["sweep"][key.removeprefix("sweep.")] = value
            else:
                table["sweep"].pop(key, None)
                _assign(table, key, value)
        return _plan(table, name, home / _slashed(_typed(table, "directory", "")))
    except SettingsError as error:
        raise SettingsError(f"{source}: {error}") from error


def parse_change(text: str) -> tuple[str, Any]:
    """Split `key=value`. The value is TOML, but text needs no quotes."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise SettingsError(f"expected a setting as key=value, found {text!r}")
    if key.rpartition(".")[2] in _PATHS and not value.startswith(("[", '"', "'")):
        return key, value  # A folder may be called 2024.
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def _plan(table: dict[str, Any], name: str, home: Path) -> Plan:
    sweep = _typed(table, "sweep", {})
    for key, values in sweep.items():
        if key.partition(".")[0] in _WHOLE_RUN:
            raise SettingsError(f"{key} cannot be swept: all systems share it")
        if not isinstance(values, list | tuple) or not values:
            raise SettingsError(f"sweep.{key} must be a list of values, not {values!r}")
    if (count := math.prod(map(len, sweep.values()))) > MAX_SYSTEMS:
        raise SettingsError(f"the sweep makes {count} systems, over the limit of {MAX_SYSTEMS}")
    points = [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]
    systems = {each.name: each for each in (_system(table, point, home) for point in points)}
    output = home / _slashed(_typed(table, "output", f"{name}-results"))
    cache = home / _slashed(_typed(table, "cache", str(output / "cache")))
    for tests in (test for system in systems.values() for test in system.tests.values()):
        if tests.trials and Path(tests.trials).resolve().is_relative_to(output.resolve()):
            raise SettingsError(f"{tests.trials} is in the output folder, and could be overwritten")
    return Plan(_typed(table, "title", name), output, cache, list(systems.values()))


def _system(table: dict[str, Any], point: Settings, home: Path) -> System:
    table = deepcopy(table)
    for key, value in point.items():
        _assign(table, key, value)
    known = (*_WHOLE_RUN, *_SYSTEM, *_TRAINING)
    for key in table:
        if key not in known:
            raise SettingsError(f"unknown setting {key}; {suggest(key, known)}")
    table = _anchored("", table, home)
    training = {key: value for key, value in table.items() if key in _TRAINING}
    config, model = Config.of(training), _typed(table, "model", "")
    if model and training:
        _log.warning("nothing is trained with a model given, so %s is unused", ", ".join(training))
    tests = _tests(_typed(table, "tests", {}))
    if "train" not in table and not (model and tests):
        raise SettingsError("there is no speech to use: give [train], or a model and [tests.NAME]")
    swept = ", ".join(f"{key}={_text(value)}" for key, value in point.items())
    return System(
        name=swept or Path(model).stem or training.get("preset", "default"),
        swept=point,
        recipe=model or config,
        train=_speech(Source, table["train"], "train") if "train" in table else None,
        tests=tests,
        split=from_table(SplitOptions, table.get("split", {}), "split"),
        evaluation=from_table(EvaluationOptions, table.get("evaluation", {}), "evaluation"),
    )


def _tests(tables: Settings) -> dict[str, TrialSet]:
    for name, table in tables.items():
        if not isinstance(table, Mapping):
            raise SettingsError(f"tests.{name} needs a set's name: put it under [tests.NAME]")
        if not re.fullmatch(r"[\w-]{1,64}", name):
            raise SettingsError(f"the test name {name!r} must be letters, digits, - and _")
    return {name: _speech(TrialSet, table, f"tests.{name}") for name, table in tables.items()}


def _speech(cls: type[Any], table: Any, where: str) -> Any:
    """`from_table`, but one folder needs no brackets."""
    if isinstance(table, Mapping) and isinstance(table.get("folders"), str):
        table = {**table, "folders": [table["folders"]]}
    return from_table(cls, table, where)


def _typed(table: Settings, key: str, default: Any) -> Any:
    if not isinstance(value := table.get(key, default), type(default)):
        expected = "text" if isinstance(default, str) else "a table"
        raise SettingsError(f"{key} must be {expected}, not {value!r}")
    return value


def _flatten(table: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _assign(table: dict[str, Any], dotted: str, value: Any) -> None:
    """Set a dotted key, in which a number picks from a list, as in `subsystems.0.band`."""
    *parents, last = dotted.split(".")
    node: Any = table
    for part in parents:
        if isinstance(node, dict):
            node = node.setdefault(part, {})
        elif isinstance(node, list) and part.isdecimal() and int(part) < len(node):
            node = node[int(part)]
        else:
            node = None
    if not isinstance(node, dict):
        raise SettingsError(f"{dotted} cannot be set: {'.'.join(parents)} is not a table")
    node[last] = deepcopy(value)


def _anchored(key: str, value: Any, home: Path) -> Any:
    """A setting with each path in it made absolute."""
    if isinstance(value, Mapping):
        return {name: _anchored(name, each, home) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_anchored(key, each, home) for each in value]
    name = key.rpartition(".")[2]
    is_path = name in _PATHS and isinstance(value, str | Path) and value != ""
    return str(home / _slashed(value)) if is_path and (name, value) != ("model", BUNDLED) else value


def _slashed(path: str | Path) -> str:
    if control := re.search(r"[\0-\x1f]", str(path)):
        raise SettingsError(f"the path {path!r} holds {control[0]!r}; write it with / for \\")
    return os.path.expanduser(str(path).replace("\\", "/"))  # noqa: PTH111 (never raises)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
