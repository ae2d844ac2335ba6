"""A batch on a Dask array: one result for each block, computed when it is needed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skwic._typing import Data
from skwic.splines.scale import as_coordinates


def is_lazy(array: Any) -> bool:
    """Return whether this is a Dask array."""
    return hasattr(array, "map_blocks") and hasattr(array, "rechunk")


@dataclass(eq=False)
class LazyFits:
    """The counterpart of `Fits` for a Dask array. Its arrays keep the user's axes.

    Attributes
    ----------
    smooth : callable
        Takes blocks of `arrays` and returns their result.
    arrays : list
        x, Y and the weights, in blocks of whole series where they are shaped like Y.
    """

    smooth: Callable[..., Any]
    arrays: list[Any]
    axis: int

    @classmethod
    def of(
        cls, smooth: Callable[..., Any], x: Data, Y: Any, weight: Any, axis: int
    ) -> "LazyFits":
        """Cut the arrays alike."""
        # Joined blocks would be too large, unless Dask cuts the other axes anew.
        if Y.numblocks[axis] > 1:
            Y = Y.rechunk(dict.fromkeys(range(Y.ndim), "auto") | {axis: -1})
        x, weight = (
            _cut_like(Y, a) if np.ndim(a) == Y.ndim > 1 else a for a in (x, weight)
        )
        return cls(smooth, [x, Y, weight], axis)

    def __post_init__(self) -> None:
        Y, given = self.arrays[1], [None if self._is_cut(a) else a for a in self.arrays]
        cut = [a for a in self.arrays if self._is_cut(a)]
        places = [k for k, a in enumerate(self.arrays) if self._is_cut(a)]
        task = partial(_boxed, self.smooth, given, places)
        meta = np.empty((0,) * Y.ndim, object)
        self._results = cut[0].map_blocks(
            task, *cut[1:], chunks=(1,) * Y.ndim, meta=meta
        )

    def _is_cut(self, array: Any) -> bool:
        return is_lazy(array) and array.shape == self.arrays[1].shape

    def column(self, name: str, dtype: Any) -> Any:
        """Return an attribute that has one value for each series."""
        return self._map(name, None, dtype, 1).squeeze(self.axis)

    def at_points(self, name: str, dtype: Any = float) -> Any:
        """Return an attribute that is shaped like Y."""
        return self._map(name, None, dtype, self.arrays[1].shape[self.axis])

    def filled(self) -> Any:
        return self.at_points("filled")

    def outliers(self) -> Any:
        return self.at_points("outliers", bool)

    def predict(self, x_new: Data, derivative: int, seasons: bool) -> Any:
        x = _shared(x_new)
        return self._map(
            "predict" if seasons else "predict_trend", (x, derivative), float, len(x)
        )

    def predict_interval(self, x_new: Data, level: float) -> Any:
        x = _shared(x_new)
        return self._map("predict_interval", (x, level), float, len(x), 2)

    def one(self, key: Any) -> Any:
        """Return `Fits.one` for the series at these positions."""
        grid = np.delete(self.arrays[1].shape, self.axis)
        key = key if isinstance(key, tuple) else np.unravel_index(key, grid)
        index = [slice(int(k), int(k) + 1 or None) for k in key]
        index.insert(self.axis, slice(None))
        arrays = [
            np.asarray(a[tuple(index)]) if self._is_cut(a) else a for a in self.arrays
        ]
        return self.smooth(*arrays)._fits.one(0)

    def _map(
        self, name: str, arguments: Any, dtype: Any, length: int, *extra: int
    ) -> Any:
        chunks = list(self.arrays[1].chunks)
        chunks[self.axis] = (length,)
        return self._results.map_blocks(
            partial(_unboxed, name, arguments, self.axis),
            chunks=(*chunks, *((size,) for size in extra)),
            new_axis=len(chunks) if extra else None,
            meta=np.empty((0,) * (len(chunks) + len(extra)), dtype),
        )


def _cut_like(Y: Any, array: Any) -> Any:
    if is_lazy(array):
        return array.rechunk(Y.chunks)
    from dask.array import from_array

    return from_array(array, Y.chunks)


def _shared(x_new: Data) -> np.ndarray:
    if (x := np.atleast_1d(as_coordinates(x_new, "x_new"))).ndim > 1:
        raise ValueError("A Dask batch takes one vector of new points for all series.")
    return x


def _boxed(
    smooth: Any, given: list[Any], places: list[int], *blocks: Any
) -> np.ndarray:
    arguments = dict(enumerate(given)) | dict(zip(places, blocks, strict=True))
    box = np.empty((1,) * blocks[0].ndim, object)
    box.flat[0] = smooth(*arguments.values())
    return box


def _unboxed(name: str, arguments: Any, axis: int, box: np.ndarray) -> np.ndarray:
    values = getattr(box.item(), name)
    values = values if arguments is None else values(*arguments)
    return np.expand_dims(values, axis) if np.ndim(values) < box.ndim else values
