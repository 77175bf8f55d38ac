import pytest

from sv_gmm import Verifier
from tests.speakers.voices import JOHN, LINDA


@pytest.fixture
def store(tmp_path):
    return tmp_path / "voices.db"


@pytest.fixture
def verifier(store):
    with Verifier(store) as verifier:
        verifier.enroll("linda", LINDA[:2])
        verifier.enroll("john", JOHN[:2])
        yield verifier
