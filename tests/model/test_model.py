import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import sv_gmm
from sv_gmm import Cost, Model
from sv_gmm.archive import pack, read_archive
from sv_gmm.corpus.types import Protocol, Trials
from sv_gmm.errors import AudioError, ModelError, SettingsError
from sv_gmm.frontend.audio import Segment, load
from sv_gmm.frontend.augment import telephone
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.model.model import KIND, Band
from sv_gmm.model.voiceprint import Voiceprint


@pytest.fixture(scope="module")
def protocol(corpus):
    names = sorted(folder.name for folder in corpus.iterdir())
    rows = [(a, b, a == b) for b in names for a in names if is_trial(names, a, b)]
    return Protocol(
        {name: [Segment(corpus / name / "1.wav")] for name in names},
        {name: Segment(corpus / name / "2.wav") for name in names},
        Trials.of(rows),
    )


def is_trial(names, first, second):
    return (names.index(first) - names.index(second)) % 3 == 0


@pytest.fixture(params=["classic", "bundled"])
def model(request, classic):
    return classic if request.param == "classic" else Model.bundled()


def test_a_trial_list_scores_as_single_comparisons_do(model, protocol, tmp_path):
    pairs = protocol.trials.pairs()
    singles = [model.compare(protocol.enrolments[a][0], protocol.tests[b]) for a, b in pairs]
    for cache in (None, tmp_path, tmp_path):
        scores = sv_gmm.score(protocol, model, cache=cache)
        assert scores.values == pytest.approx([each.score for each in singles], abs=1e-3)
        assert scores.accepted().tolist() == [each.accepted for each in singles]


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


def test_voiceprints_pool_in_any_order_and_through_storage(model, corpus):
    first, second, third = (model.voiceprint(model.analyse(p)) for p in corpus.glob("john1.0/*"))
    at_once = Voiceprint.pool([first, second, third])
    later = Voiceprint.pool([third, Voiceprint.pool([Voiceprint.of(second.arrays()), first])])
    templates = model.templates([at_once, later])
    assert templates[0] == pytest.approx(templates[1], abs=1e-5)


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
    assert decision.threshold == model.threshold(band=Band.MIXED)[0]
    assert not model.compare(wide, john)
    assert model.compare(john, linda).threshold == model.threshold(band=Band.TELEPHONE)[0]


def test_the_shortlist_holds_the_best_speaker(model, protocol):
    analyses = [model.analyse(audio) for (audio,) in protocol.enrolments.values()]
    templates = model.templates([model.voiceprint(each) for each in analyses])
    for audio in protocol.tests.values():
        test = model.analyse(audio)
        shortlist = model.shortlist(templates, test, 3)
        assert len(shortlist) < len(templates)
        assert model.score(templates, [test])[0].argmax() in shortlist


def rewritten(model, change, *, kind=KIND, version=1):
    header, arrays = read_archive(io.BytesIO(model.to_bytes()), KIND, 1)
    del header["kind"], header["version"]
    change(header, arrays)
    pack(file := io.BytesIO(), kind, version, header, arrays)
    return file


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, arrays: arrays.pop("0.means"),
        lambda header, arrays: arrays.update({"0.variances": -arrays["0.variances"]}),
        lambda header, arrays: arrays.update({"0.means": arrays["0.means"][:3]}),
        lambda header, arrays: arrays.update({"0.weights": arrays["0.weights"] * np.nan}),
        lambda header, arrays: header.update(bands={}),
        lambda header, arrays: header["bands"].pop("mixed"),
        lambda header, arrays: header["bands"]["wide"]["thresholds"]["values"].reverse(),
        lambda header, arrays: header.update(config=[]),
    ],
)
def test_a_damaged_model_is_refused(model, damage):
    with pytest.raises(ModelError, match="damaged"):
        Model.load(rewritten(model, damage))


def test_foreign_newer_cut_and_pickled_files_are_refused(classic):
    with pytest.raises(ModelError, match="newer"):
        Model.load(rewritten(classic, lambda *_: None, version=99))
    with pytest.raises(ModelError, match="expected an sv-gmm model"):
        Model.load(rewritten(classic, lambda *_: None, kind="a mixture"))
    with pytest.raises(ModelError, match="damaged"):
        Model.load(io.BytesIO(classic.to_bytes()[:-100]))
    file = io.BytesIO(classic.to_bytes())
    with zipfile.ZipFile(file, "a") as archive, archive.open("extra.npy", "w") as member:
        np.save(member, np.array([print], dtype=object))
    with pytest.raises(ModelError, match="damaged"):
        Model.load(file)
