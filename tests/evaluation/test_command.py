import json
from dataclasses import asdict, replace

import pytest
import typer
from typer.testing import CliRunner

from sv_gmm.cli.evaluate import evaluate as command
from sv_gmm.corpus.lists import write_trials
from sv_gmm.corpus.scores import write_scores
from sv_gmm.corpus.types import Column
from sv_gmm.errors import SvGmmError
from sv_gmm.evaluation.metrics import Cost, error_rates, evaluate


@pytest.fixture
def scored(simulate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trials, scores = simulate()
    write_trials("key", replace(trials, conditions={"sex": Column("fm", trials.model_index % 2)}))
    write_trials("unlabelled", replace(trials, is_target=None))
    write_scores("old", trials, scores)
    write_scores("new", trials, scores + trials.is_target, scores > 0)
    return scores, trials.is_target


def run(arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, arguments.split(), catch_exceptions=False).stdout


def test_json_of_one_file_is_flat(scored):
    assert json.loads(run("old --trials key --json")) == asdict(evaluate(*scored))


def test_options_change_a_preset(scored):
    figures = json.loads(run("old --trials key --json --cost SRE08 --prior 0.2 --threshold 0"))
    assert figures["min_dcf"] == evaluate(*scored, cost=Cost(0.2, 10, 1)).min_dcf
    assert (figures["miss"], figures["false_accept"]) == error_rates(*scored, 0)


def test_several_files_are_compared(scored):
    figures = json.loads(run("old new --trials key --json --resamples 100 --by sex"))
    assert figures["new"]["difference"]["eer"][1] < 0
    assert figures["old"]["by"]["sex"]["f"]["targets"] == 36


def test_text_report_and_plots(scored, tmp_path):
    text = run("old --trials key --report r.html --plots p --plot-format svg --resamples 100")
    assert f"{evaluate(*scored).eer:.2%}" in text
    assert "with 95% intervals" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert {path.stem for path in tmp_path.glob("p/*.svg")} == {"det", "calibration", "scores-1"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("old --trials unlabelled", "unlabelled: has no 'label' column"),
        ("absent --trials key", "absent: cannot be read"),
        ("key --trials old", "old, line 1: the label must be target or nontarget"),
        ("old --trials key --cost nist", "expected one of sre08"),
        ("old --trials key --threshold nan", "finite"),
        ("old --trials key --report old", "would overwrite"),
    ],
)
def test_errors_name_the_cause(scored, arguments, cause):
    with pytest.raises(SvGmmError, match=cause):
        run(arguments)
