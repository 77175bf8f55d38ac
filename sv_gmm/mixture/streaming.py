"""EM over shards on disk: in flat memory, resumable, and the same on any number of workers."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.cache import content_key, save_arrays
from sv_gmm.mixture.covariances import STRUCTURES
from sv_gmm.mixture.em import EmOptions, Gather, Shortlisted, iterate
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.shortlists import Shortlists, choose_shortlists
from sv_gmm.mixture.statistics import Statistics, accumulate
from sv_gmm.parallel import distribute
from sv_gmm.progress import track

Reader: TypeAlias = Callable[[], Floats]
"""Gives a shard's rows (n, D), always the same ones. It must pickle, to go to a cluster."""
_Task: TypeAlias = tuple[Reader, Path]
"""A shard, and the file of its shortlists."""


def fit_shards(
    start: Callable[[], Mixture],
    shards: Sequence[Reader],
    options: EmOptions,
    *,
    checkpoint: Path,
    title: str,
) -> Mixture:
    """EM on shortlists from `start()`, or from the `checkpoint` that each iteration leaves.

    Workers must see the checkpoint's folder. Progress is reported under `title`.
    """
    if checkpoint.exists():
        with np.load(checkpoint) as saved:
            build = partial(Mixture, structure=STRUCTURES[str(saved["structure"])])
            mixture, anchor = map(build, saved["weights"], saved["means"], saved["covariances"])
            remaining, previous = int(saved["remaining"]), float(saved["log_likelihood"])
    else:
        mixture = anchor = start()
        remaining, previous = options.max_iterations, -np.inf
    if not remaining:
        return mixture

    options = replace(options, max_iterations=remaining)
    with TemporaryDirectory(dir=checkpoint.parent) as scratch:
        gather = Shortlisted(partial(_prepare, shards, Path(scratch)), anchor)
        steps = iterate(mixture, gather, options, previous=previous)
        for done, step in enumerate(track(steps, title, remaining), start=1):
            # With the anchor, a resumed run chooses the very same shortlists.
            mixture, anchor = step.mixture, gather.anchor or anchor
            save_arrays(
                checkpoint,
                structure=mixture.structure.name,
                weights=[mixture.weights, anchor.weights],
                means=[mixture.means, anchor.means],
                covariances=[mixture.covariances, anchor.covariances],
                remaining=0 if step.converged else remaining - done,
                log_likelihood=step.log_likelihood,
            )
    return replace(mixture)  # Without what it has cached.


def _prepare(shards: Sequence[Reader], folder: Path, anchor: Mixture) -> Gather:
    # Under new names, since a network file system may go on serving a replaced file.
    key = content_key(anchor.weights, anchor.means, anchor.covariances)
    tasks = [(read, folder / f"{key}-{number}.npy") for number, read in enumerate(shards)]
    for stale in folder.glob("*.npy"):
        stale.unlink()
    list(distribute(partial(_write_shortlists, anchor), tasks))
    return partial(_gather, tasks)


def _write_shortlists(anchor: Mixture, task: _Task) -> None:
    read, path = task
    shortlists = choose_shortlists(anchor, read())
    with path.open("wb") as file:
        for array in (shortlists.groups, shortlists.lists, shortlists.lengths):
            np.save(file, array)


def _gather(tasks: Sequence[_Task], mixture: Mixture) -> Statistics:
    return reduce(operator.add, distribute(partial(_accumulate, mixture), tasks))


def _accumulate(mixture: Mixture, task: _Task) -> Statistics:
    read, path = task
    with path.open("rb") as file:
        shortlists = Shortlists(np.load(file), np.load(file), np.load(file))
    return accumulate(mixture, read(), shortlists=shortlists)
