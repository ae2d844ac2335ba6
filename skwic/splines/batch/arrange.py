"""From the arrays that users hold to a source of series, and its layout."""

from numbers import Integral
from typing import Any

import numpy as np

from skwic._typing import Data
from skwic.splines.batch.layouts import (
    Cube,
    Layout,
    PandasFrame,
    PandasSeries,
    PolarsFrame,
    Rows,
)
from skwic.splines.batch.sources import (
    ListSource,
    TableSource,
    as_floats,
    check_out,
    is_list_of_series,
)
from skwic.splines.scale import as_coordinates


def _is_labelled(array: Any) -> bool:
    return hasattr(array, "dims") and hasattr(array, "coords")


def find_axis(x: Data, Y: Data, axis: Any) -> tuple[Data, int]:
    """Return x, looked up if it is a name, and the position of its axis in Y."""
    if isinstance(x, str):
        if not (_is_labelled(Y) and (x in Y.dims or x in Y.coords)):
            known = (
                f"one of {list(Y.dims)}" if _is_labelled(Y) else "only for a DataArray"
            )
            raise ValueError(
                f"x={x!r} names no dimension of Y. A name works for {known}."
            )
        x = Y[x]
    if _is_labelled(Y) and _is_labelled(x) and x.ndim == 1 and x.dims[0] in Y.dims:
        return x.to_index() if x.name == x.dims[0] else x.values, Y.get_axis_num(
            x.dims[0]
        )
    ndim = (
        2
        if is_list_of_series(x)
        else len(Y.shape)
        if hasattr(Y, "shape")
        else as_floats(Y, "Y").ndim
    )
    if not (isinstance(axis, Integral) and -ndim <= int(axis) < ndim):
        raise ValueError(f"Y has {ndim} axes, so it has no axis {axis!r}.")
    return x, int(axis) % ndim


def strip_labels(x: Data, Y: Data, weight: Any) -> tuple[Data, Data, Any]:
    """Return the plain arrays in any of xarray's, with their axes as Y has them."""
    if not _is_labelled(Y):
        return x, Y, weight

    def plain(array: Any) -> Any:
        if not _is_labelled(array):
            return array
        return array.reindex_like(Y).broadcast_like(Y).transpose(*Y.dims).data

    return plain(x), Y.data, plain(weight)


def arrange(
    x: Data, Y: Data, weight: Any, axis: int, out: Any
) -> tuple[TableSource | ListSource, Any, Layout]:
    """Return the series, where to write their curves, and how to arrange results."""
    if is_list_of_series(x):
        if out is not None or axis != 1:
            raise ValueError(
                "out and axis need Y as an array. With lists, read result.fitted."
            )
        lists = ListSource(x, Y, weight)
        return lists, lists.allocate(), Layout()
    Y = Y if hasattr(Y, "shape") else as_floats(Y, "Y")
    layout = _layout(Y, axis)
    if out is not None:
        check_out(out, Y.shape)
    else:
        # The result reads these again, and by then the caller's may have changed.
        Y, weight = (
            a if isinstance(a, np.memmap) or not hasattr(a, "copy") else a.copy()
            for a in (Y, weight)
        )
    if (len(Y.shape), axis) != (2, 1):
        x = (
            _as_rows(as_coordinates(x, allow_missing=True), Y, axis)
            if np.ndim(x) > 1
            else x
        )
        x = x[slice(0, x.shape[0])] if isinstance(x, Rows) else x
        weight = _as_rows(weight, Y, axis) if np.ndim(weight) > 1 else weight
        Y, out = _as_rows(Y, Y, axis), None if out is None else Rows(out, axis)
    table = TableSource(x, Y, weight)
    return table, table.allocate() if out is None else out, layout


def _as_rows(values: Data, Y: Data, axis: int) -> Rows:
    if np.shape(values) != Y.shape:
        raise ValueError(
            f"x and sample_weight must be vectors or have the shape of Y, {Y.shape}; "
            f"got {np.shape(values)}."
        )
    return Rows(
        values if isinstance(values, np.ndarray) else as_floats(values, "Y"), axis
    )


def _layout(Y: Data, axis: int) -> Layout:
    others = tuple(size for k, size in enumerate(Y.shape) if k != axis)
    if hasattr(Y, "iloc") and Y.ndim == 1:
        return PandasSeries(others, axis, type(Y), Y.index, Y.name)
    if not hasattr(Y, "columns"):
        return Cube(others, axis)
    if not hasattr(Y, "index"):
        return PolarsFrame(others, axis, type(Y), Y.columns)
    return PandasFrame(type(Y), Y.axes[1 - axis], Y.axes[axis], axis == 0)
