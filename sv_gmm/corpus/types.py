"""What every corpus and list is read as. None of these types loads audio."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

import numpy as np

from sv_gmm.arrays import Integers, Mask
from sv_gmm.errors import DataError
from sv_gmm.frontend.audio import Segment


@dataclass(frozen=True)
class Utterance:
    """A stretch of one speaker's speech."""

    id: str
    speaker: str
    audio: Segment


@dataclass(frozen=True, eq=False)
class Column:
    """A column of text that holds each distinct value once: row i is `values[index[i]]`."""

    values: Sequence[str]
    index: Integers

    @classmethod
    def of(cls, cells: Iterable[str]) -> Self:
        """Encode cells, with the values in order of first appearance."""
        codes: dict[str, int] = {}
        index = np.fromiter((codes.setdefault(cell, len(codes)) for cell in cells), np.int32)
        return cls(list(codes), index)

    def __getitem__(self, row: int) -> str:
        return self.values[int(self.index[row])]

    def __iter__(self) -> Iterator[str]:
        return map(self.values.__getitem__, self.index)


@dataclass(frozen=True, eq=False)
class Trials:
    """Trial i asks whether `tests[test_index[i]]` is spoken by `models[model_index[i]]`.

    Ids are held once each, so millions of trials take a few arrays. `is_target` is None for
    unlabelled trials. `conditions` holds a key's further columns, such as sex or language.
    """

    models: Sequence[str]
    tests: Sequence[str]
    model_index: Integers
    test_index: Integers
    is_target: Mask | None = None
    conditions: Mapping[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Iterable[tuple[str, str, bool]]) -> Self:
        """Make labelled trials from `(model, test, is_target)` rows."""
        rows = list(rows)
        models, tests = Column.of(row[0] for row in rows), Column.of(row[1] for row in rows)
        is_target = np.array([row[2] for row in rows], dtype=bool)
        return cls(models.values, tests.values, models.index, tests.index, is_target)

    def __len__(self) -> int:
        return len(self.model_index)

    def labels(self) -> Mask:
        """`is_target`, for work that cannot do without it."""
        if self.is_target is None:
            raise DataError("the trials are not labelled as target or nontarget")
        return self.is_target

    def pair(self, trial: int) -> tuple[str, str]:
        """The model and test ids of one trial."""
        return self.models[int(self.model_index[trial])], self.tests[int(self.test_index[trial])]

    def pairs(self) -> Iterator[tuple[str, str]]:
        """The model and test ids of every trial, in order."""
        models, tests = Column(self.models, self.model_index), Column(self.tests, self.test_index)
        return zip(models, tests, strict=True)

    def subset(self, kept: Mask) -> Self:
        """The trials that `kept` marks. All ids stay, so indices keep their meaning."""
        return replace(
            self,
            model_index=self.model_index[kept],
            test_index=self.test_index[kept],
            is_target=None if self.is_target is None else self.is_target[kept],
            conditions={
                name: Column(each.values, each.index[kept])
                for name, each in self.conditions.items()
            },
        )

    def pair_codes(self) -> Integers:
        """One integer for each trial, equal where both model and test are."""
        return self.model_index.astype(np.int64) * len(self.tests) + self.test_index


@dataclass(frozen=True)
class Protocol:
    """Trials, with the audio behind each of their model and test ids."""

    enrolments: Mapping[str, Sequence[Segment]]
    tests: Mapping[str, Segment]
    trials: Trials

    def recordings(self) -> list[Segment]:
        """All the enrolments, then all the tests."""
        return [*chain.from_iterable(self.enrolments.values()), *self.tests.values()]
