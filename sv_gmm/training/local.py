"""`calibrate`: thresholds for one user's recording conditions, from a few of their speakers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.corpus.protocols import hold_out, speaker_protocol
from sv_gmm.corpus.types import Protocol
from sv_gmm.errors import DataError
from sv_gmm.failures import OnBad
from sv_gmm.files import PathLike
from sv_gmm.frontend.batch import BatchAnalyser
from sv_gmm.model.model import Model
from sv_gmm.model.system import TEST
from sv_gmm.model.trials import enrol_all
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.scoring.calibration import Calibration, LocalCalibration, TrialKind
from sv_gmm.scoring.thresholds import Thresholds
from sv_gmm.training.regression import cross_entropy
from sv_gmm.training.samples import MAX_TESTS, MIN_SHARE_OF_KIND, Sample, measure_protocol
from sv_gmm.training.screening import (
    Corpus,
    find_failures,
    measure_lengths,
    read_corpus,
    settle_corpus,
)

MIN_SPEAKERS, ADVISED_SPEAKERS, MAX_SPEAKERS = 3, 10, 60

_PAIRS_PER_ERROR = 3
"""The rule of three: no error in n independent trials bounds the rate at 3 / n."""
_RELAXATION_PER_SPEAKER, _MAX_RELAXATION = 0.5, 10
_OFFSET_DOUBT = 0.05
_SUSPECT_RATE = 0.02
_ALIKE = 0.15
"""How far a condition's severity may lie outside those heard, and the test still count as local."""


def calibrate(
    corpus: Corpus,
    model: Model | PathLike | None = None,
    *,
    far: float | None = None,
    on_bad: OnBad | None = None,
) -> Model:
    """`model` with thresholds for the conditions in which `corpus` was recorded.

    `corpus` is as for `train`. It should hold ten speakers, and fewer than three are refused.

    The thresholds replace those of any earlier call, so the same input always gives the same
    model. Speakers enrolled with `model` need not enrol again.
    `provenance["calibration"]["summary"]` says what the data can and cannot support.
    """
    model = Model.of(model)
    protocol, analyse = _protocol(corpus, model, on_bad), BatchAnalyser(model.system.analyser)
    enrolled = enrol_all(model.system, protocol, analyse)
    return calibrate_on(measure_protocol(model.system, protocol, enrolled, analyse), model, far)


def calibrate_enrolled(
    speakers: Sequence[Sequence[Voiceprint]], model: Model, far: float | None
) -> Model:
    """`calibrate`, given each speaker's voiceprints. Each is tried as all the other speakers.

    There are no true trials: those within one sitting would say nothing of another day.
    """
    if len(speakers) < MIN_SPEAKERS:
        raise DataError(
            f"calibration needs at least {MIN_SPEAKERS} speakers; found {len(speakers)}"
        )
    system, latest = model.system, [own[-MAX_TESTS:] for own in speakers]
    tests = system.stored_tests([each for own in latest for each in own])
    owners = np.repeat(np.arange(len(latest)), [len(own) for own in latest])
    wanted = np.arange(len(speakers))[:, None] != owners
    enrolled = system.speakers([Voiceprint.pool(own) for own in speakers])
    rows, columns = np.nonzero(wanted)
    sample = Sample(system.measure(enrolled, tests, wanted), rows, owners[columns])
    return calibrate_on(sample, model, far)


def calibrate_on(sample: Sample, model: Model, far: float | None) -> Model:
    """`calibrate`, given the measured trials."""
    by_kind = [sample.select(sample.kinds == kind) for kind in TrialKind]
    heard = {
        kind: own
        for kind, own in zip(TrialKind, by_kind, strict=True)
        if not own.is_target.all() and len(own) >= MIN_SHARE_OF_KIND * len(sample)
    }
    if not heard:
        raise DataError("these speakers have too little speech to set thresholds on")
    calibrations = tuple(
        _moved(trained, heard[kind], shift=model.is_calibrated) if kind in heard else trained
        for kind, trained in zip(TrialKind, model.calibrator.trained, strict=True)
    )
    low, high = np.quantile(sample.conditions(TEST).astype(np.float64), [0.01, 0.99], axis=0)
    local = LocalCalibration(calibrations, low - _ALIKE, high + _ALIKE)
    options = model.config.calibration
    result = replace(
        model,
        config=replace(
            model.config, calibration=replace(options, far=options.far if far is None else far)
        ),
        calibrator=replace(model.calibrator, local=local),
    )
    kind = max(heard, key=lambda each: len(heard[each]))
    record = _record(result, heard[kind], kind, [each for each in TrialKind if each not in heard])
    return replace(result, provenance={**model.provenance, "calibration": record})


def _protocol(corpus: Corpus, model: Model, on_bad: OnBad | None) -> Protocol:
    _, utterances = hold_out(read_corpus(corpus), MAX_SPEAKERS, seed=0)
    seconds, failures = measure_lengths(utterances)
    check = partial(find_failures, analyser=model.system.analyser)
    unusable = check(seconds)
    settle_corpus([*failures, *unusable.values()], len(utterances), on_bad)
    usable = [each for each in utterances if each.audio in seconds and each.audio not in unusable]
    if (count := len({each.speaker for each in usable})) >= MIN_SPEAKERS:
        protocol = speaker_protocol(
            usable, cut=True, max_tests=MAX_TESTS, seconds=seconds, unusable=check
        )
        if (count := len(protocol.enrolments)) >= MIN_SPEAKERS:
            return protocol
    raise DataError(
        f"calibration needs at least {MIN_SPEAKERS} speakers with speech; found {count}"
    )


def _moved(trained: Calibration, sample: Sample, *, shift: bool) -> Calibration:
    """So few speakers cannot refit the curve: they only shift it, and move its thresholds."""
    n_speakers, scores = len(np.unique(sample.enrolled)), trained.curve(sample.measures)
    can_shift = shift and sample.has_both_kinds
    offset = _best_offset(scores, sample, _OFFSET_DOUBT / n_speakers) if can_shift else 0.0
    impostors = sample.closest_impostors(scores)
    measured = Thresholds.of(impostors)
    if np.mean(impostors >= trained.thresholds.at(_SUSPECT_RATE)) <= 2 * _SUSPECT_RATE:
        # Strangers stay out already. The tail of so few is mostly doubt, and no cause to raise.
        measured = Thresholds(
            tuple(np.minimum(measured.values, trained.thresholds.values).tolist())
        )
    # A few people may happen to sound unlike each other, so they can relax it only so far.
    least = trained.thresholds.relaxed(min(_RELAXATION_PER_SPEAKER * n_speakers, _MAX_RELAXATION))
    values = np.add(Thresholds.safest([measured, least]).values, offset)
    return Calibration(trained.curve.shifted(offset), Thresholds(tuple(values.tolist())))


def _best_offset(llrs: Floats, sample: Sample, ridge: float) -> float:
    from scipy.optimize import minimize_scalar

    def loss(offset: float) -> float:
        entropy, _ = cross_entropy(llrs + offset, sample.is_target)
        return entropy + ridge * offset**2 / 2

    return float(minimize_scalar(loss).x)


def _record(
    model: Model, sample: Sample, kind: TrialKind, unheard: Sequence[TrialKind]
) -> dict[str, Any]:
    regime, n_speakers = len(TrialKind) + kind, len(np.unique(sample.enrolled))
    threshold, far = model.threshold(regime=regime)
    accepted = model.calibrator.calibrations[regime].curve(sample.measures) >= threshold
    true = accepted[sample.is_target]
    n_pairs = n_speakers * (n_speakers - 1) // 2
    shown = _PAIRS_PER_ERROR / max(n_pairs, 1)
    summary = [
        f"Calibrated on {n_speakers} speakers, who make {n_pairs} pairs.",
        f"The threshold of `verify` for {100 * far:g}% false accepts is now {threshold:.2f}; "
        f"the model's own is {model.threshold(regime=kind)[0]:.2f}.",
        f"On these speakers it accepts {accepted[~sample.is_target].mean():.1%} of impostor trials"
        + (f" and rejects {1 - true.mean():.1%} of true ones." if len(true) else "."),
        "`identify` and `listen` follow: their thresholds are higher, so that this rate is a "
        "guest's chance of passing as anyone, and they name a speaker less often.",
        "This says nothing of how often speakers will be recognised on a day that was not heard.",
        "Recordings made in clearly other conditions keep the model's own thresholds.",
    ]
    if shown > far:
        summary.append(
            f"So few pairs cannot confirm a rate below about {min(shown, 1):.0%}: the threshold "
            "extends the spread of their scores, and stays partly as cautious as the model's own."
        )
    if n_speakers < ADVISED_SPEAKERS:
        summary.append(f"With {ADVISED_SPEAKERS} or more speakers it could reject fewer.")
    if TrialKind.WIDE in unheard:
        summary.append("No trials were wideband, so those thresholds are as before.")
    return {"speakers": n_speakers, "summary": summary}
