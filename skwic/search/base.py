"""What a fitted search hands on to its winner: predictions, scores and tags."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial, wraps
from inspect import signature
from typing import Any, TypeVar, cast

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.callback import CallbackSupportMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from skwic._typing import Data
from skwic.fit.row_weight import bind_weight
from skwic.search.pipelines import call, find_final, offers
from skwic.search.scorers import route_to_scorers
from skwic.search.selection import list_metrics

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _winner_has(name: str) -> Any:
    return available_if(lambda search: search._check_has(name))


class _WeightsIfTaken:
    """A ``fit`` whose signature names ``sample_weight`` only if it can be used.

    Bagging and its like read the signature, to choose between weights and resampling.
    """

    def __init__(self, fit: Callable[..., Any]) -> None:
        self.fit = fit

    def __get__(self, search: Any, owner: type | None = None) -> Callable[..., Any]:
        method = self.fit.__get__(search, owner)
        if search is None or _takes_weights(search.estimator):
            return method
        whole = signature(method)
        hidden: Any = wraps(method)(partial(method))
        named = [p for p in whole.parameters.values() if p.name != "sample_weight"]
        hidden.__signature__ = whole.replace(parameters=named)
        return hidden


def offers_weights(fit: _Method) -> _Method:
    """Decorate a search's ``fit`` as `_WeightsIfTaken`."""
    return cast(_Method, _WeightsIfTaken(fit))


def _takes_weights(estimator: Any) -> bool:
    return has_fit_parameter(find_final(estimator)[0], "sample_weight")


class BaseSearch(MetaEstimatorMixin, CallbackSupportMixin, BaseEstimator):
    """A meta-estimator that acts as the model it chose."""

    estimator: Any
    refit: Any
    scoring: Any
    cv: Any
    best_estimator_: Any
    cv_results_: dict[str, Any]
    multimetric_: bool
    scorer_: Any

    @_winner_has("predict")
    def predict(self, X: Data, **params: Any) -> np.ndarray:
        """Return the chosen model's predictions for X."""
        return self._chosen().predict(X, **params)

    @_winner_has("predict_proba")
    def predict_proba(self, X: Data) -> np.ndarray:
        """Return the chosen model's class probabilities for X."""
        return self._chosen().predict_proba(X)

    @_winner_has("predict_log_proba")
    def predict_log_proba(self, X: Data) -> np.ndarray:
        """Return the chosen model's class log-probabilities for X."""
        return self._chosen().predict_log_proba(X)

    @_winner_has("decision_function")
    def decision_function(self, X: Data) -> np.ndarray:
        """Return the chosen model's decision values for X."""
        return self._chosen().decision_function(X)

    @_winner_has("score_samples")
    def score_samples(self, X: Data, **params: Any) -> np.ndarray:
        """Return the chosen model's score of each row of X."""
        return self._chosen().score_samples(X, **params)

    @_winner_has("predict_interval")
    def predict_interval(self, X: Data, *args: Any, **params: Any) -> np.ndarray:
        """Return the chosen model's limits, which do not allow for the search."""
        return call(self._chosen(), "predict_interval", X, *args, **params)

    @_winner_has("predict_terms")
    def predict_terms(self, X: Data, *args: Any, **params: Any) -> Any:
        """Return the chosen additive model's term for each column."""
        return call(self._chosen(), "predict_terms", X, *args, **params)

    @_winner_has("predict_derivative")
    def predict_derivative(self, X: Data, *args: Any, **params: Any) -> np.ndarray:
        """Return the chosen model's derivative along one column."""
        return self._chosen().predict_derivative(X, *args, **params)

    @_winner_has("forecast")
    def forecast(self, *args: Any, **params: Any) -> Any:
        """Return the chosen model's forecast of the value that follows a series."""
        return self._chosen().forecast(*args, **params)

    @_winner_has("transform")
    def transform(self, X: Data) -> Data:
        """Return X transformed by ``best_estimator_``."""
        check_is_fitted(self)
        return self.best_estimator_.transform(X)

    @_winner_has("inverse_transform")
    def inverse_transform(self, X: Data) -> Data:
        """Return X transformed back by ``best_estimator_``."""
        check_is_fitted(self)
        return self.best_estimator_.inverse_transform(X)

    def score(self, X: Data, y: Data = None, **params: Any) -> float:
        """Return `scoring`, or else the estimator's own score, for the chosen model.

        Without `scoring` this is on another scale than ``best_score_``.

        Parameters
        ----------
        X, y : array-like
            The rows to score.
        **params : dict
            For the scorer, such as ``sample_weight``: an array or a weight function.

        Returns
        -------
        score : float
            Greater is better.
        """
        self._check_has("score", of_winner=False)
        model, scorer = self._chosen(), self.scorer_
        # A model that shows functions other data than X and y evaluates them itself.
        has_own_view = hasattr(find_final(self.best_estimator_)[0], "weight_arguments")
        if callable(weight := params.get("sample_weight")) and not has_own_view:
            params["sample_weight"] = bind_weight(weight, X, y).values
        if scorer is None:
            # A Pipeline whose last step comes from the grid had no score until now.
            return model.score(X, y, **params)
        if params and get_config()["enable_metadata_routing"]:
            params = process_routing(self, "score", **params).scorer.score
            if isinstance(scorer, dict):
                params = route_to_scorers(self, scorer, params)[self._main_metric()]
        if isinstance(scorer, dict):
            scorer = scorer[self._main_metric()]
        score = scorer(model, X, y, **params)
        return score[self._main_metric()] if isinstance(score, dict) else score

    @property
    def classes_(self) -> np.ndarray:
        """The class labels of ``best_estimator_``."""
        return self._winner_attribute("classes_")

    @property
    def n_features_in_(self) -> int:
        """The number of columns that ``best_estimator_`` was fitted to."""
        return self._winner_attribute("n_features_in_")

    def get_metadata_routing(self) -> MetadataRouter:
        """Return GridSearchCV's routing, with ``groups`` and ``score_weight`` added."""
        own = MetadataRequest(owner=self)
        own.fit.add_request(param="groups", alias=True)
        own.fit.add_request(param="score_weight", alias=True)
        scorer = check_scoring(self.estimator, self.scoring, allow_none=True)
        router = MetadataRouter(owner=self).add_self_request(own)
        router.add(estimator=self.estimator, method_mapping=_mapping(fit="fit"))
        router.add(scorer=scorer, method_mapping=_mapping(fit="score", score="score"))
        return router.add(splitter=self.cv, method_mapping=_mapping(fit="split"))

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = inner.classifier_tags
        tags.regressor_tags = inner.regressor_tags
        tags.input_tags = inner.input_tags
        tags.target_tags = inner.target_tags
        return tags

    def _sk_visual_block_(self) -> Any:
        # scikit-learn's diagram calls this hook. GridSearchCV's shows the winner.
        return GridSearchCV._sk_visual_block_(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_results_")

    def _chosen(self) -> Any:
        check_is_fitted(self)
        return getattr(self, "average_", self.best_estimator_)

    def _main_metric(self) -> str:
        if self.multimetric_ and isinstance(self.refit, str):
            return self.refit
        return list_metrics(self.cv_results_)[0]

    def _check_has(self, name: str, of_winner: bool = True) -> bool:
        if not self.refit:
            raise AttributeError(
                f"This search has refit=False, so it keeps no model and has no {name}. "
                "Fit an estimator with best_params_, or set refit=True."
            )
        winner = getattr(self, "best_estimator_", self.estimator)
        if of_winner and not offers(winner, name):
            # Its own error says why.
            getattr(winner, name)
        return True

    def _winner_attribute(self, name: str) -> Any:
        self._check_has(name, of_winner=False)
        # NotFittedError is an AttributeError, so hasattr is False before fit.
        check_is_fitted(self)
        return getattr(self.best_estimator_, name)


def _mapping(**callees: str) -> MethodMapping:
    mapping = MethodMapping()
    for caller, callee in callees.items():
        mapping.add(caller=caller, callee=callee)
    return mapping
