"""The trace tr(R⁻¹K) of So and Ando (2013), for a smooth likelihood."""

import numpy as np

from skwic._typing import FloatArray
from skwic.fit.expansion import Dispersion, Expansion
from skwic.fit.focus import Focus
from skwic.fit.leave_out import weighted_gradient


def trace(expansion: Expansion, weight: FloatArray, focus: Focus) -> float:
    """Return the trace for a fit with these weights."""
    force = weighted_gradient(expansion, weight)
    gain = weighted_gradient(expansion, focus.weight)
    # At the optimum the penalty balances the total force; each unit bears its share.
    pull = expansion.response(force.reshape(expansion.predictor.shape))
    pull = pull.reshape(force.shape)
    n_units = np.count_nonzero(_by_unit(weight, focus))
    units = expansion.units(focus.groups)
    total = sum(float(np.vdot(gain[r], reach(force[r]))) for r, reach in units)
    total -= float(np.vdot(gain, pull)) / n_units
    if expansion.dispersion is not None:
        relief = np.einsum("ik,ik->i", force, pull)
        total += _dispersion_trace(expansion.dispersion, weight, relief, focus)
    return float(total)


def _dispersion_trace(
    dispersion: Dispersion, weight: FloatArray, relief: FloatArray, focus: Focus
) -> float:
    """Return the dispersion's share, from its estimating equation ``Σ v (d - m) = 0``.

    A unit moves the mean deviance m directly, and through the penalized coefficients
    by `relief`.
    """
    mean, scale = dispersion.mean, dispersion.scale(dispersion.mean)
    if mean <= 0:
        return 0.0
    excess = dispersion.deviance - mean
    low, high = dispersion.scale(mean * np.array([1 - 1e-4, 1 + 1e-4]))
    precision_slope = (1 / low - 1 / high) / (2e-4 * mean)
    is_present = _by_unit(weight, focus) > 0
    moved = _by_unit(weight * excess - scale * relief, focus)
    moved[is_present] -= moved[is_present].mean()
    gain = _by_unit(focus.weight * excess, focus)
    return precision_slope * (gain @ moved) / weight.sum()


def _by_unit(values: FloatArray, focus: Focus) -> np.ndarray:
    return values if focus.groups is None else np.bincount(focus.groups, values)
