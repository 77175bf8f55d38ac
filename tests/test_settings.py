from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest

from sv_gmm import SettingsError
from sv_gmm.settings import check_types, from_table


@dataclass(frozen=True)
class Options:
    count: int = 1
    hertz: float | None = None
    scale: Literal["mel", "linear"] = "mel"
    on: bool = True
    edges: tuple[float, float] = (0.0, 1.0)

    def __post_init__(self):
        check_types(self)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"count": 1.5}, "count must be a whole number, not 1.5"),
        ({"count": True}, "count must be a whole number, not True"),
        ({"hertz": "9"}, "hertz must be a number, not '9'"),
        ({"hertz": float("nan")}, "hertz must be a number, not nan"),
        ({"scale": "mell"}, "scale cannot be 'mell'; did you mean mel?"),
        ({"on": 1}, "on must be true or false, not 1"),
        ({"edges": [1]}, "edges must be a list of 2, not [1]"),
    ],
)
def test_a_table_and_a_call_are_refused_alike(table, message):
    for build in (lambda: Options(**table), lambda: from_table(Options, table)):
        with pytest.raises(SettingsError) as refusal:
            build()
        assert str(refusal.value) == message


def test_equal_settings_are_written_alike():
    given = Options(np.int64(2), np.float32(100), edges=[0, 1])
    assert repr(given) == repr(Options(2, 100.0))
