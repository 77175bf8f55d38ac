from pathlib import Path

import numpy as np
import pytest

from sv_gmm.curation import auditing
from sv_gmm.curation.auditing import audit_clips
from tests.curation.synthetic import Synthetic


def audited(folders, **options):
    """`folders` gives the voices that are filed under each label."""
    labels = [label for label, voices in folders.items() for _ in voices]
    return audit_clips(Synthetic(np.concatenate([*folders.values()]), **options), labels)


def wrong(found):
    return {int(each.path.name): each.speaker for each in found.mislabelled}


@pytest.mark.parametrize(
    "folders",
    [{"a": [0]}, {"a": [0] * 5}, {"a": [0], "b": [1]}, {"a": [0] * 30, "b": [1, 1], "c": [2]}],
)
def test_a_clean_folder_has_no_findings(folders):
    found = audited(folders)
    assert (found.mislabelled, found.same_person, found.duplicates) == ([], [], [])
    assert found.n_speakers == len(folders)


def test_a_wrong_clip_is_named_and_ranks_above_an_outsider():
    found = audited({"a": [9, 1, 0, 0, 0, 0], "b": [1] * 4, "c": [2] * 4})
    assert list(wrong(found).items()) == [(1, "b"), (0, None)]
    first = found.mislabelled[0]
    assert first.label == "a"
    assert {int(path.name) for path in first.speaker_clips} < {6, 7, 8, 9}


def test_an_outsider_is_found_with_only_one_speaker():
    assert wrong(audited({"a": [0, 0, 0, 7]})) == {3: None}


def test_several_wrong_clips_of_one_voice_do_not_vouch_for_each_other():
    found = audited({"a": [1] * 5 + [0] * 45, "b": [1] * 9})
    assert wrong(found) == dict.fromkeys(range(5), "b")


def test_a_right_clip_is_not_blamed_for_its_only_neighbour():
    assert wrong(audited({"a": [0, 1], "b": [1] * 9, "c": [2] * 9})) == {1: "b"}


def test_copies_are_grouped_and_cannot_vouch_for_each_other():
    folders = {"a": [0, 0, 0, 7, 7, 7], "b": [1, 1, 1, 0]}
    found = audited(folders, copies={4: 3, 5: 3, 9: 0})
    assert [([int(p.name) for p in each.paths], each.labels) for each in found.duplicates] == [
        ([0, 9], ["a", "b"]),
        ([3, 4, 5], ["a"]),
    ]
    assert wrong(found) == {3: None, 4: None, 5: None, 9: "a"}


def test_one_person_under_two_names_is_one_finding():
    # Clip 2 is unlike the rest of "a", but is the voice of "b", who is the same person.
    clips = Synthetic([0] * 12 + [1] * 6)
    scores = clips.scores(np.arange(18))
    scores[2, :6] = scores[:6, 2] = 0
    clips.embeddings[2] = clips.embeddings[6:12].mean(axis=0)
    clips.scores = lambda rows, wanted: scores[np.ix_(rows, rows)]
    found = audit_clips(clips, [*"aaaaaabbbbbbcccccc"])
    assert [each.speakers for each in found.same_person] == [("a", "b")]
    assert found.same_person[0].clips[1] == [Path("6"), Path("11")]
    assert not found.mislabelled


def test_scoring_a_few_at_a_time_changes_nothing(monkeypatch):
    voices = np.repeat(range(12), [90] + [10] * 11)
    labels = [f"s{each}" for each in voices]
    labels[5], labels[100], labels[199] = "s3", "s0", "s1"
    whole = audit_clips(Synthetic(voices), labels)
    monkeypatch.setattr(auditing, "AT_ONCE", 40)
    parts = audit_clips(clips := Synthetic(voices), labels)
    assert wrong(parts) == wrong(whole) == {5: "s0", 100: "s2", 199: "s11"}
    assert clips.most_at_once <= 40
