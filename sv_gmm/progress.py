"""Reports of long work. The library is silent until a caller listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

from sv_gmm.parallel import bound

T = TypeVar("T")
Listener: TypeAlias = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def reported_to(listener: Listener) -> AbstractContextManager[None]:
    """Call `listener(task, done, total)` as work inside the block advances."""
    return bound(_listener, listener)


def track(steps: Iterable[T], task: str, total: int) -> Iterator[T]:
    """Yield `steps`, reporting each as it is finished."""
    report = _listener.get() or (lambda *_: None)
    report(task, 0, total)
    try:
        for done, step in enumerate(steps, start=1):
            yield step
            report(task, done, total)
    finally:
        report(task, total, total)
