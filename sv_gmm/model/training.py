"""From labelled recordings to a model with thresholds."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sv_gmm.cache import cache_folder
from sv_gmm.corpus.leakage import training_record
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.errors import DataError
from sv_gmm.failures import OnBad
from sv_gmm.files import PathLike
from sv_gmm.frontend.features import Extractor
from sv_gmm.model.config import Config
from sv_gmm.model.fitting import fit_subsystem
from sv_gmm.model.model import Band, Model
from sv_gmm.model.samples import Samples, collect, make_protocol, measure_protocol
from sv_gmm.model.screening import (
    Corpus,
    find_failures,
    measure_lengths,
    read_corpus,
    settle_corpus,
)
from sv_gmm.model.shards import write_shards
from sv_gmm.progress import track
from sv_gmm.scoring.calibration import Calibration
from sv_gmm.settings import Settings
from sv_gmm.version import __version__

_log = logging.getLogger(__name__)

_MIN_HELD_OUT, _ADVISED_HELD_OUT, _MAX_HELD_OUT = 2, 10, 200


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
    extractors = [Extractor.of(each.front_end) for each in config.subsystems]
    utterances = read_corpus(corpus)
    n_recordings = len(utterances)
    seconds, failures = measure_lengths(utterances)
    utterances = [each for each in utterances if each.audio in seconds]
    if failures and not on_bad:  # This run will fail: find the other faults, and skip the work.
        failures += find_failures(seconds, extractors[0]).values()
        settle_corpus(failures, n_recordings, on_bad)

    training, held_out = (utterances, []) if tuning else _hold_out(utterances, config)
    unusable = find_failures((each.audio for each in held_out), extractors[0])
    held_out = [each for each in held_out if each.audio not in unusable]
    with cache_folder(cache) as folder:
        shards, failed = write_shards(
            training, seconds, extractors, config.augmentation, folder=folder, seed=config.seed
        )
        settle_corpus([*failures, *unusable.values(), *failed], n_recordings, on_bad)
        subsystems = [
            fit_subsystem(options, shards, config, folder=folder, seed=config.seed + index)
            for index, options in enumerate(track(config.subsystems, "Subsystems", len(extractors)))
        ]
    protocols = tuning or [make_protocol(held_out, seconds, extractors[0])]
    provenance = {
        "sv_gmm": __version__,
        "training_speakers": len({each.speaker for each in training}),
        "training_hours": round(sum(seconds[each.audio] for each in training) / 3600, 3),
        **training_record(training),
        "threshold_models": sum(len(each.trials.models) for each in protocols),
        "threshold_trials": sum(len(each.trials) for each in protocols),
    }
    # A model is passed around, so it names the noise folder but not where that was.
    placeless = config.with_noise_folder(Path(config.augmentation.noise_folder).name)
    model = Model(placeless, subsystems, {}, provenance)
    rng = np.random.default_rng(config.seed)
    samples = collect(measure_protocol(model, each, rng) for each in protocols)
    if not tuning:
        samples = {band: [each.closer_half() for each in own] for band, own in samples.items()}
    return with_thresholds(model, samples)


def with_thresholds(model: Model, samples: Samples) -> Model:
    """`model` calibrated on measured trials."""
    if not samples or any(band not in samples for band in Band if band >= min(samples)):
        raise DataError("the speakers held out have too little speech to set thresholds on")
    options = model.config.calibration
    calibrations = {band: Calibration.fit(samples[band], options) for band in sorted(samples)}
    return replace(model, calibrations=calibrations)


def _hold_out(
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
    order = np.random.default_rng(config.seed).permutation(len(speakers))
    held = {speakers[index] for index in order[:count]}
    return (
        [each for each in utterances if each.speaker not in held],
        [each for each in utterances if each.speaker in held],
    )
