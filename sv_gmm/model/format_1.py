"""Migrating format 1: its arrays become today's stages, with the same scores for the same frames.

It held no speech detector, so it gets the package's. Its calibration never met distorted speech, so
it covers only ordinary conditions.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sv_gmm.archive import Arrays
from sv_gmm.cache import content_key
from sv_gmm.frontend.analysis import Analyser
from sv_gmm.frontend.mfcc import Extractor
from sv_gmm.frontend.quality import CONDITIONS, NARROWBAND, ConditionEstimator
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.model.config import Config, SubsystemOptions
from sv_gmm.model.system import ENROLMENT, TEST, System
from sv_gmm.scoring.backends import MAIN, SUBSPACE, Backend, Chain, FrameBackend, VectorBackend
from sv_gmm.scoring.calibration import Calibration, Calibrator, LocalCalibration, TrialKind
from sv_gmm.scoring.cohort import Cohort
from sv_gmm.scoring.comparison import Cosine, Plda
from sv_gmm.scoring.curve import UNBOUNDED, Curve, Network, Ramps
from sv_gmm.scoring.factors import Subspace
from sv_gmm.scoring.ivector import IvectorOptions
from sv_gmm.scoring.likelihood import Frames, IndependentOptions, LlrOptions, frame_scorer
from sv_gmm.scoring.linear import linear_chain
from sv_gmm.scoring.supervector import Supervector, SupervectorOptions
from sv_gmm.scoring.thresholds import Thresholds
from sv_gmm.scoring.transforms import Centring, LengthNormalisation, Nap, Projection, Transform

_LEAST_SLOPE = 0.05
_SHARPNESS = 1e6
"""Slopes are scaled up by this and ramps down, which makes a softplus a plain maximum."""


def migrate(config: Config, header: Mapping[str, Any], arrays: Arrays) -> tuple[System, Calibrator]:
    parts = [(each, _under(f"{i}.", arrays)) for i, each in enumerate(config.subsystems)]
    estimator = ConditionEstimator.stock()
    extractors = tuple(Extractor(each.front_end, own["filter_bank"]) for each, own in parts)
    backends = tuple(_backend(*part) for part in parts)

    saved = {TrialKind[name.upper()]: each for name, each in header["bands"].items()}
    trained, current = [], []
    for kind in (each if each in saved else min(saved) for each in TrialKind):
        curve = _curve(saved[kind]["curve"], config.weights(kind), backends)
        trained.append(Calibration(curve, Thresholds(tuple(saved[kind]["trained"]["values"]))))
        current.append(Calibration(curve, Thresholds(tuple(saved[kind]["thresholds"]["values"]))))
    covered = estimator.ordinary
    was_calibrated = "calibration" in header["provenance"]
    local = LocalCalibration(tuple(current), 0 * covered, covered) if was_calibrated else None
    system = System(Analyser(extractors, estimator=estimator), backends)
    return system, Calibrator(tuple(trained), covered, local)


def statistics_key(header: Mapping[str, Any], arrays: Arrays) -> str:
    """What speakers exported in format 1 know their model by."""
    subsystems = [
        (
            {"front_end": each["front_end"], "filter_bank": arrays[f"{index}.filter_bank"]},
            each["backend"]["kind"] == "independent",
            [arrays[f"{index}.{name}"] for name in ("weights", "means", "variances")],
        )
        for index, each in enumerate(header["config"]["subsystems"])
    ]
    return content_key(subsystems, release="")


def voiceprint_arrays(arrays: Arrays) -> Arrays:
    """Of a recording's conditions, format 1 kept only how much of it was telephone-band."""
    seconds, speech_seconds, narrow_seconds = arrays["durations"]
    conditions = np.zeros(len(CONDITIONS))
    conditions[NARROWBAND] = narrow_seconds / speech_seconds
    return arrays | {"durations": np.array([seconds, speech_seconds]), "conditions": conditions}


def _backend(options: SubsystemOptions, arrays: Arrays) -> Backend:
    background = Mixture(arrays["weights"], arrays["means"], arrays["variances"])
    kind, impostors = options.backend, _under("cohort.", arrays)
    if isinstance(kind, LlrOptions | IndependentOptions):
        if not impostors:
            return FrameBackend(frame_scorer(kind, background))
        tests = Frames(impostors["rows"], impostors["lengths"])
        cohort = Cohort(options.cohort, impostors["templates"], tests)
        return FrameBackend(frame_scorer(kind, background), cohort)
    chains = _chains(kind, background, _under("backend.", arrays))
    if not impostors:
        return VectorBackend(background, chains)
    speakers = impostors["templates"]
    if SUBSPACE in chains:  # Each row ended with its part in that subspace.
        speakers = np.ascontiguousarray(speakers[:, : background.means.size])
    rows = impostors.get("rows", speakers)
    return VectorBackend(background, chains, Cohort(options.cohort, speakers, rows))


def _chains(options: Any, background: Mixture, learnt: Arrays) -> dict[str, Chain]:
    if isinstance(options, SupervectorOptions):
        embedder = Supervector(
            background.weights, learnt["whitener"], options.relevance, options.unit_components
        )
        centring, nap = Centring(learnt["centre"]), Nap(learnt["nuisance"])
        return {
            MAIN: Chain(embedder, (centring, nap), Cosine()),
            SUBSPACE: Chain(embedder, (centring, Projection(nap(learnt["speakers"]))), Cosine()),
        }
    if isinstance(options, IvectorOptions):
        transforms: tuple[Transform, ...] = (
            Centring(learnt["mean"]),
            Projection(learnt["whitener"].T),
            *([LengthNormalisation()] if options.length_normalisation else []),
            Projection(learnt["projection"].T),
        )
        plda = _under("plda_", learnt)
        comparison = Plda(**plda) if plda else Cosine()
        return {MAIN: Chain(Subspace(learnt["loadings"]), transforms, comparison)}
    sessions = Subspace(learnt["sessions"]) if options.kind == "isv" else None
    return {MAIN: linear_chain(options.relevance, sessions)}


def _curve(
    saved: Mapping[str, Any], weights: Mapping[int, float], backends: tuple[Backend, ...]
) -> Curve:
    """llr = offset + slope * score + gain * (the part of the score between knee and cap).

    The gain is linear in clipped traits, each of which is a difference of two rectifiers.
    """
    traits = saved["traits"]
    sources = [_sources(each["name"], weights, backends) for each in traits]
    names = tuple(name for each in sources for name in each)
    means = np.array([[own.get(name, 0) for own in sources] for name in names])
    lows, highs, gains = (np.array([t[key] for t in traits]) for key in ("low", "high", "weight"))
    means = means.reshape(len(names), len(traits))
    hidden = np.vstack([np.hstack([means, means]), -np.hstack([lows, highs])])

    # The ramps lie under the knee, over the cap, and twice between them: the floor, and the rest.
    slope, knee, cap = saved["slope"], saved["knee"], saved["cap"]
    rest = (1 - _LEAST_SLOPE) * slope + saved["gain"] + gains @ lows
    output = np.zeros((2 * len(traits) + 1, 5))
    output[:-1, 4] = np.hstack([gains, -gains])
    output[-1] = [saved["offset"], slope, slope, _LEAST_SLOPE * slope, rest]
    output[:, 1:] *= _SHARPNESS
    shares = np.array([*weights.values()]) / sum(weights.values())
    ramps = Ramps(
        weights=np.outer(shares, np.ones(4)) / _SHARPNESS,
        low=np.array([-UNBOUNDED, cap, knee, knee]) / _SHARPNESS,
        high=np.array([knee, UNBOUNDED, cap, cap]) / _SHARPNESS,
        softness=np.full(4, saved["softness"]) / _SHARPNESS,
        base=np.array([-UNBOUNDED, 0, 0, 0]) / _SHARPNESS,
    )
    bounds = np.full(len(names), UNBOUNDED)
    return Curve(
        scores=tuple(f"{index}.{MAIN}" for index in weights),
        qualities=names,
        low=-bounds,
        high=bounds,
        network=Network(hidden=hidden, output=output),
        ramps=ramps,
    )


def _sources(
    trait: str, weights: Mapping[int, float], backends: tuple[Backend, ...]
) -> dict[str, float]:
    """The measures that a trait was the mean of, with their shares."""
    if trait.endswith("_seconds"):
        return {trait.replace("_", "."): 1.0}
    shares = {}
    for index, weight in weights.items():
        backend = backends[index]
        if trait == "enrolment_fit":
            shares[f"{ENROLMENT}{index}.fit"] = weight
        elif isinstance(backend, VectorBackend) and trait == "test_fit":
            shares[f"{TEST}{index}.fit"] = weight
        elif isinstance(backend, VectorBackend) and SUBSPACE in backend.chains:
            shares[f"{index}.{SUBSPACE}"] = weight
    return {name: weight / sum(shares.values()) for name, weight in shares.items()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names begin with `prefix`, without it."""
    return {key[len(prefix) :]: each for key, each in arrays.items() if key.startswith(prefix)}
