"""What a decision or a refusal tells the user about the audio."""

from dataclasses import replace

import numpy as np
import pytest

from sv_gmm import Model, UncoveredError
from sv_gmm.frontend.distortions import Distortion
from sv_gmm.frontend.quality import CONDITIONS
from sv_gmm.frontend.sounds import Sounds
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.model.voiceprint import Voiceprint
from tests.frontend.sounds import RATE, voice
from tests.speakers.voices import JOHN, LINDA

STRICT = OperatingPoint(threshold=1e3)


def with_condition(features, name):
    return replace(features, conditions=0.6 * (np.array(CONDITIONS) == name))


def speaker_of(model, recordings):
    return model.system.speakers([Voiceprint.pool([*map(model.system.voiceprint, recordings)])])


@pytest.fixture(scope="module")
def linda():
    return [Model.bundled().analyse(clip) for clip in LINDA]


def test_a_rejection_names_the_likeliest_cause(linda):
    model, (*enrolment, test) = Model.bundled(), linda

    def advice(enrolment, test):
        return model.decide(speaker_of(model, enrolment), test, STRICT).advice

    assert advice(enrolment, test) is None
    assert advice(enrolment, with_condition(test, "music")).startswith("the speech is drowned in m")
    assert advice(enrolment, test.opening(1.5)).startswith("1.5 s of speech is little")
    assert "known from only 3.0 s" in advice([enrolment[0].opening(3)], test)
    hummed = [with_condition(each, "hum") for each in enrolment]
    assert advice(hummed, test).startswith("the enrolled speech is covered by hum")


def test_neither_an_acceptance_nor_a_clear_stranger_gets_advice(linda):
    model = Model.bundled()
    speaker = speaker_of(model, [linda[0]])
    assert model.decide(speaker, linda[2], STRICT).advice
    accepted, stranger = (model.decide(speaker, model.analyse(e)) for e in (LINDA[2], JOHN[2]))
    assert (bool(accepted), accepted.advice) == (True, None)
    assert (bool(stranger), stranger.advice) == (False, None)


@pytest.mark.parametrize(
    ("family", "cause"),
    [
        ("music", "drowned in music; turn the music off"),
        ("hum", "covered by hum or buzz; move away"),
        ("codec", "too heavily compressed; use the original"),
    ],
)
def test_uncovered_audio_is_refused_on_either_side_with_its_cause(fused, family, cause):
    covered = fused.system.analyser.estimator.ordinary
    model = replace(fused, calibrator=replace(fused.calibrator, covered=covered))
    samples = voice().astype(np.float32)
    poor = Distortion(family, 0.9, 1).apply(samples, RATE, Sounds(), np.random.default_rng(0)), RATE
    for pair in ((LINDA[1], poor), (poor, LINDA[1])):
        with pytest.raises(UncoveredError, match=f"cannot be judged: it is {cause}") as caught:
            model.compare(*pair)
        assert "newer model" not in str(caught.value)
