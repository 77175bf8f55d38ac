"""Opening a store: checking its format and its model, or making it."""

import io
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sv_gmm.errors import ModelError, StoreError
from sv_gmm.files import PathLike
from sv_gmm.model.model import Model
from sv_gmm.speakers.database import Database, Mode
from sv_gmm.speakers.tables import (
    FORMAT_VERSION,
    RECORDS,
    SINCE_FORMAT_1,
    Format1Tables,
    Tables,
    write_model,
)

_APPLICATION_ID = int.from_bytes(b"SGMM")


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
            return self._model(connection) if connection and self._format(connection) else None

    @contextmanager
    def open(self, mode: Mode, model: Model | None = None) -> Iterator[Tables]:
        """One transaction. The mode "create" writes, and makes a missing store with `model`.

        A store that cannot use what `model` makes is refused: another process may have replaced it.
        """
        with self._database.transaction(mode) as connection:
            version = self._format(connection) if connection else 0
            if not connection or not (version or mode == "create"):
                raise StoreError(f"{self.name}: there is no store yet; enrol a speaker first")
            if not version:
                self._create(connection, Model.of(model))
            tables = Tables(connection, self._model(connection), self.name)
            if model:
                _check_compatible(tables.model, model, self.name)
            if version == 1:
                old = Format1Tables(connection, tables.model, self.name)
                tables = old if mode == "read" else old.migrated()
            yield tables
            if connection.total_changes and mode != "read":
                connection.execute("UPDATE state SET revision = ?", (os.urandom(16),))

    def _format(self, connection: sqlite3.Connection) -> int:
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
        if version < 1 or not schema.issuperset(RECORDS + SINCE_FORMAT_1 * (version > 1)):
            raise StoreError(f"{self.name}: damaged (its tables have been altered)")
        return int(version)

    def _create(self, connection: sqlite3.Connection, model: Model) -> None:
        self._database.make_private()
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        for statement in RECORDS + SINCE_FORMAT_1:
            connection.execute(statement)
        connection.execute("INSERT INTO state VALUES (x'')")
        self._loaded = write_model(connection, model), model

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
            _check_compatible(model, self._required, self.name)
            raise StoreError(
                f"{self.name}: holds another calibration of this model; leave the model out, "
                "or switch to it with `speakers use-model`"
            )
        self._loaded = row[1], model
        return model


def _check_compatible(own: Model, other: Model, store: str) -> None:
    if own is not other and own.statistics_key != other.statistics_key:
        raise StoreError(
            f"{store}: its speakers were enrolled with another model; to use this one, "
            "enrol them again in a new store"
        )
