"""The check loss under a weight on y, in a form that the true quantile still minimizes.

Weighting by the observed y rewards a fit for leaning towards the weighted region. The
mean of the weight between the fitted and the observed value does not: the loss is then
the check loss of G(y) - G(fit), where G is the integral of the weight, and an
increasing G maps quantiles to quantiles.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from skwic._typing import FloatArray
from skwic.fit.focus import Focus
from skwic.fit.row_weight import RowWeight, find_jumps
from skwic.quantile.loss import check_loss

_NODES, _MASSES = np.polynomial.legendre.leggauss(8)


class _Quantile(Protocol):
    quantile: float
    target: FloatArray


def weighted_losses(fit: _Quantile, focus: Focus, residual: FloatArray) -> FloatArray:
    """Return each row's weighted check loss, in the proper form if the focus asks."""
    if not focus.is_proper_in_y:
        return focus.weight * check_loss(focus.mask(residual), fit.quantile)
    weight = mean_weight(fit, focus, fit.target - residual, fit.target)
    return weight * check_loss(np.where(weight > 0, residual, 0), fit.quantile)


def mean_weight(
    fit: _Quantile, focus: Focus, start: FloatArray, end: FloatArray
) -> FloatArray:
    """Return each row's mean weight as its y goes from `start` to `end`.

    Outside the observed range of y, where a function may be undefined or negative,
    the weight stays at its last value.
    """
    weight = focus.proper
    assert weight is not None
    is_present = np.broadcast_to(weight.fixed, fit.target.shape) > 0
    least, most = fit.target[is_present].min(), fit.target[is_present].max()
    low = np.where(is_present, np.minimum(start, end), least)
    high = np.where(is_present, np.maximum(start, end), least)

    def share_below(value: float | FloatArray) -> FloatArray:
        share = np.asarray(low <= value, dtype=float)
        np.divide(np.clip(value, low, high) - low, high - low, share, where=high > low)
        return share

    if weight.breaks is not None:
        return weight.mean_under(share_below, lambda p: low + p * (high - low))
    return _integrate(weight, low, high, (least, most), share_below)


def _integrate(
    weight: RowWeight,
    low: FloatArray,
    high: FloatArray,
    limits: tuple[float, float],
    share_below: Callable[[float | FloatArray], FloatArray],
) -> FloatArray:
    """Apply Gauss's rule on both sides of the steepest point, which may be a jump."""
    start, end = np.clip(low, *limits), np.clip(high, *limits)
    at_start, at_end = weight.at(start), weight.at(end)
    middle, _ = find_jumps(weight.at, start, end)
    shares = [share_below(point) for point in (start, middle, end)]
    mean = shares[0] * at_start + (1 - shares[2]) * at_end
    for left, right, share in [
        (start, middle, shares[1] - shares[0]),
        (middle, end, shares[2] - shares[1]),
    ]:
        for node, mass in zip((_NODES + 1) / 2, _MASSES / 2, strict=True):
            mean += share * mass * weight.at(left + node * (right - left))
    return mean
