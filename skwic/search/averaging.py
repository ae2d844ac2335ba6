"""The average of several fitted candidates."""

from collections.abc import Iterator
from copy import copy
from inspect import signature
from math import log
from operator import mul
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.base import is_classifier
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from skwic._typing import Data, FloatArray, Weight
from skwic.adapters.glm import deviance_power
from skwic.families.tweedie import tweedie_family
from skwic.fit.row_weight import bind_weight
from skwic.search.pipelines import (
    apply_prefix,
    call,
    find_final,
    is_pipeline,
    offers,
    protect,
)

# A candidate this far above the best has a millionth of its weight.
NEGLIGIBLE_DEVIANCE = 2 * log(1e6)


def list_members(deviance: FloatArray, weight: FloatArray) -> list[int]:
    """Return the candidates that carry weight in an average, the heaviest first."""
    (members,) = np.nonzero(deviance - np.nanmin(deviance) < NEGLIGIBLE_DEVIANCE)
    return members[np.argsort(-weight[members], kind="stable")].tolist()


def log_density(model: Any, X: Data, y: Data) -> FloatArray:
    """Return a density model's ``score_samples``, which may or may not take y."""
    takes_y = "y" in signature(model.score_samples).parameters
    return model.score_samples(X, y) if takes_y else model.score_samples(X)


def _members_have(method: str) -> Any:
    return available_if(lambda self: all(offers(e, method) for e in self.estimators))


class Average:
    """A weighted average of fitted estimators.

    Regressors average their predictions, classifiers their probabilities and density
    models their densities.

    Attributes
    ----------
    estimators : list of estimators
        The members, the heaviest first.
    weights : ndarray of shape (n_estimators,)
        Their weights, which sum to one.
    """

    def __init__(self, estimators: list[Any], weights: FloatArray) -> None:
        self.estimators = estimators
        self.weights = weights / weights.sum()

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimators[0])

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def classes_(self) -> np.ndarray:
        """The class labels."""
        return self.estimators[0].classes_

    @_members_have("predict")
    def predict(self, X: Data, *args: Any, **params: Any) -> np.ndarray:
        """Return the mean prediction, or the class of the highest mean probability."""
        if is_classifier(self):
            return self.classes_[self.predict_proba(X, **params).argmax(axis=1)]
        return self._mean("predict", X, *args, **params)

    @_members_have("predict_proba")
    def predict_proba(self, X: Data, **params: Any) -> FloatArray:
        """Return the mean probability of each class."""
        return self._mean("predict_proba", X, **params)

    @_members_have("predict_log_proba")
    def predict_log_proba(self, X: Data, **params: Any) -> FloatArray:
        """Return the logarithm of `predict_proba`."""
        return self._log_mean("predict_log_proba", X, **params)

    @_members_have("decision_function")
    def decision_function(self, X: Data, **params: Any) -> FloatArray:
        """Return the log-odds of `predict_proba`, or its logarithm for many classes."""
        logs = np.log(self.predict_proba(X, **params).clip(np.finfo(float).tiny))
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    @_members_have("score_samples")
    def score_samples(self, X: Data, **params: Any) -> FloatArray:
        """Return the logarithm of the mean density."""
        return self._log_mean("score_samples", X, **params)

    @_members_have("forecast")
    def forecast(self, *args: Any, **params: Any) -> Any:
        """Return the mean forecast."""
        return self._mean("forecast", *args, **params)

    @_members_have("predict_derivative")
    def predict_derivative(self, X: Data, *args: Any, **params: Any) -> FloatArray:
        """Return the derivative of the mean prediction or probability."""
        return self._mean("predict_derivative", X, *args, **params)

    @_members_have("predict_interval")
    def predict_interval(self, X: Data, *args: Any, **params: Any) -> FloatArray:
        """Return the means of the members' lower and upper limits."""
        return self._mean("predict_interval", X, *args, **params)

    @_members_have("predict_terms")
    def predict_terms(self, X: Data, return_std: bool = False) -> Any:
        """Return the mean terms; their errors allow for the members' differences."""
        if not return_std:
            return self._mean("predict_terms", X)
        terms, std = np.stack(list(self._each("predict_terms", X, True)), axis=-1)
        mean = terms @ self.weights
        return mean, np.hypot(std, terms - mean[..., None]) @ self.weights

    def score(self, X: Data, y: Data = None, **params: Any) -> float:
        """Return the heaviest member's kind of score, for the average."""
        final = copy(find_final(self.estimators[0])[0])
        if isinstance(final, PoissonRegressor | GammaRegressor | TweedieRegressor):
            # These score from their coefficients, without calling predict.
            weight = bind_weight(params.get("sample_weight"), X, y).values
            family = tweedie_family(
                np.ravel(y).astype(float), deviance_power(final), weight
            )
            return family.explained(self.predict(X), weight)
        if not hasattr(self, "predict"):
            return self._mean_log_density(X, y, **params)
        for method in ("predict", "predict_proba"):
            if hasattr(self, method):
                setattr(final, method, getattr(self, method))
        return final.score(X, y, **params)

    def _mean_log_density(
        self, X: Data, y: Data, sample_weight: Weight = None
    ) -> float:
        logs = [log_density(estimator, protect(X), y) for estimator in self.estimators]
        final, _ = find_final(self.estimators[0])
        if callable(sample_weight) and hasattr(final, "weight_arguments"):
            X, y = final.weight_arguments(apply_prefix(self.estimators[0], X), y)
        weight = bind_weight(sample_weight, X, y).values
        mixture = logsumexp(np.column_stack(logs), axis=1, b=self.weights)
        return float(np.average(np.where(weight > 0, mixture, 0), weights=weight))

    def _each(self, method: str, *args: Any, **params: Any) -> Iterator[Any]:
        for estimator in self.estimators:
            # A member's steps may work in place.
            own = map(protect, args) if is_pipeline(estimator) else args
            yield call(estimator, method, *own, **params)

    def _mean(self, method: str, *args: Any, **params: Any) -> Any:
        return sum(map(mul, self.weights, self._each(method, *args, **params)))

    def _log_mean(self, method: str, X: Data, **params: Any) -> FloatArray:
        logs = np.stack(list(self._each(method, X, **params)), axis=-1)
        return logsumexp(logs, axis=-1, b=self.weights)
