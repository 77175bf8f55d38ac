"""Soft clustering of Fisher's irises: BIC picks the model, and ellipses show its covariances."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from sv_gmm import GaussianMixture

SHOWN = [2, 3]  # Petal length and width; the mixtures see all four columns.


@dataclass(frozen=True)
class Result:
    searches: dict[str, GaussianMixture]
    """The best size for each covariance type."""
    chosen: GaussianMixture
    three: GaussianMixture
    """As many components as there are species."""


def cluster(rows: np.ndarray) -> Result:
    searches = {
        kind: GaussianMixture(
            "bic", covariance_type=kind, max_components=6, n_init=3, random_state=0
        ).fit(rows)
        for kind in ("full", "tied", "diag", "spherical")
    }
    chosen = min(searches.values(), key=lambda gmm: gmm.bic(rows))
    return Result(searches, chosen, GaussianMixture(3, n_init=3, random_state=0).fit(rows))


def draw_clusters(axes: Axes, gmm: GaussianMixture, rows: np.ndarray) -> None:
    """Each flower mixes the components' colours by its posteriors. Needs full covariances."""
    colours = to_rgba_array([f"C{index}" for index in range(gmm.n_components_)])[:, :3]
    axes.scatter(*rows[:, SHOWN].T, c=(gmm.predict_proba(rows) @ colours).clip(0, 1), s=14)
    for mean, covariance, colour in zip(gmm.means_, gmm.covariances_, colours, strict=True):
        variances, directions = np.linalg.eigh(covariance[np.ix_(SHOWN, SHOWN)])
        angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
        width, height = 4 * np.sqrt(variances)  # Two deviations each way.
        axes.add_patch(Ellipse(mean[SHOWN], width, height, angle=angle, fill=False, color=colour))
    axes.set(xlabel="petal length (cm)", ylabel="petal width (cm)")


def draw(result: Result, rows: np.ndarray) -> Figure:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    curves, chosen, three = figure.subplots(1, 3)
    for (kind, gmm), style in zip(result.searches.items(), ("o-", "s--", "^-.", "v:"), strict=True):
        curves.plot(*zip(*gmm.bic_scores_.items(), strict=True), style, color="0.25", label=kind)
    curves.set(xlabel="components", ylabel="BIC", title="Lower is better", ylim=(540, 1050))
    curves.legend()
    draw_clusters(chosen, result.searches["full"], rows)
    chosen.set_title(f"Full covariances: BIC chooses {result.searches['full'].n_components_}")
    draw_clusters(three, result.three, rows)
    three.set_title("Three components")
    return figure


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, default=Path("clustering.png"))
    options = parser.parse_args(arguments)
    rows, species = load_iris(return_X_y=True)
    result = cluster(rows)
    for name, gmm in (("BIC's choice", result.chosen), ("one a species", result.three)):
        print(
            f"{name}: {gmm.n_components_} {gmm.covariance_type} components, "
            f"BIC {gmm.bic(rows):.1f}, "
            f"adjusted Rand index {adjusted_rand_score(species, gmm.predict(rows)):.3f}, "
            f"{(gmm.predict_proba(rows).max(axis=1) < 0.9).sum()} flowers under 90% sure"
        )
    draw(result, rows).savefig(options.picture, dpi=80)


if __name__ == "__main__":
    main()
