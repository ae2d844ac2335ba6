"""The two criteria of So and Ando (2013), as published."""

import numpy as np

from skwic._typing import FloatArray
from skwic.criteria.focus import CriterionValue, Focus
from skwic.criteria.leave_out import group_blocks, require_expansion, weighted_gradient
from skwic.criteria.sparsity import published_trace
from skwic.fit import Fit
from skwic.parts.expansion import Dispersion, Expansion


def ic(fit: Fit, focus: Focus) -> CriterionValue:
    """Return ``-2 Σ wᵢℓᵢ + 2 tr(R⁻¹K)``."""
    value = 2 * (focus.total(fit.loss) + trace(fit, focus))
    return focus.summarize(fit, value, fit.loss)


def ic_tilde(fit: Fit, focus: Focus) -> CriterionValue:
    """Return `ic` plus twice the total weight that the model expects."""
    expected = fit.expected_weight(focus.row_weight)
    value = 2 * (focus.total(fit.loss) + trace(fit, focus) + float(expected.sum()))
    return focus.summarize(fit, value, fit.loss)


def trace(fit: Fit, focus: Focus) -> float:
    """Return tr(R⁻¹K): the weighted loss that units gain from their own influence."""
    if fit.vertex is not None:
        return published_trace(fit, focus)
    expansion = require_expansion(fit)
    force = weighted_gradient(expansion, fit.weight)
    gain = weighted_gradient(expansion, focus.weight)
    # At the optimum the penalty balances the total force; each unit bears its share.
    pull = expansion.response(force.reshape(expansion.predictor.shape))
    pull = pull.reshape(force.shape)
    n_units = np.count_nonzero(_by_unit(fit.weight, focus))
    total = (
        _own_influence(expansion, gain, force, focus) - np.vdot(gain, pull) / n_units
    )
    if expansion.dispersion is not None:
        relief = np.einsum("ik,ik->i", force, pull)
        total += _dispersion_trace(expansion.dispersion, fit.weight, relief, focus)
    return float(total)


def _own_influence(
    expansion: Expansion, gain: FloatArray, force: FloatArray, focus: Focus
) -> float:
    if expansion.products is not None:
        blocks = expansion.products.blocks(focus.groups)
        return sum(float(np.vdot(gain[r], reach(force[r]))) for r, reach in blocks)
    if focus.groups is None:
        influence = expansion.influence.reshape(*force.shape, -1)
        return np.einsum("ik,ikl,il->", gain, influence, force)
    return sum(
        np.vdot(
            *(np.einsum("gmk,gmkp->gp", side[rows], root) for side in (gain, force))
        )
        for rows, root in group_blocks(expansion, focus.groups)
    )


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
