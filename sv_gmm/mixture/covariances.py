"""The covariance structures: all that differs between one kind of mixture and another.

A Gaussian's log density is linear in the terms [1, x, products of x]. A structure says which
products it needs, what multiplies them, and how their averages turn back into covariances.
"""

from typing import Protocol

import numpy as np

from sv_gmm.arrays import Floats


class Structure(Protocol):
    """The mathematics of one kind of covariance, for K components in D dimensions."""

    def n_products(self, dimension: int) -> int:
        """P, the number of second-order terms."""

    def write_products(self, columns: Floats, out: Floats) -> None:
        """Fill `out` (P, n) with the second-order terms of `columns` (D, n)."""

    def natural(self, means: Floats, covariances: Floats) -> tuple[Floats, Floats, Floats]:
        """Log determinants (K,), and the coefficients of x (K, D) and of its products (K, P)."""

    def estimate(self, weights: Floats, means: Floats, products: Floats) -> Floats:
        """Covariances from each component's mean (K, D) and mean products (K, P)."""

    def regularise(self, covariances: Floats, floor: Floats, ridge: float) -> Floats:
        """Raise variances to `floor` (D,), then add `ridge` to each."""

    def variances(self, covariances: Floats, shape: tuple[int, int]) -> Floats:
        """The diagonals, as (K, D)."""


class Diagonal:
    """One variance for each component and dimension: covariances are (K, D)."""

    def n_products(self, dimension: int) -> int:
        return dimension

    def write_products(self, columns: Floats, out: Floats) -> None:
        np.square(columns, out=out)

    def natural(self, means: Floats, covariances: Floats) -> tuple[Floats, Floats, Floats]:
        return np.log(covariances).sum(axis=1), means / covariances, -0.5 / covariances

    def estimate(self, weights: Floats, means: Floats, products: Floats) -> Floats:
        return products - means**2

    def regularise(self, covariances: Floats, floor: Floats, ridge: float) -> Floats:
        regularised: Floats = np.maximum(covariances, floor) + ridge
        return regularised

    def variances(self, covariances: Floats, shape: tuple[int, int]) -> Floats:
        return covariances


DIAGONAL = Diagonal()
