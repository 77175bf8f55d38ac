"""The half of the estimator that uses a fit: densities, labels, samples and thresholds."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.errors import SettingsError
from sv_gmm.mixture import search
from sv_gmm.mixture import validation as check
from sv_gmm.mixture.covariances import STRUCTURES
from sv_gmm.mixture.parameters import Mixture


class MixtureDensity(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """What `weights_`, `means_` and `covariances_` say about rows `X` (n, D), in float64."""

    def predict(self, X: ArrayLike) -> Integers:
        """The likeliest component of each row, (n,)."""
        mixture, rows = self._mixture(), check.check_rows(self, X)
        labels = np.empty(len(rows), np.intp)
        return mixture.evaluate(rows, lambda joint: joint.argmax(axis=0), labels, np.float64)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The posterior of each component, (n, K)."""
        return self._mixture().posteriors(check.check_rows(self, X))

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density of each row, (n,)."""
        return self._mixture().log_density(check.check_rows(self, X), np.float64)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log density."""
        total, n_rows = self._log_likelihood(X, sample_weight)
        return total / n_rows

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        return search.bic(self._mixture(), *self._log_likelihood(X, sample_weight))

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return 2 * self._mixture().n_parameters - 2 * self._log_likelihood(X, sample_weight)[0]

    def sample(self, n_samples: int = 1) -> tuple[Floats, Integers]:
        """Random rows (n, D) and their components (n,), grouped by component."""
        mixture, rng = self._mixture(), self._rng()
        n_samples = check.check_count("n_samples", n_samples, 1)
        counts = rng.multinomial(n_samples, mixture.weights / mixture.weights.sum())
        return mixture.draw(counts, rng), np.repeat(np.arange(len(counts)), counts)

    def fit_threshold(self, X: ArrayLike, *, false_alarm_rate: float = 0.01) -> Self:
        """Set `threshold_` so that `is_anomaly` flags at most that share of the ordinary rows `X`.

        Rows that the mixture was fitted to score too well: hold these out.
        """
        rate = check.check_amount("false_alarm_rate", false_alarm_rate, below=1)
        self.threshold_ = float(np.quantile(self.score_samples(X), rate, method="lower"))
        return self

    def is_member(self, X: ArrayLike, *, threshold: float | None = None) -> Mask:
        """Whether each row's log density reaches `threshold`, by default `threshold_`."""
        scores = self.score_samples(X)
        threshold = getattr(self, "threshold_", None) if threshold is None else threshold
        if threshold is None or np.isnan(threshold):
            raise SettingsError("there is no threshold: call fit_threshold, or pass a log density")
        return scores >= threshold

    def is_anomaly(self, X: ArrayLike, *, threshold: float | None = None) -> Mask:
        """The opposite of `is_member`."""
        return ~self.is_member(X, threshold=threshold)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "means_")

    def _mixture(self) -> Mixture:
        """Made afresh from the attributes, which scikit-learn's users are used to assigning."""
        check_is_fitted(self)
        name: str = getattr(self, "_fitted_type", None) or self.covariance_type
        parameters = self.weights_, self.means_, self.covariances_
        weights, means, covariances = (np.asarray(array, np.float64) for array in parameters)
        return Mixture(weights, means, covariances, STRUCTURES[name])

    def _log_likelihood(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[float, float]:
        """The total, and the number of rows."""
        scores = self.score_samples(X)
        weights = check.check_row_weights(sample_weight, len(scores))
        if weights is None:
            return float(scores.sum()), len(scores)
        return float(scores @ weights), float(weights.sum())

    def _rng(self) -> np.random.Generator:
        seed: Any = self.random_state
        try:
            if seed is None or isinstance(seed, np.random.RandomState):
                seed = check_random_state(seed).randint(2**31 - 1)
            return np.random.default_rng(seed)
        except (TypeError, ValueError) as error:
            raise SettingsError(f"random_state cannot be {seed!r}: {error}") from error
