from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
import soxr

from sv_gmm import (
    DataError,
    Model,
    NoSpeechError,
    SettingsError,
    StoreError,
    UncoveredError,
    Verifier,
    diarize,
)
from sv_gmm.corpus.rttm import Turn, write_rttm
from sv_gmm.diarization import clustering, pipeline
from sv_gmm.diarization.resegmentation import viterbi
from sv_gmm.frontend.augment import telephone
from tests.diarization.talks import CLIPS, RATE, TURN, joined, speakers_at
from tests.speakers.voices import JOHN, LINDA, STRANGER, piece, small_model

ANONYMOUS = [f"speaker-{number}" for number in (1, 2, 3, 1, 3, 2)]


@pytest.fixture
def store(tmp_path):
    with Verifier(path := tmp_path / "voices.db") as verifier:
        verifier.enroll("linda", LINDA[2])
        verifier.enroll("john", JOHN[2])
    return path


def test_three_voices_are_found_with_their_turns():
    found = diarize(joined(*CLIPS))
    assert [turn.speaker for turn in found] == ANONYMOUS
    np.testing.assert_allclose([turn.start for turn in found], TURN * np.arange(6), atol=0.6)
    assert all(one.start < one.end <= other.start for one, other in pairwise(found))
    assert [each.seconds for each in found.speakers] == pytest.approx([2 * TURN] * 3, abs=1.2)


def test_a_telephone_call():
    line = soxr.resample(telephone(*joined(*CLIPS)), RATE, 8000)
    assert speakers_at(diarize((line, 8000)), 6) == ANONYMOUS


@pytest.mark.parametrize("audio", [joined(*LINDA), joined(*JOHN), piece(JOHN[0], 1, 0.5)])
def test_one_speaker_is_one(audio):
    assert {turn.speaker for turn in diarize(audio)} == {"speaker-1"}


@pytest.mark.parametrize("count", [1, 2, 3, 5, 20])
def test_a_given_number_is_kept(count):
    assert len(diarize(joined(*CLIPS), speakers=count).speakers) == count


@pytest.mark.parametrize("count", [None, 3])
def test_a_long_talk_is_not_sorted_by_what_was_said(count, monkeypatch):
    monkeypatch.setattr(clustering, "_PART_SECONDS", 35)
    monkeypatch.setattr(clustering, "_MOST_PARTS", 3)
    assert speakers_at(diarize(joined(*CLIPS * 5), speakers=count), 30) == ANONYMOUS * 5


def test_a_long_pause_is_nobodys():
    said, _ = joined(LINDA[0])
    first, second = diarize((np.concatenate([said, np.zeros(3 * RATE), said]), RATE))
    assert first.speaker == second.speaker
    assert second.start - first.end > 2.8


def test_a_call_with_a_channel_each_loses_nobody():
    samples, _ = joined(LINDA[0], JOHN[0], LINDA[1], JOHN[1])
    is_left = np.arange(len(samples)) // int(TURN * RATE) % 2 == 0
    hiss = np.random.default_rng(0).normal(0, 0.5, len(samples))
    call = np.column_stack([samples * is_left, samples * ~is_left, hiss]), RATE
    assert speakers_at(diarize(call), 4) == ["speaker-1", "speaker-2"] * 2
    assert len(diarize(call, channel=1).speakers) == 1


def test_channels_in_antiphase_do_not_cancel():
    samples, _ = joined(*CLIPS[:2])
    assert speakers_at(diarize((np.column_stack([samples, -samples]), RATE)), 2) == ANONYMOUS[:2]


def test_the_enrolled_are_named_and_a_stranger_is_not(store):
    found = diarize(joined(*CLIPS), store=store)
    assert speakers_at(found, 6) == ["linda", "john", "speaker-1", "linda", "speaker-1", "john"]
    assert found.far == 0.01
    assert [each.enrolled for each in found.speakers] == [True, True, False]
    assert all(each.enrolled == (each.score >= each.threshold) for each in found.speakers)
    strict = diarize(joined(*CLIPS), store=store, far=1e-14)
    assert strict.speakers[0].threshold > found.speakers[0].threshold


def test_a_stranger_is_not_called_what_someone_enrolled_is(store):
    Verifier(store).rename("john", "speaker-1")
    found = diarize(joined(LINDA[0], STRANGER[0]), store=store)
    assert speakers_at(found, 2) == ["linda", "speaker-2"]


def test_a_name_goes_to_two_voices_only_if_their_number_is_open(store, monkeypatch):
    def in_two(model, features, count):
        return (features.times > TURN).astype(int)

    monkeypatch.setattr(pipeline, "find_speakers", in_two)
    talk = joined(LINDA[2], LINDA[2])
    assert [each.name for each in diarize(talk, store=store).speakers] == ["linda"]
    told = diarize(talk, store=store, speakers=2)
    assert {each.name for each in told.speakers} == {"linda", "speaker-1"}


def test_a_model_that_scores_frames_can_be_used():
    found = diarize(joined(LINDA[0], JOHN[0], LINDA[1], JOHN[1]), model=small_model(), speakers=2)
    assert speakers_at(found, 4) == ["speaker-1", "speaker-2"] * 2


def test_uncovered_audio_is_not_counted():
    model = Model.bundled()
    calibrator = replace(model.calibrator, covered=model.calibrator.covered - 10)
    with pytest.raises(UncoveredError):
        diarize(LINDA[0], model=replace(model, calibrator=calibrator))


@pytest.mark.parametrize(
    ("audio", "settings", "error"),
    [
        ((np.zeros(RATE), RATE), {}, NoSpeechError),
        (LINDA[0], {"speakers": 0}, SettingsError),
        (LINDA[0], {"speakers": 2.5}, SettingsError),
        (LINDA[0], {"speakers": 50}, DataError),
        (LINDA[0], {"far": 0.1}, SettingsError),
        (LINDA[0], {"store": "missing.db"}, StoreError),
    ],
)
def test_refusals(audio, settings, error):
    with pytest.raises(error):
        diarize(audio, **settings)


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    likelihoods, costs = rng.normal(size=(6, 3)), rng.uniform(0, 1.5, 6)

    def total(path):
        return likelihoods[np.arange(6), path].sum() - costs[1:] @ (np.diff(path) != 0)

    assert tuple(viterbi(likelihoods, costs)) == max(product(range(3), repeat=6), key=total)


def test_a_small_group_does_not_chain_two_speakers():
    margins = np.array([[9, 2, -5], [2, 9, 1], [-5, 1, 9.0]])
    assert clustering.merge(margins, np.array([10, 1, 10]), 1, forced=False).tolist() == [0, 0, 1]
    assert clustering.merge(margins, np.array([10, 1, 10]), 1, forced=True).tolist() == [0, 0, 0]


def test_rttm_keeps_awkward_names_apart_in_ten_fields(tmp_path):
    names = ["Bo Li", "Bo_Li", '"Bo', "Zoë\u00a0M"]
    turns = [Turn(at + 0.25, at + 1.0, name) for at, name in enumerate(names)]
    write_rttm(tmp_path / "a.rttm", "my talk", turns)
    rows = [line.split() for line in (tmp_path / "a.rttm").read_text("utf-8").splitlines()]
    assert " ".join(rows[1]) == "SPEAKER my_talk 1 1.250 0.750 <NA> <NA> Bo_Li <NA> <NA>"
    assert [row[7] for row in rows] == ["Bo_Li_", "Bo_Li", "_Bo", "Zoë_M"]
