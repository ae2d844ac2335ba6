"""The adapters for `LinearRegression` and `Ridge`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.utils.validation import validate_data

from skwic._typing import FloatArray, Parameters
from skwic.adapters.base import Adapter, Sample, is_ordinary
from skwic.adapters.limits import check_size
from skwic.adapters.penalized import PenalizedPath
from skwic.fit import Fit
from skwic.losses.gaussian import GaussianLoss
from skwic.paths.ridge import RidgeFit, RidgeRows
from skwic.solvers.design import DenseDesign
from skwic.solvers.ridge import TallRidge, WideRidge

_DEFAULTS = Ridge().get_params()
# Smaller shares of the largest singular value are lost in a Gram matrix's rounding.
_LEAST_CUTOFF = 3e-8


class _SquaresAdapter(Adapter):
    @property
    def takes_repeats(self) -> bool:
        return not self._parameters["positive"]


class LinearAdapter(_SquaresAdapter):
    """``Σ vᵢ rᵢ²``, in the directions whose singular values pass ``tol``."""

    def _start_path(
        self, sample: Sample, settings: Sequence[Parameters]
    ) -> Callable[[Parameters], Fit]:
        X, y, weight, shared = sample.X, sample.y, sample.weight, settings[0]
        intercept, positive = bool(shared["fit_intercept"]), shared["positive"]
        cutoff = 0.0 if positive or sparse.issparse(X) else shared["tol"]
        check_size(X)
        if _is_wide(X) and not positive:
            grid = WideRidge(X, y, weight, intercept, np.zeros(1), cutoff)
            rows = RidgeRows(grid, y, weight)
            return lambda s: RidgeFit(rows, 0, self._refit(sample, s))
        if cutoff > _LEAST_CUTOFF:
            X = _truncate(X, weight, intercept, cutoff)
        path = PenalizedPath(X, GaussianLoss(y), weight, intercept, positive=positive)
        return lambda s: path.fit(0.0, self._refit(sample, s))


class RidgeAdapter(_SquaresAdapter):
    """``Σ vᵢ rᵢ² + alpha ‖coef‖²``."""

    def _rehearse(self, sample: Sample, setting: Parameters) -> Exception | None:
        # A rehearsal takes a quarter of a small search, and the defaults need none.
        changed = [k for k, v in setting.items() if v is not _DEFAULTS.get(k)]
        if changed == ["alpha"] and is_ordinary(setting["alpha"]):
            return None
        return super()._rehearse(sample, setting)

    def _start_path(
        self, sample: Sample, settings: Sequence[Parameters]
    ) -> Callable[[Parameters], Fit]:
        X, y, weight, shared = sample.X, sample.y, sample.weight, settings[0]
        intercept, positive = bool(shared["fit_intercept"]), shared["positive"]
        # The decomposition serves neither constraints nor tall data without a penalty.
        served = [a for a in map(_alpha, settings) if a or _is_wide(X)]
        positions = {} if positive else {alpha: k for k, alpha in enumerate(served)}
        newton = PenalizedPath(X, GaussianLoss(y), weight, intercept, positive=positive)
        if positions:
            solver = WideRidge if _is_wide(X) else TallRidge
            grid = solver(X, y, weight, intercept, np.array(served))
            rows = RidgeRows(grid, y, weight)

        def fit_one(setting: Parameters) -> Fit:
            if (alpha := _alpha(setting)) not in positions:
                return newton.fit(alpha, self._refit(sample, setting))
            finish = partial(self._finish, sample, setting)
            return RidgeFit(rows, positions[alpha], finish)

        return fit_one

    def _finish(self, sample: Sample, setting: Parameters, fit: RidgeFit) -> Any:
        """Return the estimator, refitted unless that would repeat this exact solve."""
        model, given = self._build(setting), sample.given
        is_direct = model.solver in ("auto", "cholesky") and _alpha(setting) > 0
        if not is_direct or sparse.issparse(sample.X) or np.ndim(given["y"]) > 1:
            return self._fit_and_compare(sample, setting, fit)
        validate_data(model, given["X"], skip_check_array=True)
        intercept, slopes = fit.coefficients()
        model.intercept_ = sample.dtype.type(intercept) if model.fit_intercept else 0.0
        model.coef_ = slopes.astype(sample.dtype)
        model.n_iter_, model.solver_ = None, "cholesky"
        return model


def _alpha(setting: Parameters) -> float:
    # It may be an array, with one value for each target.
    return np.asarray(setting["alpha"], dtype=float).item()


def _is_wide(X: Any) -> bool:
    return X.shape[0] <= X.shape[1]


def _truncate(
    X: FloatArray, weight: FloatArray, intercept: bool, cutoff: float
) -> FloatArray:
    """Project X on the directions that scikit-learn's least squares keeps."""
    design = DenseDesign(X, weight, intercept)
    design.stop_rounding()
    values, vectors = np.linalg.eigh(design.gram(weight)[intercept:, intercept:])
    kept = values >= cutoff**2 * values[-1]
    return X if kept.all() else (X - design.mean) @ vectors[:, kept]
