"""Migrating format 1. Like v1, the files in v1-more were made by the release that wrote it.

They are the frames that its detector took for speech in the demo clips, and v1's model after its
`calibrate`, with that model's decisions.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile

import sv_gmm
from sv_gmm import Model, ModelError, SpeakerError, UncoveredError, Verifier, sqlite
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.stft import Stft
from sv_gmm.speakers.tables import FORMAT_VERSION, Tables
from tests.formats.make import decisions, enrol
from tests.frontend.sounds import DEMO, RATE, buzz, voice, with_noise
from tests.speakers.voices import JOHN, LINDA

V1, MORE = (Path(__file__).parent / name for name in ("v1", "v1-more"))


@pytest.fixture
def store(tmp_path):
    return Path(shutil.copy(V1 / "store.db", tmp_path))


@pytest.fixture
def old_frames(monkeypatch):
    """The detector repeats what format 1's found. It knows each clip by its total power."""
    clips = json.loads((MORE / "speech.json").read_text())
    samples = {name: soundfile.read(DEMO / f"{name}.flac", dtype="float32")[0] for name in clips}

    class Replay:
        def __init__(self, framing):
            self.framing, self.blocks = framing, []

        def push(self, power):
            self.blocks.append(power)
            return np.empty(0, bool)

        def total(self, name):
            return sum(each.sum() for each in Stft(self.framing).spectra([samples[name]]))

        def finish(self, *last):
            self.blocks += last
            if not self.blocks:  # A detector tries itself out when it is made.
                return np.empty(0, bool)
            power = np.concatenate(self.blocks)
            (name,) = (each for each in clips if np.isclose(self.total(each), power.sum(), 1e-4))
            mask = np.zeros(len(power), bool)
            for start, stop in clips[name]:
                mask[start:stop] = True
            return mask

    monkeypatch.setattr(SpeechDetector, "stream", lambda _, framing: Replay(framing))


def assert_exactly_as_written(verifier, folder=V1):
    expected = json.loads((folder / "decisions.json").read_text())
    assert decisions(verifier) == {k: pytest.approx(v, abs=2e-4) for k, v in expected.items()}


def version_and_tables(store):
    with closing(sqlite3.connect(store)) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        return connection.execute("PRAGMA user_version").fetchone()[0], tables


@pytest.mark.parametrize(
    "path", [V1 / "model.npz", MORE / "calibrated.npz"], ids=["plain", "local"]
)
def test_the_same_frames_get_the_same_scores_also_once_saved_anew(old_frames, path, tmp_path):
    Model.load(path).save(tmp_path / "anew.npz")
    for source in (path, tmp_path / "anew.npz"):
        enrol(verifier := Verifier(model=source))
        assert_exactly_as_written(verifier, path.parent)
        assert verifier.model.threshold()[0] == verifier.verify("john", JOHN[2]).threshold


def test_a_store_takes_the_calibration_that_format_1_made_of_its_model(old_frames, store):
    Verifier(store).use_model(MORE / "calibrated.npz")
    assert_exactly_as_written(Verifier(store), MORE)


def test_reading_a_store_writes_nothing(old_frames, store, tmp_path, monkeypatch):
    connect = sqlite.connect

    def read_only(path):  # File permissions would not bind root.
        (connection := connect(path)).execute("PRAGMA query_only = ON")
        return connection

    monkeypatch.setattr(sqlite, "connect", read_only)
    store.chmod(0o400)
    assert_exactly_as_written(verifier := Verifier(store, V1 / "model.npz"))
    assert verifier.identify(LINDA[2]).ranking[0].speaker == "linda"
    assert verifier.explain("john", JOHN[2]).decision.score == pytest.approx(-0.136, abs=1e-3)
    assert len(verifier.export_speakers(tmp_path / "exported.npz")) == 2
    with pytest.raises(SpeakerError, match="did you mean 'linda'"):
        verifier.verify("Linda", LINDA[2])
    assert store.read_bytes() == (V1 / "store.db").read_bytes()


def test_the_first_write_migrates_the_whole_store(old_frames, store):
    watcher = Verifier(store)
    speakers, ranking = watcher.speakers(), watcher.identify(LINDA[2]).ranking
    Verifier(store).rename("john", "john")
    version, tables = version_and_tables(store)
    assert (version, "templates" in tables) == (FORMAT_VERSION, False)
    for verifier in (watcher, Verifier(store), Verifier(store, V1 / "model.npz")):
        assert_exactly_as_written(verifier)
        assert verifier.speakers() == speakers
        assert verifier.identify(LINDA[2]).ranking == ranking


def test_a_write_that_fails_or_is_interrupted_migrates_nothing(store, monkeypatch):
    with pytest.raises(SpeakerError):
        Verifier(store).remove("nobody")
    update, updated = Tables.update_speaker, []

    def only_once(tables, name):
        if updated:
            raise KeyboardInterrupt
        updated.append(update(tables, name))

    monkeypatch.setattr(Tables, "update_speaker", only_once)
    with pytest.raises(KeyboardInterrupt):
        Verifier(store).rename("john", "jack")
    assert store.read_bytes() == (V1 / "store.db").read_bytes()


@pytest.mark.parametrize("migrated", [False, True])
def test_an_export_imports_before_and_after_migration(old_frames, store, tmp_path, migrated):
    verifier = Verifier(store)
    if migrated:
        verifier.remove("john")
    verifier.export_speakers(tmp_path / "anew.npz")
    added = [len(each.added) for each in verifier.import_speakers(V1 / "speakers.npz")]
    assert sum(added) == 2 * migrated
    assert_exactly_as_written(verifier)
    assert not any(each.added for each in verifier.import_speakers(tmp_path / "anew.npz"))


def test_an_export_fits_no_other_model(classic):
    with pytest.raises(ModelError, match="another model"):
        Verifier(model=classic).import_speakers(V1 / "speakers.npz")


@pytest.mark.parametrize("state", ["as written", "migrated", "calibrated then", "calibrated now"])
def test_a_distorted_test_is_refused_with_the_way_forward(store, corpus, state):
    verifier = Verifier(store)
    if state == "migrated":
        verifier.remove("john")
    elif state == "calibrated then":
        verifier.use_model(MORE / "calibrated.npz")
    elif state == "calibrated now":
        verifier.use_model(sv_gmm.calibrate(corpus, verifier.model))
    with pytest.raises(UncoveredError, match=r"hum.*enrol again with a newer model"):
        verifier.verify("linda", (with_noise(voice("linda-3"), buzz(1, 60), 5), RATE))
