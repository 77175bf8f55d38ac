import io
import shutil

import numpy as np
import pytest
import soundfile

import sv_gmm
from sv_gmm import parallel, progress
from sv_gmm.cache import content_key
from sv_gmm.corpus.folders import read_folders
from sv_gmm.corpus.protocols import hold_out
from sv_gmm.corpus.types import Protocol, Trials
from sv_gmm.errors import BadRecordingsError, DataError
from sv_gmm.frontend.audio import Segment
from sv_gmm.model.file import describe
from sv_gmm.settings import merge
from sv_gmm.training import shards
from tests.configs import EMBEDDING, FUSED, SMALL

BACKENDS = [
    {"kind": "llr", "weights": True, "variances": True},
    {"kind": "independent", "n_components": 4},
    {"kind": "linear"},
    {"kind": "supervector", "nap_rank": 5, "speaker_rank": 4},
    {"kind": "isv", "rank": 3},
    {"kind": "ivector", "rank": 8, "lda": 4, "wccn": True},
    {"kind": "supervector", "nap_rank": 2, "speaker_rank": 5, "lda": 4, "scoring": "plda"},
    EMBEDDING,
]


def compare(model, corpus, enrolled, tested):
    return model.compare(corpus / enrolled / "1.wav", corpus / tested / "2.wav")


def eer(model, corpus):
    """Among all the speakers, enrolled on two clips and tested on the third."""
    names = sorted(folder.name for folder in corpus.iterdir())
    protocol = Protocol(
        {name: [Segment(corpus / name / f"{n}.wav") for n in (1, 2)] for name in names},
        {name: Segment(path) for name in names if (path := corpus / name / "3.wav").exists()},
        Trials.of((a, b, a == b) for a in names for b in names if "stranger" not in b),
    )
    return sv_gmm.evaluate(sv_gmm.score(protocol, model).values, protocol.trials.labels()).eer


@pytest.mark.parametrize("backend", BACKENDS, ids=lambda each: each["kind"])
def test_each_back_end_tells_voices_apart_and_survives_saving(corpus, backend):
    changes = {"backend": backend, "cohort": {"normalisation": "adaptive", "size": 8}}
    model = sv_gmm.train(corpus, config=merge(SMALL, changes))
    assert eer(model, corpus) < 0.25
    same = compare(model, corpus, "john1.0", "john1.0")
    loaded = sv_gmm.Model.load(io.BytesIO(model.to_bytes()))
    assert compare(loaded, corpus, "john1.0", "john1.0") == same
    assert loaded.to_bytes() == model.to_bytes()
    assert loaded.statistics_key == model.statistics_key


def test_the_default_preset_trains_on_a_tiny_corpus(corpus):
    briefly = {"calibration": {"rooms": 1, "distortions": 10, "twins": 1}}  # In proportion.
    briefly["augmentation"] = {"speeds": [1.0]}
    model = sv_gmm.train(corpus, n_components=8, config=briefly)
    assert model.embed(corpus / "linda1.0" / "1.wav").shape == (384,)
    assert compare(model, corpus, "linda1.0", "linda1.0").llr > 0
    assert not compare(model, corpus, "linda1.0", "john1.0")


def test_training_is_repeatable_on_any_number_of_threads(corpus, classic):
    with parallel.threads(1):
        again = sv_gmm.train(corpus, config=SMALL)
    means = [each.subsystems[0].background.means for each in (classic, again)]
    assert means[0] == pytest.approx(means[1], abs=1e-3)
    assert again.threshold() == pytest.approx(classic.threshold(), abs=1e-3)
    assert sv_gmm.train(corpus, config=SMALL, seed=1).statistics_key != classic.statistics_key


def test_held_out_speakers_shape_only_the_calibration(corpus, fused, tmp_path):
    assert (fused.provenance["training_speakers"], fused.provenance["threshold_models"]) == (5, 4)
    copy = shutil.copytree(corpus, tmp_path / "copy")
    for utterance in hold_out(read_folders(copy), 4, seed=0)[1]:
        samples, rate = soundfile.read(utterance.audio.path)
        soundfile.write(utterance.audio.path, samples[rate:], rate)
    other = sv_gmm.train(copy, config=FUSED)
    assert content_key(*describe(other.system)) == content_key(*describe(fused.system))
    assert other.threshold() != fused.threshold()


def test_an_interrupted_run_resumes_to_the_same_model(corpus, tmp_path, monkeypatch):
    config = merge(SMALL, {"background": {"max_iterations": 6, "tolerance": 0}})
    totals = []

    def interrupt(task, done, total):
        if task == "Background model" and done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.reported_to(interrupt):
        sv_gmm.train(corpus, config=config, cache=tmp_path)
    whole = sv_gmm.train(corpus, config=config)
    monkeypatch.setattr(shards, "_copies", None)  # No training feature may be extracted again.
    with progress.reported_to(lambda task, _, total: totals.append((task, total))):
        resumed = sv_gmm.train(corpus, config=config, cache=tmp_path)
    assert ("Background model", 2) in totals
    assert resumed.to_bytes() == whole.to_bytes()


def test_the_cache_notices_changed_audio(corpus, classic, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "copy")
    assert sv_gmm.train(copy, config=SMALL, cache=tmp_path).statistics_key == classic.statistics_key
    for path in copy.glob("*/1.wav"):
        samples, rate = soundfile.read(path)
        soundfile.write(path, samples[::-1], rate)
    assert sv_gmm.train(copy, config=SMALL, cache=tmp_path).statistics_key != classic.statistics_key


@pytest.mark.parametrize("names", [["silent", "hushed"], ["silent", "junk"]])
def test_bad_recordings_are_all_named_or_all_left_out(corpus, tmp_path, names):
    copy = shutil.copytree(corpus, tmp_path / "copy")
    for name, folder in zip(names, ("john1.0", "linda1.2"), strict=True):
        soundfile.write(path := copy / folder / f"{name}.wav", np.zeros(16000), 16000)
        if name == "junk":
            path.write_text("<html>")
    with pytest.raises(BadRecordingsError) as caught:
        sv_gmm.train(copy, config=SMALL)
    skipped = []
    sv_gmm.train(copy, config=SMALL, on_bad=skipped.append)
    for failures in (caught.value.failures, skipped):
        assert len(failures) == 2
        assert all(any(f"{name}.wav" in str(each) for each in failures) for name in names)


def test_a_long_recording_with_a_silent_stretch_trains(corpus, tmp_path):
    for folder in corpus.iterdir():
        speech = np.concatenate([soundfile.read(path)[0] for path in sorted(folder.iterdir())])
        (tmp_path / folder.name).mkdir()
        padded = np.concatenate([speech, np.zeros(100 * 16000)])
        soundfile.write(tmp_path / folder.name / "all.flac", padded, 16000)
    model = sv_gmm.train(tmp_path, config=SMALL)
    assert eer(model, corpus) < 0.25


def test_a_telephone_corpus_makes_a_telephone_model(corpus, tmp_path):
    for path in corpus.glob("*/*.wav"):
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        narrow = sv_gmm.frontend.audio.load(path, 8000).samples
        soundfile.write(tmp_path / path.relative_to(corpus), narrow, 8000)
    model = sv_gmm.train(tmp_path, config=SMALL)
    assert not compare(model, tmp_path, "john1.0", "linda1.0")
    assert compare(model, tmp_path, "john1.0", "john1.0").telephone_band


def test_too_little_data_is_refused_with_the_cause(corpus):
    utterances = read_folders(corpus)
    with pytest.raises(DataError, match="at least 3 speakers"):
        sv_gmm.train(utterances[:4], config=SMALL)
    with pytest.raises(DataError, match="fewer than the 8192 components"):
        sv_gmm.train(utterances[:9], config=SMALL, n_components=8192)


def test_the_learnt_embedding_takes_the_same_stages_as_any_other(corpus):
    backend = {"kind": "embedding", "size": 8, "max_steps": 3, "speeds": [1.0, 1.1]}
    backend |= {"nap_rank": 1, "lda": 3, "wccn": True, "scoring": "plda"}
    config = {"preset": "classic", "background": {"n_components": 4}, "backend": backend}
    chain = sv_gmm.train(corpus, config=config).system.backends[0].chains["main"]
    stages = [type(each).__name__ for each in (*chain.transforms[3:], chain.comparison)]
    assert stages == ["Nap", "Projection", "Projection", "Plda"]
