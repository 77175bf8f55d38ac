import io
import shutil

import numpy as np
import pytest
import soundfile

import sv_gmm
from sv_gmm import Model
from sv_gmm.corpus.folders import read_folders
from sv_gmm.errors import AudioError, DataError
from sv_gmm.frontend.audio import load
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.scoring.calibration import Band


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


def test_telephone_speakers_leave_the_wideband_thresholds_alone(corpus, classic, tmp_path):
    for path in corpus.glob("*/*.wav"):
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        soundfile.write(tmp_path / path.relative_to(corpus), load(path, 8000).samples, 8000)
    result = sv_gmm.calibrate(tmp_path, classic, far=0.05)
    local, trained = result.calibrator.local.by_band, classic.calibrator.trained
    assert local[Band.WIDE].thresholds == trained[Band.WIDE].thresholds
    assert local[Band.TELEPHONE].thresholds != trained[Band.TELEPHONE].thresholds
    assert result.threshold()[1] == 0.05
    assert "No trials were wideband" in result.provenance["calibration"]["summary"][-1]


def test_too_few_speakers_and_bad_recordings_are_refused(corpus, classic, tmp_path):
    with pytest.raises(DataError, match="at least 3 speakers with speech; found 2"):
        sv_gmm.calibrate(read_folders(corpus)[:6], classic)
    copy = shutil.copytree(corpus, tmp_path / "copy")
    soundfile.write(copy / "john1.0" / "silent.wav", np.zeros(16000), 16000)
    with pytest.raises(AudioError, match=r"silent\.wav"):
        sv_gmm.calibrate(copy, classic)
