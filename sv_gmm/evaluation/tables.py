"""An assessment as tables of text, the same for the terminal and for the report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import zip_longest

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.corpus.types import Trials
from sv_gmm.evaluation.assessment import Assessment
from sv_gmm.evaluation.bootstrap import Interval
from sv_gmm.evaluation.metrics import Metrics, error_rates, threshold_at_far
from sv_gmm.evaluation.speakers import N_WORST, worst_speakers

HEADINGS = {
    "eer": "EER",
    "min_dcf": "minDCF",
    "act_dcf": "actDCF",
    "cllr": "Cllr",
    "min_cllr": "minCllr",
}


@dataclass(frozen=True)
class TextTable:
    """A titled table. Its first `labels` columns hold names and the rest hold numbers.

    A cell's second line, if it has one, is the interval of its first.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    def __str__(self) -> str:
        lines = [
            line
            for row in (self.header, *self.rows)
            for line in zip_longest(*(cell.split("\n") for cell in row), fillvalue="")
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligns = ["<" if place < self.labels else ">" for place in range(len(widths))]
        template = "  ".join(map("{{:{}{}}}".format, aligns, widths))
        return "\n".join([self.title, *(f"  {template.format(*line)}" for line in lines)])


def describe(assessment: Assessment) -> str:
    """What the figures stand on, in two sentences."""
    trials, cost = assessment.trials, assessment.cost
    targets = np.count_nonzero(trials.labels())
    return (
        f"{targets:,} target and {len(trials) - targets:,} nontarget trials, "
        f"{len(trials.models):,} models, {len(trials.tests):,} tests. Costs: prior {cost.prior:g}, "
        f"miss {cost.miss:g}, false accept {cost.false_accept:g}."
    )


def summary_tables(assessment: Assessment) -> Iterator[TextTable]:
    """The figures of all systems, then their differences and conditions if those were measured."""
    results = assessment.results
    baseline, first = next(iter(results.items()))
    title = "Error rates and costs" + (", with 95% intervals" if first.intervals else "")
    rows = [[name, *figure_cells(each.metrics, each.intervals)] for name, each in results.items()]
    yield TextTable(title, ["System", *HEADINGS.values()], rows)

    rows = [
        [name, *_differences(each.metrics, first.metrics, each.difference)]
        for name, each in results.items()
        if each.difference
    ]
    if rows:
        title = f"Minus {baseline}, paired (* the interval excludes zero)"
        yield TextTable(title, ["System", *HEADINGS.values()], rows)

    for column, values in first.conditions.items():
        rows = [
            [value, name, *_condition_cells(each.conditions[column][value])]
            for value in values
            for name, each in results.items()
        ]
        header = [column, "System", "Targets", "Nontargets", *HEADINGS.values()]
        yield TextTable(f"By {column}", header, rows, labels=2)


def threshold_table(assessment: Assessment, system: str) -> TextTable:
    """Thresholds that one might pick for a system, with the errors that each makes."""
    result, is_target = assessment.results[system], assessment.trials.labels()
    thresholds = {
        "Equal errors": result.metrics.eer_threshold,
        "Least cost": result.metrics.min_dcf_threshold,
        "Bayes": assessment.cost.threshold,
    }
    for rate in (0.1, 0.01, 0.001, 0.0001):
        if rate * result.metrics.nontargets >= 1:
            thresholds[f"FAR {100 * rate:g}%"] = threshold_at_far(result.scores[~is_target], rate)
    # The rates in use are not measured again, since telephone-band trials have their own threshold.
    aims = {"In use": astuple(result.in_use)} if result.in_use else {}
    aims |= {
        aim: (at, *error_rates(result.scores, is_target, at)) for aim, at in thresholds.items()
    }
    rows = [
        [aim, f"{at:.6g}", f"{miss:.2%}", f"{far:.3%}", f"{assessment.cost.dcf(miss, far):.3f}"]
        for aim, (at, miss, far) in aims.items()
    ]
    header = ["Aim", "Threshold", "Misses", "False accepts", "DCF"]
    return TextTable(f"Thresholds of {system}", header, rows)


def worst_speaker_table(trials: Trials, scores: Floats, threshold: float) -> TextTable:
    """The speakers whose models make the most errors at `threshold`."""
    rows = [
        [
            each.speaker,
            f"{each.misses:,} of {each.targets:,}",
            f"{each.false_accepts:,} of {each.nontargets:,}",
        ]
        for each in worst_speakers(trials, scores, threshold)
    ]
    header = ["Speaker, by first model", "Misses", "False accepts"]
    return TextTable(f"Worst speakers at the threshold {threshold:.4g}", header, rows)


def worst_trial_tables(trials: Trials, scores: Floats) -> Iterator[TextTable]:
    """The targets that scored lowest and the nontargets that scored highest."""
    for title, kind, sign in (
        ("Lowest-scoring targets", trials.labels(), 1),
        ("Highest-scoring nontargets", ~trials.labels(), -1),
    ):
        places = np.flatnonzero(kind)
        worst = places[np.argsort(sign * scores[places], kind="stable")[:N_WORST]]
        rows = [[*trials.pair(trial), f"{scores[trial]:.4g}"] for trial in worst.tolist()]
        yield TextTable(title, ["Model", "Test", "Score"], rows, labels=2)


def _number(figure: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}.2%}" if figure == "eer" else f"{value:{sign}.3f}"


def _span(figure: str, interval: Interval, sign: str = "") -> str:
    return "\n" + " to ".join(_number(figure, bound, sign).rstrip("%") for bound in interval)


def figure_cells(metrics: Metrics, intervals: Mapping[str, Interval]) -> list[str]:
    """A cell for each of `HEADINGS`."""
    return [
        _number(name, getattr(metrics, name)) + (_span(name, intervals[name]) if intervals else "")
        for name in HEADINGS
    ]


def _differences(own: Metrics, base: Metrics, intervals: Mapping[str, Interval]) -> list[str]:
    return [
        ("" if interval.low <= 0 <= interval.high else "* ")
        + _number(name, getattr(own, name) - getattr(base, name), "+")
        + _span(name, interval, "+")
        for name, interval in intervals.items()
    ]


def _condition_cells(metrics: Metrics | None) -> list[str]:
    if metrics is None:
        return ["-"] * (2 + len(HEADINGS))
    return [f"{metrics.targets:,}", f"{metrics.nontargets:,}", *figure_cells(metrics, {})]
