"""Opening SQLite files in a way that keeps this process's locks on them."""

import os
import sqlite3
import threading
from contextlib import closing
from pathlib import Path, PurePath
from urllib.parse import quote

_SMALLEST_PAGE = 512
_POLL_SECONDS = 0.25  # SQLite is deaf to Ctrl-C while it waits.

# Closing any descriptor of a file drops the whole process's locks on it, SQLite's included.
_opening = threading.Lock()


def connect(path: Path | None) -> sqlite3.Connection:
    """Open an existing file, or for None a database in memory."""
    address = "file::memory:" if path is None else f"{uri(path.absolute())}?mode=rw"
    with _opening:
        return sqlite3.connect(
            address, timeout=_POLL_SECONDS, uri=True, isolation_level=None, check_same_thread=False
        )


def create(path: Path) -> None:
    """Make an empty private file, which must be new."""
    with _opening:
        path.touch(0o600, exist_ok=False)


def uri(path: PurePath) -> str:
    """Unlike `as_uri`, this keeps a network path's server in the path, as SQLite demands."""
    return f"file:///{quote(os.fsencode(path.as_posix().removeprefix('/')), safe='/:')}"


def is_database(path: Path) -> bool:
    """Whether `path` holds a SQLite database. Opening it any other way could drop a lock."""
    try:
        if not (path.is_file() and path.stat().st_size >= _SMALLEST_PAGE):
            return False
        with closing(connect(path)) as connection:
            connection.execute("PRAGMA schema_version")
    except OSError:
        return False
    except sqlite3.Error as error:
        return error_code(error) not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)
    return True


def error_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
