"""The model file: a JSON tree of stages, with their arrays beside it.

A stage is a frozen dataclass, saved as its class's name and its fields. So both are part of the
format, and renaming either needs a migration.
"""

from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from typing import Any, BinaryIO

import numpy as np

from sv_gmm.archive import Arrays, pack, read_archive
from sv_gmm.files import PathLike
from sv_gmm.frontend import analysis, detector, mfcc, quality
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.model import format_1
from sv_gmm.model.config import Config
from sv_gmm.model.system import System
from sv_gmm.scoring import (
    backends,
    calibration,
    cohort,
    compact,
    comparison,
    curve,
    embedding,
    factors,
    likelihood,
    linear,
    supervector,
    thresholds,
    transforms,
)
from sv_gmm.settings import from_table

KIND = "an sv-gmm model"
FORMAT_VERSION = 2
FORMAT_1_KEY = "format_1_key"

_STAGES: tuple[type, ...] = (
    *(System, analysis.Analyser, mfcc.Extractor, mfcc.FrontEnd),
    *(detector.SpeechDetector, quality.ConditionEstimator),
    *(Mixture, backends.VectorBackend, backends.FrameBackend, backends.Chain),
    *(likelihood.Llr, likelihood.LlrOptions, likelihood.Frames),
    *(likelihood.Independent, likelihood.IndependentOptions),
    *(supervector.Supervector, factors.Subspace, linear.MeanShifts, linear.Gradient),
    *(embedding.SaturatedShifts, embedding.Occupancy),
    *(transforms.Centring, transforms.LengthNormalisation, transforms.Nap, transforms.Projection),
    *(comparison.InnerProduct, comparison.Cosine, comparison.Plda),
    *(cohort.Cohort, cohort.CohortOptions),
    *(curve.Curve, curve.Network, curve.Ramps, thresholds.Thresholds),
    *(calibration.Calibrator, calibration.Calibration, calibration.LocalCalibration),
)
_BY_NAME = {each.__name__: each for each in _STAGES}


def write_model(
    file: BinaryIO, config: Config, stages: object, provenance: Mapping[str, Any]
) -> None:
    tree, arrays = describe(stages)
    header = {"config": asdict(config), "provenance": provenance, "stages": tree}
    pack(file, KIND, FORMAT_VERSION, header, compact.encode(arrays))


def read_model(
    source: PathLike | BinaryIO, name: str | None
) -> tuple[Config, System, calibration.Calibrator, dict[str, Any]]:
    header, arrays = read_archive(source, KIND, FORMAT_VERSION, name=name)
    if not all(np.isfinite(each).all() for each in arrays.values() if each.dtype.kind != "i"):
        raise ValueError("it holds numbers that are not finite")
    config, arrays = from_table(Config, header["config"]), compact.decode(arrays)
    provenance = dict(header["provenance"])
    if header["version"] == 1:
        provenance[FORMAT_1_KEY] = format_1.statistics_key(header, arrays)
        system, calibrator = format_1.migrate(config, header, arrays)
    else:
        system, calibrator = restore(header["stages"], arrays)
    parts = zip(config.subsystems, system.analyser.extractors, system.backends, strict=True)
    for options, extractor, backend in parts:
        shape = options.background.n_components, extractor.front_end.dimension
        _check_background(backend.background, shape)
    return config, system, calibrator, provenance


def describe(stages: object) -> tuple[Any, Arrays]:
    """Stages as plain values for JSON, and their arrays. A shared array is kept once."""
    arrays: Arrays = {}
    keys: dict[int, str] = {}

    def plain(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            key = keys.setdefault(id(value), f"{len(keys)}.{name}")
            arrays[key] = value
            return {"array": key}
        if isinstance(value, Mapping):
            return {"named": {key: plain(each, name) for key, each in value.items()}}
        if isinstance(value, list | tuple):
            return [plain(each, name) for each in value]
        if not is_dataclass(value):
            return value
        # Background models are all diagonal, so their parameters say everything.
        saved = fields(value)[:3] if isinstance(value, Mixture) else fields(value)
        own = {each.name: plain(getattr(value, each.name), each.name) for each in saved}
        return {"stage": type(value).__name__, **own}

    return plain(stages, ""), arrays


def restore(tree: Any, arrays: Arrays) -> Any:
    """Undo `describe`. Only the stages listed above can be made."""
    match tree:
        case {"array": key}:
            return arrays[key]
        case {"named": items}:
            return {key: restore(each, arrays) for key, each in items.items()}
        case {"stage": name, **own}:
            return _BY_NAME[name](**{str(key): restore(each, arrays) for key, each in own.items()})
        case [*items]:
            return tuple(restore(each, arrays) for each in items)
    return tree


def _check_background(background: Mixture, shape: tuple[int, int]) -> None:
    shapes = (background.weights.shape, background.means.shape, background.covariances.shape)
    if shapes != (shape[:1], shape, shape):
        raise ValueError("the background model does not fit its settings")
    if min(background.weights.min(), background.covariances.min()) <= 0:
        raise ValueError("the background model has weights or variances that are not positive")
