"""The container for saved models and speakers: a versioned .npz with a JSON header. No pickle."""

import json
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sv_gmm.errors import ModelError
from sv_gmm.files import PathLike, atomic_write

Arrays: TypeAlias = dict[str, NDArray[Any]]

MAX_UNPACKED_BYTES = 2 << 30
_HEADER = "header.json"
# What zipfile, zlib, json and NumPy raise between them on bytes that are not what they expect.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    KeyError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_archive(
    path: PathLike,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    *,
    private: bool = False,
) -> None:
    """Save atomically."""
    with atomic_write(path, private=private) as file:
        pack(file, kind, version, header, arrays)


def pack(
    file: BinaryIO,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """Write to an open file. Equal contents give equal bytes: members carry no date."""
    with zipfile.ZipFile(file, "w") as archive:
        text = json.dumps({"kind": kind, "version": version, **header}, indent=1)
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for key, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_archive(
    source: PathLike | BinaryIO, kind: str, version: int, *, name: str | None = None
) -> tuple[dict[str, Any], Arrays]:
    """The header and arrays of a `kind` file of format `version` or older."""
    name = name or str(source)
    try:
        with zipfile.ZipFile(source) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise ModelError(f"{name}: unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB")
            header: dict[str, Any] = json.loads(archive.read(_HEADER))
            if header["kind"] != kind:
                raise ModelError(f"{name}: expected {kind}, found {header['kind']!r}")
            if header["version"] > version:
                raise ModelError(
                    f"{name}: written by a newer sv-gmm (format {header['version']}, and this "
                    f"release reads up to {version}); upgrade sv-gmm"
                )
            return header, {
                member.filename.removesuffix(".npy"): _read_array(archive, member)
                for member in members
                if member.filename != _HEADER
            }
    except OSError as error:
        raise ModelError(f"{name}: cannot be read: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise ModelError(f"{name}: damaged, or not {kind} ({error})") from error


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as file:
        # NumPy's own reader would allocate what the header claims, before reading any of it.
        np.lib.format.read_magic(file)
        shape, by_columns, dtype = np.lib.format.read_array_header_1_0(file)
        return np.frombuffer(file.read(), dtype).reshape(shape, order="F" if by_columns else "C")
