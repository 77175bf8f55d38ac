import numpy as np
import pytest

from sv_gmm.curation import clustering
from sv_gmm.curation.clustering import group
from tests.curation.synthetic import Synthetic


def expected(voices):
    groups = [np.flatnonzero(voices == each).tolist() for each in np.unique(voices)]
    return sorted(groups, key=lambda rows: (-len(rows), rows[0]))


@pytest.mark.parametrize("sizes", [[1], [2], [30], [1, 1], [1] * 30, [20, 1], [9, 3, 14, 1, 6]])
def test_each_voice_is_one_group_and_the_largest_is_first(sizes):
    voices = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    assert [rows.tolist() for rows in group(Synthetic(voices))] == expected(voices)


@pytest.mark.parametrize("sizes", [[400], [300, 200], [150, *[7] * 40, *[1] * 30]])
def test_voices_are_joined_across_neighbourhoods(sizes, monkeypatch):
    monkeypatch.setattr(clustering, "AT_ONCE", 50)
    voices = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    clips = Synthetic(voices)
    assert [rows.tolist() for rows in group(clips)] == expected(voices)
    assert clips.most_at_once <= 50


def with_scores(voices, scores):
    clips = Synthetic(voices)
    clips.scores = lambda rows: scores[np.ix_(rows, rows)]
    return clips


@pytest.mark.parametrize(("others", "joined"), [(-5, True), (-0.5, False)])
def test_joining_takes_more_evidence_where_different_voices_score_high(others, joined):
    voices = np.repeat(range(20), 3)
    scores = np.where(voices[:, None] == voices, 8.0, others)
    scores[:3, 3:6] = scores[3:6, :3] = 0.5
    assert len(group(with_scores(voices, scores))) == 20 - joined


@pytest.mark.parametrize(("count", "joined"), [(4, True), (100, False)])
def test_joining_takes_more_evidence_among_many_voices(count, joined):
    voices = np.repeat(range(count), 3)
    scores = np.where(voices[:, None] == voices, 8.0, -1.5)
    scores[:3, 3:6] = scores[3:6, :3] = 0.5
    assert len(group(with_scores(voices, scores))) == count - joined
