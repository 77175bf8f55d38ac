"""Refusing a bad output path before the work starts."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

from sv_gmm.errors import OutputError, SettingsError
from sv_gmm.files import PathLike, check_replaceable
from sv_gmm.model import BUNDLED


def check_output(path: Path, inputs: Iterable[PathLike | None] = ()) -> None:
    """Raise unless `path` can be written without harming an input, a recording or a store."""
    if path.is_char_device() or path.is_fifo():
        return
    if path.is_dir():
        raise OutputError(f"{path}: is a folder; give the name of a file")
    if path.exists():
        if any(_is_part_of(path, each) for each in (*inputs, BUNDLED) if each is not None):
            raise OutputError(f"{path}: is an input, which the result would overwrite")
        check_replaceable(path)
        if not os.access(path, os.W_OK):
            raise OutputError(f"{path}: cannot be written: it is read-only")
    check_folder(path.resolve().parent, path)


def check_plot(path: Path, inputs: Iterable[PathLike | None]) -> None:
    from sv_gmm.evaluation.plots import FORMATS

    if path.suffix.lower().removeprefix(".") not in FORMATS:
        raise SettingsError(f"{path}: a plot's name must end in one of {', '.join(FORMATS)}")
    check_output(path, inputs)


def check_folder(folder: Path, name: Path | None = None) -> None:
    """Raise, blaming `name`, unless files can be made in `folder`. It need not exist yet."""
    try:
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OutputError(f"{name or folder}: cannot be written: {error.strerror}") from error


def _is_part_of(path: Path, source: PathLike) -> bool:
    """Whether `path` is the file `source`, or one of the lists of that Kaldi data directory."""
    lists = (Path(source, name) for name in ("wav.scp", "utt2spk", "segments"))
    files = lists if Path(source).is_dir() else [Path(source)]
    return any(each.exists() and path.samefile(each) for each in files)
