"""Timing work inside this process."""

import time
from collections.abc import Callable
from operator import itemgetter
from typing import TypeVar

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_of(runs: int, work: Callable[[], T]) -> tuple[float, T]:
    """The quickest run: whatever else the machine does can only add time."""
    return min((timed(work) for _ in range(runs)), key=itemgetter(0))
