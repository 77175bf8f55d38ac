"""How the process ends. Scripts act on 0 (accept) and 1 (reject), so no failure may give either."""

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
from types import FrameType
from typing import Any, NoReturn

from sv_gmm.errors import BadRecordingsError, SvGmmError

ERROR = 2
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
        print(end="", flush=True)
        return status
    except Exception as error:
        if os.environ.get("SV_GMM_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        for each in error.failures if isinstance(error, BadRecordingsError) else [error]:
            _say(f"error: {_describe(each)}")
        return ERROR
    finally:
        logger.removeHandler(handler)


def _describe(error: Exception) -> str:
    match error:
        case SvGmmError():
            return str(error)
        case MemoryError():
            return "out of memory"
        case OSError(strerror=str(cause)):
            return f"{error.filename}: {cause}" if error.filename else cause
        case _ if hasattr(error, "format_message"):  # Typer's usage errors have no public class.
            command = getattr(getattr(error, "ctx", None), "command_path", "sv-gmm")
            return f"{error.format_message().rstrip('.')}; see `{command} --help`"
    return f"unexpected {type(error).__name__}: {error} (SV_GMM_DEBUG=1 shows where)"


def _say(message: str) -> None:
    line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in message)
    with suppress(OSError):
        if sys.stderr:
            print(f"sv-gmm: {line}", file=sys.stderr, flush=True)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(f"warning: {record.getMessage()}")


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
    _say("interrupted")
    return _SIGNALLED + int(stop.args[0])


def _stop_anyway(unraisable: Any) -> None:
    # Raised in a decoder's callback, it would pass for the end of the audio.
    if isinstance(unraisable.exc_value, _Stopped):
        os._exit(_stopped(unraisable.exc_value))
    sys.__unraisablehook__(unraisable)
