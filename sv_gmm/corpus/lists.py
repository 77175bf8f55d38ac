"""Lists of utterances, enrolments and trials. docs/lists.md shows the formats."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sv_gmm.arrays import Integers
from sv_gmm.corpus import fields
from sv_gmm.corpus.fields import (
    AUDIO,
    CHANNELS,
    LABEL,
    LABELS,
    MODEL,
    SEX,
    SIDE,
    TEST,
    Field,
    as_file,
    names_audio,
)
from sv_gmm.corpus.folders import audio_below
from sv_gmm.corpus.kaldi import read_audio_table, read_data_directory
from sv_gmm.corpus.table import Layout, Table, read_table, write_table
from sv_gmm.corpus.types import Column, Protocol, Trials, Utterance
from sv_gmm.errors import ListError
from sv_gmm.files import PathLike
from sv_gmm.frontend.audio import Segment

# With no label to count from, the first word of `positive a.wav b.wav` could be one.
_FIRST_OF_TWO = replace(MODEL, pattern=rf"(?=\S*[/\\]|(?:\S+\s+){{3}}){MODEL.pattern}")
_TRIAL_LAYOUTS: list[Layout] = [
    fields.NIST_KEY,
    (MODEL, SEX, TEST, LABEL),
    (MODEL, TEST, LABEL),
    (LABEL, MODEL, TEST),
    (MODEL, SEX, TEST, SIDE),
    (MODEL, TEST, SIDE),
    (MODEL, SEX, TEST),
    (_FIRST_OF_TWO, as_file(TEST)),
    (_FIRST_OF_TWO, TEST),
]


def read_utterances(path: PathLike, root: PathLike | None = None) -> list[Utterance]:
    """Read a `speaker path` list or a Kaldi data directory. A repeated line counts once.

    Relative paths start at `root`, by default the list's folder. No audio is opened.
    """
    utterances = _read_labelled_audio(path, fields.SPEAKER, root)
    speakers: dict[Segment, str] = {}
    for utterance in utterances:
        if (other := speakers.setdefault(utterance.audio, utterance.speaker)) != utterance.speaker:
            raise ListError(
                f"{path}: {utterance.id!r} is listed under both {other!r} and {utterance.speaker!r}"
            )
    return utterances


def read_trials(path: PathLike) -> Trials:
    """Read `model test [label]` or `label enrol test` lines, or a key with named columns.

    A NIST channel side becomes part of the test id, as in `segment:a`.
    """
    table = read_table(path, _TRIAL_LAYOUTS)
    models, tests = table.text["model"], with_sides(table, "test")
    roles = ("model", "test", "side", "label")
    conditions = {
        name: column
        for name, column in table.text.items()
        if name not in roles and any(column.values)
    }
    is_target = _lookup(table.text["label"], LABELS).astype(bool) if "label" in table.text else None
    trials = Trials(models.values, tests.values, models.index, tests.index, is_target, conditions)
    if is_target is not None:
        codes = trials.pair_codes()
        keys = np.sort(2 * codes + is_target)  # A trial's two labels become neighbours.
        both = keys[:-1][keys[:-1] ^ keys[1:] == 1] // 2
        if both.size:
            row = int(np.flatnonzero(codes == both[0])[-1])
            raise table.error(row, f"the trial {trials.pair(row)} is both target and nontarget")
    return trials


def read_protocol(
    trials: PathLike,
    enroll: PathLike | None = None,
    root: PathLike | None = None,
    test_data: PathLike | None = None,
) -> Protocol:
    """Read a trial list and find the audio behind its ids. No audio is opened.

    `enroll` is a `model path` list or a Kaldi data directory. Without it each model id must
    itself name a recording, as in VoxCeleb's lists. `test_data` is a Kaldi data directory that
    holds the test ids. Relative paths start at `root`, by default each list's own folder.
    """
    key = read_trials(trials)
    known = read_audio_table(test_data, root) if test_data is not None else {}
    locate = _Locator(trials, root, known)

    enrolled: dict[str, list[Segment]] = defaultdict(list)
    if enroll is None:
        enrolled.update({name: [locate(name)] for name in key.models if locate.knows(name)})
    else:
        for utterance in _read_labelled_audio(enroll, fields.ENROLLED, root, known):
            enrolled[utterance.speaker].append(utterance.audio)
    if missing := [name for name in key.models if name not in enrolled]:
        others = f" (nor are {len(missing) - 1} more)" if missing[1:] else ""
        where = ": give an enrolment list" if enroll is None else f" in {enroll}"
        raise ListError(f"{trials}: the model {missing[0]!r} is not enrolled{others}{where}")
    for name in key.tests:
        if known and name not in known and not locate.knows(name):
            raise ListError(f"{trials}: the test {name!r} is not in {test_data}")
    tests = {name: locate(name) for name in key.tests}
    return Protocol({name: enrolled[name] for name in key.models}, tests, key)


def write_utterances(path: PathLike, utterances: Sequence[Utterance]) -> None:
    """Write a `speaker path` list, with paths relative to its folder."""
    _write_rows(path, [(each.speaker, _listed(each.audio, path)) for each in utterances])


def write_trials(path: PathLike, trials: Trials) -> None:
    """Write `model test [label]` lines, under a header if there are condition columns."""
    columns = {
        "model": Column(trials.models, trials.model_index),
        "test": Column(trials.tests, trials.test_index),
    }
    if trials.is_target is not None:
        columns["label"] = Column(["nontarget", "target"], trials.is_target.astype(np.int8))
    columns |= trials.conditions
    header = [tuple(columns)] if trials.conditions else []
    _write_rows(path, [*header, *zip(*columns.values(), strict=True)])


def write_protocol(protocol: Protocol, *, trials: PathLike, enroll: PathLike) -> None:
    """Write the two lists that `read_protocol` reads. Each test's id becomes its path."""
    enrolments = protocol.enrolments.items()
    _write_rows(enroll, [(name, _listed(one, enroll)) for name, own in enrolments for one in own])
    paths = [_listed(protocol.tests[name], trials) for name in protocol.trials.tests]
    write_trials(trials, replace(protocol.trials, tests=paths))


def with_sides(table: Table, name: str) -> Column:
    """A column of ids, each with `:a` or `:b` appended if the table has a side column."""
    ids = table.text[name]
    if "side" not in table.text:
        return ids
    channels = _lookup(table.text["side"], CHANNELS)
    codes, index = np.unique(ids.index * 2 + channels, return_inverse=True)
    return Column([f"{ids.values[code // 2]}:{'ab'[code % 2]}" for code in codes], index)


def without_side(name: str) -> tuple[str, int | None]:
    """Split `segment:b` into the segment and its channel, counted from 0."""
    match = re.fullmatch(r"(.+):([abAB])", name)
    return (match[1], CHANNELS[match[2].lower()]) if match else (name, None)


def _lookup(column: Column, meanings: Mapping[str, int]) -> Integers:
    return np.array([meanings[value.lower()] for value in column.values], np.int8)[column.index]


class _Locator:
    """Finds the audio that an id in a list stands for."""

    def __init__(self, path: PathLike, root: PathLike | None, known: Mapping[str, Segment]):
        self._path = path
        self._root = Path(path).parent if root is None else Path(root)
        self._known = known

    def knows(self, name: str) -> bool:
        """Whether `name` is a recording's, as opposed to a speaker's."""
        return name in self._known or names_audio(without_side(name)[0])

    def __call__(self, name: str) -> Segment:
        if name in self._known:
            return self._known[name]
        name, channel = without_side(name)
        # NIST's lists give a file's name without its folder, and often without its suffix.
        whole = names_audio(name) and channel is None
        if whole or os.path.isfile(self._root / name):  # noqa: PTH113 (never raises)
            return Segment(self._root / name, channel=channel)
        first, *others = self._by_name.get(name, [self._root / name])
        if others:
            raise ListError(f"{self._path}: {name!r} could be {first} or {others[0]}")
        return Segment(first, channel=channel)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in audio_below(self._root):
            relative = file.relative_to(self._root).with_suffix("").as_posix()
            for name in {file.name, file.stem, relative}:
                files[name].append(file)
        return files


def _read_labelled_audio(
    path: PathLike, owner: Field, root: PathLike | None, known: Mapping[str, Segment] | None = None
) -> list[Utterance]:
    if Path(path).is_dir():
        return read_data_directory(path, root)
    layouts: list[Layout] = [
        (owner, SEX, as_file(AUDIO)),
        (owner, as_file(AUDIO)),
        (owner, AUDIO, SIDE),
        (replace(as_file(AUDIO), pattern=r"\S+"), owner),
        (owner, AUDIO),
    ]
    table = read_table(path, layouts)
    locate = _Locator(path, root, known or {})
    rows = dict.fromkeys(zip(table.text[owner.name], with_sides(table, "path"), strict=True))
    return [Utterance(name, speaker, locate(name)) for speaker, name in rows]


def _listed(audio: Segment, list_path: PathLike) -> str:
    """The id under which a list at `list_path` finds `audio` again."""
    if audio.start or audio.end is not None or audio.channel not in (None, 0, 1):
        raise ListError(f"{list_path}: a list cannot name a part of {audio.path}")
    real = audio.path.parent.resolve() / audio.path.name
    name = Path(os.path.relpath(real, Path(list_path).parent.resolve())).as_posix()
    return name if audio.channel is None else f"{name}:{'ab'[audio.channel]}"


def _write_rows(path: PathLike, rows: Sequence[Sequence[str]]) -> None:
    write_table(path, rows, ids={cell for row in rows for cell in row})
