from dataclasses import replace

import numpy as np
import pytest

from sv_gmm.corpus.lists import read_trials
from sv_gmm.corpus.types import Column, Trials
from sv_gmm.errors import SettingsError
from sv_gmm.evaluation.assessment import assess
from sv_gmm.evaluation.bootstrap import FIGURES, bootstrap
from sv_gmm.evaluation.metrics import Cost, evaluate
from sv_gmm.evaluation.speakers import SpeakerErrors, TrialSpeakers, worst_speakers


def test_a_draw_equals_evaluating_repeated_trials(simulate):
    trials, scores = simulate(8)
    scores, cost = scores.round(), Cost(0.3)
    draws = bootstrap(trials, {"a": scores}, cost=cost, resamples=100, seed=5).draws["a"]
    for number in range(5):
        counts = np.bincount(np.random.default_rng([5, number]).integers(8, size=8), minlength=8)
        times = counts[trials.model_index] * np.where(
            trials.is_target, 1, counts[trials.test_index // 6]
        )
        metrics = evaluate(scores.repeat(times), trials.is_target.repeat(times), cost=cost)
        assert draws[number] == pytest.approx([getattr(metrics, name) for name in FIGURES])


def test_intervals_widen_when_speakers_differ(simulate):
    def width(effect):
        trials, scores = simulate(12, 60, effect=effect)
        result = assess(trials, {"a": scores}, resamples=100).results["a"]
        low, high = result.intervals["eer"]
        assert low < result.metrics.eer < high
        return high - low

    assert width(3.0) > 2 * width(0.0)


def test_pairing_finds_a_gain_that_separate_intervals_hide(simulate):
    trials, scores = simulate(20, 10, effect=2.0)
    systems = {"old": scores, "same": 2 * scores, "new": scores + 0.5 * trials.is_target}
    old, same, new = assess(trials, systems, resamples=100).results.values()
    assert new.intervals["eer"].high > old.intervals["eer"].low
    assert new.difference["eer"].high < 0
    assert same.difference["eer"] == (0, 0)
    assert not old.difference


def test_too_few_speakers_get_no_interval(simulate, caplog):
    trials, scores = simulate(3)
    assert not assess(trials, {"a": scores}, resamples=100).results["a"].intervals
    assert "at least 5 speakers, found 3" in caplog.text


def test_conditions_equal_evaluating_each_part(simulate):
    trials, scores = simulate()
    room = np.where(trials.test_index % 2, "hall", "booth")
    room[np.flatnonzero(trials.is_target)[:2]] = "car"
    trials = replace(trials, conditions={"room": Column.of(room.tolist())})
    parts = assess(trials, {"a": scores}, by=["room"]).results["a"].conditions["room"]
    assert parts["hall"] == evaluate(scores[room == "hall"], trials.is_target[room == "hall"])
    assert parts["car"] is None
    with pytest.raises(SettingsError, match="they have 'room'"):
        assess(trials, {"a": scores}, by=["rom"])


def test_a_reader_of_two_chapters_is_one_speaker():
    rows = [("7-1", "x/7-2-0.flac", True), ("7-2", "x/7-1-0.flac", True)]
    assert TrialSpeakers.of(Trials.of([*rows, ("8-1", "x/7-1-0.flac", False)])).names == [
        "7-1",
        "8-1",
    ]


def test_a_name_never_overrules_a_label():
    rows = [("a", "a-1", False), ("a", "x", True), ("b", "a-1", True)]
    assert TrialSpeakers.of(Trials.of(rows)).names == ["a", "b"]


@pytest.mark.parametrize(("name", "count"), [("dev", 73), ("an4", 84)])
def test_speakers_of_real_keys(speech, name, count):
    assert len(TrialSpeakers.of(read_trials(speech / f"lists/{name}.trials")).names) == count


def test_worst_speakers(simulate):
    trials, _ = simulate(4, 3)
    scores = np.where(trials.is_target & (trials.model_index != 2), 1.0, -1.0)
    scores[5] = 1.0
    assert worst_speakers(trials, scores, 0.0) == [
        SpeakerErrors("s2", misses=3, targets=3, false_accepts=0, nontargets=9),
        SpeakerErrors("s0", misses=0, targets=3, false_accepts=1, nontargets=9),
    ]
