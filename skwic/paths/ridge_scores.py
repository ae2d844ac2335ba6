"""The default criterion of every penalty of a ridge grid, in one pass over the rows."""

from itertools import repeat

import numpy as np

from skwic._typing import FloatArray
from skwic.criteria.corrected.shrinkage import (
    LeaveOutSums,
    fading,
    fixed_charge,
    linear_charge,
    unevenness,
)
from skwic.criteria.focus import CriterionValue, Focus
from skwic.criteria.leave_out import LEAST_SUPPORT
from skwic.criteria.square_sums import SquareSums
from skwic.solvers.newton import Problem
from skwic.solvers.ridge import RidgeGrid

# Entries that are held at a time: few enough to stay in the cache.
_BLOCK_SIZE = 2**15


def score_grid(grid: RidgeGrid, problem: Problem, focus: Focus) -> list[CriterionValue]:
    """Return what `criteria.corrected.expansion` gives each fit, for single rows."""
    weight, y = problem.weight, problem.loss.y - grid.offset
    floor, total = 2 * problem.resolution, focus.total_weight
    count, left_out = focus.row_count(weight), focus.left_out(weight)
    errors = SquareSums(focus, len(grid.gain), focus.total(y * y) / total + floor)
    weights = np.column_stack([weight, focus.weight])
    squares, powers = np.zeros((2, len(grid.gain), 2))
    optimism, variance = np.zeros((2, len(grid.gain)))
    # Influences are relative to their bound, so that their squares cannot overflow.
    gain = grid.gain * (unit := weight.max())
    size = max(256, _BLOCK_SIZE // max(gain.shape))
    for start in range(0, len(y), size):
        block = grid.rows(rows := slice(start, start + size)).T
        residual = grid.rotated @ block
        residual -= y[rows]
        influence = gain @ np.square(block)
        powers[:, 0] += influence @ count[rows]
        powers[:, 1] += np.square(influence) @ count[rows]
        shift = _shift(residual, influence, left_out[rows] / unit)
        squares += np.square(residual) @ weights[rows]
        weighted = shift * focus.weight[rows]
        optimism += np.vecdot(weighted, residual)
        variance += np.vecdot(weighted, shift)
        errors.add(rows, np.add(residual, shift, out=residual))

    fitted = np.maximum(squares[:, 0] / problem.total_weight, floor)
    training = total * np.log(2 * np.pi * fitted) + squares[:, 1] / fitted
    scale = np.maximum(errors.mean_square, floor)
    edf, n_rows = grid.share.sum(axis=1), count.sum()
    sums = LeaveOutSums(
        edf - 1,
        grid.penalty / scale / focus.unit_of(weight),
        optimism / scale / focus.unit / np.maximum(edf, 1e-9),
        variance / scale / focus.unit,
        unevenness(n_rows, *powers.T),
    )
    charge = fixed_charge(1, fragility(grid.share, n_rows))
    charge += linear_charge(sums, False) * fading(focus.n_samples)
    value = total * (np.log(2 * np.pi * scale) + errors.mean_square / scale)
    value += charge * focus.unit
    columns = training, value, edf, errors.spreads(scale), repeat(None), errors.noise
    return list(map(focus.record, *columns))


def _shift(residual: FloatArray, influence: FloatArray, left: FloatArray) -> FloatArray:
    """Return ``r h / (1 - h)``, in the place of `influence`."""
    leverage = np.multiply(influence, left, out=influence)
    leverage /= np.maximum(1 - leverage, LEAST_SUPPORT)
    return np.multiply(leverage, residual, out=leverage)


def fragility(share: FloatArray, n_samples: float) -> FloatArray:
    """Return n/ν - 1, with Satterthwaite's ν for one minus each hat matrix."""
    left = np.where(share > 0, 1 - share, 0.0)
    n_spare = n_samples - np.count_nonzero(share, axis=-1)
    trace, square = n_spare + left.sum(axis=-1), n_spare + np.vecdot(left, left)
    return n_samples / np.maximum(trace**2 / (square + 1e-300), 1e-3) - 1
