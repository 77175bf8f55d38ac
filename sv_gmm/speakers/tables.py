"""The tables of a store: its model, each recording's voiceprint and each speaker's model."""

import difflib
import hashlib
import io
import sqlite3
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

from sv_gmm.archive import pack, read_archive
from sv_gmm.arrays import Floats
from sv_gmm.errors import ModelError, SpeakerError, StoreError
from sv_gmm.model.model import Model
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.model.voices import SpeakerModels
from sv_gmm.progress import track
from sv_gmm.speakers.records import Recording, Speaker

FORMAT_VERSION = 2

_VOICEPRINT = "a voiceprint"
_FLOAT = np.dtype("<f4")
# Large values come last in a row, so that reading the others does not touch them.
RECORDS = (
    "CREATE TABLE state (revision BLOB NOT NULL)",
    "CREATE TABLE model (digest BLOB NOT NULL, file BLOB NOT NULL)",
    "CREATE TABLE recordings (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, "
    "enrolled TEXT NOT NULL, seconds REAL NOT NULL, speech_seconds REAL NOT NULL, "
    "sketch BLOB NOT NULL, speaker TEXT NOT NULL, voiceprint BLOB NOT NULL)",
    "CREATE INDEX recordings_by_speaker ON recordings (speaker)",
)
SINCE_FORMAT_1 = (
    # Speakers follow from their recordings. Outlines stand apart, so that a search reads few pages.
    "CREATE TABLE speakers (name TEXT PRIMARY KEY, checksum INTEGER NOT NULL, "
    "outline_checksum INTEGER NOT NULL, outline BLOB NOT NULL)",
    "CREATE INDEX speaker_checksums ON speakers (name, checksum)",
    "CREATE TABLE speaker_models (name TEXT PRIMARY KEY, model BLOB NOT NULL)",
    "CREATE TABLE learnt (id INTEGER PRIMARY KEY)",
)
_COLUMNS = ("id", "source", "enrolled", "seconds", "speech_seconds", "sketch")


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

    def use_model(self, model: Model) -> None:
        """Switch to a compatible model, and remake every speaker. `self.model` is then stale."""
        write_model(self._connection, model)
        tables = replace(self, model=model)
        names = self._connection.execute("SELECT DISTINCT speaker FROM recordings").fetchall()
        for (name,) in track(names, "Updating speakers", len(names)):
            tables.update_speaker(name)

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


class Format1Tables(Tables):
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
        version = f"PRAGMA user_version = {FORMAT_VERSION}"
        for statement in ("DROP TABLE templates", *SINCE_FORMAT_1, version):
            self._connection.execute(statement)
        tables = Tables(self._connection, self.model, self.name)
        tables.use_model(self.model)
        return tables


def write_model(connection: sqlite3.Connection, model: Model) -> bytes:
    file = model.to_bytes()
    digest = hashlib.sha256(file).digest()
    connection.execute("DELETE FROM model")
    connection.execute("INSERT INTO model VALUES (?, ?)", (digest, file))
    return digest


def _recording(row: Sequence[Any]) -> Recording:
    return Recording(**dict(zip(_COLUMNS, row[:-1], strict=True)), learnt=bool(row[-1]))
