"""Any smooth parametric model, from its log-density."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import Bounds
from sklearn.utils.validation import check_is_fitted, validate_data

from skwic._typing import Data, FloatArray, Parameters, Weight, WeightCallable
from skwic._validation import check_number
from skwic.fit import LossKey
from skwic.fit.row_weight import bind_fit_weight
from skwic.likelihood.custom import CustomLikelihood, LogDensity, evaluate
from skwic.likelihood.density import DensityModel
from skwic.likelihood.fit import LikelihoodFit
from skwic.likelihood.quadrature import is_discrete

# A numerical Hessian takes the square of this many calls.
MAX_PARAMETERS = 300
_REMEDY = (
    "Try another start, add bounds or a penalty, or remove a parameter that the data "
    "do not determine."
)


class LikelihoodModel(DensityModel):
    """A model that is given by its log-density. No derivatives are needed.

    Minimizes ``-Σ wᵢ log_density(θ, X, y)ᵢ / Σ wᵢ + alpha/2 * penalty(θ)``, to the
    local minimum that Newton's method reaches from `start`.

    Parameters
    ----------
    log_density : callable
        ``log_density(theta, X, y)`` returns each row's log-density, with its constants,
        shape (n_samples,). X is a float array and y an array or None. A row's value
        depends on that row alone. NaN or minus infinity rules a θ out.
    start : array-like of shape (n_parameters,)
        A θ at which every row's log-density is finite.
    penalty : callable, default=None
        ``penalty(theta)``, a smooth function such as ``theta[1:] @ theta[1:]``.
    alpha : float, default=0
        The strength of the penalty.
    bounds : sequence of (low, high), or scipy.optimize.Bounds, default=None
        Limits of each parameter; None is no limit, and equal limits fix it.
    weight_function : callable, default=None
        ``w(X, y)``. It weights the fit and the criterion.

    Attributes
    ----------
    params_ : ndarray of shape (n_parameters,)
        The estimate of θ.
    edf_ : float
        Effective degrees of freedom. A parameter on a bound counts for nothing.
    n_iter_ : int
        Newton iterations.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Set if X had string column names.

    Examples
    --------
    >>> from scipy import stats
    >>> from skwic import LikelihoodModel
    >>> def log_density(theta, X, y):
    ...     return stats.poisson.logpmf(y, theta[0] * X[:, 0])
    >>> model = LikelihoodModel(log_density, start=[1.0], bounds=[(0, None)])
    >>> model.fit([[1.0], [2.0], [3.0]], [2, 7, 6]).params_.round(4)
    array([2.5])
    """

    path_parameters: ClassVar[Mapping[str, str]] = {"alpha": "descending"}

    def __init__(
        self,
        log_density: LogDensity,
        start: Any,
        penalty: Callable[[FloatArray], float] | None = None,
        alpha: float = 0,
        bounds: Any = None,
        *,
        weight_function: WeightCallable | None = None,
    ) -> None:
        self.log_density = log_density
        self.start = start
        self.penalty = penalty
        self.alpha = alpha
        self.bounds = bounds
        self.weight_function = weight_function

    def _open(
        self, X: Data, y: Data, expected: Sequence[Parameters], sample_weight: Weight
    ) -> Callable[[Self], LikelihoodFit]:
        if not callable(self.log_density):
            raise ValueError(
                "log_density must be a function of (theta, X, y); got "
                f"{self.log_density!r}."
            )
        matrix, target = self._check_rows(X, y, reset=True)
        weight, own = bind_fit_weight(self.weight_function, sample_weight, X, y)
        start = check_start(self.start)
        outcome = (matrix if target is None else target)[weight > 0]
        key = LossKey("discrete" if is_discrete(outcome) else "continuous")
        bounds = check_bounds(self.bounds, start)
        plain = CustomLikelihood(self.log_density, matrix, target, key, *bounds)
        _check_finite(plain.loss(start), weight)

        def fit_one(model: Self) -> LikelihoodFit:
            nonlocal start
            likelihood = replace(plain, penalty=model._scaled_penalty(start))
            minimum = likelihood.maximize(weight, start)
            if minimum.converged:
                start = minimum.point
            model.params_ = minimum.point.copy()
            return LikelihoodFit(model, likelihood, minimum, weight, own, _REMEDY)

        return fit_one

    def _check_rows(self, X: Data, y: Data, *, reset: bool) -> tuple[FloatArray, Any]:
        """Return X and y as arrays that `log_density` cannot write to."""
        if y is None:
            X = validate_data(self, X, dtype=np.float64, reset=reset)
            return _read_only(X), None
        X, y = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, reset=reset
        )
        # In a narrow or unsigned type, -y or y**2 would wrap around in silence.
        dtype = {"f": np.float64, "i": np.int64, "u": np.int64}.get(y.dtype.kind)
        return _read_only(X), _read_only(np.asarray(y, dtype))

    def _scaled_penalty(
        self, start: FloatArray
    ) -> Callable[[FloatArray], float] | None:
        alpha, penalty = check_number(self.alpha, "alpha", 0), self.penalty
        if alpha == 0:
            return None
        if not callable(penalty):
            raise ValueError(
                f"alpha={alpha:g} needs a penalty function, such as "
                f"penalty=lambda theta: theta @ theta; got {penalty!r}."
            )
        check_number(np.asarray(penalty(start.copy()))[()], "penalty(start)")
        return lambda theta: alpha / 2 * penalty(theta.copy())

    def _log_density(self, X: Data, y: Data) -> FloatArray:
        check_is_fitted(self)
        rows = self._check_rows(X, y, reset=False)
        return evaluate(self.log_density, self.params_, *rows)

    def score_samples(self, X: Data, y: Data = None) -> FloatArray:
        """Return the log-density of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score.
        y : array-like of shape (n_samples,), default=None
            Targets, if the model was fitted with them.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            ``log_density(params_, X, y)``.
        """
        return self._log_density(X, y)


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def check_start(start: Any) -> FloatArray:
    """Return a user's starting point as a vector."""
    theta = np.array(start, dtype=np.float64, ndmin=1)
    if theta.ndim != 1 or not np.isfinite(theta).all():
        raise ValueError(f"start must be a vector of finite numbers; got {start!r}.")
    if len(theta) > MAX_PARAMETERS:
        raise ValueError(
            f"start has {len(theta)} parameters, over the limit of {MAX_PARAMETERS} "
            "for numerical derivatives. Use an estimator that is made for the model."
        )
    return theta


def check_bounds(bounds: Any, start: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a user's bounds as a lower and an upper vector."""
    if bounds is None:
        bounds = Bounds()
    if isinstance(bounds, Bounds):
        bounds = np.transpose(np.broadcast_arrays(bounds.lb, bounds.ub, start)[:2])
    pairs = np.array(bounds, dtype=np.float64)
    if pairs.shape != (len(start), 2):
        raise ValueError(
            f"bounds must hold a pair (low, high) for each of the {len(start)} "
            f"parameters, with None for no limit; got {bounds!r}."
        )
    lower, upper = np.where(np.isnan(pairs), [-np.inf, np.inf], pairs).T
    if len(outside := np.flatnonzero((start < lower) | (start > upper))):
        raise ValueError(
            f"start is outside the bounds at positions {outside.tolist()}. Choose a "
            "start with low <= start <= high."
        )
    return lower, upper


def _check_finite(loss: FloatArray, weight: FloatArray) -> None:
    if len(rows := np.flatnonzero(~np.isfinite(loss) & (weight > 0))):
        raise ValueError(
            f"log_density is not finite at start for {len(rows)} rows, the first being "
            f"row {rows[0]}. Choose a start whose support holds all the data, or "
            "remove the rows outside it."
        )
