"""The default criterion of every penalty of a ridge grid, in one pass over the rows."""

from itertools import repeat

import numpy as np

from skwic._blocks import blocks
from skwic._typing import FloatArray
from skwic.fit.focus import CriterionValue, Focus
from skwic.fit.leave_out import LEAST_SUPPORT
from skwic.linear.correction import (
    LeaveOutSums,
    fading,
    scarcity_charge,
    shrinkage_charge,
    unevenness,
)
from skwic.linear.lone_rows import LONE_LEVERAGE
from skwic.linear.ridge import RidgeGrid
from skwic.linear.square_sums import SquareSums


def score_grid(grid: RidgeGrid, focus: Focus) -> list[CriterionValue] | None:
    """Return what `Fit.corrected` gives each fit, where no row is a lone one."""
    problem = grid.problem
    weight, y = problem.weight, problem.family.y - grid.offset
    floor, total = 2 * problem.resolution, focus.total_weight
    count, left_out = focus.row_count, focus.left_out
    errors = SquareSums(focus, len(grid.gain), focus.total(y * y) / total + floor)
    weights = np.column_stack([weight, focus.weight])
    squares, powers = np.zeros((2, len(grid.gain), 2))
    optimism, variance = np.zeros((2, len(grid.gain)))
    # Influences are relative to their bound, so that their squares cannot overflow.
    gain = grid.gain * (unit := weight.max())
    share, loosest = fading(focus.n_samples), grid.share.sum(axis=1).argmax()
    for rows in blocks(len(y), 2 * max(gain.shape), 256):
        block = grid.rows(rows).T
        residual = grid.rotated @ block
        residual -= y[rows]
        influence = gain @ np.square(block)
        if (influence[loosest] * left_out[rows]).max() > LONE_LEVERAGE * unit:
            return None
        if share:
            powers[:, 0] += influence @ count[rows]
            powers[:, 1] += np.square(influence) @ count[rows]
        shift = _shift(residual, influence, left_out[rows] / unit)
        squares += np.square(residual) @ weights[rows]
        if share:
            weighted = shift * focus.weight[rows]
            optimism += np.vecdot(weighted, residual)
            variance += np.vecdot(weighted, shift)
        errors.add(rows, np.add(residual, shift, out=residual))

    fitted = np.maximum(squares[:, 0] / problem.total_weight, floor)
    training = total * np.log(2 * np.pi * fitted) + squares[:, 1] / fitted
    scale = np.maximum(errors.mean_square, floor)
    edf, n_rows = grid.share.sum(axis=1), focus.n_fitted
    sums = LeaveOutSums(
        edf - 1,
        grid.penalty / scale / focus.fit_unit,
        optimism / scale / focus.unit / np.maximum(edf, 1e-9),
        variance / scale / focus.unit,
        unevenness(n_rows, *powers.T),
    )
    charge = 2 + scarcity_charge(n_rows, edf, np.vecdot(grid.share, grid.share))
    charge += share * shrinkage_charge(sums, False)
    value = total * (np.log(2 * np.pi * scale) + errors.mean_square / scale)
    value += charge * focus.unit
    columns = training, value, edf, errors.spreads(scale), repeat(None), errors.noise
    return list(map(focus.record, *columns))


def _shift(residual: FloatArray, influence: FloatArray, left: FloatArray) -> FloatArray:
    """Return ``r h / (1 - h)``, in the place of `influence`."""
    leverage = np.multiply(influence, left, out=influence)
    leverage /= np.maximum(1 - leverage, LEAST_SUPPORT)
    return np.multiply(leverage, residual, out=leverage)
