"""Everyone enrolled, ready to be searched, and kept in step with a store."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.errors import SpeakerError
from sv_gmm.model.model import Model
from sv_gmm.model.voices import SpeakerModels, Voices
from sv_gmm.speakers.store import Store
from sv_gmm.speakers.tables import Tables

_SHORTLIST = 64
_REMEMBERED = 256


@dataclass(frozen=True, eq=False)
class Shortlist:
    """The speakers most worth scoring, out of `n_enrolled`, and the model that scores them."""

    model: Model
    names: list[str]
    speakers: SpeakerModels
    n_enrolled: int


class Gallery:
    """Holds only a short outline of each speaker, and reads the full models of the likeliest.

    After a change to the store, only the speakers that changed are read.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._revision: Any = None
        self._rows: list[tuple[str, int]] = []
        self._outlines: Floats = np.empty((0, 0), np.float32)
        self._models: OrderedDict[tuple[str, int], SpeakerModels] = OrderedDict()

    def shortlist(self, model: Model, test: Voices) -> Shortlist:
        """For one test, which `model` has made."""
        with self._lock, self._store.open("read", model) as tables:
            if (revision := tables.revision()) != self._revision:
                self._update(tables)
                self._revision = revision
            if not (count := len(self._rows)):
                raise SpeakerError(f"{tables.name}: nobody is enrolled")
            chosen = np.arange(count)
            if count > _SHORTLIST and self._outlines.size:
                rough = self._outlines[:count] @ model.system.outlines(test)[0]
                chosen = np.sort(np.argpartition(rough, -_SHORTLIST)[-_SHORTLIST:])
            rows = [self._rows[place] for place in chosen]
            speakers = SpeakerModels.concatenate([self._model(tables, row) for row in rows])
            while len(self._models) > max(_REMEMBERED, len(rows)):
                self._models.popitem(last=False)
            return Shortlist(tables.model, [name for name, _ in rows], speakers, count)

    def _model(self, tables: Tables, row: tuple[str, int]) -> SpeakerModels:
        if row not in self._models:
            self._models[row] = tables.speaker_model(row[0])
        self._models.move_to_end(row)
        return self._models[row]

    def _update(self, tables: Tables) -> None:
        system = tables.model.system
        current, rows = tables.checksums(), self._rows
        width = system.outlines(system.blank_speaker).shape[1]
        for place in reversed(range(len(rows))):
            if current.get(rows[place][0]) != rows[place][1]:  # The last row fills the gap.
                self._models.pop(rows[place], None)
                self._outlines[place], rows[place] = self._outlines[len(rows) - 1], rows[-1]
                rows.pop()
        if len(current) > len(self._outlines) or width != self._outlines.shape[1]:
            # Spare rows cost no memory until they are written.
            larger = np.empty((len(current) * 5 // 4, width), np.float32)
            if rows:
                larger[: len(rows)] = self._outlines[: len(rows)]
            self._outlines = larger
        for name, checksum in sorted(current.items() - rows):
            self._outlines[len(rows)] = tables.outline(name)
            rows.append((name, checksum))
