import numpy as np
import pytest

from sv_gmm import Model, SpeakerError, Verifier
from sv_gmm.model.bisection import bisect
from sv_gmm.speakers import learning
from tests.diarization.talks import CLIPS, TURN, joined
from tests.speakers.voices import JOHN, LINDA, STRANGER, small_model

MIXED = joined(LINDA[2], STRANGER[0])


@pytest.fixture(scope="module")
def verifier():
    with Verifier() as verifier:
        verifier.enroll("linda", LINDA[:2])
        yield verifier


@pytest.mark.parametrize(
    "audio", [MIXED, joined(*CLIPS, seconds=3), joined(LINDA[0], STRANGER[1], LINDA[2], seconds=3)]
)
def test_decisions_report_several_voices(verifier, audio):
    assert verifier.verify("linda", audio).several_voices
    assert verifier.identify(audio).several_voices
    assert verifier.compare(audio, LINDA[0]).several_voices


@pytest.mark.parametrize("audio", [*LINDA, *JOHN, *STRANGER, joined(*LINDA), joined(*JOHN)])
def test_one_voice_is_not_flagged(verifier, audio):
    assert not verifier.verify("linda", audio).several_voices


def test_a_weak_model_does_not_flag_one_voice():
    model = small_model()
    assert not any(model.has_several_voices(model.analyse(each)) for each in (*LINDA, *JOHN))


def test_the_parts_are_the_two_voices_and_most_single_voices_need_no_scoring():
    analyse = Model.bundled().analyse
    early = sorted(np.mean(part.times < TURN) for part in bisect(analyse(MIXED))[:2])
    assert early == pytest.approx([0, 1], abs=0.1)
    assert sum(bisect(analyse(each)) is None for each in (*LINDA, *JOHN)) > 3


def test_enrolment_refuses_several_voices_unless_forced(tmp_path):
    verifier = Verifier(tmp_path / "voices.db")
    with pytest.raises(SpeakerError, match="diarize"):
        verifier.enroll("linda", MIXED)
    assert not (tmp_path / "voices.db").exists()
    verifier.enroll("linda", LINDA[0])
    with pytest.raises(SpeakerError, match="more than one person"):
        verifier.enroll("linda", [LINDA[1], MIXED])
    assert len(verifier.enroll("linda", MIXED, force=True).recordings) == 2


def test_several_voices_are_never_learnt(monkeypatch):
    monkeypatch.setattr(learning, "_is_confident", lambda *_: True)
    verifier = Verifier(learn=True)
    verifier.enroll("linda", LINDA[:2])
    assert verifier.verify("linda", MIXED, threshold=-100)
    assert len(verifier.speaker("linda").recordings) == 2
    verifier.verify("linda", LINDA[2])
    assert len(verifier.speaker("linda").recordings) == 3


def test_the_local_score_shows_where_the_speaker_is(verifier):
    explanation = verifier.explain("linda", joined(STRANGER[0], LINDA[2], JOHN[0]))
    from_middle = np.abs(explanation.local_times - 1.5 * TURN)
    passes = explanation.local_scores > explanation.decision.threshold
    assert passes[from_middle < 1].mean() == 1
    assert passes[from_middle > 4.5].mean() == 0
    drawn = [line.get_ydata() for line in explanation.figure().axes[2].lines]
    assert any(np.array_equal(each, explanation.local_scores) for each in drawn)
