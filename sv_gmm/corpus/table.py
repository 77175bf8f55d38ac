"""The one reader and writer of text tables, under every kind of list.

A header names the columns. Without one, a file has the first of its caller's layouts that fits
its opening lines. A row that does not fit is an error.
"""

import csv
import difflib
import io
import logging
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, count, islice
from pathlib import Path
from typing import Any, Final, TextIO, TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.corpus.fields import AUDIO_ENDING, LABEL, LABELS, NIST_KEY, Field, plain_number, tidy
from sv_gmm.corpus.types import Column
from sv_gmm.errors import ListError
from sv_gmm.files import PathLike, atomic_write

Layout: TypeAlias = tuple[Field, ...]
_Lines: TypeAlias = Iterable[tuple[int, str]]
_Block: TypeAlias = tuple[Integers, list[str]]
"""Some rows' line numbers, and their cells, row after row."""

_DELIMITERS = ("\t", ";", ",", None)  # None is any run of white space, as in str.split.
_MAYBE_NO_ROW = re.compile(r"\n[\s,;#]")
_WORD = re.compile(r'[^\s,;"]+')
_CUT = re.compile(rf"(?!.*{AUDIO_ENDING}$)\S*\s.*[/\\]")  # `ann x/Lee, Ann.wav`, cut at the comma.
_SAMPLE_LINES = 100
_MAX_LINE = 65_536
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    """The columns of a file by field name, and the line that each row came from."""

    path: PathLike
    lines: Integers
    text: dict[str, Column]
    numbers: dict[str, Floats]

    def error(self, row: int, cause: str) -> ListError:
        """An error that names the file and the line of `row`."""
        return ListError(f"{self.path}, line {self.lines[row]}: {cause}")


def read_table(path: PathLike, layouts: Sequence[Layout]) -> Table:
    """Read a UTF-8 table that has one of `layouts`. The last is used only if no other fits."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            sample = list(islice(_content(file, path, first=1), _SAMPLE_LINES))
            dialect, start = _recognise(path, sample, layouts)
            rest = _blocks(file, path, dialect, first=sample[-1][0] + 1)
            return _collect(path, chain([_rows(path, sample[start:], dialect)], rest), dialect)
    except OSError as error:
        raise ListError(f"{path}: cannot be read: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise ListError(f"{path}: is not UTF-8 text; save it as UTF-8") from error


def write_table(path: PathLike, rows: Iterable[Sequence[str]], *, ids: Iterable[str]) -> None:
    """Write rows with spaces between cells, or with tabs if one of `ids` would be split."""
    awkward = [name for name in ids if re.search(r'[\s,;"\ud800-\udfff]|^#$', name)]
    if unwritable := [name for name in awkward if re.search(r"[\r\n\ud800-\udfff]", name)]:
        raise ListError(
            f"{path}: the id {unwritable[0]!r} has a line break or is not valid Unicode"
        )
    gap = "\t" if awkward else " "
    quoting: Final = csv.QUOTE_ALL if any(x.startswith("#") for x in awkward) else csv.QUOTE_MINIMAL
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        csv.writer(text, delimiter=gap, quoting=quoting, lineterminator="\n").writerows(rows)
        text.detach()


@dataclass(frozen=True)
class _Dialect:
    fields: Layout
    delimiter: str | None

    def cells(self, line: str) -> list[str]:
        """Split a line, into one cell for each field if it can be read that way."""
        typed = self.delimiter is None or (self.delimiter == "\t" and "\t" not in line)
        cells = _split(line, None if typed else self.delimiter)
        if typed and len(cells) > len(self.fields):
            pattern = r"\s+".join(f"({kind.pattern})" for kind in self.fields)
            if match := re.fullmatch(pattern, line.strip()):
                return list(match.groups())
        # Spreadsheets pad rows with empty cells.
        return cells if len(cells) == len(self.fields) else list(filter(None, cells))

    def fit(self, line: str) -> float:
        """The share of a line's cells that hold what their fields do."""
        cells, marked = self.cells(line), self.delimiter in (",", ";")
        if len(cells) != len(self.fields) or (marked and _CUT.match(cells[0])):
            return 0
        return sum(bool(k.fits(x)) for k, x in zip(self.fields, cells, strict=True)) / len(cells)


def _content(file: TextIO, path: PathLike, *, first: int) -> _Lines:
    """Numbered lines, without empty rows and comments."""
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), start=first):
        if len(line) == _MAX_LINE or "\0" in line:
            cause = "is not UTF-8 text" if "\0" in line else f"is over {_MAX_LINE} characters long"
            raise ListError(f"{path}, line {number}: {cause}")
        if _WORD.search(line) and not line.startswith(("# ", "#\n")):
            yield number, line


def _split(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None and '"' not in line:
        return line.split()
    if delimiter is None:
        line, delimiter = line.strip().replace("\t", " "), " "
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _recognise(
    path: PathLike, sample: Sequence[tuple[int, str]], layouts: Sequence[Layout]
) -> tuple[_Dialect, int]:
    """The dialect of a file, and the place in `sample` of its first row."""
    lines = [line for _, line in sample]
    if not lines:
        raise ListError(f"{path}: is empty")
    for place, line in enumerate(lines):
        if dialect := _from_header(line, lines[-1], layouts):
            if place + 1 == len(lines):
                raise ListError(f"{path}: has a header but no rows")
            for number, title in sample[:place]:
                if _resembles_row(title, lines[place + 1 :]):
                    raise ListError(f"{path}, line {number}: a row stands above the header")
            return dialect, place + 1

    dialect = _from_rows(lines, layouts)
    rows = (dialect.fit(x) == 1 or _resembles_row(x, lines[n + 1 :]) for n, x in enumerate(lines))
    start = next(compress(count(), rows), 0)
    for number, title in sample[:start]:
        _log.warning("%s, line %d: skipped as a title: %r", path, number, title.strip())
    return dialect, start


def _from_header(line: str, row: str, layouts: Sequence[Layout]) -> _Dialect | None:
    """The dialect that `line` declares, if it names every field of some layout."""
    if re.search(rf"{AUDIO_ENDING}\b", line):
        return None
    known = {kind.name: kind for layout in reversed(layouts) for kind in layout}
    for delimiter in _DELIMITERS:
        cells = _split(line, delimiter)
        fields = [Field(cell or f"column{place}") for place, cell in enumerate(cells, start=1)]
        spellings = [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]
        for kind in known.values():
            if heading := next((name for name in kind.headings if name in spellings), None):
                fields[spellings.index(heading)] = kind
        names = {kind.name for kind in fields if kind.headings}
        if any({kind.name for kind in layout} <= names for layout in layouts):
            # NIST's keys keep the order of their first columns from year to year, not the names.
            nist = _Dialect((*NIST_KEY, *fields[4:]), delimiter)
            is_nist = NIST_KEY in layouts and names == {"model", "test"} and nist.fit(row) == 1
            return nist if is_nist else _Dialect(tuple(fields), delimiter)
    return None


def _from_rows(lines: Sequence[str], layouts: Sequence[Layout]) -> _Dialect:
    """The first dialect that fits the most lines, or else the nearest, which can name the fault."""
    body = lines[len(lines) // 2 :]  # Past any titles.
    marks = [mark for mark in _DELIMITERS if not mark or any(mark in row.strip() for row in lines)]
    dialects = [_Dialect(layout, mark) for mark in marks for layout in layouts[:-1]]
    wider = []
    for key in (each for each in dialects if each.fields[-1] == LABEL):  # With further columns.
        words = len(_split(body[0], key.delimiter))
        for width in sorted({4, 5, 6, words}):  # A path's spaces make more words than columns.
            further = (Field(f"column{place + 1}") for place in range(len(key.fields), width))
            wider.append(_Dialect((*key.fields, *further), key.delimiter))
    plain = [_Dialect(layouts[-1], mark) for mark in marks]
    for group in (dialects + wider, plain):
        if fitting := [d for d in group if 2 * sum(d.fit(x) == 1 for x in body) >= len(body)]:
            return max(fitting, key=lambda each: sum(each.fit(x) == 1 for x in lines))
    return max([plain[-1], *dialects], key=lambda each: each.fit(body[0]))


def _resembles_row(line: str, rows: Sequence[str]) -> bool:
    """Whether a line may be a damaged row, which must not pass for a title."""
    words, seen = (_WORD.findall(re.sub(r"\d+", "0", x)) for x in (line, " ".join(rows)))
    return bool(
        re.search(rf"{AUDIO_ENDING}\b|[a-zA-Z][/\\]\w", line)
        or set(words[:2]) & set(seen) - {"0"}  # With numbers masked, `spk12` is like `spk7`.
        or (len(words) == 3 and difflib.get_close_matches(words[2].lower(), LABELS, 1, 0.8))
    )


def _rows(path: PathLike, lines: _Lines, dialect: _Dialect) -> _Block:
    numbers, flat = [], []
    for number, line in lines:
        if len(cells := dialect.cells(line)) != len(dialect.fields):
            expected = " ".join(kind.name for kind in dialect.fields)
            cause = f"expected {expected!r}, found {line.strip()[:120]!r}"
            raise ListError(f"{path}, line {number}: {cause}; quote any name that has a space")
        flat += cells
        numbers.append(number)
    return np.array(numbers, int), flat


def _blocks(file: TextIO, path: PathLike, dialect: _Dialect, *, first: int) -> Iterator[_Block]:
    """The rest of a file. Plain lines are split many at a time, which `csv` does far slower."""
    width, gap = len(dialect.fields), dialect.delimiter or " "
    while text := file.read(_MAX_LINE // 2) + file.readline(_MAX_LINE):
        n_lines = text.count("\n")
        flat = text.replace("\n", f"{gap}\0{gap}").split(dialect.delimiter)
        aligned = flat[width :: width + 1] == ["\0"] * n_lines
        plain = len(text) < _MAX_LINE and '"' not in text and "\0" not in text
        if aligned and plain and text.endswith("\n") and not _MAYBE_NO_ROW.search(f"\n{text}"):
            del flat[n_lines * (width + 1) :], flat[width :: width + 1]
            yield np.arange(first, first + n_lines), flat
        else:
            yield _rows(path, _content(io.StringIO(text), path, first=first), dialect)
        first += n_lines


def _collect(path: PathLike, blocks: Iterable[_Block], dialect: _Dialect) -> Table:
    """Gather and check the columns. Text is held as codes, so that a repeated id costs little."""
    fields, lines = dialect.fields, []
    if len({kind.name for kind in fields}) < len(fields):
        raise ListError(f"{path}: two columns of the header have the same name")
    codes: list[dict[str, int]] = [defaultdict(count().__next__) for _ in fields]
    columns: list[array[Any]] = [array("d" if kind.is_number else "i") for kind in fields]
    for numbers, flat in blocks:
        lines.append(numbers)
        for place, kind in enumerate(fields):
            cells, code = flat[place :: len(fields)], codes[place].__getitem__
            columns[place].fromlist(_numbers(cells) if kind.is_number else list(map(code, cells)))

    table = Table(path, np.concatenate(lines), {}, {})
    for kind, texts, values in zip(fields, codes, map(np.asarray, columns), strict=True):
        if kind.is_number:
            table.numbers[kind.name] = values
            if (rows := np.flatnonzero(~np.isfinite(values))).size:
                raise table.error(int(rows[0]), f"the {kind.name} is not a finite number")
            continue
        distinct = Column.of(map(tidy, texts))
        table.text[kind.name] = column = Column(distinct.values, distinct.index[values])
        for value in column.values:
            if fault := kind.fault(value):
                raise table.error(list(column).index(value), fault)
    return table


def _numbers(cells: list[str]) -> list[float]:
    try:
        return list(map(float, cells))
    except ValueError:
        # Beside decimal points a comma may mark thousands, so there it is not read as one.
        decimal_comma = not any("." in cell for cell in cells)
        return [plain_number(cell, decimal_comma=decimal_comma) for cell in cells]
