"""From labelled recordings to a model with thresholds."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sv_gmm.cache import cache_folder
from sv_gmm.corpus.leakage import training_record
from sv_gmm.corpus.protocols import hold_out, speaker_protocol
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.errors import AudioError, DataError
from sv_gmm.failures import OnBad
from sv_gmm.files import PathLike
from sv_gmm.frontend.analysis import Analyser
from sv_gmm.frontend.audio import Segment
from sv_gmm.frontend.mfcc import Extractor
from sv_gmm.frontend.quality import ConditionEstimator
from sv_gmm.frontend.sounds import Sounds
from sv_gmm.model.config import Augmentation, Config
from sv_gmm.model.model import Model
from sv_gmm.model.system import System
from sv_gmm.parallel import distribute
from sv_gmm.progress import track
from sv_gmm.scoring.backends import Backend
from sv_gmm.scoring.embedding import EmbeddingOptions
from sv_gmm.settings import Settings
from sv_gmm.training.calibration import fit_calibrator, measure_groups
from sv_gmm.training.discriminative import fit_embedding
from sv_gmm.training.pieces import invertible
from sv_gmm.training.samples import MAX_TESTS
from sv_gmm.training.screening import (
    Corpus,
    find_failures,
    measure_lengths,
    read_corpus,
    settle_corpus,
)
from sv_gmm.training.shards import Shard, load_sounds, write_shards
from sv_gmm.training.subsystems import fit_backend
from sv_gmm.version import __version__

_log = logging.getLogger(__name__)

_MIN_HELD_OUT, _ADVISED_HELD_OUT, _MAX_HELD_OUT = 2, 10, 200
_EMBEDDING_HOURS = 100.0
"""Of a larger corpus, only this much is played at other speeds."""


def train(
    corpus: Corpus,
    *,
    n_components: int | None = None,
    preset: str | None = None,
    far: float | None = None,
    seed: int | None = None,
    config: Config | Settings | PathLike | None = None,
    tuning: Sequence[Protocol] = (),
    cache: PathLike | None = None,
    on_bad: OnBad | None = None,
) -> Model:
    """Train on `corpus`, and set thresholds on some of its speakers that were held out.

    `corpus` is one or more folders with a subfolder for each speaker, or a list of utterances.
    With `on_bad`, unusable recordings are passed to it and left out.

    `config` is a TOML file or a mapping like one; the options before it override it. Given
    `tuning` trials of other speakers, thresholds are set on those and nobody is held out. `cache`
    is a folder that keeps features and checkpoints, so that an interrupted run resumes.
    """
    changes: dict[str, Any] = {
        "background": None if n_components is None else {"n_components": n_components},
        "calibration": None if far is None else {"far": far},
        "preset": preset,
        "seed": seed,
    }
    config = Config.of(config, **{key: each for key, each in changes.items() if each is not None})
    analyser = analyser_of(config)
    check = partial(find_failures, analyser=analyser)
    utterances = read_corpus(corpus)
    n_recordings = len(utterances)
    seconds, failures = measure_lengths(utterances)
    utterances = [each for each in utterances if each.audio in seconds]
    if failures and not on_bad:  # This run will fail: find the other faults, and skip the work.
        settle_corpus([*failures, *check(seconds).values()], n_recordings, on_bad)

    training, held_out = (utterances, []) if tuning else _split(utterances, config)
    unusable = check(each.audio for each in held_out)
    held_out = [each for each in held_out if each.audio not in unusable]
    sounds = load_sounds(config.augmentation, analyser.framing.rate)

    def settle(more: Sequence[AudioError]) -> None:
        settle_corpus([*failures, *unusable.values(), *more], n_recordings, on_bad)

    with cache_folder(cache) as folder:
        system = fit_system(training, seconds, config, sounds, folder, settle)
    protocols = tuning or [
        speaker_protocol(
            held_out,
            cut=True,
            max_tests=MAX_TESTS,
            seconds=seconds,
            unusable=check,
            seed=config.seed,
        )
    ]
    groups = measure_groups(system, protocols, config, sounds, sexes_are_mixed=not tuning)
    provenance = {
        "sv_gmm": __version__,
        "training_speakers": len({each.speaker for each in training}),
        "training_hours": round(sum(seconds[each.audio] for each in training) / 3600, 3),
        "threshold_models": sum(len(each.trials.models) for each in protocols),
        "threshold_trials": sum(len(each.sample) for each in groups),
        **training_record(training),
    }
    calibrator = fit_calibrator(system, groups, config, sexes_are_mixed=not tuning)
    # A model is passed around, so it names the folders of sounds but not where they were.
    return Model(config.with_folders(lambda each: Path(each).name), system, calibrator, provenance)


def analyser_of(config: Config) -> Analyser[Extractor]:
    extractors = tuple(Extractor.of(each.front_end) for each in config.subsystems)
    return Analyser(extractors, estimator=ConditionEstimator.stock())


def fit_system(
    utterances: Sequence[Utterance],
    seconds: Mapping[Segment, float],
    config: Config,
    sounds: Sounds,
    folder: Path,
    settle: Callable[[Sequence[AudioError]], None],
) -> System:
    """Write the features that each subsystem trains on, `settle` the failures, then fit."""
    analyser = analyser_of(config)
    needs: dict[Augmentation, dict[int, Extractor]] = {}
    for index, options in enumerate(config.subsystems):
        augmentation, front_end = config.augmentation, options.front_end
        if isinstance(options.backend, EmbeddingOptions):  # It distorts its own speech.
            augmentation = Augmentation(speeds=options.backend.speeds, max_hours=_EMBEDDING_HOURS)
            front_end = invertible(front_end)
        needs.setdefault(augmentation, {})[index] = Extractor.of(front_end)
    shards: dict[int, list[Shard]] = {}
    for augmentation, extractors in needs.items():
        own = replace(analyser, extractors=list(dict.fromkeys(extractors.values())))
        written, failures = write_shards(
            utterances, seconds, own, augmentation, sounds, folder=folder, seed=config.seed
        )
        shards |= dict.fromkeys(extractors, written)
    settle(failures)

    jobs = {i: (each, shards[i], config.seed + i) for i, each in enumerate(config.subsystems)}
    learnt = [i for i, (each, _, _) in jobs.items() if isinstance(each.backend, EmbeddingOptions)]
    # An embedding trains on one core, so they run side by side.
    tasks = [jobs.pop(index) for index in learnt]
    fitted = distribute(partial(fit_embedding, sounds, folder), tasks, recordings=len(utterances))
    backends: dict[int, Backend] = dict(
        zip(learnt, track(fitted, "Embeddings", len(learnt)), strict=True)
    )
    for index, (options, written, seed) in track(jobs.items(), "Subsystems", len(jobs)):
        backends[index] = fit_backend(
            options, written, max_segments=config.max_segments, folder=folder, seed=seed
        )
    return System(analyser, tuple(backends[index] for index in sorted(backends)))


def _split(
    utterances: Sequence[Utterance], config: Config
) -> tuple[list[Utterance], list[Utterance]]:
    speakers = sorted({each.speaker for each in utterances})
    if len(speakers) <= _MIN_HELD_OUT:
        raise DataError(
            f"training needs at least {_MIN_HELD_OUT + 1} speakers, since {_MIN_HELD_OUT} are "
            f"held out to set the threshold; found {len(speakers)}"
        )
    # A small corpus gives up to a quarter, since a threshold set on a handful is rough.
    least = max(_MIN_HELD_OUT, min(_ADVISED_HELD_OUT, len(speakers) // 4))
    count = round(config.calibration.held_out * len(speakers))
    count = min(max(count, least), _MAX_HELD_OUT, len(speakers) - 1)
    if count < _ADVISED_HELD_OUT:
        _log.warning("the threshold rests on only %d held-out speakers, so it is rough", count)
    return hold_out(utterances, count, seed=config.seed)
