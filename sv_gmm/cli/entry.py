"""How a command starts and ends. Scripts act on statuses 0 and 1, so no failure gives either."""

import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from io import TextIOWrapper
from itertools import takewhile
from types import FrameType
from typing import Any, NoReturn

from sv_gmm.cli.terminal import ERROR, say, show_json
from sv_gmm.errors import BadRecordingsError, SvGmmError

_SIGNALLED = 128
_GRACE_SECONDS = 1
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Importing makes many, and none is garbage.


class _Stopped(BaseException):
    """A signal asked the process to end. No library takes this for an error of its own."""


def main() -> int:
    """Run the command in `sys.argv`, and return the exit status."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    sys.unraisablehook = _stop_anyway
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Idle BLAS threads spin for 2^n cycles, by default a tenth of a second in every new process.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        status = run(sys.argv[1:])
    except _Stopped as stop:
        status = _stopped(stop)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again on its way out, and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if status > _SIGNALLED:
        os._exit(status)  # Python would wait for abandoned workers.
    gc.freeze()  # Spares a last search for garbage among all the modules.
    return status


def run(arguments: Sequence[str]) -> int:
    """Run one command, turning every failure into a line on standard error and status 2."""
    logger, handler = logging.getLogger("sv_gmm"), _Warnings(logging.WARNING)
    logger.addHandler(handler)
    try:
        from sv_gmm.cli.app import dispatch

        status = dispatch(arguments)
        print(end="", flush=True)  # noqa: T201 (a broken pipe must fail here)
        return status
    except Exception as error:
        if os.environ.get("SV_GMM_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        # Read here, since parsing may be what failed.
        _report(error, as_json="--json" in takewhile("--".__ne__, arguments))
        return ERROR
    finally:
        logger.removeHandler(handler)


def _report(error: Exception, *, as_json: bool) -> None:
    failures: Sequence[Exception] = error.failures if isinstance(error, BadRecordingsError) else []
    for each in failures or [error]:
        say(f"error: {_describe(each)[1]}")
    if as_json:
        parts = {"failures": [_as_json(each) for each in failures]} if failures else {}
        with suppress(OSError):
            show_json({"error": _as_json(error) | parts}, indent=None)


def _as_json(error: Exception) -> dict[str, Any]:
    kind, message = _describe(error)
    return {"kind": kind, "message": message}


def _describe(error: Exception) -> tuple[str, str]:
    """The kind and the message."""
    match error:
        case SvGmmError():
            return error.kind, str(error)
        case MemoryError():
            return "memory", "out of memory"
        case OSError(strerror=str(cause)):
            return "system", f"{error.filename}: {cause}" if error.filename else cause
        case _ if hasattr(error, "format_message"):  # Typer's usage errors have no public class.
            command = getattr(getattr(error, "ctx", None), "command_path", "sv-gmm")
            return "usage", f"{error.format_message().rstrip('.')}; see `{command} --help`"
    return "unexpected", f"unexpected {type(error).__name__}: {error} (SV_GMM_DEBUG=1 shows where)"


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"warning: {record.getMessage()}")


def _stop(number: int, _: object) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)  # A second one does not wait for the cleaning up.
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGALRM, partial(_abandon_workers, number))
        signal.setitimer(signal.ITIMER_REAL, _GRACE_SECONDS, _GRACE_SECONDS)
    raise _Stopped(number)


def _abandon_workers(number: int, _: int, frame: FrameType | None) -> None:
    """Break off a wait for threads that are deep in long recordings, but no other cleaning up."""
    if frame and frame.f_globals is vars(threading):
        raise _Stopped(number)


def _stopped(stop: _Stopped) -> int:
    say("interrupted")
    return _SIGNALLED + int(stop.args[0])


def _stop_anyway(unraisable: Any) -> None:
    # Raised in a decoder's callback, it would pass for the end of the audio.
    if isinstance(unraisable.exc_value, _Stopped):
        os._exit(_stopped(unraisable.exc_value))
    sys.__unraisablehook__(unraisable)
