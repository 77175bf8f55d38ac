"""Every speaker's template in one matrix, kept in step with a store."""

import threading
from typing import Any

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.errors import SpeakerError
from sv_gmm.frontend.analysis import Analysis
from sv_gmm.model.model import Model
from sv_gmm.speakers.store import Store, Tables, check_compatible

_SHORTLIST = 64


class Roster:
    """After a change to the store, only the templates that changed are read."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._revision: Any = None
        self._rows: list[tuple[str, int]] = []
        self._matrix: Floats = np.empty((0, 0), np.float32)

    def shortlist(self, analyser: Model, test: Analysis) -> tuple[Model, list[str], Floats, int]:
        """The model, the likeliest speakers, their templates, and how many are enrolled."""
        with self._lock:
            with self._store.open("read") as tables:
                check_compatible(tables.model, analyser, tables.name)
                if (revision := tables.revision()) != self._revision:
                    self._update(tables)
                    self._revision = revision
            if not (count := len(self._rows)):
                raise SpeakerError(f"{tables.name}: nobody is enrolled")
            chosen = tables.model.shortlist(self._matrix[:count], test, _SHORTLIST)
            return tables.model, [self._rows[i][0] for i in chosen], self._matrix[chosen], count

    def _update(self, tables: Tables) -> None:
        current, rows, width = tables.checksums(), self._rows, tables.model.template_width
        for place in reversed(range(len(rows))):
            if current.get(rows[place][0]) != rows[place][1]:  # The last row fills the gap.
                self._matrix[place], rows[place] = self._matrix[len(rows) - 1], rows[-1]
                rows.pop()
        if len(current) > len(self._matrix) or width != self._matrix.shape[1]:
            # Spare rows cost no memory until they are written.
            larger = np.empty((len(current) * 5 // 4, width), np.float32)
            if rows:
                larger[: len(rows)] = self._matrix[: len(rows)]
            self._matrix = larger
        for name, checksum in sorted(current.items() - rows):
            self._matrix[len(rows)] = tables.template(name)
            rows.append((name, checksum))
