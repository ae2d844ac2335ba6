"""The density of a Poisson sum of gamma amounts: the Tweedie law of power 1 to 2.

It is the saddlepoint density times a factor that depends only on the power and on
``λ = y^(2 - p) / ((2 - p) φ)``, the number of amounts that y most likely holds. The
series for it is that of Dunn and Smyth (2005).
"""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import gammaln, logsumexp

from skwic._typing import FloatArray

# Below this range one amount explains y; above it the factor is 1.
_LOG_COUNTS = np.linspace(-14, 16, 751)
_TERMS = np.arange(-16, 17)


def log_factor(log_count: FloatArray, power: float, derivative: int = 0) -> FloatArray:
    """Return the logarithm of that factor, or its derivative in log λ."""
    spline, inside = _tabulate(power), log_count.clip(*_LOG_COUNTS[[0, -1]])
    if derivative:
        return spline(inside, 1)
    return spline(inside) + spline(_LOG_COUNTS[0], 1) * (log_count - inside).clip(max=0)


@lru_cache(maxsize=32)
def _tabulate(power: float) -> CubicSpline:
    shape, count = (2 - power) / (power - 1), np.exp(_LOG_COUNTS)[:, None]
    # The terms form a bell about λ. Every few of them sum to the same, times the step.
    step = np.ceil(np.sqrt(count / (1 + shape)) / 2)
    n = np.maximum(count.round(), 1 - _TERMS[0] * step) + step * _TERMS
    terms = n * (np.log(count) + shape * np.log(count * shape)) - count * (1 + shape)
    exact = logsumexp(terms - gammaln(n + 1) - gammaln(n * shape), axis=1, b=step)
    saddlepoint = (_LOG_COUNTS + np.log((2 - power) / (2 * np.pi))) / 2
    return CubicSpline(_LOG_COUNTS, exact - saddlepoint)
