"""Newton's method for a stack of penalized spline fits, all at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.families.base import Family, Terms
from skwic.solvers.newton import Newton
from skwic.splines.design import SplineDesign

# Where curvature vanishes a step can be vast, and the way back is one unit at a time.
_LONGEST_STEP = 10.0
# A step that moves no predictor by more than this leaves an error near its square.
_LAST_STEP = 1e-4


class StackedPoint(NamedTuple):
    """Unknowns (m, k), with their predictors (m, n) and row terms."""

    unknowns: FloatArray
    predictor: FloatArray
    terms: Terms


@dataclass(frozen=True, eq=False)
class StackedProblem:
    """m sums ``Σ vᵢ loss(bᵢ′ transform θ + offsetᵢ)``, each on its own rows.

    Attributes
    ----------
    design : SplineDesign of shape (m, n, k)
    transform : ndarray of shape (k, k)
        Directions in which the penalty is diagonal.
    family : Family
        With y of shape (m, n).
    weight, offset : ndarray of shape (m, n)
    """

    design: SplineDesign
    transform: FloatArray
    family: Family
    weight: FloatArray
    offset: FloatArray

    def at(self, unknowns: FloatArray) -> StackedPoint:
        """Evaluate the loss at these unknowns."""
        predictor = self.design.predict(unknowns @ self.transform.T) + self.offset
        return StackedPoint(unknowns, predictor, self.family.terms(predictor))

    def gram(self, point: StackedPoint) -> FloatArray:
        """Return the Hessians of the loss, shape (m, k, k)."""
        gram = self.design.gram(self.weight * point.terms.curvature)
        return self.transform.T @ gram @ self.transform

    def minimize(
        self, penalty: FloatArray, point: StackedPoint
    ) -> tuple[StackedPoint, BoolArray]:
        """Add ``Σ penalty θ² / 2``; return the minima, and which of them are finite.

        A series stops on its own, so that its result owes nothing to the others.
        """
        steps = _StackedNewton(self, penalty)
        return steps.descend(point)[0], ~steps.is_moving


class _StackedNewton(Newton[StackedPoint]):
    """Steps of all series at once, in which each one is shortened, and stops, alone."""

    max_iter = 60

    def __init__(self, problem: StackedProblem, penalty: FloatArray) -> None:
        self._problem, self._penalty = problem, penalty
        self.is_moving = np.ones(len(penalty), bool)

    def propose(self, point: StackedPoint) -> FloatArray | None:
        problem, penalty, rows = self._problem, self._penalty, self.is_moving
        if not rows.any():
            return None
        self._ceiling = self._objective(point) * (1 + 1e-10) + 1e-14
        gradient = problem.design.adjoint(problem.weight * point.terms.gradient)
        gradient = gradient @ problem.transform + penalty * point.unknowns
        hessian = problem.gram(point)[rows]
        diagonal = np.einsum("sii->si", hessian)
        # The slight ridge holds a direction without data still.
        diagonal += penalty[rows] + 1e-13 * diagonal.max(-1, keepdims=True) + 1e-300
        step = np.zeros_like(penalty)
        step[rows] = np.linalg.solve(hessian, gradient[rows, :, None])[..., 0]
        return step

    def attempt(self, point: StackedPoint, step: FloatArray) -> StackedPoint | None:
        trial = self._problem.at(point.unknowns - step)
        change = np.abs(trial.predictor - point.predictor)
        length = change.max(axis=-1, where=self._problem.weight > 0, initial=0)
        overshot = (self._objective(trial) > self._ceiling) | (length > _LONGEST_STEP)
        if overshot.any():
            excess = np.maximum(length / _LONGEST_STEP, 1)
            self._divisor = np.where(overshot, 2 * excess, 1.0)[:, None]
            return None
        self.is_moving &= length > _LAST_STEP
        return trial

    def shorten(self, step: FloatArray) -> FloatArray:
        return step / self._divisor

    def _objective(self, point: StackedPoint) -> FloatArray:
        roughness = np.vecdot(self._penalty, point.unknowns**2)
        return np.vecdot(self._problem.weight, point.terms.value) + roughness / 2
