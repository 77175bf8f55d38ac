"""The one reader and writer of text tables, under every kind of list.

A header names the columns. Without one, the layout and delimiter that best fit the opening
lines decide them.
"""

import csv
import difflib
import io
import logging
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, islice, product
from pathlib import Path
from typing import Final, TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.corpus.fields import AUDIO_ENDING, LABELS, Field, names_audio, plain_number, tidy
from sv_gmm.corpus.types import Column
from sv_gmm.errors import ListError
from sv_gmm.files import PathLike, atomic_write

Layout: TypeAlias = tuple[Field, ...]
_Block: TypeAlias = tuple[Integers, list[list[str]]]
"""Some rows' line numbers, and their cells by column."""

_DELIMITERS = ("\t", ";", ",", None)  # None is any run of white space, as in str.split.
_BLANK = ' \t\n,;"'
_WORD = re.compile(r'[^\s,;"]+')
_MAYBE_NO_ROW = re.compile(r"\n[\s,;#]")
_SAMPLE_LINES = 100
_BLOCK_LINES = 4096
_MAX_LINE = 65_536
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    """The columns of a file by field name, and the line that each row came from."""

    path: PathLike
    lines: Integers
    text: Mapping[str, Column]
    numbers: Mapping[str, Floats]

    def error(self, row: int, cause: str) -> ListError:
        """An error that names the file and the line of `row`."""
        return ListError(f"{self.path}, line {self.lines[row]}: {cause}")


def read_table(path: PathLike, layouts: Sequence[Layout]) -> Table:
    """Read a UTF-8 table that has one of `layouts`, of which the last is a last resort."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            sample = list(islice(_content(file, path, first=1), _SAMPLE_LINES))
            dialect, start = _recognise(path, sample, layouts)
            rest = _blocks(file, path, dialect, first=sample[-1][0] + 1)
            return _read_rows(path, chain([_rows(path, sample[start:], dialect)], rest), dialect)
    except OSError as error:
        raise ListError(f"{path}: cannot be read: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise ListError(f"{path}: is not UTF-8 text; save it as UTF-8") from error


def write_table(path: PathLike, rows: Iterable[Sequence[str]], *, ids: Iterable[str]) -> None:
    """Write rows with spaces between cells, or with tabs if one of `ids` would be split."""
    awkward = [name for name in ids if re.search(r'[\s,;"]|^#$', name)]
    for name in awkward:
        if re.search(r"[\r\n]", name):
            raise ListError(f"{path}: the id {name!r} has a line break, which no list can hold")
    delimiter = "\t" if awkward else " "
    like_comment = any(name.startswith("#") for name in awkward)
    quoting: Final = csv.QUOTE_ALL if like_comment else csv.QUOTE_MINIMAL
    with atomic_write(path) as file:
        remaining = iter(rows)
        while block := list(islice(remaining, _BLOCK_LINES)):
            text = io.StringIO()
            writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
            writer.writerows(block)
            try:
                file.write(text.getvalue().encode())
            except UnicodeEncodeError as error:
                raise ListError(f"{path}: an id is not valid Unicode; rename its file") from error


@dataclass(frozen=True)
class _Dialect:
    fields: Layout
    delimiter: str | None

    def cells(self, line: str) -> list[str]:
        """Split a line, into one cell for each field if it can be read that way."""
        cells, width = _split(line, self.delimiter), len(self.fields)
        if len(cells) != width:
            cells = [cell for cell in cells if cell]  # Spreadsheets pad rows with empty cells.
        if self.delimiter is None:
            return self._with_spaces(line) if len(cells) > width else cells
        if self.delimiter == "\t" and "\t" not in line:  # A line added by hand.
            return _Dialect(self.fields, None).cells(line)
        return cells

    def fits(self, line: str) -> bool:
        cells = self.cells(line)
        if len(cells) != len(self.fields):
            return False
        # Cutting `ann audio/Lee, Ann.wav` at its comma leaves a space, then a slash, in a name.
        cut_in_path = re.search(r"\s.*[/\\]", cells[0]) and not names_audio(cells[0])
        if cut_in_path and self.delimiter in (",", ";"):
            return False
        return all(kind.fits(cell) for kind, cell in zip(self.fields, cells, strict=True))

    def _with_spaces(self, line: str) -> list[str]:
        """Give the surplus words of a line to the field that holds a path."""
        paths = [place for place, kind in enumerate(self.fields) if kind.is_path]
        if not paths:
            return line.split()
        *before, rest = line.strip().split(None, paths[0])
        middle, *after = rest.rsplit(None, len(self.fields) - paths[-1] - 1)
        if len(paths) == 1:
            return [*before, middle, *after]
        # Of two paths the first ends at its suffix; without one it is a name of one word.
        cut = re.match(rf"(.*?{AUDIO_ENDING})\s+(.*)", middle, re.IGNORECASE)
        return [*before, *(cut.groups() if cut else middle.split(None, 1)), *after]


def _content(file: io.TextIOBase, path: PathLike, *, first: int) -> Iterator[tuple[int, str]]:
    """Numbered lines, without empty rows and comments."""
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), start=first):
        if len(line) == _MAX_LINE or "\0" in line:
            cause = "is not UTF-8 text" if "\0" in line else f"is over {_MAX_LINE} characters long"
            raise ListError(f"{path}, line {number}: {cause}")
        if line.lstrip(_BLANK) and not line.isspace() and not line.startswith(("# ", "#\n")):
            yield number, line


def _split(line: str, delimiter: str | None) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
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
        if dialect := _from_header(line, layouts):
            if place + 1 == len(lines):
                raise ListError(f"{path}: has a header but no rows")
            for number, title in sample[:place]:
                if _resembles_data(title, lines[place + 1 :]):
                    raise ListError(f"{path}, line {number}: a row stands above the header")
            return dialect, place + 1

    chosen = _best_fit(lines, layouts[:-1]) or _best_fit(lines, layouts[-1:])
    if chosen is None:
        raise _unexpected(path, *sample[-1], min(layouts, key=len))
    start = 0
    while not (chosen.fits(lines[start]) or _resembles_data(lines[start], lines[start + 1 :])):
        _log.warning(
            "%s, line %d: skipped as a title: %r", path, sample[start][0], lines[start].strip()
        )
        start += 1
    return chosen, start


def _best_fit(lines: Sequence[str], layouts: Sequence[Layout]) -> _Dialect | None:
    """The first dialect that fits the most lines, if it fits half of those past any titles."""
    body = lines[len(lines) // 2 :]
    marks = [mark for mark in _DELIMITERS if not mark or any(mark in row.strip() for row in lines)]
    dialects = (_Dialect(layout, mark) for mark, layout in product(marks, layouts))
    fitting = [each for each in dialects if 2 * sum(map(each.fits, body)) >= len(body)]
    return max(fitting, key=lambda each: sum(map(each.fits, lines)), default=None)


def _from_header(line: str, layouts: Sequence[Layout]) -> _Dialect | None:
    """The dialect that `line` declares, if it names every field of some layout."""
    if re.search(rf"{AUDIO_ENDING}\b", line, re.IGNORECASE):
        return None
    known = {kind.name: kind for layout in layouts for kind in layout}
    for delimiter in _DELIMITERS:
        cells = _split(line, delimiter)
        fields = [Field(cell or f"column{place}") for place, cell in enumerate(cells, start=1)]
        spellings = [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]
        found = set()
        for kind in known.values():
            if heading := next((name for name in kind.headings if name in spellings), None):
                fields[spellings.index(heading)] = kind
                found.add(kind.name)
        if any({kind.name for kind in layout} <= found for layout in layouts):
            return _Dialect(tuple(fields), delimiter)
    return None


def _resembles_data(line: str, rows: Sequence[str]) -> bool:
    """Whether a line may be a damaged row, which must not pass for a title."""
    words = _WORD.findall(line)
    seen = {_shape(word) for row in rows for word in _WORD.findall(row)}
    return (
        bool(re.search(rf"{AUDIO_ENDING}\b|[a-z][/\\]\w", line, re.IGNORECASE))
        or any(_shape(word) in seen and not word.isdigit() for word in words[:2])
        or (len(words) == 3 and bool(difflib.get_close_matches(words[2].lower(), LABELS, 1, 0.8)))
    )


def _shape(word: str) -> str:
    """A word with its numbers masked, so that `spk12` looks like `spk7`."""
    return re.sub(r"\d+", "0", word)


def _unexpected(path: PathLike, number: int, line: str, layout: Layout) -> ListError:
    expected = " ".join(kind.name for kind in layout)
    return ListError(f"{path}, line {number}: expected {expected!r}, found {line.strip()[:120]!r}")


def _rows(path: PathLike, lines: Iterable[tuple[int, str]], dialect: _Dialect) -> _Block:
    numbers, flat, width = [], [], len(dialect.fields)
    for number, line in lines:
        cells = line.split(dialect.delimiter)
        if len(cells) != width or '"' in line:
            cells = dialect.cells(line)
            if len(cells) != width:
                raise _unexpected(path, number, line, dialect.fields)
        flat += cells
        numbers.append(number)
    return np.array(numbers, int), [flat[place::width] for place in range(width)]


def _blocks(
    file: io.TextIOBase, path: PathLike, dialect: _Dialect, *, first: int
) -> Iterator[_Block]:
    """The rest of a file. Lines that need no individual care are split many at a time."""
    stride, gap = len(dialect.fields) + 1, dialect.delimiter or " "
    while text := file.read(_MAX_LINE // 2) + file.readline(_MAX_LINE):
        count = text.count("\n")
        flat = text.replace("\n", f"{gap}\0{gap}").split(dialect.delimiter)
        aligned = flat[stride - 1 :: stride] == ["\0"] * count
        plain = len(text) < _MAX_LINE and '"' not in text and "\0" not in text
        if aligned and plain and text.endswith("\n") and not _MAYBE_NO_ROW.search(f"\n{text}"):
            columns = [flat[place : count * stride : stride] for place in range(stride - 1)]
            yield np.arange(first, first + count), columns
        else:
            yield _rows(path, _content(io.StringIO(text), path, first=first), dialect)
        first += count


def _read_rows(path: PathLike, blocks: Iterable[_Block], dialect: _Dialect) -> Table:
    fields = dialect.fields
    if len({kind.name for kind in fields}) < len(fields):
        raise ListError(f"{path}: two columns of the header have the same name")
    numbers = []
    builders = [_Numbers() if kind.is_number else _Texts() for kind in fields]
    for lines, columns in blocks:
        numbers.append(lines)
        for builder, cells in zip(builders, columns, strict=True):
            builder.extend(cells)

    named = list(zip(fields, builders, strict=True))
    table = Table(
        path,
        np.concatenate(numbers),
        {kind.name: built.column() for kind, built in named if isinstance(built, _Texts)},
        {kind.name: built.column() for kind, built in named if isinstance(built, _Numbers)},
    )
    for name, values in table.numbers.items():
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            raise table.error(int(bad[0]), f"the {name} is not a finite number")
    for kind in fields:
        if kind.headings and (column := table.text.get(kind.name)) and "" in column.values:
            raise table.error(list(column).index(""), f"the {kind.name} is missing")
    return table


@dataclass
class _Texts:
    codes: dict[str, int] = field(default_factory=lambda: defaultdict(count().__next__))
    index: "array[int]" = field(default_factory=lambda: array("i"))

    def extend(self, cells: list[str]) -> None:
        self.index.fromlist(list(map(self.codes.__getitem__, cells)))

    def column(self) -> Column:
        distinct = Column.of(map(tidy, self.codes))
        return Column(distinct.values, distinct.index[np.asarray(self.index)])


@dataclass
class _Numbers:
    values: "array[float]" = field(default_factory=lambda: array("d"))

    def extend(self, cells: list[str]) -> None:
        try:
            values = list(map(float, cells))
        except ValueError:
            # Beside decimal points a comma may mark thousands, so there it is not read as one.
            decimal_comma = not any("." in cell for cell in cells)
            values = [plain_number(cell, decimal_comma=decimal_comma) for cell in cells]
        self.values.fromlist(values)

    def column(self) -> Floats:
        return np.asarray(self.values)
