"""From a system and trials of other speakers to its curves, thresholds and coverage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.corpus.types import Protocol
from sv_gmm.errors import DataError
from sv_gmm.frontend.batch import BatchAnalyser
from sv_gmm.frontend.quality import CONDITIONS, NARROWBAND
from sv_gmm.frontend.sounds import Sounds
from sv_gmm.model.config import Config
from sv_gmm.model.system import ENROLMENT, TEST, System
from sv_gmm.model.trials import Enrolled, enrol_all
from sv_gmm.scoring.backends import MAIN, SOUNDS, SUBSPACE
from sv_gmm.scoring.calibration import Calibration, Calibrator, TrialKind
from sv_gmm.scoring.curve import UNBOUNDED, Curve
from sv_gmm.scoring.thresholds import Thresholds
from sv_gmm.training.regression import fit_curve
from sv_gmm.training.samples import MIN_SHARE_OF_KIND, Sample, measure_protocol
from sv_gmm.training.simulation import (
    Condition,
    Listener,
    measure_scenes,
    plan_scenes,
    with_alike_impostors,
)
from sv_gmm.training.twins import measure_twins

_COVERED_QUANTILE = 0.997
_MIN_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Group:
    """Trials of one protocol in one condition. `labels` say what both sides share."""

    sample: Sample
    protocol: int
    labels: Sequence[str]
    is_simulated: bool
    families: Sequence[str] = ()
    """The distortions on either side."""


def measure_groups(
    system: System,
    protocols: Sequence[Protocol],
    config: Config,
    sounds: Sounds,
    *,
    sexes_are_mixed: bool = False,
) -> list[Group]:
    """Every protocol as it is and by telephone, then parts of them in simulated conditions."""
    firsts = np.cumsum(
        [0, *(len(each.trials.models) + len(each.trials.tests) for each in protocols)]
    )
    rng, options = np.random.default_rng(config.seed), config.calibration
    narrow = sexes_are_mixed and (options.rooms or options.distortions)
    groups, casts = [], []
    for number, protocol in enumerate(protocols):
        enrolled = enrol_all(system, protocol, BatchAnalyser(system.analyser))
        groups += [
            Group(sample.renumbered(firsts[number]), number, [f"{number} {label}"], False)
            for label, sample in _by_line(system, protocol, enrolled)
        ]
        casts.append(with_alike_impostors(protocol, enrolled) if narrow else protocol)
    scenes = plan_scenes(casts, options, rng)
    for scene, sample in measure_scenes(system, scenes, sounds):
        labels = scene.test.families if scene.is_shared else ["one side"]
        groups.append(
            Group(
                sample.renumbered(firsts[scene.protocol]),
                scene.protocol,
                labels,
                True,
                scene.test.families,
            )
        )
    for number, sample in measure_twins(system, protocols, options.twins, rng):
        groups.append(Group(sample.renumbered(firsts[number]), number, ["twins"], True))
    return [each for each in groups if each.sample.has_both_kinds]


def fit_calibrator(
    system: System, groups: Sequence[Group], config: Config, *, sexes_are_mixed: bool
) -> Calibrator:
    """Bands that are scored by the same subsystems share one curve."""
    if not groups:
        raise DataError("the speakers held out have too little speech to set thresholds on")
    pooled = Sample.join([each.sample for each in groups])
    numbers = np.repeat(np.arange(len(groups)), [len(each.sample) for each in groups])
    weights, kinds = _weights(groups), pooled.kinds
    by_subsystems = defaultdict(list)
    for kind in TrialKind:
        by_subsystems[tuple(config.weights(kind).items())].append(kind)

    calibrations: dict[TrialKind, Calibration] = {}
    for subsystems, own_kinds in by_subsystems.items():
        chosen = _among(kinds, own_kinds, pooled.is_target)
        sample = pooled.select(chosen)
        if config.calibration.method == "logistic":
            inputs = _inputs(list(pooled.measures), [index for index, _ in subsystems])
            curve, scores = fit_curve(sample, weights[chosen], *inputs, config.seed)
        else:
            curve = Curve.mean({f"{index}.{MAIN}": weight for index, weight in subsystems})
            scores = curve(sample.measures)
        for kind in own_kinds:
            own = _among(kinds[chosen], [kind], sample.is_target)
            trials = Sample({}, sample.enrolled[own], sample.tested[own])
            found = _safest(trials, scores[own], numbers[chosen][own], groups, sexes_are_mixed)
            if kind is TrialKind.DISTORTED:  # However few its trials, it is never the easier.
                found = Thresholds.safest([found, calibrations[TrialKind.WIDE].thresholds])
            calibrations[kind] = Calibration(curve, found)
    return Calibrator(
        tuple(calibrations[kind] for kind in TrialKind), _covered(system, pooled, config)
    )


def _by_line(system: System, protocol: Protocol, wide: Enrolled) -> Iterator[tuple[str, Sample]]:
    direct = BatchAnalyser(system.analyser)
    line = BatchAnalyser(Listener(system, Condition(by_telephone=True), Sounds()))
    narrow = enrol_all(system, protocol, line)
    yield "as it is", measure_protocol(system, protocol, wide, direct)
    yield "test by telephone", measure_protocol(system, protocol, wide, line)
    yield "both by telephone", measure_protocol(system, protocol, narrow, line)


def _among(kinds: Integers, wanted: Sequence[TrialKind], is_target: Mask) -> Integers:
    """The trials of some kinds or, if those hardly occur, all of them."""
    chosen = np.isin(kinds, wanted)
    enough = np.count_nonzero(chosen & ~is_target) > _MIN_SHARE * np.count_nonzero(~is_target)
    return np.flatnonzero(chosen | (not enough))


def _weights(groups: Sequence[Group]) -> Floats:
    """Each trial's weight. Real and simulated count alike, and so do the groups within each."""
    n_simulated = sum(each.is_simulated for each in groups)
    weights = []
    for group in groups:
        same = group.sample.is_target
        share = 1 / n_simulated if group.is_simulated else 1 / (len(groups) - n_simulated)
        share *= 1 if group.is_simulated else 2 if "as it is" in group.labels[0] else 0.25
        weights.append(share * np.where(same, 1 / same.sum(), 1 / (~same).sum()))
    return np.concatenate(weights)


def _inputs(names: Sequence[str], subsystems: Sequence[int]) -> tuple[list[str], list[str]]:
    """The scores of some subsystems, and the quality measures that both sides have."""
    scores = [f"{index}.{chain}" for index in subsystems for chain in (MAIN, SUBSPACE)]
    own = [name.removeprefix(TEST) for name in names if name.startswith(TEST)]
    # The fit to the background tells corpora apart, and a curve that knew it let in far more
    # strangers on a corpus that it had not met.
    own = [name for name in own if not name.endswith(".fit")]
    qualities = [side + name for name in own for side in (ENROLMENT, TEST)]
    qualities += [name for name in names if name.endswith(f".{SOUNDS}")]
    return [name for name in scores if name in names], qualities


def _safest(
    sample: Sample, scores: Floats, numbers: Integers, groups: Sequence[Group], mixed: bool
) -> Thresholds:
    """Thresholds that hold on each real set, and over all the simulated conditions."""
    real: list[Floats] = []
    simulated: list[Floats] = []
    for number in np.unique(numbers):
        group, own = groups[number], sample.select(chosen := np.flatnonzero(numbers == number))
        if own.is_target.all() or len(own) < MIN_SHARE_OF_KIND * len(group.sample):
            continue
        found = own.closest_impostors(scores[chosen]) if mixed else scores[chosen][~own.is_target]
        (simulated if group.is_simulated else real).append(found)
    sets = [*real, np.concatenate(simulated)] if simulated else real
    return Thresholds.safest([Thresholds.of(each) for each in sets or [scores[~sample.is_target]]])


def _covered(system: System, sample: Sample, config: Config) -> Floats:
    """The severities that calibration has met. An uncalibrated model makes no such claim."""
    estimator = system.analyser.estimator
    if config.calibration.method == "none" or estimator is None:
        return np.full(len(CONDITIONS), UNBOUNDED)
    met = np.quantile(sample.conditions(TEST), _COVERED_QUANTILE, axis=0)
    met[NARROWBAND] = UNBOUNDED
    return np.asarray(np.maximum(met, estimator.ordinary), np.float64)
