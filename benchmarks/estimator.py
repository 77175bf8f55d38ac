"""`GaussianMixture` beside scikit-learn's: time, peak memory, and whether they agree.

python -m benchmarks.estimator            # speed and memory
python -m benchmarks.estimator --starts   # iterations and likelihood from each start

`python -m benchmarks SPEECH --only em` has the same for 512 components, on real frames.
"""

import argparse
import sys
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets, mixture
from sklearn.exceptions import ConvergenceWarning

from benchmarks.timing import timed
from sv_gmm import GaussianMixture

ESTIMATORS = (GaussianMixture, mixture.GaussianMixture)
CASES = [
    ("diag", 3, 2),
    ("diag", 8, 10),
    ("diag", 4, 39),
    ("diag", 64, 39),
    ("full", 3, 2),
    ("full", 8, 10),
    ("full", 16, 39),
    ("full", 3, 100),
]
"""Covariance type, components, dimensions."""
ITERATIONS = 5
TARGET = 5
"""The least gain wanted in time, past 10,000 rows."""
AGREEMENT = {"float64": 1e-8, "float32": 1e-4}
"""The largest difference allowed in any parameter; the data has unit scale."""
STARTS = ("kmeans", "k-means++", "split", "random_from_data", "random")
SEEDS = 10


def least_seconds(work: Callable[[], object]) -> float:
    """The best of as many runs as start within a second."""
    times: list[float] = []
    while sum(times) < 1:
        times.append(timed(work)[0])
    return min(times)


def with_peak_megabytes(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the most that Python and NumPy held beyond the input."""
    tracemalloc.start()
    result = work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return result, peak / 1e6


def compare(kind: str, n_components: int, dimension: int, dtype: str, n_rows: int) -> bool:
    """Print one row of the table, for overlapping clusters, and say whether the fits agree."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(n_components, dimension)) * 3 / np.sqrt(dimension)
    rows = (rng.choice(centres, n_rows) + rng.normal(size=(n_rows, dimension))).astype(dtype)
    unit = np.eye(dimension) if kind == "full" else np.ones(dimension)
    settings = {
        "covariance_type": kind,
        "tol": 0,
        "weights_init": np.full(n_components, 1 / n_components, dtype),
        "means_init": rows[:n_components],
        "precisions_init": np.array([unit] * n_components, dtype),
    }
    fits, milliseconds, megabytes = [], [], []
    for estimator in ESTIMATORS:
        short, long = (
            partial(estimator(n_components, max_iter=count, **settings).fit, rows)
            for count in (1, 1 + ITERATIONS)
        )
        # The difference leaves out validation, and the pass that scikit-learn adds at the end.
        milliseconds.append((least_seconds(long) - least_seconds(short)) / ITERATIONS * 1e3)
        fitted, peak = with_peak_megabytes(long)
        fits.append(fitted)
        megabytes.append(peak)
    # scikit-learn sums float32 rows in float32, so its float64 fit is the reference for both.
    ours, reference = fits
    if dtype != "float64":
        starts = {name: settings[name].astype(float) for name in settings if "_init" in name}
        starts["weights_init"] /= starts["weights_init"].sum()
        reference.set_params(**starts).fit(rows.astype(float))
    difference = max(
        np.abs(getattr(ours, name) - getattr(reference, name)).max()
        for name in ("weights_", "means_", "covariances_")
    )
    verdict = "met" if milliseconds[1] >= TARGET * milliseconds[0] else "missed"
    print(
        f"| {kind} | {n_components} | {dimension} | {dtype} | {versus(*milliseconds)} "
        f"| {TARGET}x, {verdict} | {versus(*megabytes)} | {difference:.0e} |",
        flush=True,
    )
    return bool(difference <= AGREEMENT[dtype])


def versus(ours: float, theirs: float) -> str:
    return f"{ours:.1f} | {theirs:.1f} | {theirs / ours:.1f}x"


def compare_large(n_rows: int) -> bool:
    print(f"{n_rows:,} rows, from the same start. The peer is scikit-learn.\n")
    print(
        "| Type | Components | Columns | Data | ms an iteration | Peer's ms | Gain | Target "
        "| Peak MB | Peer's MB | Gain | Differs |\n" + "|---" * 12 + "|"
    )
    agreements = [compare(*case, dtype, n_rows) for case in CASES for dtype in AGREEMENT]
    return all(agreements)


def compare_small() -> None:
    rows = datasets.load_iris().data
    print("\n150 irises, 3 components, a whole fit with the defaults\n")
    print("| Type | ms | Peer's ms | Gain | Log-likelihood per row | Peer's |\n" + "|---" * 6 + "|")
    for kind in ("full", "tied", "diag", "spherical"):
        pair = [estimator(3, covariance_type=kind, random_state=0) for estimator in ESTIMATORS]
        milliseconds = [1e3 * least_seconds(partial(gmm.fit, rows)) for gmm in pair]
        scores = " | ".join(f"{gmm.score(rows):.4f}" for gmm in pair)
        print(f"| {kind} | {versus(*milliseconds)} | {scores} |")


def compare_starts() -> None:
    pixels = datasets.load_sample_image("china.jpg").reshape(-1, 3)[::17].astype(float)
    problems = {
        "iris": (datasets.load_iris().data, 3),
        "wine": (datasets.load_wine().data, 3),
        "breast cancer": (datasets.load_breast_cancer().data, 2),
        "digits": (datasets.load_digits().data, 10),
        "photograph": (pixels, 8),
    }
    scores, iterations = [], []
    for name, (rows, n_components) in problems.items():
        for kind in ("full", "diag"):
            new = partial(GaussianMixture, n_components, covariance_type=kind)
            fits = [
                [new(init_params=start, random_state=seed).fit(rows) for seed in range(SEEDS)]
                for start in STARTS
            ]
            means = (np.mean([gmm.score(rows) for gmm in own]) for own in fits)
            scores.append([name, str(n_components), kind, *(f"{each:.2f}" for each in means)])
            iterations.append([np.mean([gmm.n_iter_ for gmm in own]) for own in fits])
    last = ["Mean iterations", "", "", *(f"{each:.0f}" for each in np.mean(iterations, axis=0))]
    print(f"Log-likelihood per row, as a mean over {SEEDS} seeds\n")
    print(f"| Data | Components | Type | {' | '.join(STARTS)} |\n" + "|---" * len(last) + "|")
    for cells in (*scores, last):
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--starts", action="store_true", help="compare the starts instead")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    if options.starts:
        compare_starts()
        return
    agreed = compare_large(options.rows)
    compare_small()
    if not agreed:
        sys.exit("the two estimators did not reach the same parameters")


if __name__ == "__main__":
    main()
