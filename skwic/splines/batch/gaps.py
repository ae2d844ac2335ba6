"""The stretches of x that are too long to fill."""

from typing import NamedTuple, Self

import numpy as np

from skwic._typing import BoolArray, FloatArray

_FAR = 1e300


class Gaps(NamedTuple):
    """Open intervals, each in one series, as ``series + 1j * x``.

    Complex numbers sort by their real part first, so one search serves all series.
    """

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def longer_than(cls, limit: float, x: FloatArray, present: BoolArray) -> Self:
        """Find the gaps between the `present` points (m, n), and at both ends of x."""
        low, high = x.min(axis=-1, keepdims=True), x.max(axis=-1, keepdims=True)
        edge = np.full((len(present), 1), _FAR)
        points = np.hstack([-edge, np.sort(np.where(present, x, _FAR)), edge])
        # A gap of just the limit must not turn on the rounding of x.
        series, before = np.nonzero(
            np.diff(points.clip(low, high)) > limit * (1 + 1e-9)
        )
        return cls(*(series + 1j * points[series, before + side] for side in (0, 1)))

    def cover(self, series: np.ndarray, x: FloatArray) -> BoolArray:
        """Return whether each point lies in a gap of its series."""
        key = series + 1j * x
        return np.searchsorted(self.starts, key) > np.searchsorted(
            self.ends, key, "right"
        )
