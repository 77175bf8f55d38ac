import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from sv_gmm import SvGmmError, Verifier
from sv_gmm.errors import StoreError
from sv_gmm.speakers import database
from tests.speakers.voices import JOHN, LINDA, small_model

# After "ready" it waits for a line, then enrols, and prints each name once that is acknowledged.
WRITER = """
import sys, sv_gmm
store, model, prefix, count, *clips = sys.argv[1:]
verifier = sv_gmm.Verifier(store, model)
sv_gmm.Verifier(model=model).enroll("warm", clips[0])
print("ready", flush=True)
input()
for index in range(int(count)):
    verifier.enroll(f"{prefix}-{index}", clips, force=True)
    print(f"{prefix}-{index}", flush=True)
"""


@pytest.fixture
def writers(store, tmp_path):
    small_model().save(model := tmp_path / "small.npz")

    def start(number, count):
        commands = (
            [sys.executable, "-c", WRITER, store, model, str(prefix), str(count), *LINDA[:2]]
            for prefix in range(number)
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started = [subprocess.Popen(command, **pipes) for command in commands]
        assert [each.stdout.readline() for each in started] == ["ready\n"] * number
        return started

    return start


def go(writer):
    print(file=writer.stdin, flush=True)


def execute(store, statement):
    with closing(sqlite3.connect(store)) as connection, connection:
        return connection.execute(statement).fetchall()


def whole_speakers(store):
    """The names in a store, each checked to have both recordings and the right model."""
    verifier, reference = Verifier(store), Verifier(model=small_model())
    reference.enroll("linda", LINDA[:2], force=True)
    expected = reference.verify("linda", LINDA[2]).score
    for speaker in verifier.speakers():
        assert len(speaker.recordings) == 2
        assert verifier.verify(speaker.name, LINDA[2]).score == pytest.approx(expected, 1e-3)
    assert execute(store, "PRAGMA integrity_check") == [("ok",)]
    return {speaker.name for speaker in verifier.speakers()}


def test_eight_writers_make_one_store(writers, store):
    started = writers(8, 3)
    for writer in started:
        go(writer)
    acknowledged = {name for writer in started for name in writer.communicate()[0].split()}
    assert len(acknowledged) == 24
    assert whole_speakers(store) == acknowledged


def test_acknowledged_enrolments_survive_a_kill(writers, store):
    journal, acknowledged = store.with_name(f"{store.name}-journal"), set()
    for index, writer in enumerate(writers(4, 10_000)):
        go(writer)
        if index:  # The first dies while it makes the store.
            acknowledged.add(writer.stdout.readline().strip())
        while writer.poll() is None and not journal.exists():
            pass
        time.sleep(index * 0.002)
        writer.kill()
        acknowledged.update(writer.communicate()[0].split())
    assert whole_speakers(store) >= acknowledged


def test_a_store_is_private_whatever_the_umask(tmp_path):
    (tmp_path / "empty.db").touch(0o666)
    previous = os.umask(0)
    try:
        for name in ("empty.db", "new/a?b#c%20.db"):
            Verifier(tmp_path / name, small_model()).enroll("linda", LINDA[0])
    finally:
        os.umask(previous)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
    assert modes == {"empty.db": 0o600, "new": 0o700, "a?b#c%20.db": 0o600}


def test_a_removed_speakers_bytes_are_gone(verifier, store):
    verifier.enroll("linda", LINDA[2])
    query = "SELECT model FROM speaker_models UNION SELECT outline FROM speakers "
    query += "UNION SELECT voiceprint FROM recordings"
    everyone = execute(store, query)
    verifier.rename("linda", "secret name")
    before = store.read_bytes()
    verifier.remove("secret name")
    kept = b"".join(blob for (blob,) in execute(store, query))
    samples = {blob[at : at + 48] for (blob,) in everyone for at in range(0, len(blob) - 48, 9001)}
    own = [sample for sample in samples if len(set(sample)) > 24 and sample not in kept]
    assert sum(sample in before for sample in own) > 10
    (after,) = (path.read_bytes() for path in store.parent.iterdir())
    assert not any(trace in after for trace in (b"secret name", b"linda", *own))


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 99", "newer sv-gmm"),
        ("PRAGMA application_id = 0", "another program's"),
        ("DROP TABLE speaker_models", "damaged"),
        ("DELETE FROM model", "damaged"),
        ("UPDATE model SET file = substr(file, 1, 1000)", "damaged"),
        ("UPDATE speaker_models SET model = zeroblob(length(model))", "damaged"),
        ("DELETE FROM speaker_models", "damaged"),
        ("UPDATE recordings SET voiceprint = 'text'", "damaged"),
    ],
)
def test_an_altered_store_is_refused_and_left_alone(store, statement, cause):
    Verifier(store, small_model()).enroll("john", JOHN[0])
    execute(store, statement)
    before = store.read_bytes()
    with pytest.raises(StoreError, match=f"voices.db: .*{cause}"):
        Verifier(store).enroll("john", JOHN[1])
    assert store.read_bytes() == before


@pytest.mark.parametrize("contents", [b"x", b"a shopping list\n" * 100])
def test_another_kind_of_file_is_left_alone(store, contents):
    store.write_bytes(contents)
    with pytest.raises(StoreError, match="not an sv-gmm store"):
        Verifier(store, small_model()).enroll("john", JOHN[0])
    assert store.read_bytes() == contents


def test_random_damage_gives_an_error_or_the_right_score(store):
    Verifier(store, small_model()).enroll("john", JOHN[0])
    whole, rng = store.read_bytes(), random.Random(0)
    expected, refused = Verifier(store).verify("john", JOHN[1]), 0
    used = [place for place, byte in enumerate(whole) if byte]
    for attempt in range(60):
        damaged = bytearray(whole)
        for place in rng.sample(used, 3):
            damaged[place] ^= 1 << rng.randrange(8)
        store.write_bytes(damaged if attempt % 4 else whole[: rng.randrange(len(whole))])
        try:
            assert Verifier(store).verify("john", JOHN[1]) == expected
        except SvGmmError:
            refused += 1
    assert refused > 15


def test_a_store_locked_for_too_long_is_an_error(verifier, store, monkeypatch):
    monkeypatch.setattr(database, "MAX_WAIT_SECONDS", 0)
    with closing(sqlite3.connect(store)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StoreError, match="locked"):
            verifier.remove("john")
    assert verifier.verify("john", JOHN[2])
