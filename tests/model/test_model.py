from dataclasses import replace

import numpy as np
import pytest

import sv_gmm
from sv_gmm import Cost, Model, parallel
from sv_gmm.corpus.types import Protocol, Trials
from sv_gmm.errors import AudioError, SettingsError
from sv_gmm.frontend.audio import Segment, load
from sv_gmm.frontend.augment import telephone
from sv_gmm.frontend.quality import CONDITIONS
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.model.file import FORMAT_VERSION
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.pool import allow_processes
from sv_gmm.scoring.calibration import TrialKind
from tests.configs import EMBEDDING, SMALL

NAMES = ("linda1.0", "john1.0")


@pytest.fixture(scope="module")
def protocol(corpus):
    names = sorted(each.name for each in corpus.glob("*1.?"))  # Slowed voices sound muffled.
    rows = [(a, b, a == b) for b in names for a in names if is_trial(names, a, b)]
    return Protocol(
        {name: [Segment(corpus / name / "1.wav")] for name in names},
        {name: Segment(corpus / name / "2.wav") for name in names},
        Trials.of(rows),
    )


def is_trial(names, first, second):
    return (names.index(first) - names.index(second)) % 2 == 0


@pytest.fixture(params=["classic", "fused", "bundled"])
def model(request):
    return Model.bundled() if request.param == "bundled" else request.getfixturevalue(request.param)


def test_a_trial_list_scores_as_single_comparisons_do(model, protocol, tmp_path):
    pairs = protocol.trials.pairs()
    singles = [model.compare(protocol.enrolments[a][0], protocol.tests[b]) for a, b in pairs]
    for cache in (None, tmp_path, tmp_path):
        scores = sv_gmm.score(protocol, model, cache=cache)
        assert scores.values == pytest.approx([each.score for each in singles], abs=1e-3)
        assert scores.accepted().tolist() == [each.accepted for each in singles]


@pytest.mark.skipif(not parallel.FORKS, reason="only forked workers score")
def test_processes_score_as_threads_do(classic, protocol, monkeypatch):
    by_threads = sv_gmm.score(protocol, classic).values
    monkeypatch.setattr(parallel, "_RECORDINGS_PER_PROCESS", 1)
    monkeypatch.setattr(parallel, "_map_as_workers_would", None)
    with parallel.threads(2), allow_processes():
        assert sv_gmm.score(protocol, classic).values == pytest.approx(by_threads, abs=1e-6)


def test_skipping_the_subsystems_of_other_bands_changes_no_score(model, corpus):
    signal = load(next(corpus.glob("*1.?/1.wav")), 16000)
    wide, narrow = map(model.analyse, (signal, (telephone(signal.samples, 16000), 16000)))
    speaker = model.speakers([wide])
    for tests in ([wide], [narrow], [wide, narrow]):
        by_all = model.score(speaker, model.system.tests(tests)).values
        assert model.score(speaker, tests).values == pytest.approx(by_all)


def test_a_failed_trial_never_gets_a_score(classic, protocol, tmp_path):
    broken = replace(
        protocol,
        enrolments={**protocol.enrolments, "john1.0": [Segment(tmp_path / "gone.wav")]},
        tests={**protocol.tests, "linda1.2": Segment(tmp_path / "lost.wav")},
    )
    with pytest.raises(AudioError, match=r"gone.wav.*\n.*lost.wav"):
        sv_gmm.score(broken, classic)
    whole = dict(zip(protocol.trials.pairs(), sv_gmm.score(protocol, classic).values, strict=True))
    scores = sv_gmm.score(broken, classic, on_bad=lambda _: None)
    kept = {(a, b): score for (a, b), score in whole.items() if a != "john1.0" and b != "linda1.2"}
    found = dict(zip(scores.trials.pairs(), scores.values, strict=True))
    assert found == pytest.approx(kept, abs=1e-5)


def test_a_speaker_with_one_bad_recording_is_enrolled_on_the_rest(classic, protocol, tmp_path):
    own = [Segment(tmp_path / "gone.wav"), *protocol.enrolments["john1.0"]]
    broken, skipped = replace(protocol, enrolments={**protocol.enrolments, "john1.0": own}), []
    with pytest.raises(AudioError, match=r"gone\.wav"):
        sv_gmm.score(broken, classic)
    scores = sv_gmm.score(broken, classic, on_bad=skipped.append)
    assert len(skipped) == 1
    assert np.array_equal(scores.values, sv_gmm.score(protocol, classic).values)


def test_a_trial_list_refuses_uncovered_audio_also_from_its_cache(classic, protocol, tmp_path):
    sv_gmm.score(protocol, classic, cache=tmp_path)
    nothing = replace(classic.calibrator, covered=np.zeros(len(CONDITIONS)))
    with pytest.raises(AudioError, match="cannot be judged"):
        sv_gmm.score(protocol, replace(classic, calibrator=nothing), cache=tmp_path)


@pytest.mark.parametrize("speech_only", [True, False])
def test_a_crop_scores_like_the_same_audio_cut_out(corpus, speech_only):
    model = sv_gmm.train(corpus, config=SMALL | {"front_end": {"speech_only": speech_only}})
    turns = [load(corpus / name / "3.wav", 16000).samples[:80_000] for name in NAMES]
    speakers = model.speakers([model.analyse(corpus / name / "1.wav") for name in NAMES])
    whole = model.analyse((np.concatenate(turns), 16000))
    alone = [model.analyse((each, 16000)) for each in turns]

    def scores(*tests):
        return model.score(speakers, tests).values

    assert scores(whole.crop(0, 5), whole.crop(5, 10)) == pytest.approx(scores(*alone), abs=0.05)
    spoken = scores(*(each.only(each.times >= 0) for each in alone))
    halves = whole.only(whole.times < 5), whole.only(whole.times >= 5)
    assert scores(*halves) == pytest.approx(spoken, abs=0.05)


def test_an_embedding_is_a_short_unit_vector_that_knows_a_voice(fused, classic, corpus):
    clips = [corpus / name / f"{take}.wav" for name in NAMES for take in (1, 2)]
    vectors = np.array([fused.embed(clip) for clip in clips])
    assert (vectors.dtype, vectors.shape) == (np.float32, (4, EMBEDDING["size"]))
    cosines = vectors @ vectors.T
    assert np.diag(cosines) == pytest.approx(1, abs=1e-5)
    assert min(cosines[0, 1], cosines[2, 3]) > cosines[:2, 2:].max()
    assert fused.vector(fused.analyse(clips[0])) == pytest.approx(vectors[0])
    with pytest.raises(SettingsError, match="no vectors"):
        classic.embed(clips[0])


def test_no_embedding_is_longer_than_512(corpus):
    with pytest.raises(SettingsError, match="add up to 512"):
        sv_gmm.Config.of(subsystems=[{"backend": {"kind": "embedding", "size": 257}}] * 2)
    long = sv_gmm.train(corpus, config=SMALL | {"backend": {"kind": "linear"}})
    with pytest.raises(SettingsError, match="no compact embedding"):
        long.embed(corpus / "john1.0" / "1.wav")


def test_voiceprints_pool_in_any_order_and_through_storage(model, corpus):
    clips = corpus.glob("john1.0/*")
    first, second, third = (model.system.voiceprint(model.analyse(each)) for each in clips)
    at_once = Voiceprint.pool([first, second, third])
    stored = model.voiceprint_from(second.arrays(), FORMAT_VERSION)
    later = Voiceprint.pool([third, Voiceprint.pool([stored, first])])
    one, other = (model.system.speakers([each]).to_bytes() for each in (at_once, later))
    np.testing.assert_allclose(np.frombuffer(one, "<f4"), np.frombuffer(other, "<f4"), 1e-4, 1e-4)


def test_thresholds_rise_with_safety_and_with_the_number_of_speakers(model):
    by_rate = [model.threshold(OperatingPoint(far=far))[0] for far in (0.1, 0.01, 1e-3, 1e-6)]
    assert by_rate == sorted(set(by_rate))
    assert model.threshold()[0] == by_rate[1]
    assert model.threshold(n_speakers=10)[0] == pytest.approx(by_rate[2], rel=0.01)
    assert model.threshold(OperatingPoint(threshold=by_rate[2]))[1] == pytest.approx(1e-3)


def test_costs_give_the_bayes_threshold_only_for_calibrated_scores(classic):
    point = OperatingPoint(cost=Cost(prior=0.2, miss=1, false_accept=5))
    assert Model.bundled().threshold(point)[0] == pytest.approx(np.log(20))
    with pytest.raises(SettingsError, match="not calibrated"):
        classic.threshold(point)


def test_telephone_audio_meets_its_own_threshold(corpus):
    model = Model.bundled()
    wide = corpus / "linda1.0" / "1.wav"
    john, linda = (
        (telephone(load(corpus / name / "2.wav", 16000).samples, 16000), 16000)
        for name in ("john1.0", "linda1.0")
    )
    decision = model.compare(wide, linda)
    assert decision.llr > 0
    assert decision.threshold == model.threshold(regime=TrialKind.MIXED)[0]
    assert not model.compare(wide, john)
    assert model.compare(john, linda).threshold == model.threshold(regime=TrialKind.TELEPHONE)[0]


def test_outlines_shortlist_the_best_speaker(protocol):
    model = Model.bundled()
    speakers = model.speakers([model.analyse(audio) for (audio,) in protocol.enrolments.values()])
    tests = model.system.tests([model.analyse(audio) for audio in protocol.tests.values()])
    rough = model.system.outlines(speakers) @ model.system.outlines(tests).T
    best = model.score(speakers, tests).values.argmax(axis=0)
    assert (rough.argsort(axis=0)[-2:] == best).any(axis=0).all()
