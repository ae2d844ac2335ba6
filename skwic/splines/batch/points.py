"""A chunk as plain numbers, in which a gap is a point of zero weight."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skwic._dates import on_wall_clock
from skwic._typing import BoolArray, FloatArray, IntArray, WeightCallable
from skwic.fit.row_weight import BoundFunction, RowWeight, bind_weight
from skwic.splines.batch.settings import Settings
from skwic.splines.batch.sources import Chunk
from skwic.splines.scale import elapsed


@dataclass(eq=False)
class Points:
    """The points of m series. An array of shape (n,) is shared by all.

    Attributes
    ----------
    coordinates : ndarray of shape (n,) or (m, n)
        x as it was given, with another x where that was missing.
    origin : ndarray of shape (1,) or (m, 1)
        One of each series' x, on the clock that a period follows.
    x : ndarray of shape (n,) or (m, n)
        The distances from it.
    y : ndarray of shape (m, n)
        The values, with 1 where the weight is zero, which suits every family.
    fixed, weight : ndarray of shape (n,) or (m, n)
        The weights before and after the weight functions; shared only if x is.
    """

    coordinates: np.ndarray
    origin: np.ndarray
    x: FloatArray
    y: FloatArray
    fixed: FloatArray
    weight: FloatArray

    @classmethod
    def of(cls, chunk: Chunk, settings: Settings) -> Self:
        """Evaluate a chunk's distances and weights."""
        coordinates, y, is_known = chunk.x, chunk.y, np.isfinite(chunk.x)
        origin = coordinates[..., :1]
        if not is_known.all():
            origin = np.take_along_axis(
                coordinates, is_known.argmax(-1, keepdims=True), -1
            )
            origin = np.where(np.isfinite(origin), origin, np.zeros_like(origin))
            coordinates = np.where(is_known, coordinates, origin)
        is_missing = np.isnan(y)
        observed = is_known & ~is_missing if is_missing.any() else is_known
        given = 1.0 if chunk.weight is None else chunk.weight
        weight = fixed = _check_weight(np.where(observed, given, 0.0), "sample_weight")
        for function in settings.functions.values():
            weight = weight * _evaluate(function, coordinates, y, weight > 0)
        if not weight.all():
            y = np.where(weight > 0, y, 1.0)
        zone = settings.clock(coordinates)
        origin = on_wall_clock(origin.copy(), zone)
        x = elapsed(on_wall_clock(coordinates, zone), origin)
        return cls(coordinates, origin, x, y, fixed, weight)

    @cached_property
    def energy(self) -> FloatArray:
        """Each series' sum of squares, which may overflow."""
        with np.errstate(over="ignore"):
            return np.vecdot(self.y, self.y)

    @property
    def checksum(self) -> float:
        """A number that changes with y."""
        return float(np.log1p(self.energy.clip(max=1e300)).sum())

    def row_weights(
        self, members: IntArray, functions: Mapping[str, WeightCallable]
    ) -> np.ndarray:
        """Return these series' weights, with the functions that they came from."""
        arrays = np.broadcast_arrays(self.coordinates, self.y, self.fixed, self.weight)
        return np.array(
            [
                RowWeight(
                    weight,
                    fixed,
                    tuple(BoundFunction(f, x[:, None], y) for f in functions.values()),
                )
                for x, y, fixed, weight in zip(
                    *(a[members] for a in arrays), strict=True
                )
            ]
        )


def check_on_sample(chunk: Chunk, functions: Mapping[str, WeightCallable]) -> None:
    """Try the weight functions on one chunk, for their errors and warnings."""
    if functions and (usable := np.isfinite(chunk.y) & np.isfinite(chunk.x)).any():
        X, y = np.broadcast_to(chunk.x, usable.shape)[usable, None], chunk.y[usable]
        for name, function in functions.items():
            bind_weight(function, X, y, name)


def _evaluate(
    function: WeightCallable, x: np.ndarray, y: FloatArray, wanted: BoolArray
) -> FloatArray:
    """Call a weight function once for all series, as each point's weight is its own."""
    if x.ndim == 1 and getattr(function, "breaks", None) == ():
        return _check_weight(
            np.asarray(function(x[:, None], None), float), repr(function)
        )
    weight, usable = np.ones(y.shape), wanted & np.isfinite(y)
    if usable.any():
        weight[usable] = function(np.broadcast_to(x, y.shape)[usable, None], y[usable])
    return _check_weight(weight, repr(function))


def _check_weight(weight: FloatArray, name: str) -> FloatArray:
    if not (weight.min(initial=0) >= 0 and weight.max(initial=0) < np.inf):
        raise ValueError(
            f"{name} gives an observed point a negative, infinite or NaN weight. Use a "
            "weight of 0 to leave a point out."
        )
    return weight
