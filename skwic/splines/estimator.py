"""What the P-spline regressor and classifier share."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import validate_data

from skwic._dates import zones_of
from skwic._typing import Data, FloatArray, Parameters, Weight
from skwic._validation import (
    check_integer,
    check_number,
    column_position,
    encode_groups,
    take_column,
)
from skwic.dependence import check_autocorrelation
from skwic.families.links import Link
from skwic.fit import Fit
from skwic.fit.estimator import PathModel
from skwic.linear.ridge import TallRidge
from skwic.splines.basis import BSplineBasis
from skwic.splines.columns import (
    Roles,
    as_table,
    default_terms,
    find_time,
    read_columns,
    read_new_columns,
    without_absent_labels,
)
from skwic.splines.growth import prepare, tune
from skwic.splines.path import SplineData, SplinePath
from skwic.splines.smoothing import FIRST_SIZE
from skwic.splines.terms import Term
from skwic.splines.uncertainty import summarize


class PSplineModel(PathModel):
    """An additive model with one term per column."""

    path_parameters: ClassVar = {"alpha": "descending"}
    takes_groups: ClassVar = True
    __metadata_request__fit: ClassVar = {"groups": True}

    alpha: Any
    n_basis: Any
    degree: int
    penalty_order: int
    linear_features: Sequence[int | str]
    categorical_features: Sequence[int | str]
    periodic_features: Mapping[int | str, Any] | None
    extrapolation: str
    autocorrelation: float | str

    @abstractmethod
    def _read_targets(self, X: Data, y: Data, sample_weight: Weight) -> SplineData:
        """Check y and the weights, and return the data but for its columns."""

    def _open(
        self,
        X: Data,
        y: Data,
        expected: Sequence[Parameters],
        sample_weight: Weight,
        groups: Data = None,
        **row_data: Any,
    ) -> Callable[[Self], Fit]:
        table = as_table(X, np.size(self.categorical_features) > 0)
        validate_data(self, table, y, skip_check_array=True)
        roles = Roles.of(self)
        self._label_columns = roles.categorical
        self._zones = {j: zones_of(take_column(table, j)) for j in roles.periods}
        columns = seen = read_columns(self, table, self._label_columns)
        data = self._read_targets(X, y, sample_weight, **row_data)
        if not (present := data.weight > 0).all():
            seen = [column[present] for column in columns]
            for position in self._label_columns:
                columns[position] = without_absent_labels(columns[position], present)
        codes = encode_groups(groups, len(present))
        data = data._replace(
            columns=columns,
            time=find_time(columns, roles.categorical),
            autocorrelation=check_autocorrelation(self.autocorrelation),
            # A fold may hold a single group.
            groups=codes if codes is not None and codes.any() else None,
        )
        return _Fitter(SplinePath(self.build_terms(seen), data), expected)

    def build_terms(self, columns: list[np.ndarray]) -> list[Term]:
        """Return the model's terms. A subclass may replace some, or add its own.

        Parameters
        ----------
        columns : list of ndarray
            Each column of X, at the training rows of positive weight.

        Returns
        -------
        terms : list of Term
            One for each column.
        """
        roles = Roles.of(self)
        n_smooth = len(columns) - len(roles.linear) - len(roles.categorical)
        return default_terms(self, columns, self._bases(n_smooth))

    def _bases(self, n_smooth: int) -> list[BSplineBasis]:
        n_basis = FIRST_SIZE if _is_auto(self.n_basis) else self.n_basis
        sizes = _per_term(n_basis, "n_basis", n_smooth, partial(check_integer, low=2))
        return [
            BSplineBasis(
                size, self.degree, self.penalty_order, False, self.extrapolation
            )
            for size in sizes
        ]

    def _store(self, path: SplinePath, alpha: FloatArray, fit: Any) -> Self:
        estimate = summarize(path, alpha, fit, _is_auto(self.alpha))
        self.function_, self.noise_, self.term_edf_ = estimate
        self.intercept_ = self.function_.intercept
        self.coef_ = [self.function_.centred(j) for j in range(len(path.terms))]
        self.alpha_, self.edf_ = alpha, fit.edf
        smooth = np.unique(path.penalized_term)
        self.n_basis_ = np.array([path.blocks[j].n_basis for j in smooth], int)
        self.autocorrelation_ = path.autocorrelation
        if path.data.outliers is not None:
            self.outliers_ = path.data.marks
        self.n_iter_ = 1 if path.is_quadratic else 1 + fit.solution.n_iter
        return self

    def _predictor(self, X: Data) -> FloatArray:
        columns = read_new_columns(self, X)
        return self.function_.value(columns)

    def _band(self, columns: list[np.ndarray], link: Link, level: float) -> FloatArray:
        """Return the linear predictor's confidence limits, shape (n, 2)."""
        return self.function_.limits(columns, self.noise_.standard_limits(level), link)

    def _term_slope(self, columns: list[np.ndarray], column: int | str) -> FloatArray:
        names = getattr(self, "feature_names_in_", None)
        position = column_position(column, names, len(columns))
        return self.function_.slope(position, columns)

    def predict_terms(
        self, X: Data, return_std: bool = False
    ) -> FloatArray | tuple[FloatArray, FloatArray]:
        """Return each column's term, on the scale of the linear predictor.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to evaluate.
        return_std : bool, default=False
            Whether to return standard errors too.

        Returns
        -------
        terms : ndarray of shape (n_samples, n_features)
            Each has a weighted mean of zero over the training rows. With `intercept_`
            they add up to the linear predictor.
        std : ndarray of shape (n_samples, n_features)
            The standard error of each term plus the intercept, without which a band
            would pinch to nothing where a straight term crosses zero.
        """
        table = read_new_columns(self, X)
        pairs = [(j, term.select(table)) for j, term in enumerate(self.function_.terms)]
        terms = np.column_stack([self.function_.term_value(*pair) for pair in pairs])
        if not return_std:
            return terms
        variance = np.column_stack(
            [self.function_.term_variance(*pair) for pair in pairs]
        )
        return terms, np.sqrt(variance)


class _Fitter:
    """Fits the candidates that differ in α alone."""

    def __init__(self, path: SplinePath, expected: Sequence[Parameters]) -> None:
        self._raw = path
        # One decomposition serves all the Gaussian candidates that have a single α.
        alphas = (candidate["alpha"] for candidate in expected if path.is_quadratic)
        shared = dict.fromkeys(filter(_is_strength, alphas))
        self._shared = {alpha: position for position, alpha in enumerate(shared)}

    @cached_property
    def _path(self) -> SplinePath:
        return prepare(self._raw)

    @cached_property
    def _grid(self) -> TallRidge:
        return self._path.grid(np.array(list(self._shared), float))

    def __call__(self, model: PSplineModel) -> Fit:
        if _is_auto(model.alpha):
            path, alpha = tune(self._raw, grow=_is_auto(model.n_basis))
            return path.fit(alpha, partial(model._store, path, alpha))
        check, size = partial(check_number, low=0), len(self._raw.penalized_term)
        alpha = np.array(_per_term(model.alpha, "alpha", size, check))
        finish = partial(model._store, self._path, alpha)
        if _is_strength(model.alpha) and model.alpha in self._shared:
            return self._path.fit_on(self._grid, self._shared[model.alpha], finish)
        return self._path.fit(alpha, finish)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_strength(value: Any) -> bool:
    return isinstance(value, float | Real) and 0 <= float(value) < np.inf


def _per_term(
    value: Any, name: str, n_smooth: int, check: Callable[[Any, str], Any]
) -> list[Any]:
    """Return a checked number for each smooth term, from one for all or one each."""
    if isinstance(value, str):
        raise ValueError(
            f"{name} must be 'auto', a number, or one per smooth term; got {value!r}."
        )
    if not np.iterable(value):
        return [check(value, name)] * n_smooth
    if (size := len(list(value))) != n_smooth:
        raise ValueError(
            f"{name} has {size} values, but the model has {n_smooth} smooth terms. "
            "Give one for each column that is neither linear nor categorical."
        )
    return [check(item, name) for item in value]
