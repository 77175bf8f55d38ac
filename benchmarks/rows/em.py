"""One EM iteration on real frames, from the same start."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sv_gmm
from benchmarks.bench import Bench
from benchmarks.comparison import Check, Comparison
from benchmarks.peers.kaldi import Kaldi, jobs, write_matrices
from benchmarks.processes import Measurement, call
from benchmarks.timing import best_of
from sv_gmm.arrays import Floats
from sv_gmm.mixture.em import EmOptions, fit
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.starts import by_splitting
from sv_gmm.mixture.statistics import accumulate

_UTTERANCE_FRAMES = 1000
_FRAMES_PER_COMPONENT = 200


def compare(bench: Bench) -> Iterator[Comparison]:
    frames = np.concatenate(bench.speech.features(bench.speech.background()))
    frames = frames[: bench.size(400_000, quick=20_000)]
    start = rough_background(frames, bench.size(512, quick=32))
    np.save(file := bench.folder / "frames.npy", frames)
    step, estimator, scikit_learn = (
        call(partial(side, file, start, bench.runs)) for side in (_step, _estimator, _scikit_learn)
    )
    kaldi = bench.options.kaldi and _kaldi(bench.options.kaldi, bench, frames, start)
    size = f"{len(frames):,} x {start.dimension}, {start.n_components} components"
    for work, ours, peer, theirs, target in (
        (f"EM iteration, {size}", step, "Kaldi", kaldi, 10),
        ("The same by `GaussianMixture.fit`", estimator, "Kaldi", kaldi, 10),
        ("The same by `GaussianMixture.fit`", estimator, "scikit-learn float32", scikit_learn, 15),
    ):
        outcome = theirs and (theirs, agreement(ours.result, theirs.result, frames))
        yield Comparison(work, peer, target, ours, outcome)


def rough_background(frames: Floats, n_components: int) -> Mixture:
    """Trained on a sample, so that its posteriors are as peaked as in real training."""
    stride = max(1, len(frames) // (_FRAMES_PER_COMPONENT * n_components))
    trained = by_splitting(frames[::stride], n_components, EmOptions(), np.random.default_rng(0))
    return replace(trained)  # Without what it has cached.


def agreement(ours: Mixture, theirs: Mixture, frames: Floats) -> Check:
    likelihoods = (accumulate(each, frames).log_likelihood / len(frames) for each in (ours, theirs))
    return Check.close("log-likelihoods", *likelihoods, 1e-4) & Check.close(
        "means", ours.means, theirs.means, 1e-3
    )


def _step(file: Path, start: Mixture, runs: int) -> tuple[float, Mixture]:
    gather, options = partial(accumulate, rows=np.load(file)), EmOptions(max_iterations=1)
    return best_of(runs, lambda: fit(replace(start), gather, options))


def _estimator(file: Path, start: Mixture, runs: int) -> tuple[float, Mixture]:
    """The whole call, with its checks of the input."""
    return _fit(sv_gmm.GaussianMixture, np.load(file), start, 1, runs)


def _scikit_learn(file: Path, start: Mixture, runs: int) -> tuple[float, Mixture]:
    """Its `fit` ends with an extra pass, so it is charged only what a second iteration adds."""
    from sklearn.mixture import GaussianMixture

    frames = np.load(file)
    (one, mixture), (two, _) = (_fit(GaussianMixture, frames, start, n, runs) for n in (1, 2))
    return two - one, mixture


def _fit(
    kind: Any, frames: Floats, start: Mixture, iterations: int, runs: int
) -> tuple[float, Mixture]:
    gmm = kind(
        start.n_components,
        covariance_type="diag",
        tol=0,
        max_iter=iterations,
        init_params="random_from_data",  # Unused, but some releases would first run k-means.
        weights_init=start.weights.astype(frames.dtype),
        means_init=start.means.astype(frames.dtype),
        precisions_init=(1 / start.variances).astype(frames.dtype),
    )
    with warnings.catch_warnings(action="ignore"):  # One iteration does not converge.
        seconds, _ = best_of(runs, partial(gmm.fit, frames))
    parameters = (gmm.weights_, gmm.means_, gmm.covariances_)
    return seconds, Mixture(*(each.astype(float) for each in parameters))


def _kaldi(kaldi: Kaldi, bench: Bench, frames: Floats, start: Mixture) -> Measurement:
    old = kaldi.write_model(bench.folder / "old.gmm", start)
    new, total = bench.folder / "new.gmm", bench.folder / "total.acc"
    shares = jobs(bench.folder, np.array_split(frames, len(frames) // _UTTERANCE_FRAMES))
    for job, share in shares.items():
        write_matrices(job, share)
    keep_all = ("--min-gaussian-occupancy=0", "--min-gaussian-weight=0")
    measured = kaldi.run(
        [[kaldi("gmm-global-acc-stats", old, f"ark:{job}", f"{job}.acc")] for job in shares],
        [[kaldi("gmm-global-sum-accs", total, *(f"{job}.acc" for job in shares))]],
        [[kaldi("gmm-global-est", *keep_all, old, total, new)]],
        runs=bench.runs,
    )
    return replace(measured, result=kaldi.read_model(new))
