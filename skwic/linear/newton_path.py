"""Warm Newton steps along a path of ridge penalties."""

from math import log, prod
from typing import Any

import numpy as np

from skwic._typing import FloatArray
from skwic.families.base import Family
from skwic.linear.row_space import RowSpace
from skwic.linear.separation import is_separated
from skwic.solvers.design import column_design
from skwic.solvers.glm import Point, Problem, Solution, minimize
from skwic.solvers.hessian import MAX_COEFFICIENTS, FactorizedHessian

# Earlier solutions that the next start is extrapolated from.
_HISTORY = 5


class NewtonPath:
    """The path of ``Σ vᵢ lossᵢ + strength ‖slopes‖² / 2``, with a free intercept.

    Any order of strengths gives the same solutions; from strong to weak is fastest.
    The slopes lie in the span of the rows, so wide data is solved in that span.
    """

    def __init__(
        self, X: Any, family: Family, weight: FloatArray, intercept: bool
    ) -> None:
        self._space: RowSpace | None = None
        if X.shape[0] < min(X.shape[1], MAX_COEFFICIENTS):
            # Equal weights, so that rounding loses no light row's direction.
            self._space = RowSpace(X, 1.0 * (weight > 0), intercept)
            X = self._space.coordinates
        self._design = design = column_design(X, weight, intercept)
        self.problem = Problem(design, family, weight)
        self._penalty = 1.0 * (np.arange(design.shape[1]) >= intercept)
        self._origin = np.zeros((design.shape[1], *family.predictor_shape))
        if intercept:
            self._origin[0] = family.constant(weight)
        self._point = self.problem.at(self._origin)
        self._gram: FloatArray | None = None
        self._history: dict[float, FloatArray] = {}

    def solve(self, strength: float) -> Solution:
        """Return the solution at this strength."""
        penalty = strength * self._penalty
        solution = minimize(
            self.problem, penalty, self._start(strength, penalty), self._gram
        )
        solution = self._review(solution, strength)
        if solution.converged:
            self._point = solution.point
            if isinstance(solution.hessian, FactorizedHessian):
                self._gram = solution.hessian.gram
            if strength > 0:
                self._history[log(strength)] = solution.point.coefficients
                self._history = dict(list(self._history.items())[-_HISTORY:])
        return solution

    def _start(self, strength: float, penalty: FloatArray) -> Point:
        """Extrapolate in log strength, unless the last solution is a better start."""
        if len(self._history) < 2 or strength == 0:
            return self._point
        target, nodes = log(strength), list(self._history)
        lagrange = [
            prod((target - other) / (node - other) for other in nodes if other != node)
            for node in nodes
        ]
        if max(lagrange) > 100:
            return self._point
        solutions = np.array(list(self._history.values()))
        guess = self.problem.at((solutions.T @ lagrange).T)
        is_better = guess.objective(penalty)[0] < self._point.objective(penalty)[0]
        return guess if is_better else self._point

    def _review(self, solution: Solution, strength: float) -> Solution:
        """Amend a classifier's solution, where it is known whether a minimum exists."""
        if self.problem.family.classes is None:
            return solution
        if strength == 0 and is_separated(self.problem, solution):
            return solution._replace(converged=False)
        if not solution.is_flat:
            # A start far out in the tails has no curvature to lead back by.
            start = self.problem.at(self._origin)
            solution = minimize(self.problem, strength * self._penalty, start)
        return solution._replace(converged=solution.is_flat)

    def split(self, solution: Solution) -> tuple[Any, FloatArray]:
        """Return the intercept, () or (K,), and the slopes, (p,) or (p, K)."""
        parts = self._design.split(solution.coefficients)
        return parts if self._space is None else self._space.split(*parts)
