from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from sv_gmm import Cost, DataError, Model, SettingsError, SpeakerError, Verifier
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.speakers import learning, records
from sv_gmm.speakers.identification import open_set_thresholds
from tests.speakers.voices import JOHN, LINDA, STRANGER, piece, small_model


@pytest.fixture
def set_day(monkeypatch):
    def set_day(number):
        day = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(number)
        monkeypatch.setattr(records, "now", lambda: day)

    return set_day


def learnt(verifier, name="john"):
    return [each for each in verifier.speaker(name).recordings if each.learnt]


@pytest.mark.parametrize(("options", "guest"), [({}, 2), ({"cost": Cost(0.2)}, 8)])
def test_probabilities_follow_bayes_rule(verifier, options, guest):
    ranking = verifier.identify(piece(JOHN[2], 0, 1), **options).ranking
    ratios = np.exp([each.score for each in ranking])
    assert [each.probability for each in ranking] == pytest.approx(ratios / (guest + ratios.sum()))


def test_a_closed_set_always_names_someone(verifier):
    found = verifier.identify(STRANGER[0], closed=True)
    assert (found.speaker, found.far) == (found.ranking[0].speaker, 1)
    assert sum(each.probability for each in found.ranking) == pytest.approx(1)
    verifier.remove("john")
    assert verifier.identify(STRANGER[0], closed=True).speaker == "linda"
    with pytest.raises(SettingsError):
        verifier.identify(STRANGER[0], closed=True, far=0.1)


def test_nobody_may_still_have_a_likely_name(verifier):
    assert verifier.identify(JOHN[2], threshold=1000).likely == "john"
    assert verifier.identify(JOHN[2]).likely is verifier.identify(STRANGER[0]).likely is None


def test_uncalibrated_scores_give_no_probability():
    verifier = Verifier(model=small_model())
    verifier.enroll("john", JOHN[0])
    found = verifier.identify(JOHN[0], threshold=1000)
    assert (found.ranking[0].probability, found.likely) == (None, None)


def test_an_enrolment_says_what_would_help_most(set_day):
    verifier = Verifier()
    little = verifier.enroll("john", JOHN[0])
    assert (little.enough, "more speech" in little.advice) == (False, True)
    one_day = verifier.enroll("john", JOHN[1:])
    assert (one_day.enough, "another day" in one_day.advice) == (True, True)
    set_day(1)
    assert verifier.enroll("john", piece(JOHN[0], 1, 3)).advice is None
    rng = np.random.default_rng(0)
    clips = [piece(clip, 0, 6) for clip in LINDA]
    hissing = [(x + rng.normal(0, x.std() / 4, len(x)), rate) for x, rate in clips]
    noisy = verifier.enroll("linda", hissing, force=True)
    assert (noisy.enough, "noise" in noisy.advice) == (False, True)


def test_learning_is_off_by_default_and_can_be_undone(verifier, store, tmp_path):
    before, heard = verifier.verify("john", JOHN[2]), piece(JOHN[0], 1, 4)
    assert verifier.identify(heard).speaker == "john"
    assert not learnt(verifier)
    for _ in range(2):
        Verifier(store, learn=True).identify(heard)
    assert len(learnt(verifier)) == 1
    assert verifier.verify("john", JOHN[2]).score != before.score
    verifier.export_speakers(tmp_path / "all.npz")
    (copy := Verifier()).import_speakers(tmp_path / "all.npz")
    assert len(copy.unlearn("john")) == len(verifier.unlearn()) == 1
    assert verifier.verify("john", JOHN[2]) == copy.verify("john", JOHN[2]) == before


def test_an_explained_accept_is_learnt_as_a_verified_one_is(verifier, store):
    assert Verifier(store, learn=True).explain("john", piece(JOHN[0], 1, 4))
    assert len(learnt(verifier)) == 1


def test_learning_is_bounded(verifier, store, set_day, monkeypatch):
    monkeypatch.setattr(learning, "MOST_KEPT", 3)
    learner, counts = Verifier(store, learn=True), []
    for day in range(2):
        set_day(day)
        for take in range(learning.MOST_A_DAY + 1):
            assert learner.verify("john", piece(JOHN[day], 0.5 * take, 4 - 0.3 * take))
        counts.append(len(learnt(verifier)))
    assert counts == [learning.MOST_A_DAY, 3]
    assert [each.day[-1] for each in learnt(verifier)] == ["1", "2", "2"]


def test_a_lax_accept_teaches_nothing(verifier, store):
    learner = Verifier(store, learn=True)
    assert learner.verify("john", STRANGER[0], threshold=-1000)
    assert learner.identify(STRANGER[0], closed=True)
    assert verifier.unlearn() == []


def test_what_was_learnt_does_not_vouch_for_more(verifier, store, monkeypatch):
    learner = Verifier(store, learn=True)
    with monkeypatch.context() as slip:
        slip.setattr(learning, "_is_confident", lambda *_: True)
        learner.verify("john", STRANGER[0], threshold=-1000)
    assert learner.verify(
        "john", piece(STRANGER[0], 0.5, 4), threshold=learning.CONFIDENT.threshold
    )
    assert len(learnt(verifier)) == 1


def test_what_was_learnt_goes_with_an_enrolled_recording(verifier, store):
    Verifier(store, learn=True).identify(piece(JOHN[0], 1, 4))
    first, second, _ = verifier.speaker("john").recordings
    assert len(verifier.remove("john", recording=first.id)) == 2
    assert verifier.speaker("john").recordings == [second]


def test_rivals_raise_a_threshold_from_that_for_half_to_that_for_all():
    model, regimes = replace(Model.bundled(), provenance={}), np.zeros(6, int)
    apart, alike = [30.0, *[-30.0] * 5], [30.0, *[3.0] * 5]
    found = open_set_thresholds(model, np.array([apart, alike]), regimes, OperatingPoint(), 6)
    assert found[:, 0] == pytest.approx([model.threshold(n_speakers=n)[0] for n in (3, 6)])
    fixed = open_set_thresholds(model, np.array(alike), regimes, OperatingPoint(threshold=1), 6)
    assert set(fixed) == {1}


def test_the_guard_blames_the_minority_however_long_it_speaks():
    verifier, short = Verifier(), [piece(clip, 0.5, 3) for clip in LINDA]
    with pytest.raises(SpeakerError, match=r"john-1.flac: clearly not .* the other 3 recordings"):
        verifier.enroll("linda", [JOHN[0], *short])
    with pytest.raises(SpeakerError, match="neither is the majority"):
        verifier.enroll("linda", [JOHN[0], LINDA[0]])
    with pytest.raises(SpeakerError, match=r"^[^<]*john-1[^<]*stranger-1[^<]*$"):
        verifier.enroll("linda", [JOHN[0], STRANGER[0], *short])
    assert len(verifier.enroll("linda", short).added) == 3


def test_a_store_is_calibrated_on_its_own_people(verifier):
    with pytest.raises(DataError, match="at least 3"):
        verifier.calibrate()
    verifier.enroll("stranger", STRANGER[0])
    before = verifier.verify("john", JOHN[2])
    first = verifier.calibrate()
    after = verifier.verify("john", JOHN[2])
    assert after.score == pytest.approx(before.score, abs=1e-4)
    assert after.threshold <= before.threshold
    assert not any("true ones" in line for line in first.provenance["calibration"]["summary"])
    assert verifier.calibrate().to_bytes() == first.to_bytes()


def test_people_who_sound_alike_raise_the_thresholds():
    verifier = Verifier()
    for number, clip in enumerate(JOHN):
        verifier.enroll(f"john {number}", clip)
    assert verifier.identify(JOHN[0])
    before = verifier.identify(JOHN[0]).threshold
    verifier.calibrate()
    assert verifier.identify(JOHN[0]).threshold > before


def test_a_model_that_scores_frames_needs_recordings_to_calibrate():
    verifier = Verifier(model=small_model())
    for clip in (JOHN[0], LINDA[0], STRANGER[0]):
        verifier.enroll(clip.stem, clip)
    with pytest.raises(SettingsError, match="recordings themselves"):
        verifier.calibrate()
