"""Checks of parameters and look-ups of columns, with errors that name the remedy."""

from collections.abc import Collection, Sequence
from inspect import signature
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from skwic._dates import as_array
from skwic._typing import Data, FloatArray, IntArray


def check_number(
    value: Any, name: str, low: float = -inf, high: float = inf, *, strict: bool = False
) -> float:
    """Return a finite number between `low` and `high`, which `strict` excludes.

    Unlike `sklearn.utils.check_scalar` this refuses NaN and infinity.
    """
    is_number = isinstance(value, float | Real) and isfinite(value)
    if not (is_number and (low < value < high if strict else low <= value <= high)):
        left = "(" if strict or low == -inf else "["
        right = ")" if strict or high == inf else "]"
        raise ValueError(
            f"{name} must be a number in {left}{low:g}, {high:g}{right}; got {value!r}."
        )
    return float(value)


def check_integer(value: Any, name: str, low: int = 0) -> int:
    """Return an integer that is at least `low`."""
    if not isinstance(value, int | Integral) or int(value) < low:
        raise ValueError(f"{name} must be an integer of at least {low}; got {value!r}.")
    return int(value)


def check_option(value: Any, name: str, options: Collection[Any]) -> None:
    """Refuse a value that is not among `options`."""
    if np.ndim(value) or value not in list(options):
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}.")


def are_whole(values: FloatArray) -> bool:
    """Return whether these are whole numbers, up to single-precision rounding."""
    return np.allclose(values, values.round(), rtol=2e-7, atol=1e-9)


def check_keywords(estimator: Any, keywords: Collection[str]) -> None:
    """Refuse a keyword that the estimator's ``fit`` does not take, as it would."""
    for keyword in keywords:
        if keyword not in signature(estimator.fit).parameters:
            raise TypeError(
                f"{type(estimator).__name__}.fit() got an unexpected keyword argument "
                f"{keyword!r}"
            )


def column_position(column: Any, names: Sequence[Any] | None, n_columns: int) -> int:
    """Return the position of a column that is given by position or by name."""
    if isinstance(column, bool | np.bool_):
        raise ValueError("Give columns as positions or names, not as a boolean mask.")
    if isinstance(column, Integral):
        if not -n_columns <= int(column) < n_columns:
            raise ValueError(
                f"X has {n_columns} columns, so it has no column {column}. "
                "Positions count from 0."
            )
        return int(column) % n_columns
    if names is None:
        raise ValueError(
            f"Column {column!r} is given by name, but X has no column names. Give its "
            "position or pass a data frame; in a Pipeline, call "
            "set_output(transform='pandas')."
        )
    if column not in list(names):
        raise ValueError(f"X has no column {column!r}. Use one of {list(names)}.")
    return list(names).index(column)


def get_column(X: Data, column: Any) -> Data:
    """Return one column of X; that of a data frame as a Series, with its time zone."""
    if not (sparse.issparse(X) or hasattr(X, "columns")):
        X = as_array(X)
        X = X.reshape(len(X), -1)
    names = getattr(X, "column_names", getattr(X, "columns", None))
    return take_column(X, column_position(column, names, X.shape[1]))


def take_column(X: Data, position: int) -> Data:
    """Return a column of an array, a sparse matrix or any data frame."""
    if sparse.issparse(X):
        return X.tocsr()[:, [position]].toarray().ravel()
    if hasattr(X, "iloc"):
        return X.iloc[:, position]
    return X.column(position) if hasattr(X, "column_names") else X[:, position]


def count_rows(X: Data) -> int:
    """Return the number of rows of anything that scikit-learn takes as X."""
    if hasattr(X, "shape"):
        return X.shape[0]
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def encode_groups(groups: Data, n_rows: int) -> IntArray | None:
    """Return one label per row as 0, 1, ..."""
    if groups is None:
        return None
    groups = np.asarray(groups)
    if groups.shape != (n_rows,):
        raise ValueError(
            f"groups has shape {groups.shape}, but there are {n_rows} "
            "rows. Give one label per row."
        )
    try:
        labels, codes = np.unique(groups, return_inverse=True)
        is_complete = bool(np.all(labels == labels))
    except TypeError:
        is_complete = False
    if not is_complete:
        raise ValueError("groups must hold labels of one type, with none missing.")
    return codes


def is_auto(value: Any) -> bool:
    """Return whether a parameter is left to the data."""
    return isinstance(value, str) and value == "auto"
