"""What a program that calls sv-gmm can rely on."""

import json
import re
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import soundfile

import sv_gmm
from sv_gmm import errors
from sv_gmm.cli import options
from sv_gmm.evaluation.plots import FORMATS, histogram_plot, render
from tests.speakers.voices import JOHN, LINDA, small_model

HOSTILE = "a\x1b[2J\x9b\a\u202eb"


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("verify linda silence.wav --json", "no_speech"),
        ("identify absent.wav --json", "audio"),
        ("speakers list nobody --json", "speaker"),
        ("identify silence.wav --json --store .", "store"),
        ("info absent.npz --json", "model"),
        ("evaluate absent --trials absent --json", "list"),
        ("verify linda silence.wav --json --far 2", "settings"),
        ("evaluate absent --json", "usage"),
    ],
)
def test_an_error_is_json_too(cli, store, line, kind):
    soundfile.write("silence.wav", np.zeros(16000), 16000)
    status, out, err = cli(line)
    message = err.removeprefix("sv-gmm: error: ").rstrip()
    assert (status, json.loads(out)) == (2, {"error": {"kind": kind, "message": message}})


def test_json_lists_each_bad_recording(cli, monkeypatch):
    def fail(_):
        raise errors.BadRecordingsError([errors.NoSpeechError("a"), errors.UncoveredError("b")])

    monkeypatch.setattr(sv_gmm.Model, "of", fail)
    error = json.loads(cli("compare a b --json").out)["error"]
    kinds = [each["kind"] for each in (error, *error["failures"])]
    assert kinds == ["bad_recordings", "no_speech", "uncovered"]


def test_a_name_is_not_an_option(cli, store):
    assert cli("verify -- --json", LINDA[2])[:2] == (2, "")


def test_every_error_is_exported_and_documented():
    page = (Path(__file__).parents[2] / "docs" / "verifying.md").read_text(encoding="utf-8")
    documented = {name: kind for kind, name in re.findall(r"\| `(\w+)` \| `(\w+Error)`", page)}
    names = [name for name in vars(errors) if name.endswith("Error")]
    assert {name: getattr(sv_gmm, name).kind for name in names} == documented


def test_bundled_names_the_bundled_model_everywhere(cli, store):
    small_model().save("bundled")
    for line, clips in {
        "verify linda": LINDA[2:],
        "identify": LINDA[2:],
        "compare": LINDA[:2],
        "features --vectors -o out": LINDA[2:],
    }.items():
        assert cli(f"{line} --model bundled", *clips) == cli(line, *clips)
    assert cli("speakers use-model bundled").status == 0
    assert cli("info bundled") == cli("info") != cli("info ./bundled")
    assert "another model" in cli("verify linda --model ./bundled", LINDA[2]).err


def test_control_characters_never_reach_the_terminal(cli, store):
    Path("key").write_text(f"m {HOSTILE} target\nm b nontarget\n", encoding="utf-8")
    for name in (HOSTILE, "other"):
        Path(name).write_text(f"m {HOSTILE} 1\nm b 0\n", encoding="utf-8")
    for words in (
        ("evaluate --trials key --no-intervals other", HOSTILE),
        ("speakers export -o", f"{HOSTILE}.npz"),
        ("features -o", f"{HOSTILE}.out", LINDA[0]),
        ("identify", HOSTILE),
    ):
        _, out, err = cli(*words)
        assert r"a\x1b[2J" in out + err
        assert (out + err).replace("\n", "").isprintable()


@pytest.mark.parametrize("format", FORMATS)
def test_a_name_in_any_script_plots_without_warnings(format, caplog):
    figure = histogram_plot(np.arange(4.0), np.arange(4) > 1, 1.5, title="话 नमस्ते שלום 🙂")
    with warnings.catch_warnings(action="error"):
        assert render(figure, format)
    assert not caplog.records


def test_wildcards_are_expanded_on_windows_alone(cli, monkeypatch):
    Path("[new]").mkdir()
    for clip in JOHN[:2]:
        shutil.copy(clip, "[new]")
    monkeypatch.setattr(options, "platform", "linux")
    assert cli("enroll * [new]/*.flac").status == 2
    monkeypatch.setattr(options, "platform", "win32")
    assert cli("enroll * [new]/*.flac").out.startswith("enrolled *: 2 recordings")
    assert "*.wav: no such file" in cli("enroll john *.wav").err
    Path("key").write_text("m a target\nm b nontarget\n")
    Path("1.scores").write_text("m a 1\nm b 0\n")
    assert cli("evaluate ?.scores --trials key").status == 0
