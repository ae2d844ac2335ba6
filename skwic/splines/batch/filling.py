"""The best estimate of a missing value: the curve, plus the noise that it shares."""

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.dependence import Places, SerialNoise
from skwic.splines.batch.curves import Curves
from skwic.splines.batch.points import Points

# Steps are compared at this many lags; squared correlations of this sum show a pattern.
_LAGS, _PATTERN = 6, 0.04


def fill(curves: Curves, points: Points) -> FloatArray:
    """Return the values (m, n) with their gaps filled."""
    is_seen = np.broadcast_to(points.weight > 0, points.y.shape)
    if is_seen.all():
        return points.y
    link, predictor = curves.family.link, curves.predictor(points.x)
    mean, is_kept = (
        link.mean(predictor),
        is_seen & (curves.factor(is_seen.shape[1]) > 0),
    )
    rows = np.flatnonzero(curves.has_curve & ~is_seen.all(axis=1))
    if len(rows):
        x, y = np.broadcast_to(points.x, is_seen.shape)[rows], points.y[rows]
        near, slope = (
            _Neighbours(x, is_kept[rows]),
            link.slope(predictor[rows]) + 1e-300,
        )
        guess = mean[rows]
        if (is_serial := ~SerialNoise(curves.noise[rows]).is_white).any():
            guess += is_serial[:, None] * slope * near.krige((y - guess) / slope)
        if not any(group.is_season for group in curves.groups):
            guess += near.walk_share(y) * (near.interpolate(y) - guess)
        mean[rows] = link.mean(link.predictor(guess))
    return np.where(is_seen, points.y, curves.blank(mean, points.x, curves.constant))


class _Neighbours:
    """The nearest kept places on both sides of each point; arrays are (2, m, n)."""

    def __init__(self, x: FloatArray, is_kept: BoolArray) -> None:
        self._places, length = (places := Places.of(x, is_kept)), places.length[:, None]
        place, series = self._mean(x), np.arange(len(x))[:, None]
        is_place = np.arange(place.shape[1]) < length
        step = np.where(is_place[:, 1:], np.diff(place), np.inf)
        usual = np.take_along_axis(np.sort(step), (length - 2).clip(0) // 2, -1)
        self._is_step = step < 1.5 * usual
        # Complex numbers sort by their real part first, so one search serves all.
        after = np.searchsorted((series + 1j * place)[is_place], series + 1j * x)
        sides = (
            after - (length.cumsum(axis=0) - length) - np.array([1, 0])[:, None, None]
        )
        self._index = series, sides.clip(0, length - 1)
        distance = np.abs(x - place[self._index]) / usual
        self._distance = np.where(sides == self._index[1], distance, 1e100)

    def _mean(self, values: FloatArray) -> FloatArray:
        return self._places.total(values) / self._places.count.clip(1)

    def interpolate(self, values: FloatArray) -> FloatArray:
        """Return the straight lines between the places."""
        left, right = self._mean(values)[self._index]
        return left + (right - left) * self._distance[0] / self._distance.sum(axis=0)

    def krige(self, residual: FloatArray) -> FloatArray:
        """Return the mean of AR(1) noise, given that at the places.

        Its correlation is that of the residuals, as the curve holds the slowest noise.
        """
        level = self._mean(residual)
        earlier, later = level[:, :-1] * self._is_step, level[:, 1:] * self._is_step
        square = (np.vecdot(earlier, earlier) + np.vecdot(later, later)) / 2 + 1e-300
        correlation = (np.vecdot(earlier, later) / square).clip(1e-9, 1 - 1e-9)
        (a, b), (left, right) = (
            correlation[:, None] ** self._distance,
            level[self._index],
        )
        return (a * (1 - b * b) * left + b * (1 - a * a) * right) / (
            1 - (a * b) ** 2 + 1e-300
        )

    def walk_share(self, values: FloatArray) -> FloatArray:
        """Return how far each series is a random walk, whose best fill is straight.

        Its steps are uncorrelated, which those of no curve plus noise are.
        """
        steps = np.diff(self._mean(values)) * self._is_step
        count = self._is_step.sum(axis=1, keepdims=True).clip(1)
        steps -= steps.sum(axis=1, keepdims=True) / count * self._is_step
        square = np.vecdot(steps, steps) + 1e-300
        lagged = [
            np.vecdot(steps[:, k:], steps[:, :-k]) / square for k in range(1, _LAGS + 1)
        ]
        pattern = np.sum(np.square(lagged), axis=0)[:, None] - _LAGS / count
        # A short series could hide any pattern.
        return np.exp(-pattern.clip(0) / _PATTERN) * (
            1 - _LAGS / _PATTERN / 4 / count
        ).clip(0)
