from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sv_gmm import Config
from sv_gmm.errors import SettingsError
from sv_gmm.model.config import PRESETS
from sv_gmm.settings import from_table


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_are_39_mel_dimensions_and_survive_a_table(preset):
    config = Config.of(preset=preset)
    front_ends = {(each.front_end.dimension, each.front_end.scale) for each in config.subsystems}
    assert front_ends == {(39, "mel")}
    assert from_table(Config, asdict(config)) == config


def test_shared_tables_reach_every_subsystem_and_options_beat_the_file(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_text('[background]\nn_components = 7\nstart = "kmeans"\n[backend]\nkind = "isv"\n')
    config = Config.of(path, background={"n_components": 9})
    found = {
        (s.background.n_components, s.background.start, s.backend.kind) for s in config.subsystems
    }
    assert found == {(9, "kmeans", "isv")}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"backgrond": {}}, "did you mean background"),
        ({"backend": {"relevence": 4}}, "backend.relevence; did you mean relevance"),
        ({"backend": {"kind": "i-vector"}}, "did you mean ivector"),
        ({"preset": "Classic"}, "did you mean classic"),
        ({"background": {"n_components": "64"}}, "must be a whole number"),
        ({"background": {"n_components": 10**6}}, "from 1 to 8192"),
        ({"calibration": {"far": float("nan")}}, "must be a number"),
        ({"augmentation": {"speeds": 1.1}}, "must be a list"),
        ({"augmentation": {"conditions": {"decay_seconds": [-1, 0]}}}, "decay_seconds"),
        ({"subsystems": [{}, {"front_end": {"sample_rate": 8000}}]}, "share one sample rate"),
    ],
)
def test_a_wrong_setting_is_named(table, message):
    with pytest.raises(SettingsError, match=message):
        Config.of(table)


KEYS = st.sampled_from(
    ["preset", "subsystems", "backend", "kind", "front_end", "augmentation", "speeds", "seed"]
)
LEAVES = st.sampled_from([0, -1, 1.5, True, "llr", "classic", ""])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_table_is_accepted_whole_or_refused_clearly(table):
    try:
        config = Config.of(table)
    except SettingsError:
        return
    assert from_table(Config, asdict(config)) == config


def test_the_noise_folder_of_a_file_starts_at_that_file(tmp_path):
    (path := tmp_path / "settings.toml").write_text('augmentation.noise_folder = "noises"')
    assert Config.of(path).augmentation.noise_folder == str(tmp_path / "noises")


def test_a_shared_setting_reaches_the_back_ends_that_have_it():
    backends = [each.backend for each in Config.of(backend={"whiten": False, "size": 9}).subsystems]
    assert [each.whiten for each in backends if each.kind == "supervector"] == [False] * 3
    assert [each.size for each in backends if each.kind == "embedding"] == [9] * 2
    with pytest.raises(SettingsError, match="did you mean whiten"):
        Config.of(backend={"whitten": False})
