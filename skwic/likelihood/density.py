"""What the estimators of a whole distribution share."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state

from skwic._typing import Data, FloatArray, Weight
from skwic.fit.estimator import PathModel
from skwic.fit.row_weight import bind_weight


class DensityModel(DensityMixin, PathModel):
    """An estimator that is fitted and scored by its weighted log-likelihood."""

    __metadata_request__score: ClassVar = {"sample_weight": True}

    @abstractmethod
    def _log_density(self, X: Data, y: Data) -> FloatArray:
        """Check new rows and return the log-density of each."""

    def score(self, X: Data, y: Data = None, sample_weight: Weight = None) -> float:
        """Return the mean log-density of the rows; greater is better.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score.
        y : array-like of shape (n_samples,), default=None
            Targets, where the model has them.
        sample_weight : array-like of shape (n_samples,) or callable, default=None
            Weights of the mean. The estimator's `weight_function` is not used.

        Returns
        -------
        score : float
            The weighted mean.
        """
        log_density = self._log_density(X, y)
        if callable(sample_weight) and hasattr(self, "weight_arguments"):
            X, y = self.weight_arguments(X, y)
        weight = bind_weight(sample_weight, X, y).values
        return float(np.average(np.where(weight > 0, log_density, 0), weights=weight))


def as_random(random_state: Any) -> Any:
    """Return a generator for a seed, None, a ``RandomState`` or a ``Generator``."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return check_random_state(random_state)
