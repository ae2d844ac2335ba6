"""The curves of a whole batch, with its series as rows."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from skwic._typing import Data, FloatArray
from skwic.splines.batch.curves import Curves
from skwic.splines.batch.filling import fill
from skwic.splines.batch.intervals import limits
from skwic.splines.batch.points import Points
from skwic.splines.batch.settings import Settings
from skwic.splines.batch.sources import (
    Chunk,
    ListSource,
    TableSource,
    is_list_of_series,
    pad,
)
from skwic.splines.scale import as_coordinates


@dataclass(eq=False)
class Fits:
    """What a result computes on demand. The data are read from `source` again."""

    source: TableSource | ListSource
    settings: Settings
    chunks: list[Curves]

    def _points(self, curves: Curves) -> tuple[Chunk, Points]:
        chunk = self.source.read(curves.rows)
        points = Points.of(chunk, self.settings)
        if not np.isclose(points.checksum, curves.checksum, 1e-12, 0):
            raise ValueError(
                "Y has changed since it was smoothed, and this needs its values. Keep "
                "Y as it was, and give `out` an array of its own."
            )
        return chunk, points

    def filled(self) -> Any:
        """Return the series with their gaps filled."""
        filled = self.source.allocate()
        for curves in self.chunks:
            chunk, points = self._points(curves)
            values = np.where(np.isfinite(chunk.x), fill(curves, points), chunk.y)
            self.source.store(filled, curves.rows, values)
        return filled

    def outliers(self) -> Any:
        """Return whether each point was left out as an outlier."""
        marks = self.source.allocate(bool)
        for curves in self.chunks:
            self.source.store(
                marks, curves.rows, curves.factor(self.source.width(curves.rows)) == 0
            )
        return marks

    def predict(self, x_new: Data, derivative: int, seasons: bool) -> Any:
        """Return `Curves.predict` for all series, with their `seasons` or without."""

        def evaluate(curves: Curves, x: np.ndarray) -> FloatArray:
            return (curves if seasons else curves.trends()).predict(x, derivative)

        return self._at(x_new, (), evaluate)

    def predict_interval(self, x_new: Data, level: float) -> Any:
        """Return the confidence limits of all series."""
        is_chosen = self.settings.smoother.alphas is None

        def evaluate(curves: Curves, x: np.ndarray) -> FloatArray:
            return limits(curves, self._points(curves)[1], x, level, is_chosen)

        return self._at(x_new, (2,), evaluate)

    def one(self, position: int) -> tuple[Chunk, Settings]:
        """Return one series, and how it was smoothed."""
        n_series = self.source.n_series
        if not (isinstance(position, Integral) and -n_series <= position < n_series):
            raise ValueError(f"There is no series {position!r} among these {n_series}.")
        position %= n_series
        return self.source.read(np.array([position])), self.settings

    def _at(self, x_new: Data, extra: tuple[int, ...], evaluate: Any) -> Any:
        if is_list_of_series(x_new):
            series = [as_coordinates(points, "x_new") for points in x_new]
            rows = self._at(pad(series), extra, evaluate)
            return [row[: len(x)] for row, x in zip(rows, series, strict=True)]
        x, n_series = (
            np.atleast_1d(as_coordinates(x_new, "x_new")),
            self.source.n_series,
        )
        if x.shape[:-1] not in [(), (n_series,)]:
            raise ValueError(
                f"x_new has shape {x.shape}. Give one vector of points for all "
                f"{n_series} series, or one for each."
            )
        values = np.empty((n_series, x.shape[-1], *extra))
        for curves in self.chunks:
            values[curves.rows] = evaluate(curves, x if x.ndim == 1 else x[curves.rows])
        return values
