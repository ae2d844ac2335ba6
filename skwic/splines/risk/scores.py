"""The default criterion of every fit in a Gaussian smoother's grid."""

from itertools import repeat
from typing import cast

import numpy as np

from skwic._blocks import blocks
from skwic._typing import FloatArray
from skwic.families.gaussian import Gaussian
from skwic.fit import CriterionValue, Focus
from skwic.fit.row_weight import RowWeight
from skwic.linear.ridge import TallRidge
from skwic.linear.square_sums import SquareSums
from skwic.splines.risk.colour import Colour
from skwic.splines.risk.formula import LOG_NORMAL_CONSTANT, SquaredRisk
from skwic.splines.risk.problem import SmoothingProblem
from skwic.splines.risk.reference import find_reference


def score_grid(grid: TallRidge, focus: Focus, colour: Colour) -> list[CriterionValue]:
    """Estimate twice the weighted loss of new rows for each fit, by `SquaredRisk`."""
    problem, gains = cast(SmoothingProblem, grid.squares), grid.mean_gain
    share, variance = focus.weight / focus.total_weight, problem.mean_square(gains)[0]
    if focus.proper and focus.is_proper_in_y:
        square, value = _proper_form(problem, colour, gains, focus.proper, variance)
    else:
        is_own = np.array_equal(focus.weight, focus.fit_weight)
        risk = SquaredRisk(problem, colour, None if is_own else share).evaluate(gains)
        square, value = risk.square[0], risk.value[0]
    training = np.log(2 * np.pi * variance) + square / variance
    sums = SquareSums(focus, len(square), square.max())
    coef = (gains * problem.moment) @ grid.directions.T
    for rows in blocks(len(share), max(coef.shape), 512):
        fitted = coef @ problem.design.rows(rows).T
        sums.add(rows, np.subtract(problem.y[:, rows], fitted, out=fitted))
    totals = focus.total_weight * training, focus.total_weight * value
    columns = *totals, grid.share.sum(axis=1), sums.spreads(variance)
    return list(map(focus.record, *columns, repeat(None), sums.noise))


def _proper_form(
    problem: SmoothingProblem,
    colour: Colour,
    gains: FloatArray,
    weight: RowWeight,
    variance: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the weighted mean squared residuals, and the criterion per unit of weight.

    The penalties and distances are taken under the weights that the reference fit
    expects, which depend on X alone. The proper score replaces each training loss.
    """
    total = weight.values.sum()
    reference = find_reference(problem, colour)
    residual = problem.residual(reference.rotated)[0]
    noise = max(np.average(residual**2, weights=problem.weight), problem.floor.item())
    expected = _expected_weight(problem, weight, residual, noise)
    if not expected.any():
        expected = weight.values
    risk = SquaredRisk(problem, colour, expected, reference)
    table, scale = risk.evaluate(gains), expected.sum() / total

    def score(
        residual: FloatArray, variance: float, plain: float
    ) -> tuple[float, float]:
        square = (weight.values * residual) @ residual / total
        mass = _expected_weight(problem, weight, residual, variance).sum() / total
        proper = np.log(2 * np.pi * variance) + square / variance + 2 * (mass - 1)
        change = proper - scale * (np.log(plain) + LOG_NORMAL_CONSTANT)
        return max(square, problem.floor.item()), change

    residuals = (problem.residual(gain * problem.moment)[0] for gain in gains)
    square, change = np.transpose(
        list(map(score, residuals, variance, table.square[0]))
    )
    _, anchor = score(residual, noise, risk.reference_square.item())
    return square, scale * table.value[0] + change + risk.trust[0] * (anchor - change)


def _expected_weight(
    problem: SmoothingProblem, weight: RowWeight, residual: FloatArray, variance: float
) -> FloatArray:
    line = problem.design.predict(problem.spectrum.directions @ problem.base[0])
    y = problem.y[0] + problem.offset + line
    return Gaussian(y).expected_weight(weight, y - residual, variance)
