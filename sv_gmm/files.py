"""Writing a file so that readers see the old contents or the new, never a part.

Every writer comes through here, so none can destroy a store or a recording.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from sv_gmm.errors import OutputError

PathLike: TypeAlias = str | os.PathLike[str]

_NUMPY_FILES = (b"\x93NUM", b"PK\3\4")


@contextmanager
def atomic_write(path: PathLike, *, private: bool = False, sync: bool = True) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block finishes.

    Missing folders are made. A `private` file is readable by its owner alone. Without `sync`, which
    is slow for many small files, a power cut can leave the file incomplete.
    """
    target = Path(path)
    try:
        # First, since new/../voices.db names the store only once new/ is there.
        target.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(target):
            if target.exists() and not target.is_file():
                # Renaming over /dev/null or a pipe would destroy it.
                with target.open("wb") as stream:
                    yield stream
                return
            check_replaceable(target)
            target = target.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)  # A link may lead to a new folder.
        draft = target.with_name(f".{os.urandom(8).hex()}.partial")
        mode = 0o600 if private else 0o666
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                if sync:
                    os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror or error}") from error


def check_replaceable(path: Path) -> None:
    """Refuse a store or a recording, known by its content. Neither can be made again."""
    from sv_gmm.sqlite import is_database

    # A store must be known before the file is opened, and one that is being made is still empty.
    if is_database(path):
        raise OutputError(f"{path}: is a store, which the result would overwrite")
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open("rb") as file:
        if file.read(4) in _NUMPY_FILES:  # Spares rewritten features the slow decoders.
            return

    from sv_gmm.frontend.decoding import is_recording

    if is_recording(path):
        raise OutputError(f"{path}: is a recording, which the result would overwrite")
