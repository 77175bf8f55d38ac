"""The covariance structures: all that differs between one kind of mixture and another.

A Gaussian's log density is linear in the terms [1, x, products of x]. A structure says which
products it needs, how its matrices are stored and multiplied, and which entries it ties together.
"""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from sv_gmm.arrays import Floats, Integers

# Sums of products round at about 1e-15 of a variance. A ridge lost in that rounding would leave
# the covariance of collinear columns singular.
_RELATIVE_RIDGE = 1e-11
_PANEL_COLUMNS = 32


class Structure(ABC):
    """The linear algebra of one kind of covariance, for K components in D dimensions.

    `matrices` are covariances, precisions or their roots, in the structure's own `shape`.
    """

    name: str

    @abstractmethod
    def shape(self, n_components: int, dimension: int) -> tuple[int, ...]:
        """The shape of the covariances."""

    @abstractmethod
    def n_products(self, dimension: int) -> int:
        """P, the number of second-order terms."""

    def n_parameters(self, n_components: int, dimension: int) -> int:
        """How many numbers in the covariances are free."""
        return n_components * self.n_products(dimension)

    @abstractmethod
    def write_products(self, columns: Floats, out: Floats) -> None:
        """Fill `out` (P, n) with the second-order terms of `columns` (D, n)."""

    @abstractmethod
    def products(self, rows: Floats) -> Floats:
        """The second-order terms (n, P) of `rows` (n, D)."""

    @abstractmethod
    def scatter(self, rows: Floats) -> Floats:
        """`products(rows)` summed over the rows, (P,), without forming them."""

    def untie(self, matrices: Floats, shape: tuple[int, int]) -> Floats:
        """One matrix for each component, where `shape` is (K, D)."""
        return matrices

    def tie(self, untied: Floats, weights: Floats) -> Floats:
        """Average the entries that are shared, with `weights` (K,) that sum to one."""
        return untied

    @abstractmethod
    def pack(self, untied: Floats) -> Floats:
        """The entries of symmetric matrices that match the products, (K, P)."""

    @abstractmethod
    def unpack(self, packed: Floats, dimension: int) -> Floats:
        """The inverse of `pack`."""

    @abstractmethod
    def quadratic_form(self, untied: Floats) -> Floats:
        """The coefficients (K, P) that turn the products of x into x'Ax."""

    @abstractmethod
    def diagonals(self, untied: Floats) -> Floats:
        """(K, D)."""

    @abstractmethod
    def multiply(self, rows: Floats, untied: Floats) -> Floats:
        """Rows (..., n, D) times one component's matrix, or times a stack of them."""

    def whiten(self, rows: Floats, whitener: Floats) -> Floats:
        """`multiply`, for rows (n, D) and one component's whitener."""
        return self.multiply(rows, whitener)

    @abstractmethod
    def root(self, matrices: Floats) -> Floats:
        """Upper triangular R with R'R = A. Raises LinAlgError unless A is positive definite."""

    @abstractmethod
    def whitener(self, matrices: Floats) -> Floats:
        """The inverse of `root`: it takes rows of covariance A to unit covariance."""

    @abstractmethod
    def square(self, matrices: Floats) -> Floats:
        """AA', which turns a whitener into the inverse of the matrix that it came from."""

    @abstractmethod
    def regularise(self, matrices: Floats, floor: Floats, ridge: float) -> Floats:
        """Raise variances to `floor` (D,), then add `ridge` to each."""

    @abstractmethod
    def identity(self, dimension: int) -> Floats:
        """One component's unit covariance, as `untie` would give it."""


class Diagonal(Structure):
    """One variance for each component and dimension: covariances are (K, D)."""

    name = "diag"

    def shape(self, n_components: int, dimension: int) -> tuple[int, ...]:
        return n_components, dimension

    def n_products(self, dimension: int) -> int:
        return dimension

    def write_products(self, columns: Floats, out: Floats) -> None:
        np.square(columns, out=out)

    def products(self, rows: Floats) -> Floats:
        return rows**2

    def scatter(self, rows: Floats) -> Floats:
        sums: Floats = np.einsum("nd,nd->d", rows, rows)
        return sums

    def pack(self, untied: Floats) -> Floats:
        return untied

    def unpack(self, packed: Floats, dimension: int) -> Floats:
        return packed

    def quadratic_form(self, untied: Floats) -> Floats:
        return untied

    def diagonals(self, untied: Floats) -> Floats:
        return untied

    def multiply(self, rows: Floats, untied: Floats) -> Floats:
        return rows * untied[..., None, :]

    def root(self, matrices: Floats) -> Floats:
        if not matrices.min() > 0:
            raise np.linalg.LinAlgError("a variance is not positive")
        return np.sqrt(matrices)

    def whitener(self, matrices: Floats) -> Floats:
        return 1 / self.root(matrices)

    def square(self, matrices: Floats) -> Floats:
        return matrices**2

    def regularise(self, matrices: Floats, floor: Floats, ridge: float) -> Floats:
        regularised: Floats = np.maximum(matrices, floor) + ridge
        return regularised

    def identity(self, dimension: int) -> Floats:
        return np.ones(dimension)


class Spherical(Diagonal):
    """One variance for each component: covariances are (K,)."""

    name = "spherical"

    def shape(self, n_components: int, dimension: int) -> tuple[int, ...]:
        return (n_components,)

    def n_parameters(self, n_components: int, dimension: int) -> int:
        return n_components

    def untie(self, matrices: Floats, shape: tuple[int, int]) -> Floats:
        return np.repeat(matrices[:, None], shape[1], axis=1)

    def tie(self, untied: Floats, weights: Floats) -> Floats:
        tied: Floats = untied.mean(axis=1)
        return tied

    def regularise(self, matrices: Floats, floor: Floats, ridge: float) -> Floats:
        return super().regularise(matrices, floor.mean(keepdims=True), ridge)


class Full(Structure):
    """A matrix for each component: covariances are (K, D, D). Products are the upper triangle."""

    name = "full"

    def shape(self, n_components: int, dimension: int) -> tuple[int, ...]:
        return n_components, dimension, dimension

    def n_products(self, dimension: int) -> int:
        return dimension * (dimension + 1) // 2

    def write_products(self, columns: Floats, out: Floats) -> None:
        start = 0
        for axis, column in enumerate(columns):
            stop = start + len(columns) - axis
            np.multiply(columns[axis:], column, out=out[start:stop])
            start = stop

    def products(self, rows: Floats) -> Floats:
        first, second = _upper_triangle(rows.shape[1])
        return rows[:, first] * rows[:, second]

    def scatter(self, rows: Floats) -> Floats:
        return self.pack(rows.T @ rows)

    def pack(self, untied: Floats) -> Floats:
        return untied[..., *_upper_triangle(untied.shape[-1])]

    def unpack(self, packed: Floats, dimension: int) -> Floats:
        first, second = _upper_triangle(dimension)
        untied = np.empty((len(packed), dimension, dimension))
        untied[:, first, second] = untied[:, second, first] = packed
        return untied

    def quadratic_form(self, untied: Floats) -> Floats:
        return self.pack(untied * (2 - np.eye(untied.shape[-1])))

    def diagonals(self, untied: Floats) -> Floats:
        return untied.diagonal(axis1=-2, axis2=-1)

    def multiply(self, rows: Floats, untied: Floats) -> Floats:
        return rows @ untied

    def whiten(self, rows: Floats, whitener: Floats) -> Floats:
        # In panels of columns, to skip most of the zeros under the diagonal.
        white = np.empty_like(rows)
        for start in range(0, len(whitener), _PANEL_COLUMNS):
            stop = start + _PANEL_COLUMNS
            np.matmul(rows[:, :stop], whitener[:stop, start:stop], out=white[:, start:stop])
        return white

    def root(self, matrices: Floats) -> Floats:
        return np.linalg.cholesky(matrices).mT

    def whitener(self, matrices: Floats) -> Floats:
        # An upper triangle needs no pivoting, so this is plain back substitution.
        return np.linalg.inv(self.root(matrices))

    def square(self, matrices: Floats) -> Floats:
        return matrices @ matrices.mT

    def regularise(self, matrices: Floats, floor: Floats, ridge: float) -> Floats:
        variances = np.maximum(self.diagonals(matrices), floor)
        variances += np.maximum(ridge, _RELATIVE_RIDGE * variances)
        regularised = matrices.copy()
        np.einsum("...ii->...i", regularised)[...] = variances
        try:
            np.linalg.cholesky(regularised)
        except np.linalg.LinAlgError:
            return _nearest_definite(regularised) if variances.min() > 0 else regularised
        return regularised

    def identity(self, dimension: int) -> Floats:
        return np.eye(dimension)


class Tied(Full):
    """One matrix that all components share: covariances are (D, D)."""

    name = "tied"

    def shape(self, n_components: int, dimension: int) -> tuple[int, ...]:
        return dimension, dimension

    def n_parameters(self, n_components: int, dimension: int) -> int:
        return self.n_products(dimension)

    def untie(self, matrices: Floats, shape: tuple[int, int]) -> Floats:
        return np.broadcast_to(matrices, (shape[0], *matrices.shape))

    def tie(self, untied: Floats, weights: Floats) -> Floats:
        tied: Floats = np.einsum("k,kij->ij", weights, untied)
        return tied


DIAGONAL = Diagonal()
STRUCTURES = {structure.name: structure for structure in (Full(), Tied(), DIAGONAL, Spherical())}


@cache
def _upper_triangle(dimension: int) -> tuple[Integers, Integers]:
    return np.triu_indices(dimension)


def _nearest_definite(matrices: Floats) -> Floats:
    """Lift the eigenvalues that rounding pushed below zero, whatever the columns' units."""
    deviations = np.sqrt(matrices.diagonal(axis1=-2, axis2=-1))
    scales = deviations[..., :, None] * deviations[..., None, :]
    values, vectors = np.linalg.eigh(matrices / scales)
    values = np.maximum(values, _RELATIVE_RIDGE * values[..., -1:])
    roots = vectors * np.sqrt(values)[..., None, :]
    definite: Floats = roots @ roots.mT * scales
    return definite
