"""Speakers and tests as they are scored, many at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.scoring.backends import Side

_STORED = np.dtype("<f4")


@dataclass(frozen=True, eq=False)
class Voices:
    """What each subsystem makes of some voices. Every array has a row for each voice."""

    sides: tuple[Side[Any], ...]
    speech_seconds: Floats
    conditions: Floats

    def __len__(self) -> int:
        return len(self.speech_seconds)


class SpeakerModels(Voices):
    """Enrolled voices. Only the model that made them can score them."""

    def __getitem__(self, rows: Integers | slice) -> Self:
        return self._map(lambda array: array[rows])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        alike = zip(*(part._arrays() for part in parts), strict=True)
        return parts[0]._map(lambda _: np.concatenate(next(alike)))

    def to_bytes(self) -> bytes:
        return b"".join(each.astype(_STORED).tobytes() for each in self._arrays())

    def from_bytes(self, data: bytes) -> Self:
        """Undo `to_bytes` of as many speakers as these, from the same model."""
        numbers, used = np.frombuffer(data, _STORED), 0

        def take(like: Floats) -> Floats:
            nonlocal used
            used += like.size
            return numbers[used - like.size : used].reshape(like.shape)

        restored = self._map(take)
        if used != len(numbers):
            raise ValueError("a speaker model is too long")
        return restored

    def rounded(self) -> Self:
        """As a store keeps them, so that scores do not depend on having passed through one."""
        return self._map(lambda array: array.astype(np.float32, copy=False))

    def _arrays(self) -> Iterator[Floats]:
        """In the order in which `_map` meets them."""
        for side in self.sides:
            yield from (*side.vectors.values(), *side.quality.values(), side.impostors)
        yield from (self.speech_seconds, self.conditions)

    def _map(self, change: Callable[[Floats], Floats]) -> Self:
        sides = tuple(
            Side(
                {name: change(each) for name, each in side.vectors.items()},
                {name: change(each) for name, each in side.quality.items()},
                change(side.impostors),
            )
            for side in self.sides
        )
        return type(self)(sides, change(self.speech_seconds), change(self.conditions))
