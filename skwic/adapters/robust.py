"""The adapters for `HuberRegressor` and `QuantileRegressor`."""

from collections.abc import Sequence
from math import prod

from scipy import sparse
from sklearn.linear_model import HuberRegressor, QuantileRegressor

from skwic._typing import Parameters
from skwic.adapters.base import Adapter, Sample, Solver, register
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import LossKey
from skwic.linear.huber import HuberPath
from skwic.linear.limits import check_rows_per_column, check_size
from skwic.quantile.path import QuantilePath
from skwic.quantile.sample import QuantileSample

# The most entries of a sparse X that are made dense: 256 MB.
_MAX_DENSE = 2**25


@register(HuberRegressor)
class HuberAdapter(Adapter):
    """``Σ vᵢ (σ + 2 huber(rᵢ) / σ) + alpha ‖coef‖²`` with the threshold εσ."""

    def open_solver(
        self, sample: Sample, setting: Parameters, expected: Sequence[float]
    ) -> Solver:
        X, y, weight, *_ = sample
        check_size(X)
        check_rows_per_column(X, weight, 3, "HuberRegressor")
        return HuberPath(
            X, y, weight, bool(setting["fit_intercept"]), setting["epsilon"]
        )


@register(QuantileRegressor)
class QuantileAdapter(Adapter):
    """``Σ vᵢ check_lossᵢ / Σv + alpha ‖coef‖₁``."""

    @property
    def loss_key(self) -> LossKey:
        """What the loss measures, for a search that fits no path."""
        return LossKey("quantile", self.estimator.quantile)

    def open_solver(
        self, sample: Sample, setting: Parameters, expected: Sequence[float]
    ) -> Solver:
        X, y, weight, *_ = sample
        check_size(X)
        check_rows_per_column(X, weight, 2, "QuantileRegressor")
        if sparse.issparse(X):
            if prod(X.shape) > _MAX_DENSE:
                raise CriterionUnavailableError(
                    "X is sparse and too large to make dense"
                )
            X = X.toarray()
        quantile, intercept = float(setting["quantile"]), setting["fit_intercept"]
        return QuantilePath(
            QuantileSample(X, y, weight, quantile, fit_intercept=intercept)
        )
