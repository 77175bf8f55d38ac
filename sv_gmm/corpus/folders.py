"""Audio found in folders."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sv_gmm.corpus.fields import names_audio
from sv_gmm.corpus.types import Utterance
from sv_gmm.errors import ListError
from sv_gmm.files import PathLike
from sv_gmm.frontend.audio import Segment


def find_audio(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """Files as given, with each folder replaced by the audio at any depth below it, sorted.

    Hidden files and folders are passed over. A folder without audio is an error.
    """
    found = []
    for path in _paths(paths):
        files = list(audio_below(path)) if path.is_dir() else [path]
        if not files:
            raise ListError(f"{path}: there are no audio files in this folder")
        found += files
    return found


def read_folders(folders: PathLike | Iterable[PathLike]) -> list[Utterance]:
    """Read folders that hold one subfolder for each speaker, with audio at any depth below.

    Subfolders of one name are one speaker. Several folders that each hold only audio are each
    one speaker. An utterance's id is its path from the speaker's folder down.
    """
    roots = list({_absolute(path): path for path in _paths(folders)}.values())
    for root in roots:
        _check_folder(root)
    files = [(root, file) for root in roots for file in find_audio(root)]
    loose = [file for root, file in files if file.parent == root]
    are_speakers = len(roots) > 1 and len(loose) == len(files)
    if loose and not are_speakers:
        raise ListError(
            f"{loose[0]}: belongs to no speaker; put each speaker's audio in a subfolder"
        )

    names = [_absolute(root).name for root in roots]
    if are_speakers and (twice := [name for name in names if names.count(name) > 1]):
        raise ListError(f"two speakers' folders are named {twice[0]!r}; rename one")

    utterances: dict[str, Utterance] = {}
    for root, file in files:
        parts = file.relative_to(root).parts
        if are_speakers:
            parts = (_absolute(root).name, *parts)
        name = "/".join(parts)
        if name in utterances:
            name = _absolute(file).as_posix()
        utterances[name] = Utterance(name, parts[0], Segment(file))
    return list(utterances.values())


def corpus_utterances(
    root: PathLike, pattern: str, layout: str, *, below: str = ""
) -> list[Utterance]:
    """The audio in `root/below`, with its path from `root` as its id.

    Each id must match `pattern`, which has a `speaker` group and which `layout` describes.
    """
    folder = Path(root, below)
    _check_folder(folder)
    utterances = []
    for file in find_audio(folder):
        name = file.relative_to(root).as_posix()
        if not (match := re.fullmatch(pattern, name)):
            raise ListError(f"{file}: does not follow this corpus's layout, {layout}")
        utterances.append(Utterance(name, match["speaker"], Segment(file)))
    return utterances


def audio_below(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the audio files under a folder in sorted order, following links but not loops."""
    real = folder.resolve()
    if real in ancestors:
        return
    try:
        for entry in sorted(folder.iterdir()):
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            if entry.is_dir():
                yield from audio_below(entry, ancestors | {real})
            elif names_audio(entry.name):
                yield entry
    except OSError as error:
        raise ListError(f"{folder}: cannot be read: {error.strerror or error}") from error


def _check_folder(path: Path) -> None:
    if not path.is_dir():
        raise ListError(f"{path}: {'is not a folder' if path.exists() else 'no such folder'}")


def _paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def _absolute(path: Path) -> Path:
    # Not resolve(): a link's own name is the speaker's.
    return Path(os.path.normpath(path.absolute()))
