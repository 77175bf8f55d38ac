"""Writing a file so that readers see the old contents or the new, never a part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from sv_gmm.errors import OutputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike, *, private: bool = False, sync: bool = True) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block finishes.

    Missing folders are made. A `private` file is readable by its owner alone. Without `sync`, which
    is slow for many small files, a power cut can leave the file incomplete.
    """
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            # Renaming over /dev/null or a pipe would destroy it.
            with target.open("wb") as stream:
                yield stream
            return
        target = target.resolve() if target.is_symlink() else target
        target.parent.mkdir(parents=True, exist_ok=True)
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
