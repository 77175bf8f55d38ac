import re

import pytest

from sv_gmm.errors import SettingsError
from sv_gmm.experiment.plan import parse_change, read_plan

BASE = 'preset = "classic"\ntrain.folders = "corpus"\n'


@pytest.fixture
def plan(tmp_path):
    def plan(text, changes=None):
        (tmp_path / "home").mkdir(exist_ok=True)
        (tmp_path / "home/trial.toml").write_text(BASE + text, encoding="utf-8")
        return read_plan(tmp_path / "home/trial.toml", changes)

    return plan


def test_paths_start_at_the_file_but_overrides_where_they_are_typed(plan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = plan("[tests.dev]\ntrials = 'lists\\dev'", {"tests.dev.root": "audio"})
    (system,) = made.systems
    assert system.train.folders == (str(tmp_path / "home/corpus"),)
    assert system.tests["dev"].trials == str(tmp_path / "home/lists/dev")
    assert system.tests["dev"].root == str(tmp_path / "audio")
    assert made.cache == tmp_path / "home/trial-results/cache"
    assert plan("", {"directory": "work"}).output == tmp_path / "work/trial-results"


@pytest.mark.parametrize("key", ["noise_folder", "music_folder"])
def test_folders_of_sounds_start_at_the_file(plan, tmp_path, key):
    (system,) = plan(f"augmentation.{key} = 'sounds'").systems
    assert getattr(system.recipe.augmentation, key) == str(tmp_path / "home/sounds")


@pytest.mark.parametrize("key", ["backend.relevance", '"backend.relevance"'])
def test_a_sweep_is_every_combination(plan, key):
    systems = plan(f"[sweep]\n{key} = [4, 8]\nseed = [1, 2]").systems
    found = [(each.recipe.subsystems[0].backend.relevance, each.recipe.seed) for each in systems]
    assert found == [(4, 1), (4, 2), (8, 1), (8, 2)]
    assert systems[1].name == "backend.relevance=4, seed=2"


def test_an_override_replaces_a_sweep(plan):
    (system,) = plan("[sweep]\nseed = [1, 2]", {"seed": 5}).systems
    assert system.recipe.seed == 5


def test_sweeping_the_kind_keeps_the_other_settings(plan):
    systems = plan("backend.relevance = 3\nsweep.backend.kind = ['llr', 'llr']").systems
    assert [each.recipe.subsystems[0].backend.relevance for each in systems] == [3]


def test_a_number_picks_a_subsystem(plan):
    text = "[[subsystems]]\n[[subsystems]]\n"
    (system,) = plan(text, {"subsystems.1.background.n_components": 7}).systems
    assert [each.background.n_components == 7 for each in system.recipe.subsystems] == [False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[swep]", "did you mean sweep?"),
        ("backend.relevence = 3", "did you mean relevance?"),
        ("sweep.backgrund.n_components = [2]", "did you mean background?"),
        ("tests.dev.enrol = 'a'", "did you mean enroll?"),
        ("evaluation.cost = 'sre8'", "did you mean sre08?"),
        ("sweep.seed = 3", "must be a list"),
        ("sweep.seed = [1, -1]", "seed must be at least 0"),
        ("split.seed = -1", "seed must be at least 0"),
        ("sweep.output = ['a']", "cannot be swept"),
        (f"sweep.seed = {[*range(101)]}", "over the limit"),
        ("sweep.preset.x = [1]", "preset is not a table"),
        ("tests.trials = 'a'", "[tests.NAME]"),
        ("tests.'../up'.trials = 'a'", "must be letters"),
        ("train.list = 'a'", "either folders or a list"),
        ('tests.dev.trials = "lists\\test"', "write it with /"),
        ("output = '.'\ntests.dev.trials = 'dev/key.txt'", "could be overwritten"),
        ("title =\N{NO-BREAK SPACE}3", "'title =\\xa0"),
        ("title = 3", "title must be text"),
    ],
)
def test_mistakes_are_named(plan, text, message):
    with pytest.raises(SettingsError, match=f"trial.toml: .*{re.escape(message)}"):
        plan(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [("a=4", 4), ("a = [1, 2.5]", [1, 2.5]), ("a=mean-variance", "mean-variance"), ("root=1", "1")],
)
def test_overrides_need_no_quotes(text, value):
    assert parse_change(text)[1] == value
