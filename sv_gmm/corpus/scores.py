"""Score files, which join their trials by id and never by line number."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from sv_gmm.arrays import Floats, Integers
from sv_gmm.corpus.fields import DECISION, MODEL, SCORE, SIDE, TEST, tidy
from sv_gmm.corpus.lists import with_sides, without_side
from sv_gmm.corpus.table import Layout, read_table, write_table
from sv_gmm.corpus.types import Column, Trials
from sv_gmm.errors import DataError, ListError
from sv_gmm.files import PathLike

_LAYOUTS: list[Layout] = [
    (MODEL, TEST, SIDE, SCORE),
    (MODEL, TEST, SCORE, DECISION),
    (MODEL, TEST, SCORE),
    (SCORE, MODEL, TEST),
]


def write_scores(
    path: PathLike, trials: Trials, scores: ArrayLike, accepted: ArrayLike | None = None
) -> None:
    """Write `model test score [accept|reject]` in trial order. Scores read back exactly."""
    values = np.asarray(scores, dtype=np.float64)
    if values.shape != (len(trials),) or not np.isfinite(values).all():
        raise DataError(f"{path}: expected a finite score for each of {len(trials)} trials")
    columns: list[Iterable[str]] = [
        Column(trials.models, trials.model_index),
        Column(trials.tests, trials.test_index),
        map(str, values.tolist()),
    ]
    if accepted is not None:
        columns.append(Column(["reject", "accept"], np.asarray(accepted, dtype=np.int8)))
    write_table(path, zip(*columns, strict=True), ids=[*trials.models, *trials.tests])


def read_scores(path: PathLike, trials: Trials) -> Floats:
    """The score of each trial, shape (trials,). Scores of other trials are ignored."""
    table = read_table(path, _LAYOUTS)
    model_index = _places(table.text["model"], trials.models)
    test_index = _places(with_sides(table, "test"), trials.tests)
    rows = np.flatnonzero((model_index >= 0) & (test_index >= 0))
    codes = Trials(trials.models, trials.tests, model_index[rows], test_index[rows]).pair_codes()
    order = np.argsort(codes)
    rows, codes = rows[order], codes[order]
    scores = table.numbers["score"][rows]

    # Some published lists repeat trials, whose scores may then differ by rounding.
    repeats = np.flatnonzero(codes[1:] == codes[:-1])
    clashes = repeats[~np.isclose(scores[repeats], scores[repeats + 1], rtol=1e-5, atol=1e-6)]
    if clashes.size:
        first, second = sorted(rows[clashes[0] : clashes[0] + 2].tolist())
        raise table.error(second, f"line {table.lines[first]} gives this trial another score")

    wanted = trials.pair_codes()
    order = np.argsort(wanted)  # Searching in order stays in the processor's cache.
    places = np.empty_like(order)
    places[order] = np.searchsorted(codes, wanted[order])
    missing = np.flatnonzero(np.append(codes, -1)[places] != wanted)
    if missing.size:
        raise ListError(
            f"{path}: no score for {missing.size} of {len(trials)} trials, "
            f"the first being {trials.pair(int(missing[0]))}"
        )
    return scores[places]


def _places(column: Column, ids: Sequence[str]) -> Integers:
    """Where each row's value stands in `ids`, or -1."""
    places = {tidy(name): place for place, name in enumerate(ids)}
    values = column.values
    if not all(value in places for value in values):
        # A score may leave out the side of a segment that the key uses on one side only.
        segments = [without_side(name)[0] for name in ids]
        uses = Counter(segments)
        places = {name: place for place, name in enumerate(segments) if uses[name] == 1} | places
        values = [value if value in places else _as_in_key(value) for value in values]
    return np.array([places.get(value, -1) for value in values], np.int32)[column.index]


def _as_in_key(name: str) -> str:
    """NIST's `.ndx` files call `data/abc.sph:A` what its keys call `abc:a`."""
    match = re.fullmatch(r"(?:.*/)?([^/]+?)(?:\.sph)?:([abAB])", name)
    return f"{match[1]}:{match[2].lower()}" if match else name
