"""The tables of a store: its model, each recording's voiceprint and each speaker's model."""

import difflib
import hashlib
import io
import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Any, ClassVar, Literal

import numpy as np

from sv_gmm.archive import pack, read_archive
from sv_gmm.arrays import Floats
from sv_gmm.errors import ModelError, SpeakerError, StoreError
from sv_gmm.files import PathLike
from sv_gmm.model.model import Model
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.model.voices import SpeakerModels
from sv_gmm.progress import track
from sv_gmm.speakers.database import Database
from sv_gmm.speakers.records import Recording, Speaker

FORMAT_VERSION = 2

_APPLICATION_ID = int.from_bytes(b"SGMM")
_VOICEPRINT = "a voiceprint"
_FLOAT = np.dtype("<f4")
# Large values come last in a row, so that reading the others does not touch them.
_RECORDS = (
    "CREATE TABLE state (revision BLOB NOT NULL)",
    "CREATE TABLE model (digest BLOB NOT NULL, file BLOB NOT NULL)",
    "CREATE TABLE recordings (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, "
    "enrolled TEXT NOT NULL, seconds REAL NOT NULL, speech_seconds REAL NOT NULL, "
    "sketch BLOB NOT NULL, speaker TEXT NOT NULL, voiceprint BLOB NOT NULL)",
    "CREATE INDEX recordings_by_speaker ON recordings (speaker)",
)
# All of this follows from the records. Outlines stand apart, so that a search reads few pages.
_DERIVED = (
    "CREATE TABLE speakers (name TEXT PRIMARY KEY, checksum INTEGER NOT NULL, "
    "outline_checksum INTEGER NOT NULL, outline BLOB NOT NULL)",
    "CREATE INDEX speaker_checksums ON speakers (name, checksum)",
    "CREATE TABLE speaker_models (name TEXT PRIMARY KEY, model BLOB NOT NULL)",
)
_LEARNT = "CREATE TABLE learnt (id INTEGER PRIMARY KEY)"
_SINCE_FORMAT_1 = (*_DERIVED, _LEARNT)
_COLUMNS = ("id", "source", "enrolled", "seconds", "speech_seconds", "sketch")


class Store:
    """A store that may not exist yet. If it does, it must hold `model`, where one is given."""

    def __init__(self, path: PathLike | None, model: Model | None) -> None:
        self._database = Database(path)
        self._required = model
        self._loaded: tuple[bytes, Model] | None = None
        self.name = self._database.name

    def close(self) -> None:
        self._database.close()

    def model(self) -> Model | None:
        """The store's model, or None if there is no store yet."""
        with self._database.transaction("read") as connection:
            return self._model(connection) if connection and self._check(connection) else None

    @contextmanager
    def open(
        self, mode: Literal["read", "write"], *, create_with: Model | None = None
    ) -> Iterator["Tables"]:
        """One transaction. Given `create_with`, it makes the store if there is none."""
        with self._database.transaction("create" if create_with else mode) as connection:
            version = FORMAT_VERSION
            if connection and (found := self._check(connection)):
                model, version = self._model(connection), found
            elif connection and create_with:
                self._create(connection, model := create_with)
            else:
                raise StoreError(f"{self.name}: there is no store yet; enrol a speaker first")
            tables = Tables(connection, model, self.name)
            if version == 1:
                tables = _Format1Tables(connection, model, self.name)
                if mode == "write":
                    tables = tables.migrated()
            yield tables
            if connection.total_changes and mode == "write":
                connection.execute("UPDATE state SET revision = ?", (os.urandom(16),))

    def _check(self, connection: sqlite3.Connection) -> int:
        """The store's format, or 0 for an empty file. Anything else is an error."""
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        schema = {sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master")}
        if not (application or version or schema):
            return 0
        if application != _APPLICATION_ID:
            raise StoreError(f"{self.name}: is another program's database, not an sv-gmm store")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.name}: written by a newer sv-gmm (format {version}, and this release "
                f"reads up to {FORMAT_VERSION}); upgrade sv-gmm"
            )
        if version < 1 or not schema.issuperset(_RECORDS + _SINCE_FORMAT_1 * (version > 1)):
            raise StoreError(f"{self.name}: damaged (its tables have been altered)")
        return int(version)

    def _create(self, connection: sqlite3.Connection, model: Model) -> None:
        self._database.make_private()
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        for statement in _RECORDS + _SINCE_FORMAT_1:
            connection.execute(statement)
        connection.execute("INSERT INTO state VALUES (x'')")
        self._loaded = _write_model(connection, model), model

    def _model(self, connection: sqlite3.Connection) -> Model:
        """Loaded again only if another has replaced it."""
        row = connection.execute("SELECT rowid, digest FROM model").fetchone()
        if row is None:
            raise StoreError(f"{self.name}: damaged (its model is missing)")
        loaded = self._loaded
        if loaded and loaded[0] == row[1]:
            return loaded[1]
        with connection.blobopen("model", "file", row[0], readonly=True) as blob:
            file = io.BytesIO(blob.read())
        try:
            model = Model.load(file, name=self.name)
        except ModelError as error:
            raise StoreError(str(error)) from error
        if not loaded and self._required and self._required.to_bytes() != model.to_bytes():
            check_compatible(model, self._required, self.name)
            raise StoreError(
                f"{self.name}: holds another calibration of this model; leave the model out, "
                "or switch to it with `speakers use-model`"
            )
        self._loaded = row[1], model
        return model


@dataclass(frozen=True)
class Tables:
    """A store's contents during one transaction."""

    _connection: sqlite3.Connection
    model: Model
    name: str
    _FIELDS: ClassVar[str] = ", ".join([*_COLUMNS, "id IN learnt"])

    def revision(self) -> Any:
        """A value that changes with every write."""
        return self._connection.execute("SELECT revision FROM state").fetchone()

    def checksums(self) -> dict[str, int]:
        """Every speaker, with a number that changes when their model does."""
        return dict(self._connection.execute("SELECT name, checksum FROM speakers"))

    def speakers(self) -> list[Speaker]:
        rows = self._connection.execute(
            f"SELECT speaker, {self._FIELDS} FROM recordings ORDER BY speaker, id"
        )
        groups = groupby(rows, key=lambda row: row[0])
        return [Speaker(name, [_recording(row[1:]) for row in own]) for name, own in groups]

    def recordings(self, speaker: str) -> list[Recording]:
        """Empty for a name that is not enrolled."""
        query = f"SELECT {self._FIELDS} FROM recordings WHERE speaker = ? ORDER BY id"
        return [_recording(row) for row in self._connection.execute(query, (speaker,))]

    def speaker(self, name: str) -> Speaker:
        if not (recordings := self.recordings(name)):
            raise self._unknown(name)
        return Speaker(name, recordings)

    def speaker_model(self, name: str) -> SpeakerModels:
        query = (
            "SELECT checksum, CAST(model AS BLOB) FROM speakers NATURAL LEFT JOIN speaker_models"
        )
        try:
            return self.model.system.blank_speaker.from_bytes(self._checked(query, name))
        except ValueError as error:
            raise StoreError(f"{self.name}: damaged (the model of {name!r})") from error

    def outline(self, name: str) -> Floats:
        query = "SELECT outline_checksum, CAST(outline AS BLOB) FROM speakers"
        return np.frombuffer(self._checked(query, name), _FLOAT)

    def _checked(self, query: str, name: str) -> bytes:
        if (row := self._connection.execute(f"{query} WHERE name = ?", (name,)).fetchone()) is None:
            raise self._unknown(name)
        if zlib.crc32(data := row[1] or b"") != row[0]:
            raise StoreError(f"{self.name}: damaged (the model of {name!r})")
        return data

    def voiceprints(self, speaker: str) -> list[Voiceprint]:
        """In the order of `recordings`."""
        query = "SELECT CAST(voiceprint AS BLOB) FROM recordings WHERE speaker = ? ORDER BY id"
        files = (io.BytesIO(data) for (data,) in self._connection.execute(query, (speaker,)))
        try:
            read = [read_archive(f, _VOICEPRINT, FORMAT_VERSION, name=self.name) for f in files]
        except ModelError as error:
            raise StoreError(str(error)) from error
        return [self.model.voiceprint_from(arrays, header["version"]) for header, arrays in read]

    def add(self, speaker: str, new: Sequence[tuple[Recording, Voiceprint]]) -> list[Recording]:
        """Add recordings, and return them with their ids."""
        added = []
        for recording, voiceprint in new:
            pack(file := io.BytesIO(), _VOICEPRINT, FORMAT_VERSION, {}, voiceprint.arrays())
            values = (*attrgetter(*_COLUMNS[1:])(recording), speaker, file.getvalue())
            cursor = self._connection.execute(
                "INSERT INTO recordings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values
            )
            if recording.learnt:
                self._connection.execute("INSERT INTO learnt VALUES (?)", (cursor.lastrowid,))
            added.append(replace(recording, id=cursor.lastrowid or 0))
        if added:
            self.update_speaker(speaker)
        return added

    def remove(self, speaker: str, recordings: Sequence[Recording]) -> None:
        ids = [(each.id,) for each in recordings]
        for table in ("recordings", "learnt"):
            self._connection.executemany(f"DELETE FROM {table} WHERE id = ?", ids)
        self.update_speaker(speaker)

    def rename(self, old: str, new: str) -> None:
        self._connection.execute("UPDATE recordings SET speaker = ? WHERE speaker = ?", (new, old))
        for table in ("speakers", "speaker_models"):
            self._connection.execute(f"UPDATE {table} SET name = ? WHERE name = ?", (new, old))

    def with_model(self, model: Model) -> "Tables":
        """Replace the model. Every speaker must then be updated."""
        check_compatible(self.model, model, self.name)
        _write_model(self._connection, model)
        return replace(self, model=model)

    def update_speaker(self, name: str) -> None:
        """Make a speaker's model again from their recordings, or drop it if there are none."""
        execute = self._connection.execute
        for table in ("speakers", "speaker_models"):
            execute(f"DELETE FROM {table} WHERE name = ?", (name,))
        if speaker := self._from_recordings(name):
            model = speaker.to_bytes()
            outline = self.model.system.outlines(speaker).astype(_FLOAT).tobytes()
            row = name, zlib.crc32(model), zlib.crc32(outline), outline
            execute("INSERT INTO speakers VALUES (?, ?, ?, ?)", row)
            execute("INSERT INTO speaker_models VALUES (?, ?)", (name, model))

    def _from_recordings(self, name: str) -> SpeakerModels | None:
        voiceprints = self.voiceprints(name)
        return self.model.system.speakers([Voiceprint.pool(voiceprints)]) if voiceprints else None

    def _unknown(self, name: str) -> SpeakerError:
        close = difflib.get_close_matches(name, self.checksums(), n=1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        return SpeakerError(f"{self.name}: no speaker is named {name!r}{hint}")


class _Format1Tables(Tables):
    """Reading leaves such a store as it is, and makes speaker models from its voiceprints."""

    _FIELDS = ", ".join([*_COLUMNS, "FALSE"])

    def checksums(self) -> dict[str, int]:
        return dict(self._connection.execute("SELECT speaker, checksum FROM templates"))

    def speaker_model(self, name: str) -> SpeakerModels:
        if speaker := self._from_recordings(name):
            return speaker
        raise self._unknown(name)

    def outline(self, name: str) -> Floats:
        return np.asarray(self.model.system.outlines(self.speaker_model(name))[0])

    def migrated(self) -> Tables:
        """In today's format, as part of the transaction that is about to write."""
        names, connection = self.checksums(), self._connection
        for statement in (
            "DROP TABLE templates",
            *_SINCE_FORMAT_1,
            f"PRAGMA user_version = {FORMAT_VERSION}",
        ):
            connection.execute(statement)
        tables = Tables(connection, self.model, self.name).with_model(self.model)
        for name in track(names, "Upgrading the store", len(names)):
            tables.update_speaker(name)
        return tables


def check_compatible(own: Model, other: Model, store: str) -> None:
    if own is not other and own.statistics_key != other.statistics_key:
        raise StoreError(
            f"{store}: its speakers were enrolled with another model; to use this one, "
            "enrol them again in a new store"
        )


def _write_model(connection: sqlite3.Connection, model: Model) -> bytes:
    file = model.to_bytes()
    digest = hashlib.sha256(file).digest()
    connection.execute("DELETE FROM model")
    connection.execute("INSERT INTO model VALUES (?, ?)", (digest, file))
    return digest


def _recording(row: Sequence[Any]) -> Recording:
    return Recording(**dict(zip(_COLUMNS, row[:-1], strict=True)), learnt=bool(row[-1]))
