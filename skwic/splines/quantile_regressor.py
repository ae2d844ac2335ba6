"""Additive quantile regression with penalized B-splines."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from skwic._typing import Data, FloatArray, Parameters, Weight, WeightCallable
from skwic._validation import check_option
from skwic.families import Gaussian
from skwic.families.links import IDENTITY
from skwic.fit import Fit, LossKey
from skwic.fit.row_weight import bind_fit_weight
from skwic.quantile.check_fit import JointFit
from skwic.quantile.levels import (
    check_quantiles,
    crossing_order,
    explained_share,
    is_several,
    quantile_key,
    rearrange,
)
from skwic.splines.columns import read_new_columns, validate_target
from skwic.splines.estimator import PSplineModel
from skwic.splines.fitter import Chosen, Fitter
from skwic.splines.path import SplineData, SplinePath
from skwic.splines.quantile_fit import Pilot, SmoothQuantileFit, find_bounds, sharpen
from skwic.splines.stack import FunctionStack


class PSplineQuantileRegressor(RegressorMixin, PSplineModel):
    """An additive model of a quantile of y, or of several that never cross.

    It minimizes ``Σ vᵢ (s² / sᵢ) ρ(yᵢ - ηᵢ) / Σ vᵢ + Σⱼ alphaⱼ / 2 * ‖Dβⱼ‖²``. Here ρ
    is the check loss with a rounded corner, sᵢ a first estimate of the noise's scale at
    each row and s its typical value. The units of X and y do not matter.

    Parameters
    ----------
    quantile : float or sequence of float, default=0.5
        Strictly between 0 and 1. A sequence gives predictions a column for each.
    alpha, n_basis, degree, penalty_order, knots, extrapolation, autocorrelation
        As for `PSplineRegressor`. Each quantile has its own ``alpha="auto"``.
    linear_features, categorical_features, periodic_features, interactions
        As for `PSplineRegressor`.
    monotonic_cst : dict, default=None
        As for `PSplineRegressor`, for each quantile.
    weight_function : callable, default=None
        ``w(X, y)``, which says how much each row matters. A weight on y moves the fit
        away from the nominal quantile; the search's ``score_weight`` does not.

    Attributes
    ----------
    coverage_ : float or ndarray of shape (n_quantiles,)
        The plain share of training rows at or below the fit. The other attributes are
        those of `PSplineRegressor`, with a last axis for a sequence of quantiles.

    Examples
    --------
    >>> import numpy as np
    >>> from skwic import PSplineQuantileRegressor
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 1, 5000)
    >>> y = np.sin(3 * x) + rng.uniform(-1, 1, 5000) * (1 + x)
    >>> model = PSplineQuantileRegressor([0.1, 0.5, 0.9]).fit(x[:, None], y)
    >>> model.predict([[0.5]]).round(1)
    array([[-0.2,  1. ,  2.2]])
    """

    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        quantile: float | Sequence[float] = 0.5,
        alpha: float | Sequence[float] | str = "auto",
        *,
        n_basis: int | Sequence[int] | str = "auto",
        degree: int = 3,
        penalty_order: int = 2,
        knots: str = "auto",
        linear_features: Sequence[int | str] = (),
        categorical_features: Sequence[int | str] | str = "from_dtype",
        periodic_features: Mapping[int | str, Any] | None = None,
        interactions: Sequence[tuple[int | str, int | str]] = (),
        monotonic_cst: Mapping[int | str, int] | None = None,
        extrapolation: str = "auto",
        autocorrelation: float | str = "auto",
        weight_function: WeightCallable | None = None,
    ) -> None:
        self.quantile = quantile
        self.alpha = alpha
        self.n_basis = n_basis
        self.degree = degree
        self.penalty_order = penalty_order
        self.knots = knots
        self.linear_features = linear_features
        self.categorical_features = categorical_features
        self.periodic_features = periodic_features
        self.interactions = interactions
        self.monotonic_cst = monotonic_cst
        self.extrapolation = extrapolation
        self.autocorrelation = autocorrelation
        self.weight_function = weight_function

    @property
    def loss_key(self) -> LossKey | None:
        """What this model's loss measures; None if `quantile` is not valid."""
        return quantile_key(self.quantile)

    def _read_targets(self, X: Data, y: Data, sample_weight: Weight) -> SplineData:
        self._levels = check_quantiles(self.quantile)
        target = validate_target(X, y, float)
        weight, own = bind_fit_weight(self.weight_function, sample_weight, X, y)
        return SplineData((), Gaussian(target), weight, own)

    def _fitter(
        self, path: SplinePath, expected: Sequence[Parameters]
    ) -> Callable[[Self], Fit]:
        pilot = Pilot.of(path)
        self._bounds = find_bounds(path.data.family.y, pilot.weight)
        paths = (
            SplinePath(path.terms, pilot.data_for(path.data, q)) for q in self._levels
        )
        return partial(
            _fit_quantiles, [Fitter(sharpen(own), expected) for own in paths]
        )

    def _store_all(self, chosen: Sequence[Chosen]) -> Self:
        records = [self._attributes(own) for own in chosen]
        rows, y = chosen[0].path.weight > 0, chosen[0].path.data.family.y
        fitted = np.column_stack([own.fit.predictor for own in chosen]).clip(
            *self._bounds
        )
        shares = np.mean(y[rows, None] <= rearrange(fitted[rows], self._levels), axis=0)
        if not is_several(self.quantile):
            self.__dict__ |= records[0] | {"coverage_": float(shares[0])}
            return self
        self.coverage_, self.coef_ = shares, [record["coef_"] for record in records]
        functions = [record["function_"] for record in records]
        self.function_ = FunctionStack(functions, [f"{q:g}" for q in self._levels])
        for name in records[0].keys() - {"function_", "coef_"}:
            values = [record[name] for record in records]
            is_listed = name in ("noise_", "spread_", "_inference")
            setattr(self, name, values if is_listed else np.stack(values, axis=-1))
        return self

    def predict(self, X: Data) -> FloatArray:
        """Return the quantiles of each row of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        quantiles : ndarray of shape (n_samples,) or (n_samples, n_quantiles)
            Where two curves cross, they change places. None passes a least or greatest
            y that many rows share.
        """
        values = self._predictor(X).clip(*self._bounds)
        return values if values.ndim == 1 else rearrange(values, self._levels)

    def _in_order(self, values: FloatArray, columns: list[np.ndarray]) -> FloatArray:
        order = crossing_order(self.function_.value(columns), self._levels)
        return values[np.arange(len(order))[:, None], order]

    def predict_interval(
        self, X: Data, level: float = 0.95, kind: str = "confidence"
    ) -> FloatArray:
        """Return confidence limits for the quantiles.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        level : float, default=0.95
            The coverage, on average over the rows.
        kind : {"confidence"}, default="confidence"
            For limits on a new y, fit two quantiles.

        Returns
        -------
        limits : ndarray of shape (n_samples, 2) or (n_samples, n_quantiles, 2)
            The lower and the upper limit.
        """
        check_option(kind, "kind", ("confidence",))
        columns = read_new_columns(self, X)
        if not isinstance(self.function_, FunctionStack):
            return self._band(columns, IDENTITY, level).clip(*self._bounds)
        pairs = zip(self.function_.functions, self.noise_, strict=True)
        bands = [
            f.limits(columns, noise.standard_limits(level), IDENTITY)
            for f, noise in pairs
        ]
        return self._in_order(np.stack(bands, axis=1), columns).clip(*self._bounds)

    def predict_derivative(self, X: Data, column: int | str = 0) -> FloatArray:
        """Return the derivative of `predict` along one column, per unit or per day."""
        columns = read_new_columns(self, X)
        values = self.function_.value(columns)
        slope = self._term_slope(columns, column) * (
            values == values.clip(*self._bounds)
        )
        return slope if slope.ndim == 1 else self._in_order(slope, columns)

    def score(self, X: Data, y: Data, sample_weight: Weight = None) -> float:
        """Return D², the share of the best constant's check loss that is removed.

        Several quantiles give the mean of theirs.
        """
        return explained_share(self, X, y, sample_weight)


def _fit_quantiles(fitters: Sequence[Fitter], model: PSplineQuantileRegressor) -> Fit:
    chosen = [fitter.choose(model) for fitter in fitters]
    finish = partial(model._store_all, chosen)
    fits = [SmoothQuantileFit(own.fit, finish, model._bounds) for own in chosen]
    return JointFit(fits, finish) if is_several(model.quantile) else fits[0]
