"""Training a universal background model on the frames on disk."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.cache import content_key, save_arrays
from sv_gmm.errors import DataError
from sv_gmm.mixture.em import iterate
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.starts import STARTS
from sv_gmm.mixture.statistics import Statistics, accumulate
from sv_gmm.model.config import BackgroundOptions
from sv_gmm.parallel import batched, distribute
from sv_gmm.progress import track
from sv_gmm.training.shards import ShardFrames

_START_FRAMES = 50_000
_START_FRAMES_PER_COMPONENT = 100


def fit_background(
    features: Sequence[ShardFrames], options: BackgroundOptions, *, folder: Path, seed: int
) -> Mixture:
    """EM over the shards. Each iteration leaves a checkpoint in `folder` to resume from."""
    n_frames = _count(features)
    if n_frames < options.n_components:
        raise DataError(
            f"{n_frames} frames of training speech are fewer than the {options.n_components} "
            "components; add speech or lower the number of components"
        )
    key = content_key([(each.path.name, each.n_frames) for each in features], options, seed)
    checkpoint = folder / f"background-{key}.npz"
    if checkpoint.exists():
        with np.load(checkpoint) as saved:
            mixture = Mixture(saved["weights"], saved["means"], saved["variances"])
            remaining, previous = int(saved["remaining"]), float(saved["log_likelihood"])
    else:
        # A task of its own, so that on a cluster the frames stay with the workers.
        (mixture,) = distribute(partial(_start, options, seed), [features])
        remaining, previous = options.max_iterations, -np.inf
    if not remaining:
        return mixture

    stride = math.ceil(n_frames / (options.max_frames or n_frames))
    gather = partial(_gather, list(batched(features, stride)), stride)
    steps = iterate(mixture, gather, replace(options, max_iterations=remaining), previous=previous)
    for done, step in enumerate(track(steps, "Background model", remaining), start=1):
        mixture = step.mixture
        save_arrays(
            checkpoint,
            weights=mixture.weights,
            means=mixture.means,
            variances=mixture.covariances,
            remaining=0 if step.converged else remaining - done,
            log_likelihood=step.log_likelihood,
        )
    return Mixture(mixture.weights, mixture.means, mixture.covariances)


def _count(features: Sequence[ShardFrames]) -> int:
    return sum(each.n_frames for each in features)


def _sample(features: Sequence[ShardFrames], stride: int, offset: int = 0) -> Floats:
    if stride == len(features) == 1:
        return features[0].frames()
    # Copied one by one, so that only one file is mapped at a time.
    return np.concatenate([each.frames()[offset::stride].copy() for each in features])


def _start(options: BackgroundOptions, seed: int, features: Sequence[ShardFrames]) -> Mixture:
    rng = np.random.default_rng(seed)
    wanted = max(_START_FRAMES, _START_FRAMES_PER_COMPONENT * options.n_components)
    stride = max(1, _count(features) // wanted)
    rows = _sample(features, stride, int(rng.integers(stride)))
    return STARTS[options.start](rows, options.n_components, options, rng)


def _gather(tasks: Sequence[Sequence[ShardFrames]], stride: int, mixture: Mixture) -> Statistics:
    return reduce(operator.add, distribute(partial(_accumulate, mixture, stride), tasks))


def _accumulate(mixture: Mixture, stride: int, features: Sequence[ShardFrames]) -> Statistics:
    return accumulate(mixture, _sample(features, stride))
