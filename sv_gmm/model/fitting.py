"""Training one subsystem from the features on disk."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sv_gmm.arrays import Floats, Integers
from sv_gmm.cache import content_key, save_arrays
from sv_gmm.errors import DataError
from sv_gmm.files import atomic_write
from sv_gmm.frontend.features import Extractor, FrontEnd
from sv_gmm.frontend.normalisation import normalise
from sv_gmm.mixture.em import iterate
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.starts import STARTS
from sv_gmm.mixture.statistics import Statistics, accumulate
from sv_gmm.model.config import BACKENDS, BackgroundOptions, Config, SubsystemOptions
from sv_gmm.model.shards import Features, Shard
from sv_gmm.model.subsystem import Subsystem
from sv_gmm.parallel import batched, distribute
from sv_gmm.progress import track
from sv_gmm.scoring.backend import Backend
from sv_gmm.scoring.cohort import PER_VOICE, Cohort, CohortOptions
from sv_gmm.scoring.evidence import Evidence, Offsets, Segments

_START_FRAMES = 50_000
_START_FRAMES_PER_COMPONENT = 100
_COHORT_FRAMES = 1500
_COHORT_FRAMES_IF_KEPT = 300


def fit_subsystem(
    options: SubsystemOptions, shards: Sequence[Shard], config: Config, *, folder: Path, seed: int
) -> Subsystem:
    by_telephone = options.band == "telephone"
    features = [shard.features(options.front_end, with_telephone=by_telephone) for shard in shards]
    features = [each for each in features if each.lengths]
    background = fit_background(features, options.background, folder=folder, seed=seed)
    backend = BACKENDS[options.backend.kind](options.backend, background)
    rng = np.random.default_rng(seed)
    if backend.needs_training:
        length = options.front_end.framing.count(options.segment_seconds)
        step = math.ceil(_count(features) / length / config.max_segments)
        with TemporaryDirectory(dir=folder) as scratch:
            write = partial(_write_segments, background, options.front_end, length, Path(scratch))
            chosen = list(enumerate(features[::step]))
            paths = track(distribute(write, chosen), "Statistics", len(chosen))
            backend = backend.trained(Segments([partial(_read_segments, p) for p in paths]), rng)
    cohort = _fit_cohort(features, backend, options.cohort, rng)
    return Subsystem(options, Extractor.of(options.front_end), backend, cohort)


def fit_background(
    features: Sequence[Features], options: BackgroundOptions, *, folder: Path, seed: int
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


def _count(features: Sequence[Features]) -> int:
    return sum(each.n_frames for each in features)


def _sample(features: Sequence[Features], stride: int, offset: int = 0) -> Floats:
    if stride == len(features) == 1:
        return features[0].frames()
    # Copied one by one, so that only one file is mapped at a time.
    return np.concatenate([each.frames()[offset::stride].copy() for each in features])


def _start(options: BackgroundOptions, seed: int, features: Sequence[Features]) -> Mixture:
    rng = np.random.default_rng(seed)
    wanted = max(_START_FRAMES, _START_FRAMES_PER_COMPONENT * options.n_components)
    stride = max(1, _count(features) // wanted)
    rows = _sample(features, stride, int(rng.integers(stride)))
    return STARTS[options.start](rows, options.n_components, options, rng)


def _gather(tasks: Sequence[Sequence[Features]], stride: int, mixture: Mixture) -> Statistics:
    return reduce(operator.add, distribute(partial(_accumulate, mixture, stride), tasks))


def _accumulate(mixture: Mixture, stride: int, features: Sequence[Features]) -> Statistics:
    return accumulate(mixture, _sample(features, stride))


def _write_segments(
    background: Mixture, front_end: FrontEnd, length: int, folder: Path, task: tuple[int, Features]
) -> Path:
    number, features = task
    pieces = [
        (example.voice, Evidence(None, _alone(frames, front_end)))
        for example in features.examples()
        for frames in np.array_split(example.frames, max(1, round(len(example.frames) / length)))
    ]
    offsets = Offsets.of([evidence for _, evidence in pieces], background)
    path = folder / f"{number}.npy"
    with atomic_write(path) as file:
        for array in (offsets.occupancy, offsets.first, np.array([voice for voice, _ in pieces])):
            np.save(file, array)
    return path


def _alone(frames: Floats, front_end: FrontEnd) -> Floats:
    """A piece normalised as if it were a whole recording, as a short test would be."""
    frames = frames.copy()
    width = front_end.framing.count(front_end.sliding_seconds)
    normalise(frames, None, front_end.normalisation, width)
    return frames


def _read_segments(path: Path) -> tuple[Offsets, Integers]:
    with path.open("rb") as file:
        return Offsets(np.load(file), np.load(file)), np.load(file)


def _fit_cohort(
    features: Sequence[Features],
    backend: Backend[Any],
    options: CohortOptions,
    rng: np.random.Generator,
) -> Cohort:
    """Random examples, from as many different voices as there are."""
    if options.normalisation == "none":
        return Cohort(options, {})
    by_voice: dict[int, list[tuple[int, int]]] = {}
    for shard, each in enumerate(features):
        for example, voice in enumerate(each.voices):
            by_voice.setdefault(voice, []).append((shard, example))
    ranked = [
        (turn + rng.random(), own[index])
        for own in by_voice.values()
        for turn, index in enumerate(rng.permutation(len(own))[:PER_VOICE])
    ]
    chosen: dict[int, list[int]] = {}
    for _, (shard, example) in islice(sorted(ranked), options.size):
        chosen.setdefault(shard, []).append(example)
    tasks = [(features[shard], examples) for shard, examples in sorted(chosen.items())]
    voices = [voice for part in distribute(partial(_impostors, backend), tasks) for voice in part]
    return Cohort.of(voices, backend, options)


def _impostors(backend: Backend[Any], task: tuple[Features, list[int]]) -> list[Evidence]:
    features, chosen = task
    examples = features.examples()
    runs = [examples[index].frames[:_COHORT_FRAMES] for index in chosen]
    return [
        Evidence(
            accumulate(backend.background, frames),
            frames[:_COHORT_FRAMES_IF_KEPT].copy() if backend.tests_need_frames else None,
        )
        for frames in runs
    ]
