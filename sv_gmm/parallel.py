"""One ordered map over all cores, or over a cluster, for every heavy loop.

`pool` and `cluster` plug their own maps into it. None uses joblib, which runs ahead of a slow
reader without limit, and whose workers outlive a killed parent.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar

from sv_gmm.errors import SettingsError

T = TypeVar("T")
R = TypeVar("R")
Mapper: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_thread_count: ContextVar[int | None] = ContextVar("thread_count", default=None)
cluster_mapper: ContextVar[Mapper | None] = ContextVar("cluster_mapper", default=None)
process_mapper: ContextVar[Mapper | None] = ContextVar("process_mapper", default=None)
FORKS = sys.platform == "linux"
"""A forked worker starts at once and shares the model's memory. Elsewhere, forking is unsafe."""
_RECORDINGS_PER_PROCESS = 40 if FORKS else 350
"""A process that would analyse fewer costs more to start than it saves."""


@contextmanager
def bound(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Give `variable` a value inside the block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def threads(count: int) -> AbstractContextManager[None]:
    """Use `count` worker threads inside the block, in place of one for each core."""
    if count < 1:
        raise SettingsError(f"the number of threads must be at least 1, not {count}")
    return bound(_thread_count, count)


def thread_count() -> int:
    """How many worker threads a map started here would use."""
    if count := _thread_count.get():
        return count
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `function(item)` in order, from threads of this process.

    Only a few items are in flight, so memory does not grow with their number. A map inside a
    worker runs in that worker: the cores are already busy.
    """
    remaining = iter(items)
    head = list(islice(remaining, 2))
    count = thread_count()
    if len(head) < 2 or count == 1:
        yield from map(function, chain(head, remaining))
        return
    with single_threaded_blas():
        pool = ThreadPoolExecutor(count, initializer=_thread_count.set, initargs=(1,))
        try:
            futures = (pool.submit(function, item) for item in chain(head, remaining))
            yield from in_order(futures, ahead=4 * count)
        finally:
            pool.shutdown(cancel_futures=True)


def distribute(
    function: Callable[[T], R], items: Iterable[T], *, recordings: int = 0
) -> Iterator[R]:
    """`thread_map`, but on the cluster when one is connected, so both arguments must pickle.

    `recordings` is how many the whole map analyses, which decides whether processes would pay.
    """
    if cluster_map := cluster_mapper.get():
        return cluster_map(function, items)
    process_map = process_mapper.get()
    if process_map and 1 < thread_count() <= recordings / _RECORDINGS_PER_PROCESS:
        return process_map(function, items)
    return _map_as_workers_would(function, items)


def _map_as_workers_would(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    # BLAS rounds differently on several threads, which a lone item would otherwise get.
    with single_threaded_blas():
        yield from thread_map(function, items)


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """`items` in lists of `size`, which make a task each."""
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def in_order(futures: Iterator[Future[R]], *, ahead: int) -> Iterator[R]:
    """Yield the results of lazily submitted futures, keeping `ahead` of them in flight."""
    pending = deque(islice(futures, ahead))
    while pending:
        result = pending.popleft().result()
        pending.extend(islice(futures, 1))
        yield result


_blas_lock = threading.Lock()
_blas_restore = ExitStack()
_blas_users = 0


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is process-wide: the first block to start sets it and the last restores it."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_restore.enter_context(_blas_libraries().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_restore.close()


@cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
