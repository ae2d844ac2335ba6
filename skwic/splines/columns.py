"""A table of numbers, dates and categories, and the role of each of its columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from skwic._dates import as_array, zones_of
from skwic._typing import Data
from skwic._validation import column_position, count_rows, take_column
from skwic.splines.labels import is_categorical, parse, read_column

_HELD = {"M": "dates", "m": "durations"}


class Roles(NamedTuple):
    """What a model's parameters say about the columns, by their positions.

    Attributes
    ----------
    periods, zones, signs : dict
        The periods, their columns' time zones, and the monotonic directions.
    pairs : list of tuple
        The interactions.
    kinds : list of str
        The kind of NumPy type that each column came in, and then that it was read as.
    """

    linear: set[int]
    categorical: set[int]
    periods: dict[int, Any]
    zones: dict[int, Any]
    signs: dict[int, int]
    pairs: list[tuple[int, ...]]
    kinds: list[str]


def read_table(model: Any, X: Data, y: Data) -> tuple[list[np.ndarray], Roles]:
    """Show X to a model that is being fitted; return its columns and their roles."""
    table = _as_table(X)
    validate_data(model, table, y, skip_check_array=True)
    given = [take_column(table, j) for j in range(table.shape[1])]
    columns = [read_column(c, column_name(model, j)) for j, c in enumerate(given)]
    linear = _positions(model, model.linear_features, "linear_features")
    periods = _by_position(model, model.periodic_features, "periodic_features", 24)
    if isinstance(chosen := model.categorical_features, str) and chosen == "from_dtype":
        others = (j for j in range(len(given)) if j not in periods)
        labels = [
            j
            for j in others
            if is_categorical(given[j], columns[j], column_name(model, j))
        ]
    else:
        labels = _positions(model, chosen, "categorical_features")
    if both := periods.keys() & {*linear, *labels}:
        raise ValueError(
            f"{column_name(model, min(both))} is listed twice: a periodic feature "
            "cannot be linear or categorical. Keep one."
        )
    zones = {j: zones_of(given[j]) for j in periods}
    roles = Roles(
        set(linear), set(labels), periods, zones, _signs(model), _pairs(model), []
    )
    if both := roles.signs.keys() & set().union(labels, periods, *roles.pairs):
        raise ValueError(
            f"{column_name(model, min(both))} cannot be monotonic, since it is "
            "categorical, periodic or in an interaction. Take it out of monotonic_cst."
        )
    for j, column in enumerate(columns):
        if column.dtype.kind == "U" and j not in labels:
            remedy = (
                "List it in categorical_features, or convert it to numbers or dates"
            )
            columns[j] = _parsed(
                column, column_name(model, j), isinstance(chosen, str), remedy
            )
        roles.kinds.append(column.dtype.kind + columns[j].dtype.kind)
    return columns, roles


def read_new_columns(model: Any, X: Data) -> list[np.ndarray]:
    """Return the columns of X as the terms of a fitted model take them."""
    check_is_fitted(model, "function_")
    table = _as_table(X)
    validate_data(model, table, skip_check_array=True, reset=False)
    columns = [
        read_column(take_column(table, j), column_name(model, j))
        for j in range(table.shape[1])
    ]
    for j, (given, read) in enumerate(model._roles.kinds):
        if j in model._roles.categorical:
            continue
        name, held = column_name(model, j), _HELD.get(read, "numbers")
        if columns[j].dtype.kind == "U":
            columns[j] = _parsed(columns[j], name, given == "U", f"The fit saw {held}")
        if (
            _HELD.get(columns[j].dtype.kind, "numbers") != held
            and np.isfinite(columns[j]).any()
        ):
            raise ValueError(
                f"{name} held {held} in the fit, but not now. Use {held} for both."
            )
    return columns


def _parsed(text: np.ndarray, name: str, allow_words: bool, remedy: str) -> np.ndarray:
    if (parsed := parse(text, allow_words)) is None:
        raise ValueError(f"{name} holds text. {remedy}.")
    return read_column(parsed, name)


def _positions(model: Any, columns: Any, name: str) -> list[int]:
    if columns is None:
        return []
    if isinstance(columns, str) or not np.iterable(columns):
        raise ValueError(f"{name} must be a sequence, such as [{columns!r}].")
    names = getattr(model, "feature_names_in_", None)
    return [column_position(c, names, model.n_features_in_) for c in columns]


def _by_position(model: Any, values: Any, name: str, example: int) -> dict[int, Any]:
    if not isinstance(values, Mapping | None):
        raise ValueError(
            f"{name} must be a dict with columns as keys, such as {{0: {example}}}; "
            f"got {values!r}."
        )
    positions = _positions(model, values, name)
    return dict(zip(positions, (values or {}).values(), strict=True))


def _signs(model: Any) -> dict[int, int]:
    given = model.monotonic_cst
    if np.shape(given) == (model.n_features_in_,):
        given = dict(enumerate(given))
    signs = _by_position(model, given, "monotonic_cst", 1)
    if any(np.ndim(sign) or sign not in (-1, 0, 1) for sign in signs.values()):
        raise ValueError(
            f"monotonic_cst must give each column 1, -1 or 0; got {given!r}."
        )
    return {position: int(sign) for position, sign in signs.items() if sign}


def _pairs(model: Any) -> list[tuple[int, ...]]:
    given = () if model.interactions is None else model.interactions
    pairs: list[tuple[int, ...]] = []
    for pair in given if np.iterable(given) else [given]:
        is_listed = np.iterable(pair) and not isinstance(pair, str)
        columns = _positions(model, pair, "interactions") if is_listed else []
        is_repeated = set(columns) in map(set, pairs)
        if len(set(columns)) != 2 or len(columns) != 2 or is_repeated:
            raise ValueError(
                "interactions must list pairs of two different columns, each pair "
                f"once, such as [(0, 1)]; got {given!r}."
            )
        pairs.append(tuple(columns))
    return pairs


def column_name(model: Any, position: int) -> str:
    """Return what error messages call a column."""
    names = getattr(model, "feature_names_in_", range(model.n_features_in_))
    return f"Column {names[position]!r} of X"


def _as_table(X: Data) -> Data:
    """Return a data frame as it is, and anything else as a checked 2-D array."""
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f"
    if (is_plain or hasattr(X, "columns")) and min(X.shape) > 0:
        return X
    if isinstance(X, list | tuple):
        plain = as_array(X)
        X = np.array(X, dtype=object) if plain.dtype.kind == "U" else plain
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
