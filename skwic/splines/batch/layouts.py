"""Where a batch's series lie in the user's own array, and its labels.

A layout turns results, whose series are rows, back into that form.
"""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from skwic._typing import Data


class Layout:
    """Series as the rows of an array, or in a list."""

    def per_series(self, values: Any) -> Any:
        """Arrange one value for each series."""
        return values

    def per_point(self, values: Any, x_new: Data = None) -> Any:
        """Arrange values at Y's own points or at new ones, with any limits last."""
        return values

    def locate(self, key: Any) -> Any:
        """Return the position of the series that a user names."""
        return key


@dataclass(frozen=True)
class Cube(Layout):
    """Series along one `axis`, on a grid of this `shape`."""

    shape: tuple[int, ...]
    axis: int

    def per_series(self, values: Any) -> Any:
        return values.reshape(self.shape)

    def per_point(self, values: Any, x_new: Data = None) -> Any:
        if isinstance(values, list):
            return values
        values = values.reshape(*self.shape, *values.shape[1:])
        return np.moveaxis(values, len(self.shape), self.axis)

    def locate(self, key: Any) -> Any:
        return np.ravel_multi_index(key, self.shape) if isinstance(key, tuple) else key


class Rows:
    """A cube as a table of series, which is read and written in pieces."""

    def __init__(self, cube: np.ndarray, axis: int) -> None:
        self._cube, self.dtype = np.moveaxis(cube, axis, -1)[None], cube.dtype
        self.shape = prod(self._cube.shape[:-1]), self._cube.shape[-1]

    def _index(self, rows: Any) -> tuple[np.ndarray, ...]:
        rows = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        return np.unravel_index(rows, self._cube.shape[:-1])

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._cube[self._index(rows)]

    def __setitem__(self, rows: Any, values: np.ndarray) -> None:
        self._cube[self._index(rows)] = values


@dataclass(frozen=True, eq=False)
class PandasFrame(Layout):
    """A frame of this `kind` with series as its rows, or as columns if `is_flipped`."""

    kind: type
    series: Any
    points: Any
    is_flipped: bool

    def per_series(self, values: Any) -> Any:
        return self.kind({None: values}, index=self.series)[None]

    def per_point(self, values: Any, x_new: Data = None) -> Any:
        if isinstance(values, list):
            return values
        if values.ndim > 2:
            return values.swapaxes(0, 1) if self.is_flipped else values
        points = (
            self.points if x_new is None else x_new if np.ndim(x_new) == 1 else None
        )
        frame = self.kind(values, index=self.series, columns=points, copy=False)
        return frame.T if self.is_flipped else frame

    def locate(self, key: Any) -> Any:
        return self.series.get_loc(key) if key in self.series else key


@dataclass(frozen=True, eq=False)
class PandasSeries(Cube):
    """One series of this `kind`."""

    kind: type
    points: Any
    name: Any

    def per_point(self, values: Any, x_new: Data = None) -> Any:
        if (values := super().per_point(values)).ndim > 1:
            return values
        points = self.points if x_new is None else x_new if np.ndim(x_new) else None
        return self.kind(values, index=points, name=self.name)


@dataclass(frozen=True, eq=False)
class PolarsFrame(Cube):
    """A frame of this `kind`, which has no labels for its rows."""

    kind: type
    columns: list[str]

    def per_point(self, values: Any, x_new: Data = None) -> Any:
        values = super().per_point(values)
        return (
            self.kind(values, schema=self.columns, orient="row")
            if x_new is None
            else values
        )


@dataclass(frozen=True, eq=False)
class Labelled(Layout):
    """The labels of an xarray `DataArray`, put on the arrays of an `inner` layout."""

    inner: Layout
    like: Any
    dimension: Any

    @property
    def _grid(self) -> Any:
        coords = self.like.coords
        along = [name for name in coords if self.dimension in coords[name].dims]
        return self.like.drop_vars(along).isel({self.dimension: 0})

    def per_series(self, values: Any) -> Any:
        grid = self._grid
        return type(grid)(self.inner.per_series(values), grid.coords, grid.dims)

    def per_point(self, values: Any, x_new: Data = None) -> Any:
        like, values = self.like, self.inner.per_point(values, x_new)
        coords, dims = like.coords, like.dims
        if x_new is not None:
            coords = dict(self._grid.coords)
            if np.ndim(x_new) < 2:
                # A pandas index keeps its zone, but must not keep its name.
                is_index = hasattr(x_new, "is_unique")
                coords[self.dimension] = (
                    self.dimension,
                    x_new if is_index else np.atleast_1d(x_new),
                )
        if values.ndim > like.ndim:
            coords, dims = {**coords, "limit": ["lower", "upper"]}, (*dims, "limit")
        attributes = like.attrs if values.dtype != bool else None
        return type(like)(values, coords, dims, like.name, attributes)

    def locate(self, key: Any) -> Any:
        if isinstance(key, dict):
            grid = self._grid
            index = grid.copy(data=np.arange(grid.size).reshape(grid.shape)).sel(key)
            key = np.unravel_index(index.values, grid.shape)
        return self.inner.locate(key)
