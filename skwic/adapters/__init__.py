"""scikit-learn's linear models behind the `fit_path` protocol."""

from typing import Any

from sklearn import linear_model

from skwic.adapters.base import Adapter
from skwic.adapters.glm import (
    ElasticNetAdapter,
    GammaAdapter,
    PoissonAdapter,
    TweedieAdapter,
)
from skwic.adapters.huber import HuberAdapter
from skwic.adapters.logistic import LogisticAdapter
from skwic.adapters.quantile import QuantileAdapter
from skwic.adapters.squares import LinearAdapter, RidgeAdapter

__all__ = ["Adapter", "adapt"]

_ADAPTERS: dict[type, type[Adapter]] = {
    linear_model.ElasticNet: ElasticNetAdapter,
    linear_model.GammaRegressor: GammaAdapter,
    linear_model.HuberRegressor: HuberAdapter,
    linear_model.Lasso: ElasticNetAdapter,
    linear_model.LinearRegression: LinearAdapter,
    linear_model.LogisticRegression: LogisticAdapter,
    linear_model.PoissonRegressor: PoissonAdapter,
    linear_model.QuantileRegressor: QuantileAdapter,
    linear_model.Ridge: RidgeAdapter,
    linear_model.TweedieRegressor: TweedieAdapter,
}


def adapt(estimator: Any) -> Adapter | None:
    """Return an object that fits `estimator` along a path, if its type is supported.

    A subclass may minimize something else, so only exact types match.

    Parameters
    ----------
    estimator : estimator
        It is not changed.

    Returns
    -------
    adapter : object with ``path_parameters`` and ``fit_path``, or None

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from skwic.adapters import adapt
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 1, 3]
    >>> fits = adapt(Ridge()).fit_path(X, y, [{"alpha": 5}, {"alpha": 0}])
    >>> [round(fit.edf, 3) for fit in fits]
    [1.5, 2.0]
    """
    adapter = _ADAPTERS.get(type(estimator))
    return None if adapter is None else adapter(estimator)
