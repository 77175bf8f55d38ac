"""Looking for the best mixture: EM from several starts, and over several sizes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from sv_gmm.arrays import Floats, Rng
from sv_gmm.mixture.covariances import Structure
from sv_gmm.mixture.dataset import Dataset
from sv_gmm.mixture.em import EmOptions, Gather, iterate
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.starts import Start, around

Observer: TypeAlias = Callable[[int, float], None]
"""Told each iteration's number and log-likelihood per row."""

_SAMPLE_ELEMENTS = 1 << 15
_MIN_SAMPLE_ROWS = 2048
_SAMPLE_ROWS_PER_COMPONENT = 40


@dataclass(frozen=True)
class Run:
    """Where EM ended, and the log-likelihood per row before each of its iterations."""

    mixture: Mixture
    history: tuple[float, ...] = ()
    converged: bool = False

    @property
    def log_likelihood(self) -> float:
        return self.history[-1] if self.history else -np.inf


@dataclass(frozen=True, kw_only=True)
class Given:
    """The parameters of the start that the user chose."""

    weights: Floats | None = None
    means: Floats | None = None
    covariances: Floats | None = None


def run_em(
    start: Mixture, gather: Gather, options: EmOptions, observe: Observer, previous: float = -np.inf
) -> Run:
    run = Run(start)
    for step in iterate(start, gather, options, previous=previous):
        run = Run(step.mixture, (*run.history, step.log_likelihood), step.converged)
        observe(len(run.history), step.log_likelihood)
    return run


def first_guesses(
    data: Dataset,
    shape: tuple[int, int],
    structure: Structure,
    options: EmOptions,
    *,
    start: Start,
    given: Given,
    count: int,
    seed: Callable[[], Rng],
) -> Iterable[Mixture]:
    """`count` starts of shape (K, D), or one if the means are given and leave nothing to chance."""
    if given.weights is not None and given.means is not None and given.covariances is not None:
        yield Mixture(given.weights, given.means, given.covariances, structure)
        return
    if given.means is not None:
        start, count = around(given.means), 1
    n_components, dimension = shape
    # A full covariance needs several rows for each dimension.
    needed = _SAMPLE_ROWS_PER_COMPONENT + 4 * structure.n_products(dimension) // dimension
    size = max(_MIN_SAMPLE_ROWS, _SAMPLE_ELEMENTS // (dimension + 8), n_components * needed)
    chosen = {name: value for name, value in vars(given).items() if value is not None}
    rng = seed()
    for _ in range(count):
        rows, weights = data.sample(size, rng)
        guess = start(rows, n_components, options, rng, structure=structure, row_weights=weights)
        del rows, weights
        yield replace(guess, **chosen)


def bic(mixture: Mixture, log_likelihood: float, n_rows: float) -> float:
    """Schwarz's criterion, from the total log-likelihood. Lower is better."""
    return -2 * log_likelihood + mixture.n_parameters * float(np.log(n_rows))


def lowest_bic(runs: Iterable[Run], data: Dataset) -> tuple[Run, dict[int, float]]:
    """The best of runs of different sizes, and the BIC of each size."""
    scores = {}

    def score(run: Run) -> float:
        log_likelihood = data.gather(run.mixture).log_likelihood
        scores[run.mixture.n_components] = bic(run.mixture, log_likelihood, data.weight)
        return scores[run.mixture.n_components]

    return min(runs, key=score), scores
