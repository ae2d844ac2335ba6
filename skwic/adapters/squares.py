"""The adapters for `LinearRegression` and `Ridge`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.utils.validation import validate_data

from skwic._typing import FloatArray, Parameters
from skwic.adapters.base import Adapter, Sample, Solver, is_ordinary, register
from skwic.families.gaussian import Gaussian
from skwic.linear.limits import check_size
from skwic.linear.penalized import PenalizedPath
from skwic.solvers.design import DenseDesign

_DEFAULTS = Ridge().get_params()
# Smaller shares of the largest singular value are lost in a Gram matrix's rounding.
_LEAST_CUTOFF = 3e-8


@register(LinearRegression)
class LinearAdapter(Adapter):
    """``Σ vᵢ rᵢ²``, in the directions whose singular values pass ``tol``."""

    @property
    def takes_repeats(self) -> bool:
        return not self.parameters["positive"]

    def strength(self, sample: Sample, setting: Parameters) -> float:
        return 0.0

    def open_solver(
        self, sample: Sample, setting: Parameters, expected: Sequence[float]
    ) -> Solver:
        X, y, weight, *_ = sample
        intercept, positive = bool(setting["fit_intercept"]), setting["positive"]
        cutoff = 0.0 if positive or sparse.issparse(X) else self._cutoff(setting)
        check_size(X)
        if cutoff > _LEAST_CUTOFF and X.shape[0] > X.shape[1]:
            X = _truncate(X, weight, intercept, cutoff)
        return PenalizedPath(
            X,
            Gaussian(y),
            weight,
            intercept,
            expected,
            positive=positive,
            cutoff=cutoff,
        )

    def _cutoff(self, setting: Parameters) -> float:
        return setting["tol"]


@register(Ridge)
class RidgeAdapter(LinearAdapter):
    """``Σ vᵢ rᵢ² + alpha ‖coef‖²``."""

    def strength(self, sample: Sample, setting: Parameters) -> float:
        # It may be an array, with one value for each target.
        alpha = setting["alpha"]
        return alpha if isinstance(alpha, float) else np.asarray(alpha, float).item()

    def _cutoff(self, setting: Parameters) -> float:
        return 0.0

    def check_setting(self, sample: Sample, setting: Parameters) -> None:
        # The check takes a quarter of a small search, and the defaults need none.
        changed = [k for k, v in setting.items() if v is not _DEFAULTS.get(k)]
        if changed != ["alpha"] or not is_ordinary(setting["alpha"]):
            super().check_setting(sample, setting)

    def finish(self, sample: Sample, setting: Parameters, fit: Any) -> Any:
        """Return the estimator, refitted unless that would repeat this exact solve."""
        is_direct = (
            setting["solver"] in ("auto", "cholesky") and not setting["positive"]
        )
        is_plain = not sparse.issparse(sample.X) and np.ndim(sample.given["y"]) == 1
        if not (is_direct and is_plain and self.strength(sample, setting) > 0):
            return super().finish(sample, setting, fit)
        model = self.build(setting)
        validate_data(model, sample.given["X"], skip_check_array=True)
        intercept, slopes = fit.grid.split(fit.position)
        model.intercept_ = sample.dtype.type(intercept) if model.fit_intercept else 0.0
        model.coef_ = slopes.astype(sample.dtype)
        model.n_iter_, model.solver_ = None, "cholesky"
        return model


def _truncate(
    X: FloatArray, weight: FloatArray, intercept: bool, cutoff: float
) -> FloatArray:
    """Project X on the directions that scikit-learn's least squares keeps."""
    design = DenseDesign(X, weight, intercept)
    design.stop_rounding(keep=False)
    values, vectors = np.linalg.eigh(design.gram(weight)[intercept:, intercept:])
    kept = values >= cutoff**2 * values[-1]
    return X if kept.all() else (X - design.mean) @ vectors[:, kept]
