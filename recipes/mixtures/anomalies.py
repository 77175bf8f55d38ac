"""Anomaly detection: learn nine handwritten digits, and flag the tenth by its low density."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import train_test_split

from sv_gmm import GaussianMixture

FALSE_ALARM_RATE = 0.05
PIXEL_NOISE = 1.0
"""One grey level, squared. Without it, ink in a pixel that was always blank decides everything."""
DETECTORS = {"one Gaussian": 1, "nine components": 9}


@dataclass(frozen=True)
class Result:
    """One entry for each test image."""

    novel: np.ndarray
    surprise: np.ndarray
    """How far the log density falls below the threshold."""
    flagged: np.ndarray

    @property
    def roc_area(self) -> float:
        return float(roc_auc_score(self.novel, self.surprise))


def detect(novel_digit: int, n_components: int) -> Result:
    images, digits = load_digits(return_X_y=True)
    known, test, known_digits, test_digits = train_test_split(
        images, digits, test_size=0.3, stratify=digits, random_state=0
    )
    training, held_out = train_test_split(known[known_digits != novel_digit], random_state=0)
    gmm = GaussianMixture(n_components, reg_covar=PIXEL_NOISE, random_state=0).fit(training)
    gmm.fit_threshold(held_out, false_alarm_rate=FALSE_ALARM_RATE)
    surprise = gmm.threshold_ - gmm.score_samples(test)
    return Result(test_digits == novel_digit, surprise, gmm.is_anomaly(test))


def pool(results: list[Result]) -> Result:
    return Result(
        np.concatenate([result.novel for result in results]),
        np.concatenate([result.surprise for result in results]),
        np.concatenate([result.flagged for result in results]),
    )


def draw(results: dict[str, list[Result]]) -> Figure:
    figure = Figure(figsize=(8.5, 3.4), layout="constrained")
    curves, areas = figure.subplots(1, 2)
    for name, each_digit in results.items():
        pooled = pool(each_digit)
        (line,) = curves.plot(*roc_curve(pooled.novel, pooled.surprise)[:2], label=name)
        point = pooled.flagged[~pooled.novel].mean(), pooled.flagged[pooled.novel].mean()
        curves.plot(*point, "o", color=line.get_color())
        areas.plot([result.roc_area for result in each_digit], "o")
    curves.set(xlabel="false alarms", ylabel="unseen digits flagged", title="Dots: the threshold")
    curves.legend(loc="lower right")
    areas.set(xlabel="the unseen digit", ylabel="ROC area", xticks=range(10))
    return figure


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, default=Path("anomalies.png"))
    options = parser.parse_args(arguments)
    results = {name: [detect(d, size) for d in range(10)] for name, size in DETECTORS.items()}
    for name, each_digit in results.items():
        pooled = pool(each_digit)
        print(
            f"{name}: mean ROC area {np.mean([result.roc_area for result in each_digit]):.3f}, "
            f"flags {pooled.flagged[pooled.novel].mean():.1%} of unseen digits "
            f"and {pooled.flagged[~pooled.novel].mean():.1%} of the rest"
        )
    draw(results).savefig(options.picture, dpi=80)


if __name__ == "__main__":
    main()
