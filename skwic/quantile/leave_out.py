"""What a quantile fit would predict for rows that it had not seen."""

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.quantile.problem import CheckLossProblem, Solution
from skwic.quantile.simplex import build_tableau, descend

_MAX_REFITS = 200


def leave_out_residuals(
    problem: CheckLossProblem, solution: Solution, units: IntArray
) -> FloatArray:
    """Return each row's residual when its unit is left out of the fit.

    `units` has a code for each of the leading rows; any further rows always stay.
    The most influential units are refitted by a few pivots from `solution`. The others
    move in proportion to their first-order influence, at the rate that those showed.
    """
    n_rows = len(units)
    residual = solution.residual[:n_rows]
    units = np.unique(units, return_inverse=True)[1]
    order, counts = np.argsort(units, kind="stable"), np.bincount(units)
    ends = np.cumsum(counts)
    refitted = np.arange(len(counts))
    influence = np.zeros(n_rows)
    if len(counts) > _MAX_REFITS:
        influence = _first_order(problem, solution, units)
        size = np.bincount(units, problem.share[:n_rows] * abs(influence))
        # The fit passes through the basis, whose rows always move it when they leave.
        size[units[solution.basis[solution.basis < n_rows]]] = np.inf
        refitted = np.argpartition(size, -_MAX_REFITS)[-_MAX_REFITS:]

    members = [order[ends[unit] - counts[unit] : ends[unit]] for unit in refitted]
    rows = np.concatenate(members)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        exact = np.concatenate(_refit_each(problem, solution, members))
    guide = problem.share[rows] * np.sign(influence[rows]) * (residual[rows] != 0)
    expected = guide @ influence[rows]
    shift = influence * (guide @ exact / expected if expected else 0.0)
    shift[rows] = exact
    return residual + shift


def _first_order(
    problem: CheckLossProblem, solution: Solution, units: IntArray
) -> FloatArray:
    """Return how each row's unit pulls the fit towards it, up to a common factor."""
    n_rows, size = len(units), len(solution.basis)
    side = np.sign(solution.residual)
    force = (problem.share * (side + abs(side) * (2 * problem.quantile - 1)))[:n_rows]
    if units.max() + 1 == n_rows:
        return force * problem.design.squared_norms(size)[:n_rows]
    return problem.design.within_groups(force, units, size)


def _refit_each(
    problem: CheckLossProblem, solution: Solution, members: list[IntArray]
) -> list[FloatArray]:
    """Return the change in the residuals of each set of rows when it is left out."""
    basis, perturbed, size = solution.basis, solution.perturbed, len(solution.basis)
    edges, pull = problem.edges(basis), problem.pull(perturbed, basis, size)
    index, weight = problem.working_set(perturbed, basis, size)
    tableau = build_tableau(
        edges, problem.design.rows(index, size), perturbed[index], pull
    )
    moves, signs = tableau[:size, : len(index)], np.sign(perturbed[index])
    force = problem.share * (np.sign(perturbed) + 2 * problem.quantile - 1)
    stays = np.ones(len(perturbed))
    shifts = []
    for rows in members:
        stays[rows] = 0
        z, near_weight = problem.design.rows(rows, size), weight * stays[index]
        trial = tableau.copy()
        trial[:size, len(index)] -= force[rows] @ z @ edges
        trial[:size, len(index)] -= moves @ (near_weight * signs)
        _, unbounded = descend(trial, near_weight, problem.share[basis] * stays[basis])
        if unbounded:
            shifts.append(_refit(problem, stays, size)[rows] - solution.residual[rows])
        else:
            shifts.append(z @ trial[size, -size:])
        stays[rows] = 1
    return shifts


def _refit(problem: CheckLossProblem, stays: FloatArray, size: int) -> FloatArray:
    """Return the residuals of a new fit, for rows that took a column with them."""
    weight = problem.design.weight * stays
    if not weight.any():
        return np.full(len(weight), np.inf)
    design = problem.design.reweighted(weight, size)
    loss_weight = problem.share * problem.design.total_weight * stays
    fresh = CheckLossProblem(design, problem.y, loss_weight, problem.quantile)
    return fresh.solve(design.rank).residual
