import io
import json
import unicodedata
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr

from sv_gmm import Cost, Model, Verifier
from sv_gmm.archive import read_archive, write_archive
from sv_gmm.errors import (
    AudioError,
    BadRecordingsError,
    ModelError,
    OutputError,
    SpeakerError,
    StoreError,
)
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.speakers import gallery, transfer
from tests.speakers.voices import JOHN, LINDA, STRANGER, piece, recalibrated, small_model


def names(verifier):
    return [speaker.name for speaker in verifier.speakers()]


@pytest.mark.parametrize("make_model", [Model.bundled, small_model])
def test_a_stored_speaker_scores_as_the_model_alone_would(store, make_model):
    model = make_model()
    for clip in LINDA[:2]:
        Verifier(store, model).enroll("linda", clip, force=True)
    pooled = Voiceprint.pool([model.system.voiceprint(model.analyse(clip)) for clip in LINDA[:2]])
    expected = model.score(model.system.speakers([pooled]), [model.analyse(LINDA[2])]).values
    assert Verifier(store).verify("linda", LINDA[2]).score == pytest.approx(expected.item(), 1e-4)


def test_a_speaker_does_not_depend_on_how_enrolment_was_split_into_calls(fused):
    samples, rate = soundfile.read(LINDA[1])
    takes = [LINDA[0], (soxr.resample(samples, rate, 8000), 8000), piece(LINDA[2], 0)]
    decisions = []
    for calls in ([takes], [takes[:1], takes[1:]], [[each] for each in takes[::-1]]):
        verifier = Verifier(model=fused)
        for call in calls:
            verifier.enroll("linda", call, force=True)
        decision = verifier.verify("linda", JOHN[0])
        decisions.append((decision.score, decision.threshold, decision.telephone_band))
    assert decisions[1:] == [pytest.approx(decisions[0], abs=1e-3)] * 2


def test_verify_identify_and_compare(verifier):
    assert verifier.verify("linda", LINDA[2])
    assert not verifier.verify("linda", JOHN[2])
    assert verifier.compare(LINDA[0], LINDA[1])
    assert not verifier.compare(JOHN[0], LINDA[1])
    found, nobody = verifier.identify(JOHN[2]), verifier.identify(STRANGER[0])
    assert (bool(found), found.speaker, bool(nobody), nobody.speaker) == (True, "john", False, None)
    assert [each.speaker for each in found.ranking] == ["john", "linda"]
    alone = verifier.verify("john", JOHN[2])
    assert found.score == pytest.approx(alone.score, 1e-4)
    assert found.threshold > alone.threshold


def test_operating_points(verifier):
    usual = verifier.verify("linda", LINDA[2])
    assert verifier.verify("linda", LINDA[2], far=1e-4).threshold > usual.threshold
    assert not verifier.verify("linda", LINDA[2], threshold=usual.score + 0.01)
    assert verifier.identify(LINDA[2], cost=Cost(prior=0.5)).threshold == pytest.approx(np.log(2))


def test_each_kind_of_audio_is_one_recording(tmp_path):
    samples, rate = soundfile.read(LINDA[0])
    (tmp_path / "A.FLAC").write_bytes(LINDA[0].read_bytes())
    (tmp_path / "._A.FLAC").write_bytes(b"litter")
    verifier = Verifier()
    kinds = [str(LINDA[0]), (samples, rate), [samples, rate], io.BytesIO(LINDA[0].read_bytes())]
    for index, audio in enumerate([*kinds, tmp_path, iter([(samples, rate)])]):
        assert len(verifier.enroll(str(index), audio).added) == 1
    assert len(verifier.enroll("two", ((samples, rate), LINDA[1])).added) == 2
    for wrong in (samples, [], None):
        with pytest.raises(AudioError):
            verifier.enroll("wrong", wrong)


def test_a_recording_counts_once_however_it_is_saved(verifier, tmp_path):
    before = verifier.verify("linda", LINDA[2]).score
    samples, rate = soundfile.read(LINDA[0])
    soundfile.write(tmp_path / "copy.wav", samples, rate)
    soundfile.write(tmp_path / "quiet.aiff", soxr.resample(samples / 4, rate, 44100), 44100)
    result = verifier.enroll("linda", [LINDA[0], tmp_path / "copy.wav", tmp_path / "quiet.aiff"])
    assert (len(result.added), len(result.repeated), result.is_new) == (0, 3, False)
    assert verifier.verify("linda", LINDA[2]).score == before
    same_length = [piece(LINDA[2], 0), piece(LINDA[2], 2), piece(LINDA[2], 2)]
    assert len(verifier.enroll("linda", same_length).added) == 2


def test_someone_else_is_refused_unless_forced(verifier):
    with pytest.raises(SpeakerError, match=r"john-3.flac: clearly not the same speaker as 'linda'"):
        verifier.enroll("linda", [LINDA[2], JOHN[2]])
    assert len(verifier.speaker("linda").recordings) == 2
    assert len(verifier.enroll("linda", JOHN[2], force=True).recordings) == 3


def test_a_failed_first_enrolment_and_reading_create_nothing(tmp_path):
    verifier = Verifier(tmp_path / "new" / "voices.db")
    with pytest.raises(SpeakerError, match="clearly not"):
        verifier.enroll("two people", [*LINDA, *JOHN])
    with pytest.raises(BadRecordingsError, match=r"a\.wav.*\n.*b\.wav"):
        verifier.enroll("linda", [LINDA[0], "a.wav", "b.wav"])
    for call in (verifier.identify, lambda clip: verifier.verify("linda", clip)):
        with pytest.raises(StoreError, match="no store yet"):
            call(LINDA[0])
    assert verifier.speakers() == []
    assert not list(tmp_path.iterdir())
    skipped = []
    assert verifier.enroll("linda", [LINDA[0], "a.wav"], on_bad=skipped.append).is_new
    assert len(skipped) == 1


def test_removing_a_recording_undoes_it(verifier):
    before = verifier.verify("linda", JOHN[0]).score
    (added,) = verifier.enroll("linda", LINDA[2]).added
    with pytest.raises(SpeakerError, match="has no recording"):
        verifier.remove("john", recording=added.id)
    assert verifier.remove("linda", recording=added.id) == [added]
    assert verifier.verify("linda", JOHN[0]).score == before


def test_names_are_text(verifier):
    for name in ("Zoë 话", "../x", "'; DROP TABLE speakers; --", "007", "%"):
        verifier.rename("linda", unicodedata.normalize("NFD", name))
        assert set(names(verifier)) == {"john", name}
        verifier.rename(name, "linda")
    for name in ("", " ", "a\nb", "a\0", "\udcff", "x" * 201, None, "john"):
        with pytest.raises(SpeakerError):
            verifier.rename("linda", name)
    with pytest.raises(SpeakerError, match="did you mean 'linda'"):
        verifier.verify("Linda", LINDA[2])


def test_identify_follows_changes_made_elsewhere(verifier, store):
    other = Verifier(store)

    def check():
        ranking = {each.speaker: each.score for each in verifier.identify(LINDA[2]).ranking}
        expected = {name: other.verify(name, LINDA[2]).score for name in names(other)}
        assert ranking == pytest.approx(expected, abs=1e-3)

    check()
    other.enroll("stranger", STRANGER[0])
    check()
    other.rename("john", "jack")
    other.enroll("linda", LINDA[2])
    check()
    other.remove("stranger")
    check()
    store.unlink()
    Verifier(store, small_model()).enroll("new", JOHN[0])
    check()
    other.remove("new")
    with pytest.raises(SpeakerError, match="nobody is enrolled"):
        verifier.identify(LINDA[2])


def test_a_shortlist_keeps_the_answer_and_the_threshold(verifier, monkeypatch):
    verifier.enroll("stranger", STRANGER[0])
    whole = verifier.identify(LINDA[2])
    monkeypatch.setattr(gallery, "_SHORTLIST", 2)
    short = verifier.identify(LINDA[2])
    assert (short.speaker, len(short.ranking)) == ("linda", 2)
    # Rivals add to the threshold, and those left off the shortlist add next to nothing.
    assert short.threshold == pytest.approx(whole.threshold, abs=0.01)


@pytest.mark.parametrize("on_disk", [False, True])
def test_threads_share_a_verifier(store, on_disk):
    verifier = Verifier(store if on_disk else None, small_model())

    def work(index):
        verifier.enroll(f"own {index}", LINDA[index % 3])
        verifier.enroll("shared", JOHN[index % 3], force=True)
        return verifier.identify(JOHN[0]).ranking[0].speaker

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(8))) == {"shared"}
    assert (len(names(verifier)), len(verifier.speaker("shared").recordings)) == (9, 3)
    verifier.close()
    with pytest.raises(StoreError, match="closed"):
        verifier.speakers()


def test_a_store_takes_a_calibration_but_no_other_model(verifier, store):
    strict = recalibrated(verifier.model, far=1e-4)
    with pytest.raises(StoreError, match="use-model"):
        Verifier(store, strict)
    with pytest.raises(StoreError, match="another model"):
        Verifier(store, small_model())
    with pytest.raises(StoreError, match="another model"):
        verifier.use_model(small_model())
    before = verifier.verify("linda", LINDA[2])
    Verifier(store).use_model(strict)
    after = verifier.verify("linda", LINDA[2])
    assert (after.score, after.far) == (pytest.approx(before.score), 1e-4)
    assert names(Verifier(store, strict)) == ["john", "linda"]


def test_export_and_import(verifier, store, tmp_path):
    verifier.export_speakers(path := tmp_path / "speakers.npz")
    assert path.stat().st_mode & 0o077 == 0
    other = Verifier()
    other.enroll("linda", LINDA[2])
    with pytest.raises(SpeakerError, match="already in"):
        other.import_speakers(path)
    assert names(other) == ["linda"]
    other.remove("linda")
    other.import_speakers(path)
    assert other.verify("john", JOHN[2]) == verifier.verify("john", JOHN[2])
    assert [len(each.repeated) for each in other.import_speakers(path)] == [2, 2]
    with pytest.raises(ModelError, match="another model"):
        Verifier(model=small_model()).import_speakers(path)
    with pytest.raises(OutputError, match="is a store"):
        verifier.export_speakers(store)


@pytest.mark.parametrize("change", [{"arrays": []}, {"speaker": 1}, {"sketch": "z"}, {"source": 1}])
def test_a_damaged_export_is_refused(verifier, tmp_path, change):
    verifier.export_speakers(tmp_path / "good", "john")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        header = json.loads(good.read("header.json"))
        header["recordings"][1] |= change
        for name in good.namelist():
            bad.writestr(name, json.dumps(header) if name == "header.json" else good.read(name))
    with pytest.raises(ModelError, match="bad: damaged"):
        verifier.import_speakers(tmp_path / "bad")


@pytest.mark.parametrize("factor", [0, np.nan])
def test_an_export_with_impossible_statistics_is_refused(verifier, tmp_path, factor):
    verifier.export_speakers(path := tmp_path / "john.npz", "john")
    header, arrays = read_archive(path, transfer.KIND, transfer.FORMAT_VERSION)
    arrays["0/0.moments"] = factor * arrays["0/0.moments"]
    write_archive(path, transfer.KIND, transfer.FORMAT_VERSION, header, arrays)
    with pytest.raises(ModelError, match="damaged"):
        Verifier().import_speakers(path)


def test_an_explanation_ends_at_the_decision(verifier):
    samples, rate = soundfile.read(LINDA[2])
    for audio in (LINDA[2], (soxr.resample(samples, rate, 8000), 8000)):
        explanation, decision = verifier.explain("linda", audio), verifier.verify("linda", audio)
        assert explanation.scores[-1] == explanation.decision.score
        assert explanation.decision.score == pytest.approx(decision.score, abs=1e-3)
        assert explanation.decision.threshold == decision.threshold
        assert explanation.scores[0] < explanation.scores[-1]
        assert (np.diff([0, *explanation.times, decision.seconds + 1e-9]) > 0).all()
        assert len(explanation.spectrogram) == len(explanation.speech)
