"""An axis on which a skewed column, or one with far values, is spread evenly."""

from typing import NamedTuple

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.dependence import Places

# A column keeps equal knots while the middle half of its values covers this much of
# its range. That of an even column covers a half.
_LEAST_COVER = 0.2
_LEAST_VALUES = 5
# The candidates' centres as quantiles, and their widths over that middle half's.
_CENTRES, _WIDTHS = np.linspace(0, 1, 9), 2.0 ** np.arange(-2, 4)
_LEVELS = (np.arange(24) + 0.5) / 24


class Warp(NamedTuple):
    """``arcsinh((x - centre) / width)``, scaled to map [0, 1] onto itself.

    It is linear near the centre, logarithmic far from it, and linear again outside.
    """

    centre: float
    width: float

    def _angle(self, unit: FloatArray | float) -> FloatArray:
        return np.arcsinh((unit - self.centre) / self.width)

    @property
    def length(self) -> FloatArray:
        """How far the arcsinh rises over [0, 1]."""
        return self._angle(1.0) - self._angle(0.0)

    def __call__(self, unit: FloatArray) -> FloatArray:
        """Return the warped points."""
        inside = unit.clip(0.0, 1.0)
        warped = (self._angle(inside) - self._angle(0.0)) / self.length
        if (outside := inside != unit).any():
            warped[outside] += (unit - inside)[outside] * self.slope(inside[outside])
        return warped

    def slope(self, unit: FloatArray, derivative: int = 1) -> FloatArray:
        """Return the first or the second derivative."""
        inside = unit.clip(0.0, 1.0)
        square = (inside - self.centre) ** 2 + self.width**2
        slope = 1 / (np.sqrt(square) * self.length)
        if derivative == 1:
            return slope
        return slope * (self.centre - inside) / square * (inside == unit)

    def inverse(self, warped: FloatArray) -> FloatArray:
        """Undo the arcsinh."""
        angle = self._angle(0.0) + warped * self.length
        return self.centre + self.width * np.sinh(angle)


def find_warp(values: FloatArray) -> Warp | None:
    """Return the warp under which these sorted, distinct values are likeliest even."""
    count = len(values)
    if count < _LEAST_VALUES:
        return None
    # The floor keeps the farthest knots within the precision of the nearest.
    cover = max(values[count - 1 - count // 4] - values[count // 4], 1e-12)
    if cover >= _LEAST_COVER:
        return None
    centres, sample = (
        values[(q * (count - 1)).round().astype(int)] for q in (_CENTRES, _LEVELS)
    )
    centres, widths = (a.ravel() for a in np.meshgrid(centres, cover * _WIDTHS))
    fit = np.log(Warp(centres, widths).slope(sample[:, None])).sum(axis=0)
    # Mirror images tie, and rounding must not choose between them.
    best = (fit > fit.max() - 1e-6).argmax()
    return Warp(float(centres[best]), float(widths[best]))


def may_need_warp(unit: FloatArray, present: BoolArray) -> BoolArray:
    """Return for which series (m, n) it is worth asking `find_warp`."""
    places = Places.of(unit, present)
    quarter, count = places.length[:, None] // 4, places.length[:, None]
    middle = present & (places.rank >= quarter) & (places.rank < count - quarter)
    low = unit.min(axis=-1, where=middle, initial=1.0)
    return unit.max(axis=-1, where=middle, initial=0.0) - low < _LEAST_COVER
