"""An ordered map over worker processes of this machine."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from sys import platform
from typing import Any, TypeVar

from sv_gmm.errors import WorkerError
from sv_gmm.parallel import (
    FORKS,
    bound,
    in_order,
    process_mapper,
    single_threaded_blas,
    thread_count,
    threads,
)

T = TypeVar("T")
R = TypeVar("R")

_MAX_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more there.


def allow_processes() -> AbstractContextManager[None]:
    """Inside the block, many recordings are analysed by processes in place of threads.

    Analysis is many short NumPy calls, between which threads queue for the GIL. Except on
    Linux, each process imports the main script, which needs an `if __name__ == "__main__"` guard.
    """
    return bound(process_mapper, _map)


def _map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `function(item)` in order. Each worker gets `function` once."""
    count = min(thread_count(), _MAX_ON_WINDOWS) if platform == "win32" else thread_count()
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("fork" if FORKS else "spawn")
    pool = ProcessPoolExecutor(count, context, _start, (_Parcel(function),))
    # Submitting starts the workers. Off the main thread, no signal breaks into that; and they
    # inherit the block, so Ctrl-C waits until they are ready for it.
    starter = ThreadPoolExecutor(1, initializer=_block_interrupts, initargs=(True,))
    try:
        futures = (starter.submit(pool.submit, _call, item).result() for item in items)
        yield from in_order(futures, ahead=4 * count)
    except BrokenExecutor as error:
        raise WorkerError("a worker process died; it may have lacked memory") from error
    finally:
        starter.shutdown()
        for child in set(multiprocessing.active_children()) - others:
            with suppress(OSError):
                os.kill(child.pid, signal.SIGINT)  # type: ignore[arg-type]
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class _Parcel:
    """A function that is pickled within bytes, if at all.

    Otherwise starting one worker would wait while the last imports what the function needs.
    """

    function: Callable[[Any], Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unwrapped, (pickle.dumps(self.function, pickle.HIGHEST_PROTOCOL),)


def _unwrapped(pickled: bytes) -> _Parcel:
    return _Parcel(pickle.loads(pickled))


class _Worker:
    """Once interrupted, it abandons its task, cleaning up as it goes, and takes no other."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self._busy, self._interrupted = function, False, False

    def __call__(self, item: Any) -> Any:
        try:
            self._busy = True
            if self._interrupted:
                raise WorkerError("a worker process was interrupted")
            with threads(1), single_threaded_blas():
                return self._function(item)
        except KeyboardInterrupt:
            raise WorkerError("a worker process was interrupted") from None
        finally:
            self._busy = False

    def interrupt(self, *_: object) -> None:
        was_working, self._interrupted = self._busy and not self._interrupted, True
        if was_working:
            raise KeyboardInterrupt


_worker: _Worker


def _start(parcel: _Parcel) -> None:
    global _worker
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _worker = _Worker(parcel.function)
    if FORKS and sys.stderr:  # A progress bar's thread may have held its lock at the fork.
        sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
    for inherited in signal.valid_signals():
        if callable(signal.getsignal(inherited)):
            signal.signal(inherited, signal.SIG_DFL)
    signal.signal(signal.SIGINT, _worker.interrupt)
    _block_interrupts(False)


def _call(item: Any) -> Any:
    return _worker(item)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _block_interrupts(blocked: bool) -> None:
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if blocked else signal.SIG_UNBLOCK, {signal.SIGINT})
