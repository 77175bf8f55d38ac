"""An ordered map over worker processes of this machine."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from sys import platform
from typing import Any, TypeVar

from sv_gmm.errors import WorkerError
from sv_gmm.parallel import (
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

    Analysis is many short NumPy calls, between which threads queue for the GIL. Each process
    imports the main script, which therefore needs an `if __name__ == "__main__"` guard.
    """
    return bound(process_mapper, _map)


def _map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `function(item)` in order. Each worker gets its own copy of `function`, once."""
    count = min(thread_count(), _MAX_ON_WINDOWS) if platform == "win32" else thread_count()
    others = set(multiprocessing.active_children())
    # As bytes, so that starting one worker does not wait for the imports of the last.
    pickled = pickle.dumps(function, pickle.HIGHEST_PROTOCOL)
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start, (pickled,))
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


def _start(pickled: bytes) -> None:
    global _worker
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _worker = _Worker(pickle.loads(pickled))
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
