"""Learning an embedding: a mixture and a projection, trained together to tell voices apart."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sv_gmm.arrays import Floats, Rng
from sv_gmm.cache import content_key, save_arrays
from sv_gmm.frontend.sounds import Sounds
from sv_gmm.mixture.starts import STARTS
from sv_gmm.model.config import SubsystemOptions
from sv_gmm.progress import track
from sv_gmm.scoring.backends import MAIN, Chain, VectorBackend
from sv_gmm.scoring.baum_welch import BaumWelch
from sv_gmm.scoring.compact import coarsen
from sv_gmm.scoring.comparison import Cosine
from sv_gmm.scoring.compensation import Draft
from sv_gmm.scoring.embedding import EmbeddingOptions, SaturatedShifts
from sv_gmm.scoring.labelled import Labelled
from sv_gmm.scoring.transforms import Centring, LengthNormalisation, Projection
from sv_gmm.training.adam import Adam
from sv_gmm.training.gradients import Parameters, loss_and_gradient, mixture_of
from sv_gmm.training.pieces import Pieces, invertible
from sv_gmm.training.shards import Shard
from sv_gmm.training.spectral import SpectralDistorter

_BATCH = 256
_PIECE_FRAMES = (100, 200)
_RIVALS = 3000
"""Each step sets its own voices against this many others."""
_MARGIN, _DROPOUT = 0.2, 0.15
_RATES = Parameters(7e-3, 2e-2, 2e-2, 2e-2, 2e-3, 2e-4, 2e-3)
_DECAYS = Parameters(0.0, 0.0, 0.0, 0.0, 0.5, 0.0, 0.5)
_COHORT_FRAMES = 500
_MAX_BATCHES = 250


def fit_embedding(
    sounds: Sounds, folder: Path, task: tuple[SubsystemOptions, Sequence[Shard], int]
) -> VectorBackend:
    """`task` is a subsystem, its speech and a seed. The finished parameters stay in `folder`."""
    options, shards, seed = task
    settings = options.backend
    assert isinstance(settings, EmbeddingOptions)
    rng = np.random.default_rng(seed)
    speech = [
        each.frames_of(invertible(options.front_end), with_telephone=False) for each in shards
    ]
    distorter = SpectralDistorter.of(options.front_end, sounds, settings.colouring_db, rng)
    pieces, embedder = (
        Pieces(speech, options.front_end, distorter),
        SaturatedShifts(settings.relevance),
    )
    sources = [each.path.name for each in speech], distorter.backgrounds
    key = content_key(sources, options.front_end, options.background, settings, seed)
    if not (path := folder / f"embedding-{key}.npz").exists():
        learnt = _learn(pieces, embedder, options, settings, rng.spawn(1)[0])
        save_arrays(path, **learnt._replace(voices=np.empty(0))._asdict())
    with np.load(path) as saved:
        learnt = Parameters(**saved)

    transforms = LengthNormalisation(), Projection(coarsen(learnt.axes)), Centring(-learnt.bias)
    chains = {MAIN: Chain(embedder, transforms, Cosine())}
    backend = VectorBackend(mixture_of(learnt), chains, rotation=learnt.rotation)
    if settings.nap_rank or settings.needs_short_vectors:
        draft = Draft(embedder, _embedded(pieces, backend, rng), transforms)
        backend = replace(backend, chains={MAIN: draft.with_nap(settings, rng).finish(settings)})
    if options.cohort.normalisation == "none":
        return backend
    impostors, voices = pieces.draw(options.cohort.size, _COHORT_FRAMES, rng)
    firsts = np.unique(voices, return_index=True)[1]
    return backend.with_cohort(list(impostors[firsts]), options.cohort)


def _embedded(pieces: Pieces, backend: VectorBackend, rng: Rng) -> Labelled[Floats]:
    """Several pieces of each voice as embeddings, for the stages that follow to be fitted on."""
    vectors, voices = [], []
    for _ in range(min(1 + pieces.n_voices // 20, _MAX_BATCHES)):
        frames, own = pieces.draw(_BATCH, _PIECE_FRAMES[1], rng)
        statistics = BaumWelch.of([backend.summarise(each) for each in frames], backend.background)
        vectors.append(backend.chains[MAIN].embed(statistics))
        voices.append(own)
    return Labelled.of(np.concatenate(vectors), np.concatenate(voices))


def _learn(
    pieces: Pieces,
    embedder: SaturatedShifts,
    options: SubsystemOptions,
    settings: EmbeddingOptions,
    rng: Rng,
) -> Parameters[Floats]:
    sample = np.concatenate(pieces.draw(3 * _BATCH, _PIECE_FRAMES[0], rng)[0][:, ::2])
    centre, spread = sample.mean(axis=0), np.maximum(sample.std(axis=0), 1e-6)
    background = options.background
    start = STARTS[background.start](
        (sample - centre) / spread, background.n_components, background, rng
    )
    first = Parameters(
        rotation=np.eye(start.dimension),
        log_weights=np.log(start.weights),
        means=start.means,
        log_deviations=np.log(start.covariances) / 2,
        axes=rng.normal(0, 0.02, (settings.size, start.means.size)),
        bias=np.zeros(settings.size),
        voices=rng.normal(0, 0.02, (pieces.n_voices, settings.size)),
    )
    parameters = Parameters(*(each.astype(np.float32) for each in first))

    per_step = _BATCH * sum(_PIECE_FRAMES) / 2
    n_steps = min(math.ceil(settings.epochs * pieces.n_frames / per_step), settings.max_steps)
    optimisers = [Adam(*each, n_steps) for each in zip(parameters, _RATES, _DECAYS, strict=True)]
    for step in track(range(1, n_steps + 1), "Embedding", n_steps):
        frames, voices = pieces.draw(_BATCH, int(rng.integers(*_PIECE_FRAMES)), rng)
        rivals = np.union1d(voices, rng.integers(pieces.n_voices, size=_RIVALS))
        kept = rng.random((_BATCH, start.n_components, 1)) >= _DROPOUT
        _, gradient = loss_and_gradient(
            parameters._replace(voices=parameters.voices[rivals]),
            embedder,
            (frames - centre) / spread,
            np.searchsorted(rivals, voices),
            kept.astype(np.float32),
            margin=_MARGIN * min(1, 3 * step / n_steps),
        )
        for optimiser, own in zip(optimisers, gradient, strict=True):
            optimiser.step(own, rivals if own is gradient.voices else slice(None))

    # The standardisation becomes part of the rotation and the means.
    rotation = parameters.rotation / spread[:, None]
    return parameters._replace(rotation=rotation, means=parameters.means + centre @ rotation)
