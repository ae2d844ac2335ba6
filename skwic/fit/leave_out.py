"""Leave-out predictions from one fit, by one Newton step, and their loss."""

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.fit.expansion import Expansion, Units

# A leverage of 1 means that nothing else predicts the row; keep its step finite.
LEAST_SUPPORT = 1e-12
# The share of a unit's squared force that conjugate gradients may leave unbalanced.
_TOLERANCE, _MAX_ITER = 1e-16, 200


def shift(
    expansion: Expansion,
    weight: FloatArray,
    groups: IntArray | None,
    refine: bool = False,
) -> FloatArray:
    """Return ``(I - Q V C)⁻¹ Q V g``, with Q, C and g taken over each row or group."""
    if groups is None and expansion.predictor.ndim == 1:
        reach = weight * expansion.influence
        support = np.maximum(1 - reach * expansion.curvature, LEAST_SUPPORT)
        step = reach * expansion.gradient / support
    else:
        step = force = weighted_gradient(expansion, weight)
        for units in expansion.units(groups):
            rows = units[0]
            step[rows] = _solve(expansion, units, weight[rows, None], force[rows])
    return expansion.amend(
        step.reshape(expansion.predictor.shape), weight, groups, refine
    )


def weighted_gradient(expansion: Expansion, weight: FloatArray) -> FloatArray:
    """Return the weighted gradients, shape (n, K); K may be 1."""
    return weight[:, None] * expansion.gradient.reshape(len(weight), -1)


def _solve(
    expansion: Expansion, units: Units, weight: FloatArray, force: FloatArray
) -> FloatArray:
    """Return Qf with ``(I - V C Q) f = force``, by conjugate gradients in each unit.

    The matrix is symmetric in the inner product that Q defines, and is near I unless
    the leverage is high, so a few steps are enough.
    """
    rows, reach = units[0].ravel(), units[1]
    shift, residual, move = np.zeros_like(force), force, reach(force)
    error = start = _unit_product(residual, move)
    for _ in range(_MAX_ITER):
        if not (is_open := error > _TOLERANCE * np.abs(start)).any():
            break
        bent = expansion.bend(rows, move.reshape(len(rows), -1)).reshape(move.shape)
        change = force - weight * bent
        support, least = _unit_product(change, move), LEAST_SUPPORT * error
        # A direction that the unit alone decides gets one long step, and is the last.
        goes_on, support = is_open & (support > least), np.maximum(support, least)
        length = np.divide(error, support, out=np.zeros_like(error), where=is_open)
        shift += length * move
        residual = residual - length * change
        reached, previous = reach(residual), error
        error = _unit_product(residual, reached) * goes_on
        kept = np.divide(error, previous, out=np.zeros_like(error), where=is_open)
        force, move = residual + kept * force, reached + kept * move
    return shift


def _unit_product(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.einsum("gmk,gmk->g", left, right)[:, None, None]


def shift_of_mean(
    expansion: Expansion, weight: FloatArray, groups: IntArray | None, shift: FloatArray
) -> FloatArray:
    """Return how far each row's removal moves the weighted mean of all predictors."""
    bent = expansion.bend(slice(None), shift.reshape(len(weight), -1))
    force = weighted_gradient(expansion, weight) + weight[:, None] * bent
    moved = np.empty_like(force)
    for k, unit in enumerate(np.eye(force.shape[1])):
        mean = np.outer(weight / weight.sum(), unit).reshape(shift.shape)
        response = expansion.response(mean).reshape(force.shape)
        moved[:, k] = _group_total(np.einsum("ik,ik->i", response, force), groups)
    return moved.reshape(shift.shape)


def loss(
    expansion: Expansion,
    predictor: FloatArray,
    weight: FloatArray,
    groups: IntArray | None,
) -> FloatArray:
    """Return the loss at leave-out predictors, under the other units' dispersion.

    That is exact for plain least squares.
    """
    if (dispersion := expansion.dispersion) is None:
        return expansion.loss_at(predictor)
    deviance, total = dispersion.deviance_at(predictor), dispersion.mean * weight.sum()
    removed = weight * np.sqrt(np.abs(dispersion.deviance * deviance))
    left = np.maximum(total - _group_total(removed, groups), 1e-3 * total)
    remaining = np.maximum(weight.sum() - _group_total(weight, groups), 1e-300)
    return dispersion.loss(deviance, left / remaining)


def _group_total(values: FloatArray, groups: IntArray | None) -> FloatArray:
    return values if groups is None else np.bincount(groups, values)[groups]
