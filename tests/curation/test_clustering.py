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
