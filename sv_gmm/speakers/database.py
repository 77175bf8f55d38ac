"""A private SQLite file, used one whole transaction at a time.

It keeps a rollback journal rather than a write-ahead log: a log would hold on to removed speakers,
and cannot be read from a read-only folder.
"""

import os
import sqlite3
import stat
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Literal, TypeAlias

from sv_gmm import sqlite
from sv_gmm.errors import StoreError
from sv_gmm.files import PathLike

Mode: TypeAlias = Literal["read", "write", "create"]

MAX_WAIT_SECONDS = 120

_SETTINGS = (
    "PRAGMA trusted_schema = OFF",
    "PRAGMA page_size = 16384",
    "PRAGMA secure_delete = ON",
    "PRAGMA temp_store = MEMORY",
    "PRAGMA fullfsync = ON",
    "PRAGMA synchronous = EXTRA",
)
_CAUSES = {
    sqlite3.SQLITE_BUSY: f"another program has kept it locked for {MAX_WAIT_SECONDS} s",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened",
    sqlite3.SQLITE_FULL: "cannot be written",
    sqlite3.SQLITE_IOERR: "cannot be read or written",
    sqlite3.SQLITE_READONLY: "cannot be written",
}


class Database:
    """Each transaction has its own connection, so threads and processes are treated alike."""

    def __init__(self, path: PathLike | None) -> None:
        self.name = "<memory>" if path is None else str(path)
        self._path = None if path is None else Path(path).expanduser().absolute()
        self._memory: sqlite3.Connection | None = None
        self._memory_lock = threading.Lock()
        self._is_closed = False

    def close(self) -> None:
        with self._memory_lock:
            self._is_closed = True
            if self._memory:
                self._memory.close()

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[sqlite3.Connection | None]:
        """Commit if the block finishes. Yields None if there is no file and none is to be made."""
        if self._is_closed:
            raise StoreError(f"{self.name}: has been closed")
        try:
            with self._on_disk(self._path, mode) if self._path else self._in_memory() as connection:
                yield connection
        except OSError as error:
            raise StoreError(f"{self.name}: cannot be opened: {error.strerror}") from error
        except sqlite3.Error as error:
            cause = _CAUSES.get(sqlite.error_code(error), "damaged, or not an sv-gmm store")
            raise StoreError(f"{self.name}: {cause} ({error})") from error

    def make_private(self) -> None:
        if self._path:
            self._path.chmod(0o600)

    @contextmanager
    def _in_memory(self) -> Iterator[sqlite3.Connection]:
        with self._memory_lock:
            if self._memory is None:
                self._memory = sqlite.connect(None)
                weakref.finalize(self, self._memory.close)  # Closing a Verifier is optional.
            with self._memory as connection:
                _begin(connection, exclusive=False)
                yield connection

    @contextmanager
    def _on_disk(self, path: Path, mode: Mode) -> Iterator[sqlite3.Connection | None]:
        if mode != "create" and not path.exists():
            yield None
            return
        with _created(path.resolve()) if mode == "create" else nullcontext():
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise StoreError(f"{self.name}: is not a file")
            if status.st_size == 1:  # SQLite would take it for empty, and overwrite it.
                raise StoreError(f"{self.name}: not an sv-gmm store")
            with closing(sqlite.connect(path)) as connection, connection:
                _begin(connection, exclusive=mode != "read")
                if mode != "read" and not os.path.samestat(status, path.stat()):
                    raise StoreError(f"{self.name}: was replaced meanwhile; try again")
                yield connection


@contextmanager
def _created(path: Path) -> Iterator[None]:
    """Make an empty file if there is none, and take it away again if the block fails."""
    folders = [folder for folder in path.parents if not folder.exists()]
    is_new = not path.exists()
    try:
        for folder in reversed(folders):
            folder.mkdir(0o700, exist_ok=True)
        with suppress(FileExistsError):
            sqlite.create(path)
        yield
    except BaseException:
        with suppress(OSError, sqlite3.Error):
            if is_new:
                _remove_if_empty(path)
        with suppress(OSError):
            for folder in folders:
                folder.rmdir()
        raise


def _remove_if_empty(path: Path) -> None:
    with closing(sqlite.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = MEMORY")  # The disk may be full.
        connection.execute("BEGIN EXCLUSIVE")  # Another writer may be about to fill the file.
        if not path.stat().st_size:
            path.unlink()


def _begin(connection: sqlite3.Connection, *, exclusive: bool) -> None:
    """Take the transaction's lock at once, so that no later statement has to wait."""
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while True:
        try:
            for setting in _SETTINGS:
                connection.execute(setting)
            connection.execute("BEGIN EXCLUSIVE" if exclusive else "BEGIN")
            connection.execute("PRAGMA schema_version").fetchall()
            return
        except sqlite3.OperationalError as error:
            if sqlite.error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            connection.rollback()
