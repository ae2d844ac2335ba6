"""Wrappers that give each fold of a GridSearchCV its own rows of every argument."""

from copy import copy
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any, ClassVar, Self

from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRequest

from skwic._typing import Data, IntArray, Parameters
from skwic.search.arguments import Arguments
from skwic.search.pipelines import find_final, own_parameters, replace_final
from skwic.search.plan import has_path


class RowEstimator(BaseEstimator):
    """Fits `estimator` with the arguments of the rows that are routed to it.

    `routing` is the user's setting, under which `estimator` runs.
    """

    __metadata_request__fit: ClassVar = {"rows": True}

    def __init__(self, estimator: Any, arguments: Arguments, routing: bool) -> None:
        self.estimator = estimator
        self.arguments = arguments
        self.routing = routing

    def __sklearn_clone__(self) -> "RowEstimator":
        return RowEstimator(clone(self.estimator), self.arguments, self.routing)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def set_params(self, **params: Any) -> Self:
        """Set the parameters of the wrapped estimator."""
        self.estimator = self.estimator.set_params(**params)
        return self

    def fit(self, X: Data, y: Data = None, *, rows: IntArray) -> Self:
        """Fit to X and y, which are these rows of the search's."""
        params = self.arguments.take_rows(
            self.arguments.params_for(self.estimator), rows
        )
        with config_context(enable_metadata_routing=self.routing):
            self.estimator.fit(*((X,) if y is None else (X, y)), **params)
        return self

    def predictor_for(self, rows: IntArray) -> Any:
        """Return the estimator, told of these rows' exposures if it takes them."""
        final, address = find_final(self.estimator)
        params = own_parameters(
            self.arguments.fit_params, "" if self.routing else address
        )
        params.pop("sample_weight", None)
        if not (params and has_path(final)):
            return self.estimator
        params, informed = self.arguments.take_rows(params, rows), copy(final)
        for name in ("predict", "score"):
            if method := getattr(final, name, None):
                taken = params.keys() & signature(method).parameters.keys()
                setattr(
                    informed, name, partial(method, **{k: params[k] for k in taken})
                )
        return replace_final(self.estimator, informed)


@dataclass
class RowScorer:
    """Scores a `RowEstimator` with the arguments of the rows that are routed to it."""

    scorer: Any
    params: Parameters

    def __call__(
        self, fitted: RowEstimator, X: Data, y: Data = None, *, rows: IntArray
    ) -> Any:
        """Score on X and y, which are these rows of the search's."""
        params = fitted.arguments.take_rows(self.params, rows)
        # Without routing, Pipeline.score hands on weights that nobody requested.
        routing = fitted.routing and bool(params.keys() - {"sample_weight"})
        with config_context(enable_metadata_routing=routing):
            data = (X,) if y is None else (X, y)
            return self.scorer(fitted.predictor_for(rows), *data, **params)

    def get_metadata_routing(self) -> MetadataRequest:
        """Request the row numbers."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="rows", alias=True)
        return request
