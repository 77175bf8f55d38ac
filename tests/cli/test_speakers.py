import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import soundfile

from sv_gmm import Cost, Model, SvGmmError, Verifier, __version__
from sv_gmm.cli import demo
from sv_gmm.cli.app import _COMMANDS
from tests.speakers.voices import JOHN, LINDA, STRANGER, recalibrated, small_model


@pytest.mark.parametrize(
    ("line", "clips", "status", "start"),
    [
        ("verify linda", [LINDA[2]], 0, "accept: linda"),
        ("verify linda", [JOHN[2]], 1, "reject: not linda"),
        ("verify linda --threshold -1000", [JOHN[2]], 0, "accept"),
        ("identify", [JOHN[2]], 0, "accept: john"),
        ("identify", [STRANGER[0]], 1, "reject: nobody"),
        ("compare", LINDA[:2], 0, "accept"),
        ("compare", [JOHN[0], LINDA[0]], 1, "reject"),
    ],
)
def test_the_status_is_the_decision(cli, store, line, clips, status, start):
    result = cli(line, *clips)
    assert (result.status, result.out[: len(start)], result.err) == (status, start, "")


def test_json_is_the_decision_that_python_gives(cli, store):
    verifier = Verifier(store)
    printed = cli("verify linda --json --prior 0.2 --false-accept-cost 3", LINDA[2]).out
    assert json.loads(printed) == asdict(verifier.verify("linda", LINDA[2], cost=Cost(0.2, 1, 3)))
    printed = cli("identify --json --far 0.001", STRANGER[0]).out
    assert json.loads(printed) == asdict(verifier.identify(STRANGER[0], far=0.001))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("verify nobody", "no speaker is named 'nobody'"),
        ("verify linda --far 2", "between 0 and 1"),
        ("verify linda --far nan", "between 0 and 1"),
        ("verify linda --far 0.1 --threshold 0", "only one"),
        ("verify linda --miss-cost 2", "need --prior"),
        ("verify linda --channel 1", "no channel 1"),
        ("verify linda --plot why.jpg", "png"),
        ("verify linda --store absent.db", "absent.db: there is no store"),
        ("verify linda --store .", "not a file"),
        ("verify linda --farr 0.1", "--farr"),
        ("verify", "AUDIO"),
        ("verfy linda", "verfy"),
        ("compare absent.wav", "absent.wav: no such file"),
        ("enroll john", "clearly not the same speaker as 'john'"),
        ("enroll new absent.wav", "absent.wav"),
        ("enroll new - -", "only once"),
        ("speakers import", "not an sv-gmm speaker file"),
        ("speakers export -o voices.db", "is a store"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(cli, store, line, cause):
    before = store.read_bytes()
    status, out, err = cli(line, LINDA[2])
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert [path.read_bytes() == before for path in Path().iterdir()] == [True]


def test_an_unexpected_error_is_no_decision(cli, store, monkeypatch):
    monkeypatch.setattr(Model, "score", lambda *_: 1 / 0)
    status, _, err = cli("verify linda", LINDA[2])
    assert (status, err.count("\n")) == (2, 1)
    assert "ZeroDivisionError" in err


def test_help_and_version(cli):
    assert cli("--version")[:2] == (0, f"sv-gmm {__version__}\n")
    listing = cli("--help").out
    for command in _COMMANDS:
        assert command in listing
        status, out, _ = cli(command, "--help")
        assert status == 0
        assert "Example" in out
    assert cli("verify --help", LINDA[2]).status == 2


def test_managing_speakers(cli, store):
    assert "added 1 recording to linda" in cli("enroll linda", LINDA[2]).out
    assert "counted once" in cli("enroll linda", LINDA[2]).out
    status, out, err = cli("enroll new --skip-bad absent.wav", STRANGER[0])
    assert (status, out[:12]) == (0, "enrolled new")
    assert "left out absent.wav" in err
    last = json.loads(cli("speakers list linda --json").out)[0]["recordings"][-1]
    assert last["source"] == "linda-3.flac"
    for line in (
        f"speakers remove linda --recording {last['id']}",
        "speakers remove new",
        "speakers rename john jack",
        "speakers export -o all.npz",
        "speakers import all.npz --store copy.db",
    ):
        assert cli(line).status == 0
    lines = cli("speakers list --store copy.db").out.splitlines()
    assert [line.split(",")[0] for line in lines] == ["jack: 2 recordings", "linda: 2 recordings"]


def test_another_model_is_never_ignored(cli, store):
    small_model().save("small.npz")
    recalibrated(Model.bundled(), far=0.001).save("strict.npz")
    assert "another model" in cli("enroll linda --model small.npz", LINDA[2]).err
    assert "use-model" in cli("verify linda --model strict.npz", LINDA[2]).err
    assert cli("speakers use-model strict.npz").status == 0
    assert json.loads(cli("verify linda --json --model strict.npz", LINDA[2]).out)["far"] == 0.001


def test_a_channel_can_be_picked(cli, store):
    linda, john = (soundfile.read(clips[2], frames=64_000)[0] for clips in (LINDA, JOHN))
    soundfile.write("call.wav", np.column_stack([linda, john]), 16000)
    found = [json.loads(cli(f"identify call.wav --json --channel {side}").out) for side in (0, 1)]
    assert [each["speaker"] for each in found] == ["linda", "john"]


def test_the_demo_fails_if_a_decision_is_wrong(cli, monkeypatch):
    monkeypatch.setattr(demo, "_STEPS", [demo._STEPS[0], ("verify linda john-1.flac", 0)])
    assert cli("demo").status == 2
    assert not list(Path().iterdir())


def test_audio_as_users_bring_it(cli, audio_formats):
    folder = audio_formats / "speech"
    assert cli("enroll reader", folder / "enrol.flac").status == 0
    verifier = Verifier("voices.db")
    reference = verifier.verify("reader", folder / "reference.wav")
    for path in sorted(audio_formats.glob("*/*")):
        status, out, err = cli("verify reader --json", path)
        is_bad = path.name.startswith(("refuse", "whole-header-stopped"))
        if is_bad or (path.parent != folder and status == 2):
            assert (status, err.count("\n")) == (2, 1), path
            assert path.name in err
            with pytest.raises(SvGmmError) as refusal:
                verifier.verify("reader", path)
            assert json.loads(out)["error"]["kind"] == refusal.value.kind
            continue
        decision = verifier.verify("reader", path)
        assert (json.loads(out), err) == (asdict(decision), ""), path
        if path.parent != folder:  # Other projects' test sounds.
            assert status == 1, path
            continue
        assert status == 0, path
        assert decision.telephone_band == path.name.startswith("narrow"), path
        if path.name.startswith("same"):
            margin = reference.score - reference.threshold
            assert decision.score == pytest.approx(reference.score, abs=0.1 * margin), path
