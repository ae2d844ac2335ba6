"""The two layouts of a batch, cut into chunks: a table, or lists of series."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skwic._blocks import slices
from skwic._dates import common_type
from skwic._typing import Data, FloatArray, IntArray
from skwic.fit.row_weight import check_some_weight
from skwic.splines.scale import as_coordinates

# The most series in a chunk, since each has tables of its own however short it is.
_MOST_SERIES = 2048


class Chunk(NamedTuple):
    """Some series of a batch, in the form that is sent to a worker.

    Attributes
    ----------
    rows : slice or ndarray of shape (m,)
        Their positions in the batch.
    x : ndarray of shape (n,) or (m, n)
    y : ndarray of shape (m, n)
        NaN marks gaps and padding.
    weight : ndarray of shape (n,) or (m, n), or None
    """

    rows: slice | IntArray
    x: np.ndarray
    y: FloatArray
    weight: FloatArray | None


class TableSource:
    """Series as the rows of anything that has a shape and slices, read in chunks."""

    def __init__(self, x: Data, Y: Data, weight: Any) -> None:
        self._Y = Y if hasattr(Y, "shape") else as_floats(Y, "Y")
        shape = self._Y.shape
        if len(shape) != 2 or sparse.issparse(Y):
            raise ValueError(
                f"Y must be a dense array, or lists of series; got {type(Y).__name__}."
            )
        self._x = as_coordinates(x, allow_missing=np.ndim(x) == 2).copy()
        self._weight = (
            weight if weight is None or hasattr(weight, "shape") else np.asarray(weight)
        )
        for name, given in ("x", self._x), ("sample_weight", self._weight):
            if given is not None and given.shape not in (shape, shape[1:]):
                raise ValueError(
                    f"{name} has shape {given.shape}, but Y holds {shape[0]} series "
                    f"of {shape[1]} points. Give it shape {shape[1:]} or that of Y; if "
                    "each series is a column of Y, pass axis=0."
                )
        if self._weight is not None and len(self._weight.shape) == 1:
            check_some_weight(as_floats(weight, "sample_weight"), "sample_weight")
        self.n_series = shape[0]

    def chunks(self, size: int) -> Iterator[Chunk]:
        """Yield chunks of about `size` points."""
        step = min(_MOST_SERIES, max(1, size // max(1, self._Y.shape[1])))
        return map(self.read, slices(self.n_series, step))

    def read(self, rows: slice | IntArray) -> Chunk:
        """Return some series."""
        weight = (
            None if self._weight is None else _read(self._weight, rows, "sample_weight")
        )
        x = self._x if self._x.ndim == 1 else self._x[rows]
        return Chunk(rows, x, _read(self._Y, rows, "Y"), weight)

    def width(self, rows: Any) -> int:
        """Return the number of points in a chunk of these series."""
        return self._Y.shape[1]

    def allocate(self, dtype: type = float) -> Any:
        """Return room for a value at each point."""
        return np.empty(self._Y.shape, dtype)

    def store(self, target: Any, rows: Any, values: np.ndarray) -> None:
        """Write a chunk's values."""
        target[rows] = values


class ListSource:
    """Series that each have their own x. Those of like length share a padded chunk."""

    def __init__(self, x: Sequence[Data], Y: Sequence[Data], weight: Any) -> None:
        self._x = [as_coordinates(points, allow_missing=True).copy() for points in x]
        self._Y = self._aligned(Y, "Y")
        self._weight = (
            None if weight is None else self._aligned(weight, "sample_weight")
        )
        self.n_series = len(self._x)

    def _aligned(self, series: Sequence[Data], name: str) -> list[FloatArray]:
        if np.isscalar(series) or len(series) != len(self._x):
            raise ValueError(
                f"x lists {len(self._x)} series, so {name} must list as many, each "
                "with one number per point."
            )
        arrays = [as_floats(values, name).copy() for values in series]
        for position, (points, values) in enumerate(zip(self._x, arrays, strict=True)):
            if values.shape != points.shape or points.ndim != 1:
                raise ValueError(
                    f"Series {position} has shape {points.shape} in x and "
                    f"{values.shape} in {name}. Give both one number per point."
                )
        return arrays

    def chunks(self, size: int) -> Iterator[Chunk]:
        """Yield chunks of about `size` points, at most a third of them padding."""
        lengths = np.array([len(points) for points in self._x])
        order = np.argsort(lengths, kind="stable")
        lengths, start = lengths[order], 0
        while start < self.n_series:
            step = min(_MOST_SERIES, max(1, size // max(1, lengths[start])))
            stop = min(
                start + step, np.searchsorted(lengths, 1.5 * lengths[start], "right")
            )
            rows, start = order[start:stop], int(stop)
            yield self.read(rows)

    def read(self, rows: Any) -> Chunk:
        """Return some series."""
        weight = None if self._weight is None else pad([self._weight[s] for s in rows])
        y = pad([self._Y[s] for s in rows], np.nan)
        return Chunk(rows, pad([self._x[s] for s in rows]), y, weight)

    def width(self, rows: Any) -> int:
        """Return the number of points in a chunk of these series."""
        return max(len(self._x[s]) for s in rows)

    def allocate(self, dtype: type = float) -> Any:
        """Return room for a value at each point."""
        return [None] * self.n_series

    def store(self, target: Any, rows: Any, values: np.ndarray) -> None:
        """Write a chunk's values."""
        for position, own in zip(rows, values, strict=True):
            target[position] = own[: len(self._x[position])]


def is_list_of_series(x: Data) -> bool:
    """Return whether x is a sequence of sequences, and not a table."""
    return (
        np.iterable(x) and getattr(x, "ndim", 1) == 1 and np.ndim(next(iter(x), 0)) > 0
    )


def pad(series: Sequence[np.ndarray], fill: float | None = None) -> np.ndarray:
    """Stack arrays of any lengths, continuing each with `fill` or its last value."""
    lengths = np.array([len(values) for values in series])[:, None]
    if not lengths.any():
        return np.empty((len(series), 0))
    filled = [values for values in series if len(values)]
    is_dated = any(values.dtype.kind in "mM" for values in filled)
    flat = np.concatenate(filled, dtype=common_type(filled) if is_dated else None)
    steps = np.arange(lengths.max())
    padded = flat[lengths.cumsum(axis=0) - lengths + np.minimum(steps, lengths - 1)]
    return padded if fill is None else np.where(steps < lengths, padded, fill)


def _read(table: Data, rows: slice | IntArray, name: str) -> FloatArray:
    """Return some rows of a table, or the whole of a vector that all rows share."""
    if len(table.shape) == 2:
        table = table.iloc[rows] if hasattr(table, "iloc") else table[rows]
    return as_floats(table, name)


def as_floats(values: Data, name: str) -> FloatArray:
    """Return an array with NaN for whatever is missing."""
    try:
        if np.iscomplexobj(values):
            raise ValueError("it holds complex numbers")
        if hasattr(values, "iloc"):
            values = values.to_numpy(dtype=float, na_value=np.nan)
        elif np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        return np.asarray(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must hold real numbers, with NaN for gaps; for series of unequal "
            f"lengths, give x as a list too. ({error})"
        ) from error


def check_out(out: Any, shape: tuple[int, ...]) -> None:
    """Refuse an `out` that cannot take the curves."""
    is_float = getattr(getattr(out, "dtype", None), "kind", None) == "f"
    if not is_float or out.shape != shape:
        raise ValueError(
            f"out must be an array of floats with the shape of Y, {shape}."
        )
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only. Open a memory map with mode 'r+' or 'w+'.")
