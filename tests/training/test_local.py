import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.stats import norm

import sv_gmm
from sv_gmm import Model
from sv_gmm.corpus.folders import read_folders
from sv_gmm.errors import AudioError, DataError, UncoveredError
from sv_gmm.frontend.audio import load
from sv_gmm.frontend.quality import CONDITIONS
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.scoring.calibration import TrialKind
from sv_gmm.training.local import calibrate_on
from tests.frontend.sounds import RATE, buzz, voice, with_noise
from tests.speakers.voices import LINDA
from tests.training.samples import everyone_against_everyone


@pytest.fixture(scope="module")
def calibrated(corpus):
    return sv_gmm.calibrate(corpus)


def test_voiceprints_stay_usable_and_the_result_survives_saving(calibrated, corpus):
    assert calibrated.statistics_key == Model.bundled().statistics_key
    loaded = Model.load(io.BytesIO(calibrated.to_bytes()))
    clips = corpus / "john1.0" / "1.wav", corpus / "john1.0" / "2.wav"
    assert loaded.compare(*clips) == calibrated.compare(*clips) != Model.bundled().compare(*clips)


def test_the_summary_admits_how_little_few_speakers_show(calibrated):
    summary = " ".join(calibrated.provenance["calibration"]["summary"])
    assert "9 speakers, who make 36 pairs" in summary
    assert "cannot confirm a rate below about 8%" in summary


def test_three_unlike_voices_cannot_open_the_door_however_often_they_calibrate(corpus):
    folders = ("john0.82", "linda1.2", "stranger1.0")
    few = [each for each in read_folders(corpus) if each.speaker in folders]
    twice = sv_gmm.calibrate(few, sv_gmm.calibrate(few))
    assert twice.threshold()[0] >= Model.bundled().threshold(OperatingPoint(far=0.02))[0]


@pytest.mark.parametrize(("n_speakers", "far"), [(4, 0.02), (10, 0.05), (60, 0.1)])
def test_thresholds_relax_only_as_far_as_the_speakers_warrant(classic, n_speakers, far):
    unlike = everyone_against_everyone(n_speakers, 2, impostors=-100)
    expected = classic.threshold(OperatingPoint(far=far))[0]
    assert calibrate_on(unlike, classic, None).threshold()[0] == pytest.approx(expected)


def test_thresholds_rise_without_limit_to_keep_the_closest_impostors_out(classic):
    alike = everyone_against_everyone(40, 40, impostors=100, other_sex=-10)
    found = calibrate_on(alike, classic, None).threshold()[0]
    assert found == pytest.approx(norm.isf(0.01, 100), abs=0.1)


def test_calibrating_its_own_output_gives_the_same_bytes(corpus, fused):
    first = sv_gmm.calibrate(corpus, fused).to_bytes()
    assert first != fused.to_bytes()
    assert sv_gmm.calibrate(corpus, Model.load(io.BytesIO(first))).to_bytes() == first
    elsewhere = sv_gmm.calibrate(read_folders(corpus)[:12], fused)
    assert sv_gmm.calibrate(corpus, elsewhere).to_bytes() == first


def test_unfamiliar_conditions_keep_the_trained_thresholds(corpus, classic):
    local = sv_gmm.calibrate(corpus, classic)
    hummed = with_noise(voice("linda-3"), buzz(1, 60), 5), RATE
    stricter = [
        replace(each, thresholds=each.thresholds.relaxed(0.1)) for each in local.calibrator.trained
    ]
    own = replace(local.calibrator.local, by_kind=tuple(stricter))
    local = replace(local, calibrator=replace(local.calibrator, local=own))
    assert local.compare(*LINDA[:2]).threshold > classic.compare(*LINDA[:2]).threshold
    assert local.compare(LINDA[0], hummed) == classic.compare(LINDA[0], hummed)


def test_coverage_widens_only_to_the_conditions_that_were_heard(classic):
    covered = classic.system.analyser.estimator.ordinary
    model = replace(classic, calibrator=replace(classic.calibrator, covered=covered))
    local = calibrate_on(everyone_against_everyone(5, 2, music=0.8), model, None)

    def heard(**severities):
        conditions = np.array([severities.get(name, 0.0) for name in CONDITIONS])
        return replace(classic.analyse(LINDA[0]), conditions=conditions)

    assert local.admit(heard(music=0.8)).conditions.max() == 0.8
    assert local.admit(heard(noise=0.5)).conditions.max() == 0.5
    for unknown in (heard(music=0.5), heard(music=0.8, noise=0.5), heard(music=1)):
        with pytest.raises(UncoveredError, match="music"):
            local.admit(unknown)


def test_telephone_speakers_leave_the_wideband_thresholds_alone(corpus, classic, tmp_path):
    for path in corpus.glob("*/*.wav"):
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        soundfile.write(tmp_path / path.relative_to(corpus), load(path, 8000).samples, 8000)
    result = sv_gmm.calibrate(tmp_path, classic, far=0.05)
    local, trained = result.calibrator.local.by_kind, classic.calibrator.trained
    assert local[TrialKind.WIDE].thresholds == trained[TrialKind.WIDE].thresholds
    assert local[TrialKind.TELEPHONE].thresholds != trained[TrialKind.TELEPHONE].thresholds
    assert result.threshold()[1] == 0.05
    assert "No trials were wideband" in result.provenance["calibration"]["summary"][-1]


def test_too_few_speakers_and_bad_recordings_are_refused(corpus, classic, tmp_path):
    with pytest.raises(DataError, match="at least 3 speakers with speech; found 2"):
        sv_gmm.calibrate(read_folders(corpus)[:6], classic)
    copy = shutil.copytree(corpus, tmp_path / "copy")
    soundfile.write(copy / "john1.0" / "silent.wav", np.zeros(16000), 16000)
    with pytest.raises(AudioError, match=r"silent\.wav"):
        sv_gmm.calibrate(copy, classic)


def test_thresholds_rise_only_if_strangers_really_pass(classic):
    trained = classic.threshold()[0]
    few, many = (everyone_against_everyone(4, 1, impostors=trained + each) for each in (-2.5, 1))
    assert calibrate_on(few, classic, None).threshold()[0] <= trained
    assert calibrate_on(many, classic, None).threshold()[0] > trained
