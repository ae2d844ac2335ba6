"""Quantile autoregression."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skwic._summary import ModelSummary, coefficient_table, column_names
from skwic._typing import Data, FloatArray, IntArray, Parameters, Weight, WeightCallable
from skwic._validation import check_integer, check_number, encode_groups, is_auto
from skwic.fit import LossKey
from skwic.fit.estimator import GroupedModel
from skwic.fit.row_weight import bind_fit_weight
from skwic.quantile.errors import coefficient_variances
from skwic.quantile.fit import QuantileFit
from skwic.quantile.lags import count_exog, latest_lags
from skwic.quantile.levels import explained_share, quantile_key
from skwic.quantile.path import QuantilePath
from skwic.quantile.sample import MAX_COLUMNS, Nesting, QuantileSample


class QuantileAR(RegressorMixin, GroupedModel):
    """A quantile of a series as a linear function of its lags.

    It minimizes ``Σ vᵢ ρ(yᵢ - intercept_ - xᵢ′coef_)`` exactly, where v is the product
    of all the weights and ``ρ(r) = r (quantile - 1[r < 0])``. Where several fits are
    optimal, it takes a low one, whatever the order of the rows. `make_lags` builds X
    and y from a series.

    Parameters
    ----------
    quantile : float, default=0.5
        The quantile to fit, strictly between 0 and 1.
    n_lags : int, default=1
        How many of the first columns of X to use.
    n_exog : int or "auto", default="auto"
        How many of the last columns of X to use. ``"auto"`` counts the columns after
        the last ``lag_k`` in a frame from `make_lags`, and is 0 for any other X.
    weight_function : callable, default=None
        ``w(X, y)``, which says how much each row matters. A weight on y moves the fit
        away from the nominal quantile; the search's ``score_weight`` does not.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients; zero for columns not in use, or explained by earlier ones.
    intercept_ : float
        The intercept.
    coverage_ : float
        The plain share of training rows at or below the fit.
    edf_ : float
        The number of free coefficients, with the intercept.
    n_exog_ : int
        The number of exogenous columns.
    n_iter_ : int
        The number of simplex steps.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X has any.

    Examples
    --------
    >>> from skwic import QuantileAR, make_lags
    >>> series = [0, 0, 0, 1] * 10 + [0]
    >>> model = QuantileAR(quantile=0.9).fit(*make_lags(series, 1))
    >>> round(model.intercept_, 6), model.coef_.round(6)
    (1.0, array([-1.]))
    >>> round(model.forecast(series), 6)
    1.0
    """

    path_parameters: ClassVar = {"n_lags": "ascending"}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        quantile: float = 0.5,
        n_lags: int = 1,
        *,
        n_exog: int | Literal["auto"] = "auto",
        weight_function: WeightCallable | None = None,
    ) -> None:
        self.quantile = quantile
        self.n_lags = n_lags
        self.n_exog = n_exog
        self.weight_function = weight_function

    @property
    def loss_key(self) -> LossKey | None:
        """What this model's loss measures; None if `quantile` is not valid."""
        return quantile_key(self.quantile)

    def _open(
        self,
        X: Data,
        y: Data,
        expected: Sequence[Parameters],
        sample_weight: Weight,
        groups: Data = None,
    ) -> Callable[[Self], QuantileFit]:
        quantile = check_number(self.quantile, "quantile", 0, 1, strict=True)
        if y is None or len(getattr(X, "shape", None) or np.asarray(X).shape) == 1:
            raise ValueError(
                "QuantileAR requires y to be passed, but the target y is None, or X is "
                "a raw series. Build both with X, y = make_lags(series, max_lag)."
            )
        matrix, target = validate_data(self, X, y, dtype=float, y_numeric=True)
        self.n_exog_ = self._count_exog()
        self._freq = getattr(X, "attrs", {}).get("freq")
        weight, own = bind_fit_weight(self.weight_function, sample_weight, X, y)

        max_lag = self.n_features_in_ - self.n_exog_
        orders = [
            int(c["n_lags"]) for c in expected if isinstance(c["n_lags"], Integral)
        ]
        n_most = min(self.n_exog_ + min(max([0, *orders]), max_lag), MAX_COLUMNS)
        columns = np.roll(np.arange(self.n_features_in_), self.n_exog_)
        sample = QuantileSample(
            matrix,
            np.asarray(target, dtype=float),
            weight,
            quantile,
            nesting=Nesting(columns, self.n_exog_, n_most),
            own_weight=own,
        )
        path, codes = QuantilePath(sample), encode_groups(groups, len(weight))
        return lambda model: path.nested(
            model._count_columns(), partial(model._store, codes)
        )

    def _count_exog(self) -> int:
        if is_auto(self.n_exog):
            return count_exog(getattr(self, "feature_names_in_", ()))
        n_exog = check_integer(self.n_exog, "n_exog, unless it is 'auto',")
        if n_exog > self.n_features_in_:
            raise ValueError(
                f"n_exog={n_exog}, but X has {self.n_features_in_} columns. Lower it, "
                "or pass exog to make_lags."
            )
        return n_exog

    def _count_columns(self) -> int:
        n_lags = check_integer(self.n_lags, "n_lags")
        if n_lags > (max_lag := self.n_features_in_ - self.n_exog_):
            raise ValueError(
                f"n_lags={n_lags}, but X has only {max_lag} columns of lags. Lower it, "
                f"or build X with make_lags(series, max_lag={n_lags})."
            )
        if self.n_exog_ + n_lags > MAX_COLUMNS:
            raise ValueError(
                f"QuantileAR uses at most {MAX_COLUMNS} columns. Lower n_lags, or pass "
                "a few long lags as exog."
            )
        return self.n_exog_ + n_lags

    def _store(self, groups: IntArray | None, fit: QuantileFit) -> Self:
        self.intercept_, self.coef_ = fit.vertex.intercept, fit.vertex.coef
        self._n_lags = self.n_lags
        self.edf_, self.n_iter_ = fit.edf, max(fit.vertex.solution.n_pivots, 1)
        self.coverage_ = float(np.mean(fit.vertex.residual[fit.vertex.rows] <= 0))
        first_exog = self.n_features_in_ - self.n_exog_
        self._used = np.r_[: self.n_lags, first_exog : self.n_features_in_]
        self._variances, units = coefficient_variances(fit.vertex, self._used, groups)
        n_rows = len(fit.vertex.weight)
        self._rows = n_rows, min(units.freedom, max(n_rows - fit.edf, 1)), units.note
        return self

    def summary(self, level: float = 0.95) -> ModelSummary:
        """Return the coefficients in use, with errors and limits of this `level`.

        The text's attribute ``coefficients`` holds the table as a dict.
        """
        check_is_fitted(self, "coef_")
        (n_rows, freedom, note), names = self._rows, column_names(self)
        table = coefficient_table(
            ["intercept", *(names[j] for j in self._used)],
            np.append(self.intercept_, self.coef_[self._used]),
            self._variances,
            freedom,
            level,
        )
        title = f"QuantileAR at {self.quantile:g}, {n_rows} rows"
        return ModelSummary.of(title, table, {}, [note])

    def predict(self, X: Data) -> FloatArray:
        """Return the fitted quantile of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        quantiles : ndarray of shape (n_samples,)
            ``intercept_ + X @ coef_``.
        """
        check_is_fitted(self, "coef_")
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_

    def forecast(self, series: Data, exog: Data = None, *, freq: Any = None) -> float:
        """Return the quantile of the value that follows a series.

        It lies as many steps ahead as the ``horizon`` that `make_lags` was given.

        Parameters
        ----------
        series : array-like of shape (n_times,)
            The history, as for `make_lags`. Its last `n_lags` values are used.
        exog : array-like of shape (n_exog,) or (1, n_exog), default=None
            The exogenous values at the forecast's time. A dict, or a pandas object
            with the columns' names as labels, is matched by name.
        freq : str, pandas offset or "rows", default=None
            As for `make_lags`; by default the string that it was given for X.

        Returns
        -------
        quantile : float
            The forecast.
        """
        check_is_fitted(self, "coef_")
        lags = latest_lags(series, self._n_lags, freq or self._freq)
        slopes = self.coef_[self.n_features_in_ - self.n_exog_ :]
        rest = self.intercept_ + slopes @ self._exog_row(exog)
        return float(rest + self.coef_[: self._n_lags] @ lags)

    def _exog_row(self, exog: Data) -> FloatArray:
        first = self.n_features_in_ - self.n_exog_
        names = list(getattr(self, "feature_names_in_", ())[first:])
        labels = exog.keys() if hasattr(exog, "keys") else getattr(exog, "columns", ())
        if names and all(name in labels for name in names):
            exog = [exog[name] for name in names]
        elif isinstance(exog, dict) or any(name in labels for name in names):
            exog = None
        row = np.asarray(() if exog is None else exog, dtype=float).ravel()
        if len(row) != self.n_exog_ or not np.isfinite(row).all():
            raise ValueError(
                f"exog must hold {self.n_exog_} finite values, one for each exogenous "
                f"column {names or 'of X'}, at the time of the forecast alone."
            )
        return row

    def score(self, X: Data, y: Data, sample_weight: Weight = None) -> float:
        """Return D², the share of the best constant's check loss that is removed.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Test rows.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,) or callable, default=None
            Weights, or a weight function.

        Returns
        -------
        score : float
            At most 1; negative if a constant does better.
        """
        return explained_share(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # By default all columns but the first are ignored.
        tags.regressor_tags.poor_score = True
        return tags
