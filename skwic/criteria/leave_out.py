"""Leave-out predictions from one fit, by one Newton step, and their loss."""

from collections.abc import Iterator

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.criteria.focus import CriterionValue, Focus
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit
from skwic.parts.expansion import Block, Dispersion, Expansion, Products

# A leverage of 1 means that nothing else predicts the row; keep its step finite.
LEAST_SUPPORT = 1e-12
# Entries of the whitened design that are held at a time.
_BLOCK_SIZE = 2**20
# The share of a unit's squared force that conjugate gradients may leave unbalanced.
_TOLERANCE, _MAX_ITER = 1e-16, 200


def require_expansion(fit: Fit) -> Expansion:
    """Return the fit's expansion, or say that it has none."""
    if fit.expansion is None:
        raise CriterionUnavailableError(
            f"{type(fit).__name__} has no likelihood over independent rows to expand"
        )
    return fit.expansion


def loo(fit: Fit, focus: Focus) -> CriterionValue:
    """Return twice the weighted loss of each row, or group, under a fit without it."""
    predictor = leave_out_predictor(fit, focus)
    if fit.vertex is not None:
        loss = fit.vertex.loss_at(predictor)
    elif (dispersion := require_expansion(fit).dispersion) is None:
        loss = require_expansion(fit).loss_at(predictor)
    else:
        deviance = dispersion.deviance_at(predictor)
        mean = _leave_out_mean(dispersion, deviance, fit.weight, focus.groups)
        loss = dispersion.loss(deviance, mean)
    return focus.summarize(fit, 2 * focus.total(loss), loss)


def leave_out_predictor(fit: Fit, focus: Focus, *, ranking: bool = False) -> FloatArray:
    """Return each row's predictor under the fit without that row, or its group.

    Leaving a row out also moves the mean predictor, away from the row's outcome. That
    harms no one row, but reverses the order of pooled rows under a strong penalty;
    `ranking` takes it out.
    """
    if fit.vertex is not None:
        return fit.vertex.leave_out(focus.groups)
    expansion = require_expansion(fit)
    shift = leave_out_shift(expansion, fit.weight, focus.groups)
    if ranking:
        shift = shift - _shift_of_mean(expansion, fit.weight, focus.groups, shift)
    return expansion.predictor + shift


def leave_out_shift(
    expansion: Expansion, weight: FloatArray, groups: IntArray | None
) -> FloatArray:
    """Return ``(I - Q V C)⁻¹ Q V g``, with Q, C and g taken over each row or group."""
    return expansion.amend(_newton_shift(expansion, weight, groups), weight, groups)


def _newton_shift(
    expansion: Expansion, weight: FloatArray, groups: IntArray | None
) -> FloatArray:
    if (products := expansion.products) is not None:
        shift = np.empty_like(expansion.predictor)
        for block in products.blocks(groups):
            rows = block.rows
            shift[rows] = _block_shift(
                products, block, weight[rows, None], expansion.gradient[rows]
            )
        return shift
    if groups is not None:
        return _group_shift(expansion, weight, groups)
    if expansion.predictor.ndim == 1:
        reach = weight * expansion.influence
        support = np.maximum(1 - reach * expansion.curvature, LEAST_SUPPORT)
        return reach * expansion.gradient / support
    reach = weight[:, None, None] * expansion.influence
    push = reach @ expansion.gradient[..., None]
    return _undo_leverage(reach @ expansion.curvature, push)[..., 0]


def _undo_leverage(leverage: FloatArray, push: FloatArray) -> FloatArray:
    identity = (1 + LEAST_SUPPORT) * np.eye(leverage.shape[-1])
    return np.linalg.solve(identity - leverage, push)


def _block_shift(
    products: Products, block: Block, weight: FloatArray, gradient: FloatArray
) -> FloatArray:
    """Return Qf with ``(I - V C Q) f = V g``, by conjugate gradients in each unit.

    The matrix is symmetric in the inner product that Q defines, and is near I unless
    the leverage is high, so a few steps are enough.
    """
    rows, shift = block.rows.ravel(), np.zeros_like(gradient)
    force = residual = weight * gradient
    move = block.reach(force)
    error = start = _unit_product(residual, move)
    for _ in range(_MAX_ITER):
        if not (is_open := error > _TOLERANCE * np.abs(start)).any():
            break
        bent = products.bend(rows, move.reshape(len(rows), -1)).reshape(move.shape)
        change = force - weight * bent
        support = np.maximum(_unit_product(change, move), LEAST_SUPPORT * error)
        length = np.divide(error, support, out=np.zeros_like(error), where=is_open)
        shift += length * move
        residual = residual - length * change
        reached, previous = block.reach(residual), error
        error = _unit_product(residual, reached)
        kept = np.divide(error, previous, out=np.zeros_like(error), where=is_open)
        force, move = residual + kept * force, reached + kept * move
    return shift


def _unit_product(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.einsum("gmk,gmk->g", left, right)[:, None, None]


def weighted_gradient(expansion: Expansion, weight: FloatArray) -> FloatArray:
    """Return the weighted gradients, shape (n, K); K may be 1."""
    return weight[:, None] * expansion.gradient.reshape(len(weight), -1)


def _weighted_terms(
    expansion: Expansion, weight: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the weighted gradients (n, K) and curvatures (n, K, K)."""
    gradient = weighted_gradient(expansion, weight)
    curvature = expansion.curvature.reshape(*gradient.shape, -1)
    return gradient, weight[:, None, None] * curvature


def equal_groups(groups: IntArray, row_size: int) -> Iterator[IntArray]:
    """Yield the rows (G, m) of groups of equal size, for `row_size` entries a row."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        members = order[sizes == size].reshape(-1, size)
        n_groups = max(1, _BLOCK_SIZE // (size * max(1, row_size)))
        for start in range(0, len(members), n_groups):
            yield members[start : start + n_groups]


def group_blocks(
    expansion: Expansion, groups: IntArray
) -> Iterator[tuple[IntArray, FloatArray]]:
    """Yield the rows (G, m) of some groups of equal size, and Z as (G, m, K, p)."""
    one_row = expansion.whitened(slice(1))
    for rows in equal_groups(groups, one_row.size):
        shape = (*rows.shape, expansion.predictor[0].size, one_row.shape[-1])
        yield rows, expansion.whitened(rows.ravel()).reshape(shape)


def _group_shift(
    expansion: Expansion, weight: FloatArray, groups: IntArray
) -> FloatArray:
    gradient, curvature = _weighted_terms(expansion, weight)
    shift = np.empty_like(gradient)
    for rows, whitened in group_blocks(expansion, groups):
        shape = (len(rows), gradient[rows[0]].size, whitened.shape[-1])
        root = whitened.reshape(shape)
        bent = np.einsum("gmkl,gmlp->gmkp", curvature[rows], whitened).reshape(shape)
        push = root.mT @ gradient[rows].reshape(len(rows), -1, 1)
        # The same step, solved among the group's rows or the coefficients.
        if shape[1] < shape[2]:
            step = _undo_leverage(root @ bent.mT, root @ push)
        else:
            step = root @ _undo_leverage(root.mT @ bent, push)
        shift[rows] = step.reshape(*rows.shape, -1)
    return shift.reshape(expansion.predictor.shape)


def _shift_of_mean(
    expansion: Expansion, weight: FloatArray, groups: IntArray | None, shift: FloatArray
) -> FloatArray:
    """Return how far each row's removal moves the weighted mean of all predictors."""
    if (products := expansion.products) is not None:
        force = weight[:, None] * (
            expansion.gradient + products.bend(slice(None), shift)
        )
        moved = products.mean_response(weight, force)
        return np.transpose([_group_total(column, groups) for column in moved.T])
    gradient, curvature = _weighted_terms(expansion, weight)
    force = gradient + np.einsum("ikl,il->ik", curvature, shift.reshape(gradient.shape))
    moved = np.empty_like(force)
    for k, unit in enumerate(np.eye(force.shape[1])):
        mean = np.outer(weight / weight.sum(), unit).reshape(shift.shape)
        response = expansion.response(mean).reshape(force.shape)
        moved[:, k] = _group_total(np.einsum("ik,ik->i", response, force), groups)
    return moved.reshape(shift.shape)


def _leave_out_mean(
    dispersion: Dispersion,
    deviance: FloatArray,
    weight: FloatArray,
    groups: IntArray | None,
) -> FloatArray:
    """Return the mean deviance of the other rows; exact for plain least squares."""
    removed = _group_total(
        weight * np.sqrt(np.abs(dispersion.deviance * deviance)), groups
    )
    remaining = weight.sum() - _group_total(weight, groups)
    total = dispersion.mean * weight.sum()
    return np.maximum(total - removed, 1e-3 * total) / np.maximum(remaining, 1e-300)


def _group_total(values: FloatArray, groups: IntArray | None) -> FloatArray:
    return values if groups is None else np.bincount(groups, values)[groups]
