"""Quantiles of fixed probabilities under the normal law and any Student law."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from skwic._typing import FloatArray

# log(t/z) is smooth in the normal quantile z. Up to _REACH, a series of this degree
# gives it to about 1e-11 for two or more degrees of freedom.
_REACH, _DEGREE = 5.0, 27
_NODES = chebyshev.chebpts1(_DEGREE + 1)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_NODE_QUANTILES = (_NODES + 1) * _REACH / 2
# Up to this many probabilities, the polynomials' values are worth their memory.
_MAX_TABULATED = 100_000


class Quantiles:
    """Quantiles of the probabilities `unit`, whose complements are also given."""

    def __init__(self, unit: FloatArray, complement: FloatArray) -> None:
        self._tail = np.minimum(unit, complement)
        self.normal = np.copysign(special.ndtri(self._tail), unit - complement)

    def student(self, df: Any) -> FloatArray:
        """Return the quantiles for one `df`, or for one per column."""
        if np.ndim(df):
            return np.copysign(_upper_quantile(self._tail, df), self.normal)
        return self._interpolate(df)

    @cached_property
    def _position(self) -> FloatArray:
        return np.minimum(np.abs(self.normal) * (2 / _REACH) - 1, 1.0)

    @cached_property
    def _polynomials(self) -> FloatArray:
        return chebyshev.chebvander(self._position.ravel(), _DEGREE)

    def _interpolate(self, df: float) -> FloatArray:
        """Invert the distribution function at a few nodes instead of at every point."""
        at_nodes = _upper_quantile(special.ndtr(-_NODE_QUANTILES), df)
        series = _TO_SERIES @ np.log(at_nodes / _NODE_QUANTILES)
        if self.normal.size <= _MAX_TABULATED:
            log_ratio = (self._polynomials @ series).reshape(self.normal.shape)
        else:
            log_ratio = chebyshev.chebval(self._position, series)
        quantile = self.normal * np.exp(log_ratio)
        if (far := self._position == 1).any():
            exact = _upper_quantile(self._tail[far], df)
            quantile[far] = np.copysign(exact, self.normal[far])
        return quantile


def _upper_quantile(tail: FloatArray, df: Any) -> FloatArray:
    """Return t ≥ 0 with P(T > t) = `tail`.

    `special.stdtrit` is slower, and in older SciPy too rough to take differences of.
    """
    is_far = tail < 0.25
    share = special.betaincinv(
        np.where(is_far, df / 2, 0.5),
        np.where(is_far, 0.5, df / 2),
        np.where(is_far, 2 * tail, 1 - 2 * tail),
    )
    return np.sqrt(
        df * np.where(is_far, 1 - share, share) / np.where(is_far, share, 1 - share)
    )
