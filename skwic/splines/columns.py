"""From a table of numbers, dates and categories to the terms of an additive model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from skwic._dates import as_array
from skwic._typing import BoolArray, Data
from skwic._validation import column_position, count_rows, take_column
from skwic.splines.basis import BSplineBasis
from skwic.splines.scale import UnitScale, as_coordinates
from skwic.splines.terms import CategoricalTerm, LinearTerm, SmoothTerm, Term


class Roles(NamedTuple):
    """The positions of the columns that are not plain smooth terms."""

    linear: set[int]
    categorical: set[int]
    periods: dict[int, Any]

    @classmethod
    def of(cls, model: Any) -> "Roles":
        """Look up the columns that a model names, once it has seen X."""
        periods = model.periodic_features
        if not isinstance(periods, Mapping | None):
            raise ValueError(
                "periodic_features must be a dict from columns to their periods, such "
                f"as {{0: 24}}; got {periods!r}."
            )
        linear = _positions(model, model.linear_features, "linear_features")
        categorical = _positions(
            model, model.categorical_features, "categorical_features"
        )
        periodic = _positions(model, periods, "periodic_features")
        named = linear + categorical + periodic
        if len(set(named)) < len(named):
            raise ValueError(
                f"{column_name(model, max(named, key=named.count))} is listed twice "
                "among the linear, categorical and periodic features. Keep one."
            )
        lengths = (periods or {}).values()
        return cls(
            set(linear), set(categorical), dict(zip(periodic, lengths, strict=True))
        )


def _positions(model: Any, columns: Any, name: str) -> list[int]:
    if columns is None:
        return []
    if isinstance(columns, str) or not np.iterable(columns):
        raise ValueError(f"{name} must be a sequence, such as [{columns!r}].")
    names = getattr(model, "feature_names_in_", None)
    return [column_position(c, names, model.n_features_in_) for c in columns]


def column_name(model: Any, position: int) -> str:
    """Return what error messages call a column."""
    names = getattr(model, "feature_names_in_", range(model.n_features_in_))
    return f"Column {names[position]!r} of X"


def as_table(X: Data, has_categories: bool) -> Data:
    """Return a data frame as it is, and anything else as a checked 2-D array."""
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f"
    if (is_plain or hasattr(X, "columns")) and min(X.shape) > 0:
        return X
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object) if has_categories else as_array(X)
    return check_array(X, dtype=None, ensure_all_finite=False)


def validate_target(X: Data, y: Data, dtype: type | None) -> np.ndarray:
    """Return y as a finite 1-D array with an entry for each row of X."""
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype == float
    target = y if is_plain else column_or_1d(y, dtype=dtype, warn=True)
    assert_all_finite(target, input_name="y")
    if len(target) != count_rows(X):
        raise ValueError(
            f"X has {count_rows(X)} rows and y has {len(target)}: inconsistent numbers "
            "of samples. Give one target per row."
        )
    return target


def read_columns(model: Any, table: Data, categorical: set[int]) -> list[np.ndarray]:
    """Return each column as coordinates or as labels, none of them missing."""
    readers = (
        _as_labels if j in categorical else _as_numbers for j in range(table.shape[1])
    )
    return [
        read(take_column(table, j), column_name(model, j))
        for j, read in enumerate(readers)
    ]


def read_new_columns(model: Any, X: Data) -> list[np.ndarray]:
    """Return the columns of X as the terms of a fitted model take them."""
    check_is_fitted(model, "function_")
    table = as_table(X, bool(model._label_columns))
    validate_data(model, table, skip_check_array=True, reset=False)
    return read_columns(model, table, model._label_columns)


def _as_numbers(column: Data, name: str) -> np.ndarray:
    try:
        return as_coordinates(column, name)
    except ValueError as error:
        if any(isinstance(value, str) for value in column):
            raise ValueError(
                f"{name} holds text. List it in categorical_features, or convert it to "
                "numbers or dates."
            ) from error
        if any(isinstance(value, Collection) for value in column):
            raise TypeError(error) from error
        raise


def _as_labels(column: Data, name: str) -> np.ndarray:
    labels = np.asarray(column)
    if labels.dtype.kind in "US":
        return labels
    if labels.dtype == object and set(map(type, labels)) <= {str, np.str_}:
        return labels.astype(str)
    try:
        return as_coordinates(column, name)
    except ValueError as error:
        raise ValueError(
            f"{name} holds NaN, or mixes text with other values. Give every row a "
            "category of the same type."
        ) from error


def default_terms(
    model: Any, columns: list[np.ndarray], bases: Sequence[BSplineBasis]
) -> list[Term]:
    """Return a term for each column, as the model's parameters ask."""
    roles, smooth_bases = Roles.of(model), iter(bases)
    terms: list[Term] = []
    for position, column in enumerate(columns):
        if position in roles.categorical:
            name = column_name(model, position)
            terms.append(CategoricalTerm((position,), name, np.unique(column)))
            continue
        zones = model._zones.get(position, ())
        scale = UnitScale.of(column, roles.periods.get(position), zones)
        arguments = (position,), scale, bool(column.max() == column.min())
        if position in roles.linear:
            terms.append(LinearTerm(*arguments))
            continue
        basis = next(smooth_bases)
        if position in roles.periods:
            basis = replace(basis, periodic=True)
        terms.append(SmoothTerm(*arguments, basis))
    return terms


def find_time(columns: list[np.ndarray], labels: set[int]) -> np.ndarray | None:
    """Return what orders the rows: the only column, or else the first of dates."""
    for position, column in enumerate(columns):
        if position not in labels and (len(columns) == 1 or column.dtype.kind == "M"):
            return column
    return None


def without_absent_labels(column: np.ndarray, present: BoolArray) -> np.ndarray:
    """Replace the labels that no `present` row has, which no term will know."""
    seen = column[present]
    return np.where(np.isin(column, seen), column, seen[0])
