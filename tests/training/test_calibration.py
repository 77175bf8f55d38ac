import numpy as np
import pytest
from scipy.stats import norm

import sv_gmm
from sv_gmm import Config
from sv_gmm.corpus.folders import read_folders
from sv_gmm.corpus.protocols import speaker_protocol
from sv_gmm.corpus.types import Trials
from sv_gmm.frontend.quality import CONDITIONS
from sv_gmm.frontend.sounds import Sounds
from sv_gmm.scoring.calibration import TrialKind
from sv_gmm.scoring.curve import Curve
from sv_gmm.settings import merge
from sv_gmm.training import calibration, simulation
from sv_gmm.training.calibration import Group, fit_calibrator, measure_groups
from sv_gmm.training.samples import Sample, speakers_of
from sv_gmm.training.simulation import Condition
from tests.configs import SMALL
from tests.training.samples import everyone_against_everyone

LOGISTIC = Config.of(preset="classic", calibration={"method": "logistic"})


def group(label, *, simulated=False, repeats=10, **trials):
    return Group(everyone_against_everyone(40, repeats, **trials), 0, [label], simulated)


def threshold(model, groups, *, config=None, mixed=False):
    fitted = fit_calibrator(model.system, groups, config or model.config, sexes_are_mixed=mixed)
    return fitted.trained[TrialKind.WIDE].thresholds.at(0.01)


@pytest.fixture
def no_fitting(monkeypatch):
    """The curve is the score, and unseen speakers would have scored 5 more."""

    def fit_curve(sample, *_):
        return Curve.mean({"0.main": 1}), sample.measures["0.main"] + 5

    monkeypatch.setattr(calibration, "fit_curve", fit_curve)


def test_thresholds_hold_on_the_hardest_set(classic):
    groups = [*map(group, "abc"), group("hardest", impostors=2)]
    assert threshold(classic, groups) == pytest.approx(norm.isf(0.01, 2), abs=0.1)


def test_a_shared_distortion_has_thresholds_of_its_own(classic):
    groups = [group("as it is"), group("music", simulated=True, impostors=2, music=0.7)]
    fitted = fit_calibrator(classic.system, groups, classic.config, sexes_are_mixed=False)
    found = [
        fitted.trained[each].thresholds.at(0.01) for each in (TrialKind.WIDE, TrialKind.DISTORTED)
    ]
    assert found == pytest.approx([norm.isf(0.01), norm.isf(0.01, 2)], abs=0.15)


def test_simulated_conditions_count_together(classic):
    rare = [group(name, simulated=True, repeats=2, impostors=2) for name in "abc"]
    found = threshold(classic, [group("as it is"), *rare])
    assert found == pytest.approx(norm.isf(0.01, 2), abs=0.2)


def test_two_sessions_of_one_speaker_are_one_speaker():
    sessions = [speaker + session for speaker in "abc" for session in "12"]
    rows = [(a, b, a[0] == b[0]) for a in sessions for b in sessions if a != b]
    models, _ = speakers_of(trials := Trials.of(rows))
    numbers = dict(zip(trials.models, models, strict=True))
    assert numbers["a1"] == numbers["a2"] != numbers["b1"] == numbers["b2"]


def test_the_closest_impostors_are_each_speakers_higher_half():
    sample = Sample({}, np.repeat([0, 1], 5), np.array([0, 1, 2, 3, 4] * 2))
    scores = np.array([99, 1, 4, 2, 3, -10, 99, -40, -30, -20])
    assert sorted(sample.closest_impostors(scores)) == [-20, -10, 3, 4]


def test_the_other_sex_does_not_lower_the_threshold(classic):
    found = threshold(classic, [group("as it is", repeats=40, other_sex=-10)], mixed=True)
    assert found == pytest.approx(norm.isf(0.01), abs=0.1)


def test_training_counts_only_the_closest_impostors(corpus, classic, monkeypatch):
    closest = Sample.closest_impostors
    monkeypatch.setattr(Sample, "closest_impostors", lambda *both: closest(*both) + 1)
    raised = sv_gmm.train(corpus, config=SMALL)
    assert raised.threshold()[0] == pytest.approx(classic.threshold()[0] + 1, abs=1e-3)


def test_thresholds_are_set_on_unseen_speakers_ratios(classic, no_fitting):
    found = threshold(classic, [group("as it is")], config=LOGISTIC)
    assert found == pytest.approx(norm.isf(0.01, 5), abs=0.1)


def test_coverage_ends_at_the_worst_that_calibration_met(classic, no_fitting):
    groups = [group("as it is"), group("music", simulated=True, music=0.7)]
    covered = fit_calibrator(classic.system, groups, LOGISTIC, sexes_are_mixed=False).covered
    music, hum = CONDITIONS.index("music"), CONDITIONS.index("hum")
    assert covered[music] == pytest.approx(0.7)
    assert covered[hum] == classic.system.analyser.estimator.ordinary[hum]


@pytest.mark.parametrize("setting", ["rooms", "distortions"])
def test_simulated_conditions_raise_the_threshold(corpus, setting, monkeypatch):
    """Without normalisation, whatever two recordings share passes for a voice."""
    changes = {"front_end": {"normalisation": "energy"}, "calibration": {setting: 5}}
    simulated = sv_gmm.train(corpus, config=merge(SMALL, changes))
    apply = Condition.apply

    def only_the_telephone(condition, *arguments):  # The same trials, cut as short.
        return apply(Condition(by_telephone=condition.by_telephone), *arguments)

    monkeypatch.setattr(Condition, "apply", only_the_telephone)
    undistorted = sv_gmm.train(corpus, config=merge(SMALL, changes))
    assert simulated.statistics_key == undistorted.statistics_key
    assert simulated.threshold()[0] > undistorted.threshold()[0] + 0.2


@pytest.fixture(scope="module")
def strangers(corpus):
    """The mean score of the impostors in the real trials, and in those that some settings add."""
    protocol, system = speaker_protocol(read_folders(corpus)), sv_gmm.Model.bundled().system

    def means(score, *, sexes_are_mixed=False, **options):
        config = Config.of(preset="classic", calibration=options)
        real, *others = measure_groups(
            system, [protocol], config, Sounds(), sexes_are_mixed=sexes_are_mixed
        )
        added = Sample.join([each.sample for each in others if each.is_simulated])
        return [each.measures[score][~each.is_target].mean() for each in (real.sample, added)]

    return means


def test_twins_are_strangers_whom_shared_words_flatter(strangers):
    real, twins = strangers("1.main", twins=1)
    assert twins > real + 6  # Their other words alone gain 5.


def test_scenes_of_a_mixed_group_take_voices_that_are_alike(strangers, monkeypatch):
    monkeypatch.setattr(simulation, "_SPEAKERS", 2)
    drawn, alike = (strangers("4.main", rooms=8, sexes_are_mixed=each)[1] for each in (False, True))
    assert alike > drawn + 1
