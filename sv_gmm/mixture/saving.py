"""A fitted estimator as an archive: settings in the header, parameters as arrays."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from sv_gmm.archive import Arrays, read_archive, write_archive
from sv_gmm.errors import ModelError
from sv_gmm.files import PathLike
from sv_gmm.mixture import validation as check
from sv_gmm.mixture.covariances import STRUCTURES
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.search import Run

_KIND = "a Gaussian mixture"
_VERSION = 1
_ARRAY_SETTINGS = ("weights_init", "means_init", "precisions_init")


def save(path: PathLike, estimator: BaseEstimator, mixture: Mixture) -> None:
    """A generator given as `random_state` is left out: only a seed can be written down."""
    arrays = {
        "weights": mixture.weights,
        "means": mixture.means,
        "covariances": mixture.covariances,
        "history": np.array(getattr(estimator, "lower_bounds_", []), np.float64),
    }
    settings = {}
    for name, value in estimator.get_params().items():
        if name in _ARRAY_SETTINGS and value is not None:
            arrays[name] = np.asarray(value, np.float64)
        elif isinstance(value, np.generic):
            settings[name] = value.item()
        elif isinstance(value, str | int | float):
            settings[name] = value
    header = {
        "settings": settings,
        "structure": mixture.structure.name,
        "converged": bool(getattr(estimator, "converged_", False)),
    }
    if hasattr(estimator, "threshold_"):
        header["threshold"] = float(estimator.threshold_)
    if hasattr(estimator, "bic_scores_"):
        header["bic_scores"] = list(estimator.bic_scores_.items())
    if hasattr(estimator, "feature_names_in_"):
        header["feature_names"] = list(estimator.feature_names_in_)
    write_archive(path, _KIND, _VERSION, header, arrays)


def load(path: PathLike, estimator: BaseEstimator) -> tuple[Run, dict[str, Any]]:
    """Give `estimator` the saved settings. Returns the fit, and its other attributes by name."""
    header, arrays = read_archive(path, _KIND, _VERSION)
    try:
        starts = {name: arrays[name] for name in _ARRAY_SETTINGS if name in arrays}
        estimator.set_params(**header["settings"], **starts)
        mixture = _mixture(header["structure"], arrays)
        run = Run(mixture, tuple(map(float, arrays["history"])), bool(header["converged"]))
        attributes: dict[str, Any] = {"n_features_in_": mixture.dimension}
        if "threshold" in header:
            attributes["threshold_"] = float(header["threshold"])
        if "bic_scores" in header:
            attributes["bic_scores_"] = dict(header["bic_scores"])
        if "feature_names" in header:
            attributes["feature_names_in_"] = np.array(header["feature_names"], object)
    except KeyError as error:
        raise ModelError(f"{path}: damaged: {error} is missing") from error
    except (TypeError, ValueError) as error:
        raise ModelError(f"{path}: damaged: {error}") from error
    return run, attributes


def _mixture(name: str, arrays: Arrays) -> Mixture:
    structure = STRUCTURES[check.check_choice("the covariance type", name, STRUCTURES)]
    n_components, dimension = shape = arrays["means"].shape
    check.check_count("the number of components", n_components, 1, check.MAX_COMPONENTS)
    check.check_count("the dimension", dimension, 1)
    check.check_size(structure, n_components, dimension)
    return Mixture(
        check.check_proportions("weights", arrays["weights"], n_components),
        check.check_array("means", arrays["means"], shape),
        check.check_definite("covariances", arrays["covariances"], structure, *shape),
        structure,
    )
