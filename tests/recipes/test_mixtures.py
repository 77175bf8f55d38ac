import re

import numpy as np
import pytest
from matplotlib.image import imread

from recipes.mixtures import anomalies, background, clustering


def run(recipe, tmp_path, capsys, *arguments):
    """What the recipe printed, once it has drawn something."""
    recipe.main([*arguments, "--picture", str(tmp_path / "picture.png")])
    assert imread(tmp_path / "picture.png")[..., :3].std() > 0.05
    return capsys.readouterr().out


def figures(label, output):
    return [float(figure) for figure in re.findall(rf"{label} ([\d.]+)", output)]


@pytest.fixture
def words():
    pytest.importorskip("hmmlearn")
    from recipes.mixtures import words

    return words


def test_clustering_recovers_the_species(tmp_path, capsys):
    output = run(clustering, tmp_path, capsys)
    assert "BIC's choice: 2 full components" in output
    assert figures("Rand index", output)[1] > 0.85


def test_a_mixture_finds_more_anomalies_than_one_gaussian(tmp_path, capsys):
    output = run(anomalies, tmp_path, capsys)
    single, mixture = figures("ROC area", output)
    assert 0.75 < single < 0.95 < mixture
    assert figures("digits and", output) == pytest.approx([5, 5], abs=2.5)


def test_background_subtraction_finds_the_object(tmp_path, capsys):
    single, mixture = figures("F1", run(background, tmp_path, capsys))
    assert mixture > max(single, 0.85)


def test_only_states_can_hear_order(words):
    rng = np.random.default_rng(0)
    rising = np.linspace(-2, 2, 30)[:, None] + rng.normal(0, 0.3, (20, 30, 1))
    clips = [
        words.Clip(word, str(speaker), frames)
        for speaker, clip in enumerate(rising)
        for word, frames in (("rise", clip), ("fall", clip[::-1]))
    ]
    truth = np.array([clip.word for clip in clips])
    assert np.mean(truth == words.recognise(clips, 3, 1, folds=2)) == 1
    assert np.mean(truth == words.recognise(clips, 1, 3, folds=2)) < 0.8


def test_one_state_is_a_plain_mixture(words):
    clips = list(np.random.default_rng(0).normal(size=(4, 25, 3)))
    model = words.WordModel(1, 2).train(clips)
    assert model.score(clips[0]) == pytest.approx(model.states_[0].score_samples(clips[0]).sum())


def test_an_empty_folder_of_words_is_named(words, tmp_path, capsys):
    with pytest.raises(SystemExit):
        words.main([str(tmp_path)])
    assert f"{tmp_path}: needs WORD/SPEAKER" in capsys.readouterr().err


def test_words_of_unseen_speakers_are_recognised(words, speech, tmp_path, capsys):
    for word in ("yes", "stop", "down"):
        (tmp_path / word).symlink_to(speech / "words" / word)
    output = run(words, tmp_path, capsys, str(tmp_path), "--per-word", "15")
    mixture, chain = figures("Gaussians:", output)
    assert min(mixture, chain) > 80
