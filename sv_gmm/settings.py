"""Checked settings objects from TOML or JSON tables."""

import dataclasses
import difflib
import math
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from sv_gmm.errors import SettingsError
from sv_gmm.files import PathLike

T = TypeVar("T")
Settings: TypeAlias = Mapping[str, Any]

_SCALARS: dict[type, tuple[type, str]] = {
    bool: (bool, "true or false"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
}
_annotations: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def read_toml(path: PathLike) -> dict[str, Any]:
    """Parse a TOML file."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise SettingsError(f"{path}: cannot be read: {error.strerror}") from error
    except tomllib.TOMLDecodeError as error:
        # The line's repr shows what an editor hides, such as a no-break space.
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        raise SettingsError(f"{path}: not TOML: {error}: {line[:120]!r}") from error
    except ValueError as error:
        raise SettingsError(f"{path}: not TOML in UTF-8: {error}") from error


def from_table(cls: type[T], table: Any, where: str = "") -> T:
    """Build the dataclass `cls`, and those nested in it. `where` is the table's dotted name."""
    if not isinstance(table, Mapping):
        raise SettingsError(f"{where or 'the settings'} must be a table, not {table!r}")
    types = _annotations(cls)
    prefix = f"{where}." if where else ""
    for key in table:
        if key not in types:
            raise SettingsError(f"unknown setting {prefix}{key}; {suggest(key, types)}")
    values = {key: _convert(types[key], value, prefix + key) for key, value in table.items()}
    try:
        return cls(**values)
    except (SettingsError, TypeError) as error:
        raise SettingsError(f"{where}: {error}" if where else str(error)) from error


def merge(base: Settings, changes: Settings) -> dict[str, Any]:
    """`base` with `changes` laid over it. A table of another `kind` replaces the old one."""
    if changes.get("kind", base.get("kind")) != base.get("kind"):
        return dict(changes)
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if both_tables else value
    return merged


def suggest(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown `word`."""
    known = list(known)
    close = difflib.get_close_matches(str(word).lower(), known, n=1)
    return f"did you mean {close[0]}?" if close else f"expected one of {', '.join(known)}"


def check_types(options: Any) -> None:
    """Check a dataclass's fields against their annotations, from its `__post_init__`.

    Values become what `from_table` gives (100 becomes 100.0), so equal settings have equal keys.
    """
    types = _annotations(type(options))
    for field in dataclasses.fields(options):
        value = _convert(types[field.name], getattr(options, field.name), field.name)
        object.__setattr__(options, field.name, value)


def check_range(options: object, name: str, low: float, high: float = math.inf) -> None:
    """Refuse a numeric field outside `low` to `high`, both included."""
    if not low <= (value := getattr(options, name)) <= high:
        bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise SettingsError(f"{name} must be {bounds}, not {value}")


def _convert(annotation: Any, value: Any, name: str) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        if value is None and NoneType in arguments:
            return None
        choices = [each for each in arguments if each is not NoneType]
        return _convert(_chosen(choices, value, name), value, name)
    if origin is Literal:
        if value not in arguments:
            raise SettingsError(f"{name} cannot be {value!r}; {suggest(value, arguments)}")
        return value
    if origin is tuple:
        any_length = arguments[-1] is ...
        if not isinstance(value, list | tuple) or not (any_length or len(value) == len(arguments)):
            shape = "a list" if any_length else f"a list of {len(arguments)}"
            raise SettingsError(f"{name} must be {shape}, not {value!r}")
        return tuple(_convert(arguments[0], each, f"{name}[{i}]") for i, each in enumerate(value))
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return value if isinstance(value, annotation) else from_table(annotation, value, name)
    accepted, expected = _SCALARS[annotation]
    fits = isinstance(value, accepted) and isinstance(value, bool) == (annotation is bool)
    if not fits or (annotation is float and not -math.inf < value < math.inf):
        raise SettingsError(f"{name} must be {expected}, not {value!r}")
    return annotation(value)


def _chosen(choices: list[Any], value: Any, name: str) -> Any:
    """Of several dataclasses, the one that the table's `kind` names; by default the first."""
    if len(choices) == 1 or not isinstance(value, Mapping):
        return type(value) if type(value) in choices else choices[0]
    kinds = {choice.kind: choice for choice in choices}
    kind = value.get("kind", choices[0].kind)
    if not isinstance(kind, str) or kind not in kinds:
        raise SettingsError(f"{name}.kind cannot be {kind!r}; {suggest(kind, kinds)}")
    return kinds[kind]
