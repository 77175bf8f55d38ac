"""Progress bars on standard error, if that is a terminal and the work takes a while."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from sv_gmm.cli.terminal import escaped
from sv_gmm.progress import reported_to

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bars() -> Iterator[None]:
    with ExitStack() as stack:
        if sys.stderr and sys.stderr.isatty():
            bars = _Bars()
            stack.callback(bars.clear)
            stack.enter_context(reported_to(bars.report))
        yield


class _Bars:
    """A bar for each unfinished task. With none left, the terminal is free for results."""

    def __init__(self) -> None:
        self._from = time.monotonic() + _QUIET_SECONDS
        self._display: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def report(self, task: str, done: int, total: int) -> None:
        if done < total and time.monotonic() > self._from:
            display = self._display = self._display or _start()
            if task not in self._tasks:
                self._tasks[task] = display.add_task(escaped(task))
            display.update(self._tasks[task], completed=done, total=total)
        elif self._display and task in self._tasks:
            self._display.remove_task(self._tasks.pop(task))
            if not self._tasks:
                self.clear()

    def clear(self) -> None:
        if self._display:
            self._display.stop()
        self._display, self._tasks = None, {}


def _start() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    display.start()
    return display
