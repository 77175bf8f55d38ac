import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import sv_gmm
from sv_gmm import progress
from sv_gmm.cli.entry import run as command
from sv_gmm.corpus.lists import read_trials
from sv_gmm.corpus.scores import read_scores
from sv_gmm.errors import AudioError, ListError, SettingsError
from sv_gmm.experiment.runner import run_experiment
from tests.experiment.voices import record, write_corpus

EXPERIMENT = """
preset = "classic"
background.n_components = 4
train.folders = "corpus"
evaluation.resamples = 0
tests.dev = { trials = "dev.trials", enroll = "dev.enroll" }
"""
TESTED = (6, 7, 8)


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    """Drawing would take most of these tests' time, and the report has tests of its own."""
    blank = dict.fromkeys(["det", "calibration", "scores-1", "scores-2"])
    monkeypatch.setattr("sv_gmm.evaluation.report.assessment_plots", lambda _: blank)
    monkeypatch.setattr("sv_gmm.evaluation.report.render", lambda *_: b"")


@pytest.fixture
def experiment(tmp_path):
    write_corpus(tmp_path / "corpus", range(6))
    write_corpus(tmp_path / "dev", TESTED)
    (tmp_path / "dev.enroll").write_text("".join(f"s{s} dev/s{s}/0.wav\n" for s in TESTED))
    rows = [f"s{m} dev/s{s}/{n}.wav {m == s}\n" for m in TESTED for s in TESTED for n in (1, 2, 3)]
    (tmp_path / "dev.trials").write_text("".join(rows))
    (tmp_path / "e.toml").write_text(EXPERIMENT)
    return tmp_path / "e.toml"


def work_of(*arguments, **options):
    """An experiment's results, and how often each kind of work began."""
    begun = Counter()
    with progress.reported_to(lambda task, done, _: begun.update([task] * (done == 0))):
        return run_experiment(*arguments, **options), begun


def test_a_run_equals_its_steps_and_records_them(experiment):
    home = experiment.parent
    (row,) = run_experiment(experiment, {"seed": 3}).rows
    model = sv_gmm.train(home / "corpus", preset="classic", n_components=4, seed=3)
    scores = sv_gmm.score(sv_gmm.read_protocol(home / "dev.trials", home / "dev.enroll"), model)
    written = read_scores(row.scores, read_trials(row.scores.with_name("key.txt")))
    np.testing.assert_allclose(written, scores.values, atol=1e-4)

    saved = json.loads((home / "e-results/results.json").read_text())
    (result,) = saved["results"]
    assert result["eer"] == pytest.approx(sv_gmm.evaluate(written, scores.trials.is_target).eer)
    assert result["miss"] == np.mean(~scores.accepted()[scores.trials.is_target])
    assert result["settings"]["seed"] == 3
    assert saved["versions"]["numpy"] == np.__version__
    assert "subsystems.0.background.n_components" in row.report.read_text()


def test_finished_work_is_reused_wherever_the_files_move(experiment, tmp_path_factory):
    first, _ = work_of(experiment)
    moved = shutil.copytree(experiment.parent, tmp_path_factory.mktemp("else") / "where")
    second, work = work_of(moved / "e.toml")
    assert not work.keys() & {"Features", "Background model", "Scoring"}
    assert np.array_equal(first.rows[0].result.scores, second.rows[0].result.scores)


def test_changed_audio_is_noticed(experiment):
    before = run_experiment(experiment).rows[0].result.scores
    record(experiment.parent / "dev/s6/1.wav", 9, 1)
    results, work = work_of(experiment)
    assert not work["Features"]
    assert np.count_nonzero(~np.isclose(results.rows[0].result.scores, before, atol=1e-5)) == 3
    record(experiment.parent / "corpus/s0/1.wav", 10, 1)
    assert work_of(experiment)[1]["Features"]


def test_a_sweep_shares_its_background_model(experiment):
    changes = {"sweep.backend.relevance": [2, 32], "tests.all.folders": experiment.parent / "dev"}
    results, work = work_of(experiment, changes)
    assert work["Background model"] == 1
    names = [(test, f"backend.relevance={value}") for test in ("dev", "all") for value in (2, 32)]
    assert [(row.test, row.system) for row in results.rows] == names
    assert results.rows[0].result.scores.std() > results.rows[1].result.scores.std()
    assert str(results).count("backend.relevance=") == 4


def test_a_sweep_may_change_the_trials(experiment, tmp_path):
    changes = {"sweep.split.max_tests": [1, 2], "output": tmp_path / "out", "model": "bundled"}
    rows = run_experiment(tmp_path / "dev", changes).rows
    assert [row.result.metrics.targets for row in rows] == [3, 6]
    assert rows[0].report != rows[1].report


def test_an_interrupted_run_resumes(experiment):
    def interrupt(task, done, total):
        if task == "Background model" and done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.reported_to(interrupt):
        run_experiment(experiment)
    resumed = run_experiment(experiment).rows[0].result.scores
    afresh = run_experiment(experiment, {"cache": experiment.parent / "other"})
    np.testing.assert_allclose(resumed, afresh.rows[0].result.scores, atol=1e-4)


def test_a_finished_model_replaces_training(experiment):
    (trained,) = run_experiment(experiment).rows
    shutil.rmtree(experiment.parent / "corpus")
    (loaded,) = run_experiment(
        experiment, {"model": trained.model, "cache": experiment.parent}
    ).rows
    assert np.array_equal(loaded.result.scores, trained.result.scores)


@pytest.mark.parametrize(
    ("copy", "message"),
    [("corpus/s0/9.wav", "same audio is trained on"), ("dev/s6/0.wav", "enrolled on the same")],
)
def test_leakage_is_caught_even_after_a_clean_run(experiment, copy, message):
    run_experiment(experiment)
    shutil.copy(experiment.parent / "dev/s6/2.wav", experiment.parent / copy)
    with pytest.raises(ListError, match=message):
        run_experiment(experiment)


def test_other_settings_never_overwrite_results(experiment):
    def contents(folder):
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    first = run_experiment(experiment)
    before = contents(first.output)
    second, work = work_of(experiment, {"backend.relevance": 2})
    assert before.items() <= contents(first.output).items()
    assert second.output == first.output / "run-2"
    assert not work["Background model"]
    assert run_experiment(experiment, {"backend.relevance": 2}).output == second.output
    assert run_experiment(experiment).output == first.output

    record(experiment.parent / "dev/s6/1.wav", 9, 1)
    assert run_experiment(experiment).output == first.output / "run-3"
    (first.output / "run-3/results.json").write_text("[]")
    assert run_experiment(experiment).output == first.output / "run-4"


def test_a_finished_model_is_not_tested_on_its_training_speech(experiment, caplog):
    home = experiment.parent
    (trained,) = run_experiment(experiment).rows
    changes = {"sweep.model": [trained.model], "output": home / "out", "evaluation.resamples": 0}
    for folder in (home / "corpus").iterdir():
        shutil.copytree(folder, home / "renamed" / f"other-{folder.name}")
    with pytest.raises(ListError, match="was trained on it"):
        run_experiment(home / "renamed", changes)

    for number, speaker in enumerate(TESTED):  # Other people, under the same names.
        (home / f"dev/s{speaker}").rename(home / f"dev/s{number}")
    assert run_experiment(home / "dev", changes).rows
    assert "named like those tested" in caplog.text


def test_a_model_without_a_record_is_not_tested_on_speech_that_could_have_trained_it(
    experiment, caplog
):
    home = experiment.parent
    model = sv_gmm.Model.load(run_experiment(experiment).rows[0].model)
    kept = {name: model.provenance[name] for name in ("training_speakers", "training_hours")}
    replace(model, provenance=kept).save(home / "old.npz")
    changes = {"model": home / "old.npz", "output": home / "out", "evaluation.resamples": 0}
    with pytest.raises(ListError, match="could be this speech"):
        run_experiment(home / "corpus", changes)
    assert run_experiment(home / "dev", changes).rows
    assert "does not record what it was trained on" in caplog.text


def test_faults_are_found_before_training(experiment):
    with pytest.raises(SettingsError, match="no condition column"):
        run_experiment(experiment, {"evaluation.by": ["sex"]})
    (experiment.parent / "corpus/s0").rename(experiment.parent / "corpus/s7")
    with pytest.raises(ListError, match="'s7' is in both"):
        run_experiment(experiment)
    (experiment.parent / "dev/s6/2.wav").unlink()
    with pytest.raises(AudioError, match=r"2\.wav"):
        run_experiment(experiment)
    assert not list(experiment.parent.rglob("features-*"))


def test_skipped_recordings_are_named_once_in_every_run(experiment):
    for name in ("corpus/s1/0.wav", "dev/s7/3.wav"):
        (experiment.parent / name).write_text("not audio")
    for _ in range(2):
        skipped = []
        (row,) = run_experiment(experiment, on_bad=skipped.append).rows
        assert (len(skipped), row.left_out, len(row.result.scores)) == (2, 3, 24)
    with pytest.raises(AudioError):
        run_experiment(experiment)


def test_scores_that_lack_an_enrolment_recording_are_not_reused(experiment):
    soundfile.write(experiment.parent / "silent.wav", np.zeros(16_000), 16_000)
    with (experiment.parent / "dev.enroll").open("a") as enrolments:
        enrolments.write("s6 silent.wav\n")
    assert run_experiment(experiment, on_bad=lambda _: None).rows[0].left_out == 0
    with pytest.raises(AudioError, match=r"silent\.wav"):
        run_experiment(experiment)


def test_the_command_splits_a_bare_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "voices")
    settings = ["--preset", "classic", "--set", "background.n_components=4"]
    assert command(["run", "voices", *settings, "--json"]) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert result["eer"] < 0.3
    assert len(read_trials("voices-results/held-out/key.txt").models) == 3
    assert command(["run", "voices", "--set", "prest=classic"]) == 2
    assert "did you mean preset?" in capsys.readouterr().err
