"""The error rates that the model card rests on. The eval set is for reports alone."""

import numpy as np
import pytest

import sv_gmm
from sv_gmm import Model, NoSpeechError, UncoveredError
from sv_gmm.failures import attempt
from sv_gmm.frontend.quality import ADVICE


def protocol(speech, name):
    lists = speech / "lists"
    return sv_gmm.read_protocol(lists / f"{name}.trials", lists / f"{name}.enroll", speech)


def test_the_classic_preset_beats_other_classic_systems(speech):
    background = sv_gmm.read_utterances(speech / "lists" / "background.list", speech)
    scores = sv_gmm.score(protocol(speech, "dev"), sv_gmm.train(background, preset="classic"))
    assert sv_gmm.evaluate(scores.values, scores.trials.labels()).eer <= 0.09


@pytest.mark.parametrize("name", ["accent", "phrase"])
def test_the_bundled_threshold_holds_on_one_microphone(speech, name):
    """The bundled model was calibrated on these sets, so this guards against decay alone."""
    scores = sv_gmm.score(protocol(speech, name), Model.bundled())
    accepted, is_target = scores.accepted(), scores.trials.labels()
    assert accepted[~is_target].mean() <= 0.02
    assert 1 - accepted[is_target].mean() <= 0.08
    assert sv_gmm.evaluate(scores.values, is_target).eer <= 0.03


@pytest.fixture
def compare(audio_formats):
    def both(*names):
        return Model.bundled().compare(*(next(audio_formats.glob(f"pairs/{e}.*")) for e in names))

    return both


@pytest.mark.parametrize(
    ("test", "accepted"), [("clean-b", False), ("clean-a-later", True), ("hiss-a-later", True)]
)
def test_a_reader_is_known_on_another_day_and_through_hiss(compare, test, accepted):
    assert compare("clean-a", test).accepted == accepted


@pytest.mark.parametrize("kind", ["music", "hum", "denoised", "thin", "codec"])
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_shared_distortion_does_not_make_two_readers_one(compare, kind, order):
    outcome = attempt(lambda names: compare(*names), [f"{kind}-{each}" for each in order])
    if isinstance(outcome, UncoveredError):
        assert ADVICE[{"denoised": "denoiser"}.get(kind, kind)].cause in str(outcome)
    else:
        assert outcome.accepted is False


def test_music_alone_is_nobody(compare):
    with pytest.raises(NoSpeechError, match="music-alone"):
        compare("music-a", "music-alone")


def test_the_bundled_embedding_is_compact_and_knows_a_reader(audio_formats):
    paths = [audio_formats / "pairs" / f"clean-{each}.flac" for each in ("a", "a-later", "b")]
    first, later, other = map(Model.bundled().embed, paths)
    assert (first.dtype, len(first) <= 512) == (np.float32, True)
    assert first @ first == pytest.approx(1)
    assert first @ later > first @ other
