"""Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

import numpy as np

from sv_gmm.arrays import Floats, Integers

_MOMENTUM, _MEMORY = 0.9, 0.99
_WARM_UP_STEPS = 30
_ALL = slice(None)


class Adam:
    """Moves one array in place. The rate rises briefly, holds, then falls to nearly nothing."""

    def __init__(self, values: Floats, rate: float, decay: float, n_steps: int) -> None:
        self._values, self._rate, self._decay, self._n_steps = values, rate, decay, n_steps
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)
        self._count = 0

    def step(self, gradient: Floats, rows: Integers | slice = _ALL) -> None:
        """`gradient`, which is overwritten, is that of `rows`."""
        self._count = count = self._count + 1
        rate = self._rate * min(count / _WARM_UP_STEPS, 1, 1.5 * (1 - count / self._n_steps) + 0.01)
        values, mean, square = self._values[rows], self._mean[rows], self._square[rows]
        mean *= _MOMENTUM
        mean += gradient
        square *= _MEMORY
        square += np.square(gradient, out=gradient)
        change = np.sqrt(square, out=gradient)
        change += 1e-9
        np.divide(mean, change, out=change)
        change *= rate * (1 - _MEMORY**count) ** 0.5 / (1 - _MOMENTUM**count)
        values *= 1 - rate * self._decay
        values -= change
        if not isinstance(rows, slice):  # Those were copies.
            self._values[rows], self._mean[rows], self._square[rows] = values, mean, square
