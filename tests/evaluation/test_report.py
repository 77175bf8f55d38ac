import html
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.special import ndtr

from sv_gmm.corpus.types import Trials
from sv_gmm.errors import SettingsError
from sv_gmm.evaluation import plots
from sv_gmm.evaluation.assessment import assess
from sv_gmm.evaluation.metrics import Cost, error_rates, evaluate
from sv_gmm.evaluation.report import write_report

MARKUP = "_<b>$\\x$ & {{7*7}} 声</b>"


@pytest.fixture
def report(simulate, tmp_path):
    trials, scores = simulate(name=lambda number: f"{MARKUP}{number}")
    assessment = assess(trials, {MARKUP: scores, "b": -scores}, threshold=0.25, resamples=100)
    settings = {"map": {MARKUP: MARKUP}}
    write_report(tmp_path / "report.html", assessment, title=MARKUP, settings=settings)
    return tmp_path / "report.html", assessment


def test_report_is_self_contained_and_ids_stay_text(report):
    path, assessment = report
    page = path.read_text(encoding="utf-8")
    assert "<b>" not in page
    assert f"map.{MARKUP}" in html.unescape(page)
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 4
    assert f"{assessment.results[MARKUP].metrics.eer:.2%}" in page
    assert f"{assessment.results[MARKUP].in_use.miss:.2%}" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
def test_report_shows_in_a_browser(report, tmp_path):
    # The report allows no script, so a page around it does the looking.
    probe = tmp_path / "probe.html"
    probe.write_text(
        """<meta charset="utf-8"><iframe src="report.html" width="400" onload="
        const page = this.contentDocument, root = page.documentElement;
        document.body.textContent = [
            [...page.images].filter(image => image.naturalWidth > 0).length,
            root.scrollWidth <= root.clientWidth,
            page.querySelector('h2').innerText,
        ].join('|')"></iframe>"""
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    assert f"4|true|{MARKUP}" in html.unescape(shown.stdout)


def test_report_of_two_tied_trials(tmp_path):
    trials = Trials.of([("a", "x", True), ("a", "y", False)])
    write_report(tmp_path / "r.html", assess(trials, {"flat": np.zeros(2)}, resamples=100))
    assert "50.00%" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_names_in_plots_stay_text(simulate):
    trials, scores = simulate()
    for figure in plots.assessment_plots(assess(trials, {f"{MARKUP}\x01": scores})).values():
        assert MARKUP in "".join(ElementTree.fromstring(plots.render(figure, "svg")).itertext())


def test_curves_pass_through_the_measured_figures(simulate):
    trials, scores = simulate()
    cost = Cost(0.5)
    metrics = evaluate(scores, trials.is_target, cost=cost)
    _, dot, _ = plots.det_plot({"a": scores}, trials.is_target, cost=cost).axes[0].lines
    rates = error_rates(scores, trials.is_target, metrics.min_dcf_threshold)
    assert ndtr(dot.get_xydata()[0]) == pytest.approx([rates.false_accept, rates.miss])

    actual, least, *_ = plots.calibration_plot({"a": scores}, trials.is_target).axes[0].lines
    assert np.interp(0, *actual.get_data()) == pytest.approx(metrics.act_dcf)
    assert np.interp(0, *least.get_data()) == pytest.approx(metrics.min_dcf)


def test_any_cost_that_is_allowed_can_be_plotted(simulate):
    trials, scores = simulate()
    cost = Cost(prior=2e-12)
    figure = plots.calibration_plot({"a": scores}, trials.is_target, cost=cost)
    assert figure.axes[0].get_xlim()[0] < -cost.threshold


def test_plots_save_by_suffix(simulate, tmp_path):
    trials, scores = simulate()
    figure = plots.histogram_plot(scores, trials.is_target, 0.0)
    for name, start in [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")]:
        plots.save_plot(figure, tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(SettingsError, match="png, svg, pdf"):
        plots.save_plot(figure, tmp_path / "a.doc")
