"""How the noise of a least-squares fit's influential rows compares with the others'.

A curve can follow the few rows of a sparse tail, so that their noise passes for signal
and their own residuals hide it. Where such rows are quiet instead, a pooled variance
would smooth their signal away.
"""

from typing import Any

import numpy as np

from skwic._typing import FloatArray
from skwic.solvers.least_squares import paired
from skwic.splines.risk.problem import SmoothingProblem

# Places on the range of penalties, which is the same for all series of a design.
_MODERATE, _FLEXIBLE = np.array([[0.0], [-0.4]])
# The relative spread of the leverage's trend up to which a design counts as even.
_EVEN = 0.08


def excess_noise(problem: SmoothingProblem) -> Any:
    """Return the noise variance where leverage is high, over its mean.

    Each piece of evidence counts by what it shows beyond its standard error. In an even
    design, whose leverage has no trend along the unpenalized directions, it is 1.
    """
    free = problem.unpenalized * ~problem.is_penalized
    if np.count_nonzero(free, axis=-1).max() < 2:
        return 1.0
    weight, n = problem.weight[..., None, :], problem.n_samples
    gain = problem.spectrum.gain(problem.alpha_at(_MODERATE))
    leverage = problem.leverage(gain)
    trend = problem.correlate(weight * leverage) * n / paired(weight, leverage)
    unevenness = np.sqrt((paired(trend, free * trend) - 1).clip(0.0))
    if unevenness.max() <= _EVEN:
        return 1.0
    size = _residual_size(problem, gain)
    # The residuals' mean size, extended along that trend to where the leverage is.
    ratio = paired(problem.correlate(weight * size), free * trend)
    ratio /= paired(weight, size) / n + np.sqrt(problem.floor)
    # A cube, since the square of a mean size understates a variance that varies.
    by_trend = (ratio - unevenness / np.sqrt(4 * n)).clip(1.0) ** 3
    excess = np.maximum(by_trend, _by_leave_out(problem, size, leverage))
    excess *= _quietness(problem)
    return 1 + (excess - 1) * (unevenness / _EVEN - 1).clip(0.0, 1.0)


def _by_leave_out(
    problem: SmoothingProblem, size: FloatArray, leverage: FloatArray
) -> Any:
    """Return the mean of the relative squares, weighted by the rows' influence."""
    # A row far from all others shows nothing of its noise, and spoils no other's fit.
    influence = leverage / _support(leverage) * (10 - 10 * leverage).clip(0, 1) ** 4
    influence /= influence.sum(axis=-1, keepdims=True) + 1e-300
    square = _relative_square(problem, size, leverage)
    return paired(influence, square) - np.sqrt(2 * paired(influence, influence))


def _quietness(problem: SmoothingProblem) -> FloatArray:
    """Return a factor below 1 where a flexible fit's squares fall as leverage rises."""
    gain, n = problem.spectrum.gain(problem.alpha_at(_FLEXIBLE)), problem.n_samples
    leverage = problem.leverage(gain)
    square = _relative_square(problem, _residual_size(problem, gain), leverage)
    contrast = leverage / paired(gain, problem.data) - (leverage > 0) / n
    variance = paired(contrast, contrast) * np.abs(paired(square, square) / n - 1)
    # A cube again, since what the fit still misses dilutes the contrast.
    return (1 + paired(contrast, square) + np.sqrt(variance)).clip(0.3, 1.0) ** 3


def _residual_size(problem: SmoothingProblem, gain: FloatArray) -> FloatArray:
    residual = problem.residual(gain * problem.moment)
    return np.sqrt(problem.weight[..., None, :]) * np.abs(residual)


def _relative_square(
    problem: SmoothingProblem, size: FloatArray, leverage: FloatArray
) -> FloatArray:
    """Return the squares of the studentized residuals, scaled to mean 1."""
    square = size**2 / _support(leverage)
    mean = square.sum(axis=-1, keepdims=True) / problem.n_samples
    return square / (mean + problem.floor)


def _support(leverage: FloatArray) -> FloatArray:
    return (1 - leverage).clip(0.02)
