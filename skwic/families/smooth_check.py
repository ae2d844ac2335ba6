"""The check loss of a quantile with its corner rounded, so that Newton can fit it."""

from copy import copy
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from skwic._typing import FloatArray
from skwic.families.base import Family, Terms
from skwic.families.links import IDENTITY
from skwic.fit.correction import softplus

# The least curvature, over the slope per distance. It lets Newton start far away.
_LEAST_CURVATURE = 0.05


class SmoothCheck(Family):
    """``s² (h softplus(z / h) - (1 - τ) z)`` with ``z = (y - η) / scale - shift``.

    Dividing by each row's scale lets quiet rows count for more, and s, their typical
    scale, gives the loss the units of a squared error. Rounding would move the minimum
    outwards, so `shift` puts it back on the quantile of the `errors`.

    Parameters
    ----------
    y, scale, weight : ndarray of shape (n,)
    quantile, width : float
        τ and h.
    errors : ndarray of shape (n,)
        A first estimate of ``(y - η) / scale``, whose weighted quantile is zero.
    """

    link, has_dispersion, is_stackable = IDENTITY, True, False

    def __init__(
        self,
        y: FloatArray,
        scale: FloatArray,
        weight: FloatArray,
        quantile: float,
        width: float,
        errors: FloatArray,
    ) -> None:
        self.y, self.quantile, self._width, self._scale = y, quantile, width, scale
        share = weight / weight.sum()
        self._unit = 1 / (share @ scale**-2.0)
        self._shift = _balance(errors / width, share, quantile) * width
        above = expit((errors - self._shift) / width)
        self._density = share @ (above * (1 - above)) / width + 1e-12
        self._temperature = (
            self._unit * (share @ (above - 1 + quantile) ** 2 + 1e-12) / self._density
        )

    def narrowed(self, factor: float) -> "SmoothCheck":
        """Return it with a corner that is this many times narrower."""
        narrow = copy(self)
        narrow._width, narrow._shift = self._width / factor, self._shift / factor
        return narrow

    def terms(self, predictor: FloatArray) -> Terms:
        z = ((self.y - predictor) / self._scale - self._shift) / self._width
        value = self._unit * self._width * (softplus(z) - (1 - self.quantile) * z)
        above = expit(z)
        least = (
            _LEAST_CURVATURE * min(self.quantile, 1 - self.quantile) / (1 + np.abs(z))
        )
        bend = np.maximum(above * (1 - above), least) / self._width
        slope = self._unit / self._scale
        return Terms(
            value, slope * (1 - self.quantile - above), slope / self._scale * bend
        )

    def information(self, terms: Terms) -> FloatArray:
        return self._unit * self._density / self._scale**2

    def dispersion(self, mean_value: Any) -> Any:
        """Return the gradient's variance over the curvature, as in a likelihood."""
        return self._temperature + 0 * mean_value

    def resolution(self, weight: FloatArray) -> Any:
        return 1e-14 * self._unit


def _balance(values: FloatArray, share: FloatArray, quantile: float) -> float:
    """Return the c at which ``expit(values - c)`` has the mean ``1 - quantile``."""
    reach = np.abs(values).max() + 40
    return brentq(
        lambda c: share @ expit(values - c) - 1 + quantile, -reach, reach, xtol=1e-9
    )
