"""`GaussianMixture`: the mixture core as a scikit-learn estimator."""

import copy
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sv_gmm.arrays import Integers
from sv_gmm.errors import DataError, SettingsError
from sv_gmm.files import PathLike
from sv_gmm.mixture import adaptation, saving, search
from sv_gmm.mixture import validation as check
from sv_gmm.mixture.covariances import STRUCTURES, Structure
from sv_gmm.mixture.dataset import Batch, Dataset
from sv_gmm.mixture.density import MixtureDensity
from sv_gmm.mixture.em import EmOptions, update
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.mixture.starts import STARTS
from sv_gmm.parallel import single_threaded_blas

Batches: TypeAlias = Iterable[ArrayLike] | Callable[[], Iterable[ArrayLike]]

_DEAD = 1e-12
"""Only a component with next to no rows is revived, so that other runs match scikit-learn's."""


class GaussianMixture(MixtureDensity):
    """A Gaussian mixture fitted by EM, with scikit-learn's parameters, attributes and methods.

    >>> gmm = GaussianMixture(2, random_state=0).fit([[0.0], [0.2], [9.0], [9.2]])
    >>> sorted(gmm.means_.round(1).ravel().tolist())
    [0.1, 9.1]

    Parameters
    ----------
    n_components : int or "bic"
        "bic" tries 1 to `max_components` and keeps the size with the lowest BIC.
    covariance_type : "full", "tied", "diag" or "spherical"
    tol : float
        Stop once the log-likelihood per row changes by less.
    reg_covar : float
        Added to every variance.
    max_iter, n_init : int
        The most iterations in a run, and the number of runs.
    init_params : "kmeans", "k-means++", "split", "random_from_data" or "random"
    weights_init, means_init, precisions_init : array
        Any part of the start.
    warm_start : bool
        Continue from the last fit.
    verbose, verbose_interval : int
        Report every so many iterations, on standard error.
    shortlists : bool
        With 64 components or more, let each row meet only those near it. Several times as fast,
        and not exact.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : float64 arrays
        The weights are (K,) and the means (K, D).
    converged_, n_iter_, lower_bound_ : bool, int, float
        How the best run ended.
    lower_bounds_ : list
        Its log-likelihood per row before each iteration.
    n_components_, bic_scores_ : int, dict
        The size, and under "bic" the score of each size tried.
    threshold_ : float
        The log density set by `fit_threshold`.
    """

    def __init__(
        self,
        n_components: int | Literal["bic"] = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        max_components: int = 10,
        shortlists: bool = False,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.max_components = max_components
        self.shortlists = shortlists

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to `X` (n, D), which may be memory-mapped. A row of weight 2 counts as two rows."""

        def prepare(draft: Self, reset: bool) -> Dataset:
            return draft._dataset(X, sample_weight, reset=reset)

        return self._fit(prepare)

    def fit_batches(self, batches: Batches) -> Self:
        """Fit by exact EM to arrays (n, D) that are read one at a time, once an iteration.

        `batches` is a collection, or a function that starts a new pass over them.
        """
        if self.shortlists:
            raise SettingsError(
                "shortlists need the same rows in the same order on every pass; "
                "call fit, with a memory-mapped array if it is large"
            )
        if isinstance(batches, Iterator):
            raise DataError(
                "an iterator gives its batches once, and EM reads them many times; "
                "pass a list, or a function that returns a new iterator"
            )

        def prepare(draft: Self, reset: bool) -> Dataset:
            def read() -> Iterator[Batch]:
                nonlocal reset
                for index, batch in enumerate(batches() if callable(batches) else batches):
                    if getattr(batch, "shape", ())[:1] == (0,):
                        continue
                    try:
                        yield check.check_rows(draft, batch, reset=reset), None
                    except DataError as error:
                        raise DataError(f"batch {index}: {error}") from error
                    reset = False

            return Dataset(read)

        return self._fit(prepare)

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Integers:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def adapt(
        self,
        X: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        relevance: float = 8.0,
        means: bool = True,
        weights: bool = False,
        covariances: bool = False,
    ) -> Self:
        """A copy moved towards `X` by MAP, in which each component is worth `relevance` rows."""
        options = adaptation.MapOptions(
            relevance=relevance, means=means, weights=weights, variances=covariances
        )
        prior, data = self._mixture(), self._dataset(X, sample_weight)
        mixture, _ = update(
            prior, data.gather, lambda old, new: adaptation.adapt(old, new, options)
        )
        adapted = copy.deepcopy(self)
        adapted._keep(search.Run(mixture))
        return adapted

    def save(self, path: PathLike) -> None:
        """Write the settings and the fit to one file, without pickle."""
        saving.save(path, self, self._mixture())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote."""
        estimator = cls()
        run, extras = saving.load(path, estimator)
        estimator._keep(run)
        estimator.__dict__.update(extras)
        return estimator

    def _fit(self, prepare: Callable[[Self, bool], Dataset]) -> Self:
        # The data is checked against a copy, so that a failure leaves the last fit whole.
        draft = copy.copy(self)
        # As in scikit-learn, parameters that were only assigned are no fit to continue from.
        resume = self.warm_start and hasattr(self, "converged_")
        sizes = self._sizes()
        data = prepare(draft, not (resume and hasattr(self, "n_features_in_")))
        if data.n_rows < max(sizes[0], 2):
            raise DataError(
                f"too few rows: n_samples={data.n_rows}, and n_components={sizes[0]} "
                f"needs at least {max(sizes[0], 2)}"
            )
        check.check_size(self._structure(), min(sizes[-1], data.n_rows), draft.n_features_in_)
        options = self._options(data)
        scores: dict[int, float] = {}
        if resume:
            run = draft._resume(data, sizes, options)
        elif self.n_components == "bic":
            runs = (draft._best_run(data, size, options) for size in sizes[: data.n_rows])
            run, scores = search.lowest_bic(runs, data)
        else:
            run = draft._best_run(data, sizes[0], options)
        draft._keep(run)
        if scores:
            draft.bic_scores_ = scores
        self.__dict__.clear()
        self.__dict__.update(draft.__dict__)
        if run.history and not run.converged:
            message = f"EM did not converge in {self.max_iter} iterations; raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _best_run(self, data: Dataset, n_components: int, options: EmOptions) -> search.Run:
        shape, structure = (n_components, self.n_features_in_), self._structure()
        guesses = search.first_guesses(
            data,
            shape,
            structure,
            options,
            start=STARTS[check.check_choice("init_params", self.init_params, STARTS)],
            given=check.check_start(
                self.weights_init, self.means_init, self.precisions_init, structure, shape
            ),
            count=check.check_count("n_init", self.n_init, 1),
            seed=self._rng,
        )
        runs = (self._run_em(guess, data, options) for guess in guesses)
        return max(runs, key=lambda run: run.log_likelihood)

    def _resume(self, data: Dataset, sizes: range, options: EmOptions) -> search.Run:
        mixture = self._mixture()
        if mixture.n_components not in sizes or mixture.structure is not self._structure():
            raise SettingsError("warm_start cannot change n_components or covariance_type")
        if mixture.dimension != self.n_features_in_:
            raise DataError(f"X has {self.n_features_in_} columns, and means_ {mixture.dimension}")
        return self._run_em(mixture, data, options, getattr(self, "lower_bound_", -np.inf))

    def _run_em(
        self, start: Mixture, data: Dataset, options: EmOptions, previous: float = -np.inf
    ) -> search.Run:
        gather = data.shortlisted() if self.shortlists else data.gather
        # Woken by an update, BLAS's own threads would spin on the cores that the next pass needs.
        with single_threaded_blas():
            return search.run_em(start, gather, options, self._report, previous)

    def _keep(self, run: search.Run) -> None:
        mixture = run.mixture
        self.weights_ = mixture.weights.copy()
        self.means_ = mixture.means.copy()
        self.covariances_ = mixture.covariances.copy()
        self.precisions_ = mixture.precisions
        self.precisions_cholesky_ = mixture.whiteners
        self.n_components_ = mixture.n_components
        self.converged_ = run.converged
        self.n_iter_ = len(run.history)
        self.lower_bound_ = run.log_likelihood
        self.lower_bounds_ = list(run.history)
        self._fitted_type = mixture.structure.name
        for stale in ("threshold_", "bic_scores_"):
            self.__dict__.pop(stale, None)

    def _dataset(
        self, X: ArrayLike, sample_weight: ArrayLike | None, *, reset: bool = False
    ) -> Dataset:
        rows = check.check_rows(self, X, reset=reset)
        batch = rows, check.check_row_weights(sample_weight, len(rows))
        return Dataset(lambda: [batch])

    def _structure(self) -> Structure:
        return STRUCTURES[check.check_choice("covariance_type", self.covariance_type, STRUCTURES)]

    def _sizes(self) -> range:
        if self.n_components == "bic":
            most = check.check_count("max_components", self.max_components, 1, check.MAX_COMPONENTS)
            return range(1, most + 1)
        size = check.check_count("n_components", self.n_components, 1, check.MAX_COMPONENTS)
        return range(size, size + 1)

    def _options(self, data: Dataset) -> EmOptions:
        check.check_count("verbose_interval", self.verbose_interval, 1)
        if not isinstance(self.shortlists, bool | np.bool_):
            raise SettingsError(f"shortlists must be True or False, not {self.shortlists!r}")
        return EmOptions(
            max_iterations=check.check_count("max_iter", self.max_iter, 0),
            tolerance=check.check_amount("tol", self.tol),
            ridge=check.check_amount("reg_covar", self.reg_covar),
            variance_floor=0.0,
            min_occupancy=_DEAD * data.weight / data.n_rows,
        )

    def _report(self, iteration: int, log_likelihood: float) -> None:
        if self.verbose and iteration % self.verbose_interval == 0:
            print(f"iteration {iteration}: {log_likelihood:.5f} per row", file=sys.stderr)
