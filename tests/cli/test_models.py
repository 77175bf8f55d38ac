import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sv_gmm import FrontEnd, Model, Verifier, read_protocol, score
from sv_gmm.cli.features import output_names
from tests.speakers.voices import JOHN, LINDA, small_model, write_corpus


@pytest.fixture
def lists(tmp_path):
    write_corpus(tmp_path / "corpus")
    Path("linear.toml").write_text('[front_end]\nscale = "linear"\n')
    names = ("linda", "john")
    Path("enroll").write_text("".join(f"{name} corpus/{name}/{name}-1.flac\n" for name in names))
    Path("trials").write_text(
        "".join(
            f"{model} corpus/{test}/{test}-3.flac {'target' if model == test else 'nontarget'}\n"
            for model in names
            for test in names
        )
    )


def test_train_score_and_evaluate(cli, lists):
    line = "train corpus --preset classic --components 8 --config linear.toml --threads 1 -o m.npz"
    assert cli(line).status == 0
    assert cli("score --enroll enroll --trials trials --model m.npz -o scores").status == 0
    written = [float(line.split()[2]) for line in Path("scores").read_text().splitlines()]
    expected = score(read_protocol("trials", "enroll"), small_model()).values
    assert written == pytest.approx(expected, abs=1e-3)
    assert "eer" in json.loads(cli("evaluate scores --trials trials --json").out)


def test_decisions_and_bad_files(cli, lists):
    with Path("trials").open("a") as trials:
        trials.write("john a.wav target\nlinda b.wav target\n")
    line = "score --enroll enroll --trials trials -o scores --decisions"
    status, _, err = cli(line)
    assert (status, err.count("error"), Path("scores").exists()) == (2, 2, False)
    assert "2 of 6 trials have no score" in cli(line, "--skip-bad").err
    between = np.median(np.loadtxt("scores", usecols=2))
    cli(line, "--skip-bad", "--threshold", between)
    assert Path("scores").read_text().split()[3::4] == ["accept", "reject", "reject", "accept"]


def test_calibrate_switches_a_store(cli, lists, store):
    status, out, _ = cli("calibrate corpus --far 0.02 -o own.npz --store voices.db")
    assert status == 0
    assert Model.load("own.npz").provenance["calibration"]["summary"][0] in out
    assert Verifier(store, "own.npz").verify("linda", LINDA[2]).far == 0.02


def test_calibrating_a_store_again_changes_nothing(cli, lists, store):
    for name in ("first.npz", "second.npz", "third.npz"):
        assert cli("calibrate corpus --store voices.db -o", name).status == 0
        assert Path(name).read_bytes() == Path("first.npz").read_bytes()
    assert Verifier(store).model.to_bytes() == Path("first.npz").read_bytes()


def test_skip_bad_keeps_a_speaker_with_one_bad_enrolment_file(cli, lists):
    line = "score --enroll enroll --trials trials --skip-bad -o"
    assert cli(line, "whole").status == 0
    with Path("enroll").open("a") as enrolments:
        enrolments.write("john gone.wav\n")
    assert "gone.wav" in cli(line, "rest").err
    assert Path("rest").read_text() == Path("whole").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train corpus -o corpus", "is a folder"),
        ("train corpus -o corpus/john/john-1.flac", "is an input"),
        ("train corpus -o trials/model.npz", "cannot be written"),
        ("train corpus --config linear.toml -o ./linear.toml", "is an input"),
        ("train --list enroll -o enroll", "is an input"),
        ("train corpus -o voices.db", "is a store"),
        ("train corpus --list enroll -o m.npz", "either"),
        ("train -o m.npz", "either"),
        ("calibrate corpus -o m.npz --store absent.db", "no store"),
        ("score --enroll enroll --trials trials -o trials", "is an input"),
        ("score --enroll enroll --trials trials -o s --far 0.1", "--decisions"),
        ("evaluate trials --trials trials --report voices.db", "is a store"),
        ("features corpus -o trials", "cannot be written"),
        ("info trials", "trials: cannot be decoded"),
    ],
)
def test_refusals_come_before_any_writing(cli, lists, store, line, cause):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    status, _, err = cli(line)
    assert (status, err.count("\n"), contents() == before) == (2, 1, True)
    assert cause in err


def test_features_mirror_the_folders(cli, lists):
    shutil.copy(JOHN[0], "corpus/linda/linda-1.wav")
    assert cli("features corpus corpus/john/john-1.flac -o out").status == 0
    assert len(list(Path("out").rglob("*.npy"))) == 9
    for name, clip in {"john/john-2": JOHN[1], "linda/linda-1.wav": JOHN[0]}.items():
        np.testing.assert_allclose(np.load(f"out/{name}.npy"), FrontEnd().extract(clip), atol=1e-4)


def test_features_of_a_model_or_settings(cli, lists):
    model = Model.bundled()
    small_model().save("small.npz")
    for option, expected in {
        "--vectors": model.vector(model.analyse(JOHN[0])),
        "--model small.npz": FrontEnd(scale="linear", n_filters=64).extract(JOHN[0]),
        "--config linear.toml": FrontEnd(scale="linear").extract(JOHN[0]),
    }.items():
        assert cli(f"features {option} -o out", JOHN[0]).status == 0
        np.testing.assert_allclose(np.load("out/john-1.npy"), expected, atol=1e-4)


@given(st.lists(st.from_regex(r"/r/[aA](\.wav|\.WAV|\.au|_){0,3}", fullmatch=True), unique=True))
def test_feature_files_never_collide(paths):
    assert len({name.casefold() for name in output_names(paths, "/r")}) == len(paths)


def test_info(cli, store):
    small_model().save("model")
    facts = [json.loads(cli("info --json", each).out) for each in ("model", store, JOHN[0])]
    assert [each["kind"] for each in facts] == ["model", "store", "audio"]
    assert facts[0]["statistics_key"] == small_model().statistics_key
    assert facts[1]["recordings"] == 4
    assert facts[2]["speech_seconds"] == Model.bundled().analyse(JOHN[0]).speech_seconds
    assert "speakers: 2" in cli("info", store).out
