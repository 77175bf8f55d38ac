"""Reports of long work. The library is silent until a caller listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Listener: TypeAlias = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    """Call `listener(task, done, total)` as work inside the block advances."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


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
