import json
import subprocess
import sys
from pathlib import Path

import pytest

from recipes.an4 import run as an4
from recipes.folder import run as folder
from recipes.librispeech import run as librispeech
from recipes.voxceleb1 import run as voxceleb1
from sv_gmm.corpus.lists import read_protocol, read_utterances
from sv_gmm.experiment.data import Library
from sv_gmm.experiment.plan import read_plan
from tests.experiment.voices import record, write_corpus


def system_of(recipe, corpus, work):
    """What the recipe's settings say, once its lists are written."""
    recipe.prepare(corpus, work)
    settings = Path(recipe.__file__).with_name("experiment.toml")
    (system,) = read_plan(settings, {"directory": work}).systems
    return system


def speech_of(recipe, corpus, work):
    system = system_of(recipe, corpus, work)
    return Library(work, None).speech(system.train, system.tests, system.split, trains=True)


def by_audio(protocol):
    tests = {name: audio.path.resolve() for name, audio in protocol.tests.items()}
    models = {name: [a.path.resolve() for a in own] for name, own in protocol.enrolments.items()}
    trials = zip(protocol.trials.pairs(), protocol.trials.is_target, strict=True)
    return models, {(model, tests[test], label) for (model, test), label in trials}


def test_librispeech_gives_the_published_lists(speech, tmp_path):
    system = system_of(librispeech, speech / "librispeech", tmp_path)
    assert list(system.tests) == ["dev", "eval"]
    for name, lists in system.tests.items():
        stem = speech / "lists" / name
        published = read_protocol(f"{stem}.trials", f"{stem}.enroll", speech)
        assert by_audio(read_protocol(lists.trials, lists.enroll)) == by_audio(published)
    assert all("train-clean-100" in each.id for each in read_utterances(system.train.list))


def test_an4_is_halved(speech, tmp_path):
    system = system_of(an4, speech / "an4", tmp_path)
    trained = {each.speaker for each in read_utterances(system.train.list)}
    tested = read_protocol(system.tests["an4"].trials, system.tests["an4"].enroll).enrolments
    assert len(trained) == len(tested) == 42
    assert not trained & tested.keys()


def test_a_folder_is_split_by_speaker(tmp_path):
    training, tests = speech_of(folder, write_corpus(tmp_path / "my voices"), tmp_path / "work")
    trained = {each.speaker for each in training.utterances}
    assert len(trained) == 6
    assert len(trained | tests["held-out"].protocol.enrolments.keys()) == 9


def command(recipe, *arguments):
    return subprocess.run([sys.executable, recipe.__file__, *arguments], capture_output=True)


def test_voxceleb1_runs_on_its_layout_by_one_command(tmp_path):
    clips = {
        f"id1000{speaker}/-video_{take // 2}/0000{take % 2 + 1}.wav": (speaker, take)
        for speaker in range(9)
        for take in range(4)
    }
    for name, (speaker, take) in clips.items():
        record(tmp_path / "vox/wav" / name, speaker, take)
    firsts = {name: own for name, (own, take) in clips.items() if own > 5 and take == 0}
    seconds = {name: own for name, (own, take) in clips.items() if own > 5 and take > 1}
    rows = [f"{firsts[a] == seconds[b]:d} {a} {b}\n" for a in firsts for b in seconds]
    (tmp_path / "vox/veri_test2.txt").write_text("".join(rows))

    options = ["--work", tmp_path / "work", "--set", "background.n_components=8", "--json"]
    done = command(voxceleb1, tmp_path / "vox", *options)
    assert done.returncode == 0, done.stderr
    (result,) = json.loads(done.stdout)["results"]
    assert (result["targets"], result["nontargets"]) == (6, 12)
    assert result["eer"] < 0.4
    assert "<img" in (tmp_path / "work/results/vox1-o/report.html").read_text()
    assert len(read_utterances(tmp_path / "work/train.list")) == 24


@pytest.mark.parametrize("recipe", [folder, librispeech])
def test_a_wrong_folder_gives_one_line(recipe, tmp_path):
    done = command(recipe, tmp_path / "absent", "--work", tmp_path)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"no such folder" in done.stderr
