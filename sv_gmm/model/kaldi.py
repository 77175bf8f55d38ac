"""Kaldi's text `DiagGMM`, which holds weights, inverse variances and means times those."""

import re
from pathlib import Path

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.errors import ModelError
from sv_gmm.files import PathLike, atomic_write
from sv_gmm.mixture.covariances import DIAGONAL
from sv_gmm.mixture.parameters import Mixture

_NUMBERS = r"\s+\[([^\[\]]*)\]\s*"
_DIAG_GMM = re.compile(
    rf"\s*<DiagGMM(?:Begin)?>\s*(?:<GCONSTS>{_NUMBERS})?<WEIGHTS>{_NUMBERS}"
    rf"<MEANS_INVVARS>{_NUMBERS}<INV_VARS>{_NUMBERS}(?:</DiagGMM>|<DiagGMMEnd>)\s*"
)
_FLOAT32 = np.finfo(np.float32)


def read_diag_gmm(path: PathLike) -> Mixture:
    """Read what `gmm-global-copy --binary=false` writes. As in Kaldi, constants are recomputed."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ModelError(f"{path}: cannot be read: {error.strerror or error}") from error
    if text.startswith("\0B"):
        raise ModelError(f"{path}: is binary; convert it with gmm-global-copy --binary=false")
    if not (match := _DIAG_GMM.fullmatch(text)):
        raise ModelError(f"{path}: is not one whole Kaldi <DiagGMM> in text form")
    try:
        weights = np.array(match[2].split(), float)
        scaled_means, precisions = _matrix(match[3]), _matrix(match[4])
        _check(weights, scaled_means, precisions)
    except ValueError as error:
        raise ModelError(f"{path}: damaged <DiagGMM>: {error}") from error
    return Mixture(weights / weights.sum(), scaled_means / precisions, 1 / precisions)


def write_diag_gmm(path: PathLike, mixture: Mixture) -> None:
    """Write a diagonal mixture for Kaldi's `gmm-global-*` programs."""
    if type(mixture.structure) is not type(DIAGONAL):
        raise ModelError(f"{path}: a <DiagGMM> holds only diagonal covariances")
    with np.errstate(all="ignore"):
        precisions = 1 / mixture.variances.astype(np.float64)
        scaled_means = mixture.means * precisions
    try:
        _check(mixture.weights, scaled_means, precisions)
    except ValueError as error:
        raise ModelError(f"{path}: Kaldi cannot hold this mixture: {error}") from error
    constants = mixture.coefficients_about(np.zeros(mixture.dimension))[:, 0]
    lines = [
        "<DiagGMM>",
        f"<GCONSTS> [ {_row(constants.clip(_FLOAT32.min))} ]",
        f"<WEIGHTS> [ {_row(mixture.weights)} ]",
        *("<MEANS_INVVARS> [", "\n".join(map(_row, scaled_means)) + " ]"),
        *("<INV_VARS> [", "\n".join(map(_row, precisions)) + " ]"),
        "</DiagGMM>\n",
    ]
    with atomic_write(path) as file:
        file.write("\n".join(lines).encode())


def _matrix(text: str) -> Floats:
    rows = [cells for line in re.split(r"[\n;]", text) if (cells := line.split())]
    if len(set(map(len, rows))) != 1:
        raise ValueError("a matrix is empty or its rows differ in length")
    return np.array(rows, float)


def _row(values: Floats) -> str:
    return " ".join(map(str, values.astype(np.float32)))


def _check(weights: Floats, scaled_means: Floats, precisions: Floats) -> None:
    if scaled_means.shape != precisions.shape or len(weights) != len(precisions):
        shapes = f"{weights.shape}, {scaled_means.shape} and {precisions.shape}"
        raise ValueError(f"the weights, means and variances have shapes {shapes}")
    if not all((abs(each) <= _FLOAT32.max).all() for each in (weights, scaled_means, precisions)):
        raise ValueError("a number is not finite in single precision")
    if precisions.min() < _FLOAT32.tiny:
        raise ValueError("an inverse variance is not positive in single precision")
    if weights.min() < 0 or abs(weights.sum() - 1) > 0.01:
        raise ValueError("the weights are negative or do not sum to 1")
