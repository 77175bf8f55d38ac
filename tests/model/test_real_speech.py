"""The error rates that the model card rests on. The eval set is for reports alone."""

import pytest

import sv_gmm


def protocol(speech, name):
    lists = speech / "lists"
    return sv_gmm.read_protocol(lists / f"{name}.trials", lists / f"{name}.enroll", speech)


def test_the_classic_preset_beats_other_classic_systems(speech):
    background = sv_gmm.read_utterances(speech / "lists" / "background.list", speech)
    scores = sv_gmm.score(protocol(speech, "dev"), sv_gmm.train(background, preset="classic"))
    assert sv_gmm.evaluate(scores.values, scores.trials.labels()).eer <= 0.09


@pytest.mark.parametrize(("name", "most_rejected"), [("an4", 0.11), ("accent", 0.22)])
def test_the_bundled_threshold_holds_on_one_microphone(speech, name, most_rejected):
    scores = sv_gmm.score(protocol(speech, name), sv_gmm.Model.bundled())
    accepted, is_target = scores.accepted(), scores.trials.labels()
    assert accepted[~is_target].mean() <= 0.01
    assert 1 - accepted[is_target].mean() <= most_rejected
    assert sv_gmm.evaluate(scores.values, is_target).eer <= 0.03
