"""The published trace for quantile fits, with its kernel estimate of the density."""

from math import pi, sqrt

import numpy as np

from skwic._typing import FloatArray
from skwic.fit.focus import Focus
from skwic.quantile.loss import weighted_quantile
from skwic.quantile.vertex import Vertex

# The pilot estimate is binned, with this many cells to a bandwidth, out to 5 of them.
_CELLS = 16
_PILOT_KERNEL = np.exp(-0.5 * (np.arange(-5 * _CELLS, 5 * _CELLS + 1) / _CELLS) ** 2)


def published_trace(vertex: Vertex, focus: Focus) -> float:
    """Return tr R⁻¹K, with R = f Σ v xx′ and K = Σ v w ψ² xx′.

    f is the density of the residuals at zero, under the fit weights v. With groups,
    K is built from each group's total of ψx.
    """
    weight = vertex.weight
    gain = focus.weight[vertex.rows]
    if focus.groups is None:
        trace = (gain * weight * vertex.influence) @ vertex.squared_dual
    else:
        groups = focus.groups[vertex.rows]
        trace = (gain * vertex.dual) @ vertex.group_response(
            weight * vertex.dual, groups
        )
    return float(trace) / density_at_zero(vertex.residual[vertex.rows], weight)


def density_at_zero(values: FloatArray, weight: FloatArray) -> float:
    """Estimate a density by Silverman's adaptive kernel, in O(n log n).

    Each value gets a bandwidth in inverse proportion to the root of a pilot estimate.
    """
    order = np.argsort(values)
    values, share = values[order], weight[order] / weight.sum()
    if values[0] == values[-1]:
        return np.inf
    bandwidth = _bandwidth(values, share)
    with np.errstate(over="ignore"):
        values = values / bandwidth
        log_pilot = np.log(_pilot(values, share))
        sharpness = np.exp((log_pilot - share @ log_pilot) / 2)
        kernel = sharpness * np.exp(-0.5 * (values * sharpness) ** 2)
    return max(float(share @ kernel), 1e-300) / (bandwidth * sqrt(2 * pi))


def _bandwidth(ordered: FloatArray, share: FloatArray) -> float:
    """Apply Silverman's rule of thumb, with the effective sample size."""
    extent = ordered[-1] - ordered[0]
    deviation = extent * sqrt(share @ ((ordered - share @ ordered) / extent) ** 2)
    lower = weighted_quantile(ordered, share, 0.25)
    upper = -weighted_quantile(-ordered, share, 0.25)
    spread = min(deviation, float(upper - lower) / 1.34) or deviation
    return 0.9 * spread * (share @ share) ** 0.2


def _pilot(ordered: FloatArray, share: FloatArray) -> FloatArray:
    """Return the fixed-bandwidth estimate at each value, up to a constant factor."""
    # Gaps wider than the kernel are closed up, so outliers do not lengthen the grid.
    gaps = np.minimum(np.diff(np.rint(ordered * _CELLS)), 5 * _CELLS + 1)
    cell = np.concatenate([[0], np.cumsum(gaps)]).astype(np.intp)
    return np.convolve(np.bincount(cell, share), _PILOT_KERNEL)[cell + 5 * _CELLS]
