"""A curve across long gaps, and past its ends.

A difference penalty carries the slope at an edge on for ever, so a wavy curve swings
far out. But such a curve also shows how soon its slopes die away: at the rate κ, where
κ² is its mean squared bend over its mean squared slope. So away from the data the curve
is a line plus a damped swing from each edge, which keeps the value and the slope there.
In a gap that is the mean of an oscillator that is driven by noise.
"""

from typing import NamedTuple, Self

import numpy as np

from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.splines.basis import BSplineBasis

_FAR = 1e9
# Swings about the line go as exp(κt times this).
_ROOT = complex(-0.6, 0.8)
# A gap of fewer knots, or of fewer lengths 1/κ, leaves no room for a swing.
_LEAST_WIDTH = 2.0


class Bridges(NamedTuple):
    """Open intervals on the unit scale, each in one series, in order.

    Attributes
    ----------
    series, start, stop, rate : ndarray of shape (g,)
        `rate` is κ.
    weights : ndarray of shape (g, 6)
        Those of `_shapes`.
    spread : ndarray of shape (g,)
        The curve's variance about its trend; NaN past the ends.
    """

    series: IntArray
    start: FloatArray
    stop: FloatArray
    rate: FloatArray
    weights: FloatArray
    spread: FloatArray

    @classmethod
    def of(
        cls,
        basis: BSplineBasis,
        coef: FloatArray,
        unit: FloatArray,
        present: BoolArray,
        swings: bool = True,
    ) -> Self | None:
        """Return those of curves (m, k) that were fitted to points (n,) or (m, n).

        Without `swings`, only the trend goes on, which keeps a curve monotonic.
        """
        has_ends = basis.extrapolation == "auto" and not basis.periodic
        if basis.n_cells < 2 or not basis.degree:
            return None
        position = unit % 1.0 if basis.periodic else unit
        is_seen = _seen_cells(basis, position, present)
        has_gaps = swings and not is_seen.all()
        if not (has_gaps or has_ends):
            return None
        curves = _Curves(
            basis, coef, np.broadcast_to(is_seen, (len(coef), basis.n_cells))
        )
        parts = [curves.ends(swings)] if has_ends else []
        if has_gaps:
            parts.append(curves.gaps(position, present))
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = np.lexsort((columns[1], columns[0]))
        return cls(*(column[order] for column in columns)) if len(order) else None

    def find(
        self, series: IntArray | int, unit: FloatArray
    ) -> tuple[BoolArray, "Bridges"]:
        """Return which points lie on a bridge of their series, and those bridges."""
        # Complex numbers sort by their real part first, so one search serves all.
        index = np.searchsorted(self.series + 1j * self.start, series + 1j * unit) - 1
        is_on = (
            (index >= 0) & (self.series[index] == series) & (unit < self.stop[index])
        )
        return is_on, Bridges(*(column[index[is_on]] for column in self))

    def amend(
        self,
        values: FloatArray,
        series: IntArray | int,
        unit: FloatArray,
        derivative: int = 0,
        span: FloatArray | float = 1.0,
    ) -> None:
        """Overwrite the curves' `values`, or derivatives, at points on a bridge.

        `span` is the length of the unit interval.
        """
        unit, span, _ = np.broadcast_arrays(unit, span, values)
        is_on, own = self.find(series, unit)
        shapes = _shapes(unit[is_on], own.start, own.stop, own.rate, derivative)
        values[is_on] = np.vecdot(shapes, own.weights) / span[is_on] ** derivative

    def anchor(self, unit: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Move one curve's points from gaps to the nearest edge; add this variance."""
        is_on, own = self.find(0, unit)
        unit, variance, x = unit.copy(), np.zeros(len(unit)), unit[is_on]
        edge = np.where(x - own.start < own.stop - x, own.start, own.stop)
        distance = own.rate * np.abs(x - edge)
        wave = np.exp(_ROOT * distance)
        memory = wave.real - _ROOT.real / _ROOT.imag * wave.imag
        unit[is_on] = np.where(np.isnan(own.spread), x, edge)
        variance[is_on] = np.nan_to_num(own.spread) * (1 - memory**2)
        return unit, variance


def _shapes(
    x: FloatArray,
    start: FloatArray,
    stop: FloatArray,
    rate: FloatArray,
    derivative: int,
) -> FloatArray:
    """Return 1, x, and a damped cosine and sine from each edge: shape (g, 6)."""
    one = np.ones_like(x)
    columns = [one * (derivative == 0), [x, one, 0 * one][min(derivative, 2)]]
    for edge, inward in (start, 1), (stop, -1):
        exponent = inward * rate * _ROOT
        wave = np.exp(exponent * (x - edge)) * exponent**derivative
        columns += [wave.real, wave.imag]
    return np.stack(columns, axis=-1)


def outline(basis: BSplineBasis, unit: FloatArray) -> FloatArray:
    """Return the few points that give the same bridges as all; none if without gaps."""
    place = unit % 1.0 if basis.periodic else unit
    if _seen_cells(basis, place, place >= 0).all():
        return np.empty(0)
    place = np.sort(place)
    is_new = np.diff((place * basis.n_cells).astype(np.intp)) > 0
    return place[np.append(True, is_new) | np.append(is_new, True)]


def _seen_cells(basis: BSplineBasis, unit: FloatArray, present: BoolArray) -> BoolArray:
    """Return whether each interval between knots holds a point."""
    cell = (unit.clip(0, 1) * basis.n_cells).astype(np.intp).clip(max=basis.n_cells - 1)
    is_seen = np.zeros((*unit.shape[:-1], basis.n_cells + 1), bool)
    np.put_along_axis(is_seen, np.where(present, cell, basis.n_cells), True, -1)
    return is_seen[..., :-1]


class _Curves:
    """Curves at the middles of their cells, and how they behave where they are seen."""

    def __init__(
        self, basis: BSplineBasis, coef: FloatArray, is_seen: BoolArray
    ) -> None:
        self._basis, self._coef, self._is_seen = basis, coef, is_seen
        self._middles = (np.arange(basis.n_cells) + 0.5) / basis.n_cells
        self._values, self._slopes = (
            basis.design(self._middles, order).predict(coef.T).T for order in (0, 1)
        )
        self._x = (
            self._middles if basis.warp is None else basis.warp.inverse(self._middles)
        )
        self._trend = self._slope_within(np.ones(basis.n_cells, bool))
        departures = self._slopes - self._trend[:, None] / basis.stretch(self._x)
        bends = np.diff(departures) * basis.n_cells
        swing = np.mean(departures**2, -1, where=is_seen)
        are_seen = is_seen[:, 1:] | is_seen[:, :-1]
        square = np.mean(bends**2, -1, where=are_seen) / (swing + 1e-300)
        self._rate = np.sqrt(square.clip(1, 1e12))
        self._spread = swing / self._rate**2

    def _slope_within(self, cells: BoolArray) -> FloatArray:
        """Return the slope in x of each curve's least-squares line in these cells."""
        # Unseen cells count a little, so that any two cells give a slope.
        weight = cells * (self._is_seen + 1e-9)
        x = self._x - (weight @ self._x / weight.sum(axis=-1))[:, None]
        rise = self._values - self._values[:, :1]
        return np.vecdot(weight * x, rise) / np.vecdot(weight * x, x)

    def _slope_beside_warp(self) -> FloatArray:
        """Return each curve's slope in x, given a line on the warped axis."""
        lines = np.column_stack([np.ones_like(self._x), self._middles, self._x])
        return np.linalg.lstsq(lines, self._values.T)[0][-1]

    def _at(self, series: IntArray, x: FloatArray) -> list[FloatArray]:
        """Return the value and the slope of each of `series` at its own point."""
        designs = [self._basis.design(x, order) for order in (0, 1)]
        return [
            np.vecdot(d.values, self._coef[series[:, None], d.columns[d.cell]])
            for d in designs
        ]

    def ends(self, swings: bool) -> tuple[np.ndarray, ...]:
        """Go on with the slope that the whole curve and its last quarter share."""
        edge, series = np.indices((2, len(self._coef))).reshape(2, -1)
        reach, outward = max(0.25, 2 / self._basis.n_cells), 2 * edge - 1
        recent = np.concatenate(
            [self._slope_within(np.abs(self._middles - k) < reach) for k in (0, 1)]
        )
        whole, rate = self._trend[series], self._rate[series]
        trend = recent.clip(np.minimum(whole, 0), np.maximum(whole, 0))
        if self._basis.warp is not None:
            # What a line on the warped axis explains is a logarithm, and levels off.
            straight = self._slope_beside_warp()[series]
            trend = trend.clip(np.minimum(straight, 0), np.maximum(straight, 0))
        trend /= self._basis.stretch(1.0 * edge)
        value, slope = self._at(series, 1.0 * edge)
        weights = np.zeros((len(series), 6))
        swing = swings * outward * (slope - trend) / (rate * _ROOT.imag)
        weights[np.arange(len(edge)), 5 - 2 * edge] = swing
        weights[:, 0], weights[:, 1] = value - trend * edge, trend
        start, stop = np.sort([edge, edge + outward * _FAR], axis=0)
        return series, start, stop, rate, weights, np.full(len(series), np.nan)

    def gaps(self, unit: FloatArray, present: BoolArray) -> tuple[np.ndarray, ...]:
        """Return to the line through the curve's mean levels on both sides.

        As far as the curve remembers its level, as a random walk does, the edges' own
        values stand for those.
        """
        rows = np.flatnonzero(~self._is_seen.all(axis=-1))
        if unit.ndim > 1:
            unit, present = unit[rows], present[rows]
        x = np.sort(np.where(present, unit, np.nan))
        if self._basis.periodic:
            x = np.fmin(np.insert(x, x.shape[-1], 1, axis=-1), 1)
        # Only spaces that hold a whole cell go on, so shared points stay one row.
        is_wide = np.diff(x) * self._basis.n_cells > _LEAST_WIDTH * (1 + 1e-9)
        which, before = np.nonzero(
            np.broadcast_to(is_wide, (len(rows), x.shape[-1] - 1))
        )
        x = np.broadcast_to(x, (len(rows), x.shape[-1]))
        series, start, stop = rows[which], x[which, before], x[which, before + 1]
        is_long = (stop - start) * self._rate[series] > _LEAST_WIDTH
        if self._basis.warp is not None:
            # A line in x is no line on this axis, so only a swing is bridged.
            is_long &= self._overshoots(series, start, stop)
        series, start, stop = series[is_long], start[is_long], stop[is_long]
        rate = self._rate[series]
        edges = [*self._at(series, start), *self._at(series, stop)]
        window = np.maximum(stop - start, 2 * np.pi / rate)
        memory = self._correlation(series, (stop - start) / 2).clip(0, 1)
        left, right = (
            memory * np.array([edge, value])
            + (1 - memory) * self._mean_near(series, edge, edge + reach, value)
            for edge, value, reach in [
                (start, edges[0], -window),
                (stop, edges[2], window),
            ]
        )
        slope = (right[1] - left[1]) / (right[0] - left[0])
        line = np.stack([left[1] - slope * left[0], slope], axis=-1)
        system = np.stack(
            [_shapes(x, start, stop, rate, d) for x in (start, stop) for d in (0, 1)], 1
        )
        rest = np.stack(edges, axis=-1)[..., None] - system[..., :2] @ line[..., None]
        weights = np.hstack([line, np.linalg.solve(system[..., 2:], rest)[..., 0]])
        return series, start, stop, rate, weights, self._spread[series]

    def _overshoots(
        self, series: IntArray, start: FloatArray, stop: FloatArray
    ) -> BoolArray:
        """Return whether a curve leaves the range of its values at a gap's edges."""
        (left, _), (right, _) = self._at(series, start), self._at(series, stop)
        values = self._values[series].T
        is_inside = (start < self._middles[:, None]) & (self._middles[:, None] < stop)
        return (is_inside & ((values - left) * (values - right) > 0)).any(axis=0)

    def _correlation(self, series: IntArray, lag: FloatArray) -> FloatArray:
        """Return that of each of `series` about its trend, at its own lag."""
        is_seen, size = self._is_seen[series], self._basis.n_cells
        swing = self._values[series] - self._trend[series, None] * self._x
        swing = (swing - swing.mean(axis=-1, keepdims=True, where=is_seen)) * is_seen
        later = np.arange(size) + np.ceil(lag * size).astype(int)[:, None]
        shifted = np.take_along_axis(swing, later.clip(max=size - 1), -1) * (
            later < size
        )
        return np.vecdot(swing, shifted) / (np.vecdot(shifted, shifted) + 1e-300)

    def _mean_near(
        self, series: IntArray, edge: FloatArray, far: FloatArray, value: FloatArray
    ) -> FloatArray:
        """Return the mean place and level of an edge and the seen cells up to `far`."""
        low, high = np.searchsorted(self._middles, np.sort([edge, far], axis=0))
        terms = np.stack(np.broadcast_arrays(1.0, self._middles, self._values))
        totals = np.pad((self._is_seen * terms).cumsum(-1), ((0, 0), (0, 0), (1, 0)))
        count, *sums = totals[:, series, high] - totals[:, series, low]
        return (np.array(sums) + np.array([edge, value])) / (count + 1)
