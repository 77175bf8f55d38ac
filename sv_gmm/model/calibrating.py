"""Adapting a trained model to one user's recording conditions, from a few of their speakers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from sv_gmm.corpus.types import Protocol
from sv_gmm.errors import DataError
from sv_gmm.failures import OnBad
from sv_gmm.files import PathLike
from sv_gmm.frontend.analysis import Analysis
from sv_gmm.frontend.audio import Segment
from sv_gmm.model.model import Band, Model
from sv_gmm.model.samples import (
    Listener,
    RememberingListener,
    collect,
    make_protocol,
    measure_bands,
    only,
)
from sv_gmm.model.screening import (
    Corpus,
    find_failures,
    measure_lengths,
    read_corpus,
    settle_corpus,
)
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.parallel import distribute
from sv_gmm.progress import track
from sv_gmm.scoring.calibration import Sample

MIN_SPEAKERS, MAX_SPEAKERS = 3, 60
_FOLDS = 4
_ADVISED_SPEAKERS = 10
_PAIRS_PER_ERROR = 3
"""The rule of three: no error in n independent trials bounds the rate at 3 / n."""


def calibrate(
    corpus: Corpus,
    model: Model | PathLike | None = None,
    *,
    far: float | None = None,
    on_bad: OnBad | None = None,
) -> Model:
    """`model`, centred on the speakers of `corpus` and with thresholds set on their trials.

    The background models stay as they are, so speakers enrolled with `model` need not enrol again.
    `provenance["calibration"]["summary"]` says what the data can and cannot support.
    """
    model = Model.of(model)
    options = model.config.calibration
    options = options if far is None else replace(options, far=far)
    protocol = _protocol(corpus, model, on_bad)
    enrolments = protocol.enrolments
    listener = RememberingListener(model.extractors)
    heard = distribute(partial(_voiceprints, model, listener), enrolments.values())
    voices = dict(zip(enrolments, track(heard, "Listening", len(enrolments)), strict=True))

    # A model centred on a trial's own speakers would push them apart, and look safer than it is.
    folds = list(_folds(protocol))
    samples = collect(
        measure_bands(_centred(model, voices, part.trials.models), part, listener)
        for part in track(folds, "Calibrating", len(folds))
    )
    pooled = {band: Sample.join(own) for band, own in samples.items()}
    if not pooled:
        raise DataError("these speakers have too little speech to set thresholds on")
    calibrations = {
        band: each.moved_to(pooled[band], options) if band in pooled else each
        for band, each in model.calibrations.items()
    }
    result = replace(
        _centred(model, voices, ()),
        config=replace(model.config, calibration=options),
        calibrations=calibrations,
    )
    record = _record(result, pooled, len(voices))
    return replace(result, provenance={**model.provenance, "calibration": record})


def _protocol(corpus: Corpus, model: Model, on_bad: OnBad | None) -> Protocol:
    utterances = read_corpus(corpus)
    speakers = sorted({each.speaker for each in utterances})
    chosen = {
        speakers[i] for i in np.random.default_rng(0).permutation(len(speakers))[:MAX_SPEAKERS]
    }
    utterances = [each for each in utterances if each.speaker in chosen]
    seconds, failures = measure_lengths(utterances)
    unusable = find_failures(seconds, model.extractors[0])
    settle_corpus([*failures, *unusable.values()], len(utterances), on_bad)
    usable = [each for each in utterances if each.audio in seconds and each.audio not in unusable]
    if (count := len({each.speaker for each in usable})) >= MIN_SPEAKERS:
        protocol = make_protocol(usable, seconds, model.extractors[0])
        if (count := len(protocol.enrolments)) >= MIN_SPEAKERS:
            return protocol
    raise DataError(
        f"calibration needs at least {MIN_SPEAKERS} speakers with speech; found {count}"
    )


def _voiceprints(
    model: Model, listener: Listener, recordings: Sequence[Segment]
) -> list[Voiceprint]:
    return [model.voiceprint(each) for each in listener(recordings) if isinstance(each, Analysis)]


def _folds(protocol: Protocol) -> Iterator[Protocol]:
    """The trials within each pair of groups of speakers. Every trial is in at least one."""
    trials = protocol.trials
    owners = np.empty(len(trials.tests), int)
    owners[trials.test_index[trials.labels()]] = trials.model_index[trials.labels()]
    enrolled, tested = trials.model_index % _FOLDS, owners[trials.test_index] % _FOLDS
    for pair in combinations(range(min(_FOLDS, len(trials.models))), 2):
        within = np.isin(enrolled, pair) & np.isin(tested, pair)
        yield replace(protocol, trials=only(trials, within))


def _centred(
    model: Model, voices: Mapping[str, Sequence[Voiceprint]], left_out: Sequence[str]
) -> Model:
    subsystems = []
    for index, subsystem in enumerate(model.subsystems):
        takes_narrow = index in model.subsystems_for(Band.TELEPHONE)
        speakers = [
            [each.evidence[index] for each in own if takes_narrow or not each.telephone_band]
            for name, own in voices.items()
            if name not in left_out
        ]
        backend = subsystem.backend.adapted([own for own in speakers if own])
        subsystems.append(replace(subsystem, backend=backend))
    return replace(model, subsystems=subsystems)


def _record(model: Model, samples: Mapping[Band, Sample], n_speakers: int) -> dict[str, Any]:
    band = min(samples)
    sample, (threshold, far) = samples[band], model.threshold(band=band)
    accepted = model.calibrations[band].curve.apply(sample.measures) >= threshold
    n_pairs = n_speakers * (n_speakers - 1) // 2
    shown = _PAIRS_PER_ERROR / n_pairs
    summary = [
        f"Calibrated on {n_speakers} speakers, who make {n_pairs} pairs.",
        f"The threshold for {100 * far:g}% false accepts is now {threshold:.2f}.",
        f"On these speakers it accepts {accepted[~sample.is_target].mean():.1%} of impostor trials "
        f"and rejects {1 - accepted[sample.is_target].mean():.1%} of true ones.",
        "Expect more rejections on another day, if each speaker was recorded in one sitting.",
        "The thresholds hold for recordings of this kind and length, made in these conditions.",
    ]
    if shown > far:
        summary.append(
            f"So few pairs cannot confirm a rate below about {min(shown, 1):.0%}: the threshold "
            "extends the spread of their scores, and stays partly as cautious as the model's own."
        )
    if n_speakers < _ADVISED_SPEAKERS:
        summary.append(f"With {_ADVISED_SPEAKERS} or more speakers it could reject fewer.")
    if kept := [each.name.lower() for each in model.calibrations if each not in samples]:
        summary.append(
            f"No trials were {' or '.join(kept)} band, so those thresholds are as before."
        )
    return {"speakers": n_speakers, "summary": summary}
