"""The adapter for `QuantileRegressor`."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from scipy import sparse

from skwic._typing import FloatArray, Parameters
from skwic.adapters.agreement import losses_agree
from skwic.adapters.base import Adapter, Sample
from skwic.adapters.limits import check_rows_per_column, check_size
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit, LossKey
from skwic.paths.quantile import QuantilePath

# The most entries of a sparse X that are made dense: 256 MB.
_MAX_DENSE = 2**25


class QuantileAdapter(Adapter):
    """``Σ vᵢ check_lossᵢ / Σv + alpha ‖coef‖₁``."""

    @property
    def loss_key(self) -> LossKey:
        """What the loss measures, for a search that fits no path."""
        return LossKey("quantile", self.estimator.quantile)

    def _start_path(
        self, sample: Sample, settings: Sequence[Parameters]
    ) -> Callable[[Parameters], Fit]:
        shared, X = settings[0], sample.X
        check_size(X)
        check_rows_per_column(X, sample.weight, 2, "QuantileRegressor")
        if sparse.issparse(X):
            if prod(X.shape) > _MAX_DENSE:
                raise CriterionUnavailableError(
                    "X is sparse and too large to make dense"
                )
            X = X.toarray()
        path = QuantilePath(
            X,
            sample.y,
            sample.weight,
            float(shared["quantile"]),
            fit_intercept=shared["fit_intercept"],
        )
        return lambda s: path.lasso(float(s["alpha"]), self._refit(sample, s))

    def _agrees(self, sample: Sample, fit: Any, predictor: FloatArray) -> bool:
        floor = fit.vertex.resolution / 1e-4
        own = fit.vertex.loss_at(predictor)
        return losses_agree(fit.weight, fit.loss + floor, own + floor)
