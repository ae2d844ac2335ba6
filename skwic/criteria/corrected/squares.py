"""The corrected criterion of a Gaussian least-squares fit."""

import numpy as np

from skwic._typing import FloatArray
from skwic.criteria.corrected import expansion
from skwic.criteria.corrected.reference import find_reference
from skwic.criteria.corrected.squared_risk import LOG_NORMAL_CONSTANT, SquaredRisk
from skwic.criteria.focus import CriterionValue, Focus
from skwic.criteria.spread import Spread
from skwic.criteria.square_sums import SquareSums
from skwic.fit import Fit
from skwic.losses.gaussian import GaussianLoss
from skwic.parts.squares import LeastSquares, SquaresPath
from skwic.row_weight import RowWeight


def corrected(fit: Fit, focus: Focus) -> CriterionValue:
    """Estimate twice the weighted loss of new rows, by `SquaredRisk`.

    Its reference fit takes rows to be independent, so groups get the leave-out form.
    """
    assert fit.squares is not None
    if focus.groups is not None:
        return expansion.corrected(fit, focus)
    path, position = fit.squares
    if focus not in path.scores:
        path.scores[focus] = _score_path(path, focus, fit.weight)
    training, value, spread, noise = path.scores[focus][position]
    return focus.record(training, value, fit.edf, spread, noise=noise)


def _score_path(
    path: SquaresPath, focus: Focus, fit_weight: FloatArray
) -> list[tuple[float, float, Spread, float]]:
    """Return each candidate's fit term, criterion, spread and noise."""
    problem, share = path.problem, focus.weight / focus.total_weight
    variance = problem.mean_square(path.gain)[0]
    if focus.proper and focus.is_proper_in_y:
        square, value = _proper_form(path, focus.proper, variance)
    else:
        is_own = np.array_equal(focus.weight, fit_weight)
        risk = SquaredRisk(problem, None if is_own else share).evaluate(path.gain)
        square, value = risk.square[0], risk.value[0]
    training = np.log(2 * np.pi * variance) + square / variance
    sums = SquareSums(focus, len(square), square.max())
    for rows, residual in problem.residuals(path.gain * problem.moment):
        sums.add(rows, residual)
    totals = focus.total_weight * training, focus.total_weight * value
    return list(zip(*totals, sums.spreads(variance), sums.noise, strict=True))


def _proper_form(
    path: SquaresPath, weight: RowWeight, variance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the weighted mean squared residuals, and the criterion per unit of weight.

    The penalties and distances are taken under the weights that the reference fit
    expects, which depend on X alone. The proper score replaces each training loss.
    """
    problem, total = path.problem, weight.values.sum()
    reference = find_reference(problem)
    residual = problem.residual(reference.rotated)[0]
    noise = max(np.average(residual**2, weights=problem.weight), problem.floor.item())
    expected = _expected_weight(problem, weight, residual, noise)
    if not expected.any():
        expected = weight.values
    risk = SquaredRisk(problem, expected, reference)
    table, scale = risk.evaluate(path.gain), expected.sum() / total

    def score(
        residual: FloatArray, variance: float, plain: float
    ) -> tuple[float, float]:
        square = (weight.values * residual) @ residual / total
        mass = _expected_weight(problem, weight, residual, variance).sum() / total
        proper = np.log(2 * np.pi * variance) + square / variance + 2 * (mass - 1)
        change = proper - scale * (np.log(plain) + LOG_NORMAL_CONSTANT)
        return max(square, problem.floor.item()), change

    residuals = (problem.residual(gain * problem.moment)[0] for gain in path.gain)
    square, change = np.transpose(
        list(map(score, residuals, variance, table.square[0]))
    )
    _, anchor = score(residual, noise, risk.reference_square.item())
    return square, scale * table.value[0] + change + risk.trust[0] * (anchor - change)


def _expected_weight(
    problem: LeastSquares, weight: RowWeight, residual: FloatArray, variance: float
) -> FloatArray:
    y = problem.y[0] + problem.offset
    return GaussianLoss(y).expected_weight(weight, y - residual, variance)
