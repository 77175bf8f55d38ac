"""Fitting each subsystem's back end from the frames on disk."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sv_gmm.arrays import Floats, Integers, Rng
from sv_gmm.files import atomic_write
from sv_gmm.frontend.mfcc import Extractor
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.statistics import accumulate
from sv_gmm.model.config import SubsystemOptions
from sv_gmm.parallel import distribute
from sv_gmm.progress import track
from sv_gmm.scoring.backends import MAIN, SOUNDS, Backend, Chain, FrameBackend, VectorBackend
from sv_gmm.scoring.baum_welch import BaumWelch
from sv_gmm.scoring.cohort import PER_VOICE
from sv_gmm.scoring.comparison import Cosine
from sv_gmm.scoring.embedding import Occupancy
from sv_gmm.scoring.ivector import IvectorOptions, fit_ivector
from sv_gmm.scoring.labelled import Labelled
from sv_gmm.scoring.likelihood import IndependentOptions, LlrOptions, frame_scorer
from sv_gmm.scoring.linear import IsvOptions, LinearOptions, fit_isv, linear_chain
from sv_gmm.scoring.supervector import SupervectorOptions, fit_supervector
from sv_gmm.training.background import fit_background
from sv_gmm.training.shards import Shard, ShardFrames

_COHORT_FRAMES = 1500
_TELEPHONE_HZ = 4000


def fit_backend(
    options: SubsystemOptions,
    shards: Sequence[Shard],
    *,
    max_segments: int,
    folder: Path,
    seed: int,
) -> Backend:
    """A background model by EM, the stages that follow it, and a cohort."""
    by_telephone = options.band == "telephone" or options.front_end.top_hz <= _TELEPHONE_HZ
    speech = [shard.frames_of(options.front_end, with_telephone=by_telephone) for shard in shards]
    speech = [each for each in speech if each.lengths]
    background = fit_background(speech, options.background, folder=folder, seed=seed)
    rng, kind = np.random.default_rng(seed), options.backend
    backend: Backend
    if isinstance(kind, LlrOptions | IndependentOptions):
        backend = FrameBackend(frame_scorer(kind, background))
    elif isinstance(kind, LinearOptions):
        backend = VectorBackend(background, {MAIN: linear_chain(kind.relevance)})
    else:
        with TemporaryDirectory(dir=folder) as scratch:
            segments = _segments(options, speech, background, max_segments, Path(scratch))
            if isinstance(kind, IsvOptions):
                chains = {MAIN: fit_isv(kind, segments, background, rng)}
            elif isinstance(kind, IvectorOptions):
                chains = {MAIN: fit_ivector(kind, segments, background, rng)}
            else:
                assert isinstance(kind, SupervectorOptions)
                chains = fit_supervector(kind, segments, background, rng)
        sounds = Chain(Occupancy(background.weights), (), Cosine())
        backend = VectorBackend(background, chains | {SOUNDS: sounds})
    if options.cohort.normalisation == "none":
        return backend
    return backend.with_cohort(_impostors(speech, options.cohort.size, rng), options.cohort)


def _segments(
    options: SubsystemOptions,
    speech: Sequence[ShardFrames],
    background: Mixture,
    limit: int,
    folder: Path,
) -> Labelled[BaumWelch]:
    """The statistics of short pieces of evenly spread shards, written to `folder`."""
    extractor = Extractor.of(options.front_end)
    length = extractor.framing.count(options.segment_seconds)
    step = math.ceil(sum(each.n_frames for each in speech) / length / limit)
    chosen = list(enumerate(speech[::step]))
    paths = distribute(partial(_write_segments, background, extractor, length, folder), chosen)
    return Labelled([partial(_read_segments, p) for p in track(paths, "Statistics", len(chosen))])


def _write_segments(
    background: Mixture,
    extractor: Extractor,
    length: int,
    folder: Path,
    task: tuple[int, ShardFrames],
) -> Path:
    number, shard = task
    # Each piece is normalised as if it were a whole recording, as a short test would be.
    pieces = [
        (example.voice, accumulate(background, extractor.normalised(frames), second_order=False))
        for example in shard.examples()
        for frames in np.array_split(example.frames, max(1, round(len(example.frames) / length)))
    ]
    statistics = BaumWelch.of([each for _, each in pieces], background)
    with atomic_write(path := folder / f"{number}.npy", sync=False) as file:
        for array in (statistics.occupancy, statistics.first, [voice for voice, _ in pieces]):
            np.save(file, array)
    return path


def _read_segments(path: Path) -> tuple[BaumWelch, Integers]:
    with path.open("rb") as file:
        return BaumWelch(np.load(file), np.load(file)), np.load(file)


def _impostors(speech: Sequence[ShardFrames], count: int, rng: Rng) -> list[Floats]:
    """The frames of random examples, from as many different voices as there are."""
    by_voice: dict[int, list[tuple[int, int]]] = {}
    for shard, each in enumerate(speech):
        for example, voice in enumerate(each.voices):
            by_voice.setdefault(voice, []).append((shard, example))
    ranked = [
        (turn + rng.random(), own[index])
        for own in by_voice.values()
        for turn, index in enumerate(rng.permutation(len(own))[:PER_VOICE])
    ]
    chosen: dict[int, list[int]] = {}
    for _, (shard, example) in islice(sorted(ranked), count):
        chosen.setdefault(shard, []).append(example)
    tasks = [(speech[shard], examples) for shard, examples in sorted(chosen.items())]
    return [frames for part in distribute(_openings, tasks) for frames in part]


def _openings(task: tuple[ShardFrames, list[int]]) -> list[Floats]:
    shard, chosen = task
    examples = shard.examples()
    return [examples[index].frames[:_COHORT_FRAMES].copy() for index in chosen]
