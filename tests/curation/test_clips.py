import shutil

import numpy as np
import pytest
import soundfile

from sv_gmm import AudioError, Model, SettingsError
from sv_gmm.curation import clips as module
from sv_gmm.curation.clips import Clips
from tests.speakers.voices import JOHN, LINDA, small_model

PATHS = [*LINDA[:2], JOHN[0]]


@pytest.mark.parametrize("most_held", [2, 3])
def test_scores_are_those_of_compare_whether_held_or_read_again(most_held, monkeypatch):
    monkeypatch.setattr(module, "MOST_HELD", most_held)
    model = Model.bundled()
    clips, _ = Clips.read(model, PATHS)
    for pair in ([0, 1], [2, 1]):
        first, second = (PATHS[row] for row in pair)
        both = model.compare(first, second).score, model.compare(second, first).score
        assert clips.scores(np.array(pair))[0, 1] == pytest.approx(np.mean(both), abs=0.01)
        assert len(clips._held) == most_held


def test_a_file_that_goes_missing_midway_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MOST_HELD", 1)
    copy = shutil.copyfile(JOHN[0], tmp_path / "gone.flac")
    clips, _ = Clips.read(Model.bundled(), [LINDA[0], copy])
    copy.unlink()
    with pytest.raises(AudioError, match=r"gone\.flac.*when the work began"):
        clips.scores(np.arange(2))


def test_a_long_clip_is_judged_by_its_opening(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "HEARD_SECONDS", 2)
    sounds = [soundfile.read(path)[0] for path in (LINDA[0], *JOHN[1:])]
    soundfile.write(long := tmp_path / "long.wav", np.concatenate(sounds), 16_000)
    clips, _ = Clips.read(Model.bundled(), [long, LINDA[1], JOHN[0]])
    _, linda, john = clips.scores(np.arange(3))[0]
    assert linda > john


def test_a_model_without_an_embedding_is_refused_before_any_file_is_read(tmp_path):
    with pytest.raises(SettingsError, match="compact embedding"):
        Clips.read(small_model(), [tmp_path / "missing.wav"])
