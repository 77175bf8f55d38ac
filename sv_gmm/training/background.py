"""Training a universal background model on the frames on disk."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.cache import content_key
from sv_gmm.errors import DataError
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.starts import STARTS
from sv_gmm.mixture.streaming import fit_shards
from sv_gmm.model.config import BackgroundOptions
from sv_gmm.parallel import batched, distribute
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
    checkpoint = folder / f"em-{key}.npz"

    def start() -> Mixture:
        # A task of its own, so that on a cluster the frames stay with the workers.
        (mixture,) = distribute(partial(_start, options, seed), [features])
        return mixture

    stride = math.ceil(n_frames / (options.max_frames or n_frames))
    shards = [partial(_sample, some, stride) for some in batched(features, stride)]
    return fit_shards(start, shards, options, checkpoint=checkpoint, title="Background model")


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
