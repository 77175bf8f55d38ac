"""Checks on what users hand the estimator: settings, rows, weights and parameters."""

from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from sv_gmm.arrays import Floats
from sv_gmm.errors import DataError, SettingsError
from sv_gmm.mixture.covariances import Structure
from sv_gmm.mixture.search import Given

MAX_COMPONENTS = 1 << 16
MAX_STATISTICS = 1 << 25
"""Components times terms: 256 MiB of float64, and under 2 GiB when saved."""

_MAX_MAGNITUDE = 1e100
_MAX_FLOAT32_MAGNITUDE = 1e12


def check_count(name: str, value: object, least: int, most: float = np.inf) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"from {least} to {most}" if most < np.inf else f"of {least} or more"
        raise SettingsError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


def check_amount(name: str, value: object, below: float = np.inf) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < below:
        raise SettingsError(f"{name} must be a number in [0, {below}), not {value!r}")
    return float(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise SettingsError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_size(structure: Structure, n_components: int, dimension: int) -> None:
    size = n_components * (1 + dimension + structure.n_products(dimension))
    if size > MAX_STATISTICS:
        raise SettingsError(
            f"{n_components} components in {dimension} dimensions need {size:,} statistics, past "
            f"the limit of {MAX_STATISTICS:,}; use fewer of either, or diagonal covariances"
        )


def check_rows(estimator: BaseEstimator, data: ArrayLike, *, reset: bool = False) -> Floats:
    """A finite (n, D) array with the estimator's columns. A numeric array is not copied."""
    if np.ma.is_masked(data):
        raise DataError("X has masked values; drop or fill them first")
    try:
        rows: Floats = validate_data(estimator, data, reset=reset, ensure_all_finite=False)
    except ValueError as error:
        raise DataError(" ".join(str(error).split())) from error
    if rows.dtype.kind not in "biuf":
        rows = rows.astype(np.float64)
    magnitude = max(abs(float(rows.min())), abs(float(rows.max())))
    if not magnitude <= _MAX_MAGNITUDE:
        row = int(np.argmin((np.abs(rows) <= np.float64(_MAX_MAGNITUDE)).all(axis=1)))
        cause = "infinity" if np.isinf(rows[row]).any() else f"a value beyond {_MAX_MAGNITUDE:g}"
        cause = "NaN" if np.isnan(rows[row]).any() else cause
        raise DataError(f"X contains {cause}, first in row {row}")
    overflows = rows.dtype == np.float32 and magnitude > _MAX_FLOAT32_MAGNITUDE
    return rows.astype(np.float64) if overflows or rows.itemsize > 8 else rows


def check_row_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = check_array("sample_weight", sample_weight, (n_rows,))
    if weights.min() < 0:
        raise DataError("sample_weight contains a negative weight")
    if not weights.any():
        raise DataError("sample_weight is all zero; at least one weight must be positive")
    return weights


def check_array(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    try:
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} is not an array of numbers: {error}") from error
    if array.shape != shape:
        raise DataError(f"{name} should have the shape {shape}, but has {array.shape}")
    if not np.isfinite(array).all():
        raise DataError(f"{name} contains NaN or infinity")
    return array


def check_proportions(name: str, value: ArrayLike, n_components: int) -> Floats:
    weights = check_array(name, value, (n_components,))
    if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
        raise DataError(f"{name} must be non-negative and sum to 1; the sum is {weights.sum():g}")
    return weights


def check_start(
    weights: ArrayLike | None,
    means: ArrayLike | None,
    precisions: ArrayLike | None,
    structure: Structure,
    shape: tuple[int, int],
) -> Given:
    covariances = None
    if precisions is not None:
        precisions = check_definite("precisions_init", precisions, structure, *shape)
        covariances = structure.square(structure.whitener(precisions))
    return Given(
        weights=None if weights is None else check_proportions("weights_init", weights, shape[0]),
        means=None if means is None else check_array("means_init", means, shape),
        covariances=covariances,
    )


def check_definite(
    name: str, value: ArrayLike, structure: Structure, n_components: int, dimension: int
) -> Floats:
    """Covariances or precisions: symmetric and positive definite."""
    matrices = check_array(name, value, structure.shape(n_components, dimension))
    try:
        structure.root(matrices)
    except np.linalg.LinAlgError as error:
        raise DataError(f"{name} must be positive definite") from error
    untied = structure.untie(matrices, (n_components, dimension))
    mirrored = structure.unpack(structure.pack(untied), dimension)
    scales = structure.unpack(structure.products(np.sqrt(structure.diagonals(untied))), dimension)
    if (np.abs(untied - mirrored) > 1e-4 * scales).any():
        raise DataError(f"{name} must be symmetric")
    return matrices
