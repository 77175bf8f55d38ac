"""Training a background model on real frames, every side from the same start."""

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
from benchmarks.processes import Measurement, Stage, call
from benchmarks.timing import best_of
from sv_gmm.arrays import Floats
from sv_gmm.mixture.em import EmOptions
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.starts import by_splitting
from sv_gmm.mixture.streaming import fit_shards

_UTTERANCE_FRAMES = 1000
_SHARD_FRAMES = 50_000
"""About the speech in the ten minutes that make a shard."""
_FRAMES_PER_COMPONENT = 200
_SELECTED = 30
"""Gaussians for each frame, as in Kaldi's recipe for a background model."""
_MAX_LOSS = 0.01
"""Of held-out log-likelihood a frame."""


def compare(bench: Bench) -> Iterator[Comparison]:
    """The peers take minutes, so they run once."""
    spoken = np.concatenate(bench.speech.features(bench.speech.background()))
    frames, held_out = np.split(spoken, [bench.size(400_000, quick=20_000)])
    held_out = held_out[-len(frames) // 8 :]
    start = rough_background(frames, bench.size(512, quick=64))
    iterations = bench.size(24, quick=2)
    np.save(file := bench.folder / "frames.npy", frames)

    def line(
        work: str, ours: Measurement, peer: str, theirs: Measurement | None, target: int | None
    ) -> Comparison:
        outcome = theirs and (theirs, as_likely(ours.result, theirs.result, held_out))
        return Comparison(work, peer, target, ours, outcome)

    trained = call(partial(_background, file, start, iterations, bench.runs))
    size = f"{len(frames):,} x {start.dimension}, {start.n_components} components"
    work, kaldi = f"Background model, {size}, {iterations} iterations", bench.options.kaldi
    for peer, select, target in (("Kaldi", False, 20), ("Kaldi, Gaussian selection", True, None)):
        theirs = kaldi and _kaldi(kaldi, bench.folder, frames, start, iterations, select=select)
        yield line(work, trained, peer, theirs, target)

    from sklearn.mixture import GaussianMixture

    theirs = call(partial(_fit, GaussianMixture, file, start, iterations, 1))
    for shortlists in (False, True):
        estimator = partial(sv_gmm.GaussianMixture, shortlists=shortlists)
        ours = call(partial(_fit, estimator, file, start, iterations, bench.runs))
        work = f"The same by `GaussianMixture`, {'with shortlists' if shortlists else 'exact'}"
        yield line(work, ours, "scikit-learn float32", theirs, 15)


def rough_background(frames: Floats, n_components: int) -> Mixture:
    """Trained on a sample, so that its posteriors are as peaked as in real training."""
    stride = max(1, len(frames) // (_FRAMES_PER_COMPONENT * n_components))
    trained = by_splitting(frames[::stride], n_components, EmOptions(), np.random.default_rng(0))
    return replace(trained)  # Without what it has cached.


def as_likely(ours: Mixture, theirs: Mixture, held_out: Floats) -> Check:
    mine, peers = (float(each.log_density(held_out).mean()) for each in (ours, theirs))
    evidence = f"log-likelihoods of held-out frames {mine:.3f} and {peers:.3f}"
    return Check(mine >= peers - _MAX_LOSS, evidence)


def _background(file: Path, start: Mixture, iterations: int, runs: int) -> tuple[float, Mixture]:
    """As `train` does it: from shards on disk, with a checkpoint after each iteration."""
    frames, shards = np.load(file, mmap_mode="r"), []
    for number, shard in enumerate(np.array_split(frames, -(-len(frames) // _SHARD_FRAMES))):
        np.save(path := file.with_name(f"shard{number}.npy"), shard)
        shards.append(partial(np.load, path, mmap_mode="r"))
    del frames, shard
    options = EmOptions(max_iterations=iterations, tolerance=0)
    checkpoints = (file.with_name(f"checkpoint{run}.npz") for run in range(runs))
    train = partial(fit_shards, partial(replace, start), shards, options, title="EM")
    return best_of(runs, lambda: train(checkpoint=next(checkpoints)))


def _fit(
    kind: Any, file: Path, start: Mixture, iterations: int, runs: int
) -> tuple[float, Mixture]:
    """The whole call, with its checks of the input."""
    frames = np.load(file)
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
    with warnings.catch_warnings(action="ignore"):  # With no tolerance, it never converges.
        seconds, _ = best_of(runs, partial(gmm.fit, frames))
    parameters = (gmm.weights_, gmm.means_, gmm.covariances_)
    return seconds, Mixture(*(each.astype(float) for each in parameters))


def _kaldi(
    kaldi: Kaldi, folder: Path, frames: Floats, start: Mixture, iterations: int, *, select: bool
) -> Measurement:
    """To `select` is to choose each frame's Gaussians once, under the start, as its recipe does."""
    model, total = kaldi.write_model(folder / "model.gmm", start), folder / "total.acc"
    shares = jobs(folder, np.array_split(frames, len(frames) // _UTTERANCE_FRAMES))
    choose, gather = [], []
    for job, share in shares.items():
        write_matrices(job, share)
        archive, chosen = f"ark:{job}", f"ark:{job}.selected"
        choose.append([kaldi("gmm-gselect", f"--n={_SELECTED}", model, archive, chosen)])
        options = [f"--gselect={chosen}"] * select
        gather.append([kaldi("gmm-global-acc-stats", *options, model, archive, f"{job}.acc")])
    keep_all = ("--min-gaussian-occupancy=0", "--min-gaussian-weight=0")
    iteration: list[Stage] = [
        gather,
        [[kaldi("gmm-global-sum-accs", total, *(f"{job}.acc" for job in shares))]],
        [[kaldi("gmm-global-est", *keep_all, model, total, model)]],
    ]
    measured = kaldi.run(*[choose] * select, *iteration * iterations)
    return replace(measured, result=kaldi.read_model(model))
