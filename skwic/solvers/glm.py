"""Newton's method for ``Σ vᵢ loss(xᵢ′θ + offsetᵢ) + θ′ penalty θ / 2``."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.families.base import Family, Terms
from skwic.families.softmax import SoftmaxCurvature
from skwic.solvers.design import Design
from skwic.solvers.hessian import (
    FactorizedHessian,
    Hessian,
    apply_penalty,
    build_hessian,
    factorize,
)
from skwic.solvers.newton import Newton, Secant, quasi_newton_step

# The fall that a full step promises, as a share of the objective, at convergence.
_TOLERANCE = 1e-14
# Steps that promise nothing yet still move a predictor this far head for infinity.
_DRIFT, _MAX_DRIFTS = 0.1, 10
# Conjugate gradients lose sight of such a direction early, so the count starts here.
_IMPLICIT_DRIFT_TOLERANCE = 1e-6


class Point(NamedTuple):
    """Coefficients with their predictor, row terms, total loss and its gradient."""

    coefficients: FloatArray
    predictor: FloatArray
    terms: Terms
    loss: float
    gradient: FloatArray

    def objective(self, penalty: FloatArray) -> tuple[float, FloatArray]:
        """Return the penalized objective and its gradient."""
        pull = apply_penalty(penalty, self.coefficients)
        return self.loss + np.vdot(pull, self.coefficients) / 2, self.gradient + pull


@dataclass(frozen=True, eq=False)
class Problem:
    """The data of a fit: everything but the penalty."""

    design: Design
    family: Family
    weight: FloatArray
    offset: FloatArray | None = None

    def at(self, coefficients: FloatArray) -> Point:
        """Evaluate the loss at these coefficients."""
        predictor = self.design.predict(coefficients)
        if self.offset is not None:
            predictor += self.offset
        terms = self.family.terms(predictor)
        gradient = self.design.adjoint(self.weigh(terms.gradient))
        return Point(
            coefficients, predictor, terms, float(self.weight @ terms.value), gradient
        )

    def weigh(self, values: FloatArray) -> FloatArray:
        """Multiply each row's number or vector by its weight."""
        return (self.weight * values.T).T

    def hessian(
        self, point: Point, penalty: FloatArray, active: BoolArray | None = None
    ) -> Hessian:
        """Return the Hessian at a point, on the `active` coefficients."""
        curvature = point.terms.curvature
        if isinstance(curvature, SoftmaxCurvature):
            curvature = curvature.weighted(self.weight)
        else:
            curvature = self.weigh(curvature)
        return build_hessian(self.design, curvature, penalty, active)

    @cached_property
    def total_weight(self) -> float:
        """Σv."""
        return float(self.weight.sum())

    @cached_property
    def resolution(self) -> float:
        """The weighted mean loss below which it is rounding noise."""
        return float(self.family.resolution(self.weight))

    @cached_property
    def floor(self) -> float:
        """What keeps a tolerance on the objective above rounding, if added to it."""
        return 1e6 * self.resolution * self.total_weight


class Solution(NamedTuple):
    """The minimum, the Hessian there, and whether a finite one was found."""

    point: Point
    hessian: Hessian
    n_iter: int = 0
    converged: bool = True
    # What is left of the objective's gradient, where it is known.
    residual: FloatArray | None = None
    # Whether the objective had stopped falling, though the coefficients may drift.
    is_flat: bool = True

    @property
    def coefficients(self) -> FloatArray:
        """The coefficients after one more step, which doubles their correct digits."""
        if self.residual is None or not self.converged:
            return self.point.coefficients
        return self.point.coefficients - self.hessian.solve(self.residual)


def minimize(
    problem: Problem, penalty: FloatArray, point: Point, gram: FloatArray | None = None
) -> Solution:
    """Minimize the objective from `point`.

    `gram`, the Hessian of the loss near the start, spares the first one.
    """
    steps = _SecantNewton(problem, penalty, point, gram)
    point, n_iter = steps.descend(point)
    hessian = steps.hessian if steps.is_exact else problem.hessian(point, penalty)
    is_flat = bool(steps.promise <= 1e6 * _TOLERANCE * steps.scale)
    converged = is_flat and steps.n_drifts < _MAX_DRIFTS
    return Solution(point, hessian, n_iter, converged, steps.gradient, is_flat)


class _SecantNewton(Newton[Point]):
    """Keeps a Hessian, with secant updates, for as long as the steps shrink fast.

    A Hessian costs far more than a gradient.
    """

    def __init__(
        self,
        problem: Problem,
        penalty: FloatArray,
        start: Point,
        gram: FloatArray | None,
    ) -> None:
        self._problem, self._penalty, self.is_exact = problem, penalty, gram is None
        self.hessian = (
            problem.hessian(start, penalty)
            if gram is None
            else factorize(gram, penalty)
        )
        self._value, self.gradient = start.objective(penalty)
        is_blind = not (isinstance(self.hessian, FactorizedHessian) or penalty.any())
        self._drift_tolerance = _IMPLICIT_DRIFT_TOLERANCE if is_blind else _TOLERANCE
        self._secants: list[Secant] = []
        self._last_predictor, self.promise, self.n_drifts = start.predictor, inf, 0

    @property
    def scale(self) -> float:
        return self._value + self._problem.floor

    def propose(self, point: Point) -> FloatArray | None:
        gradient, scale = self.gradient, self.scale
        step = quasi_newton_step(self.hessian.solve, self._secants, gradient)
        promise = float(np.vdot(gradient, step))
        if not self.is_exact and _is_stale(self.hessian, promise, self.promise, scale):
            self.hessian = self._problem.hessian(point, self._penalty)
            self.is_exact, self._secants = True, []
            step = self.hessian.solve(gradient)
            promise = float(np.vdot(gradient, step))
        self.promise = promise
        if promise <= self._drift_tolerance * scale:
            if _has_drifted(self._problem, point.predictor - self._last_predictor):
                self.n_drifts += 1
            elif promise <= _TOLERANCE * scale:
                return None
        return None if self.n_drifts == _MAX_DRIFTS else step

    def attempt(self, point: Point, step: FloatArray) -> Point | None:
        trial = self._problem.at(point.coefficients - step)
        value, gradient = trial.objective(self._penalty)
        # A convex function that still falls at the end of a step has fallen along it.
        if not (value <= self._value * (1 + 1e-10) or np.vdot(gradient, step) > 0):
            return None
        change = trial.coefficients - point.coefficients
        self._secants.append(Secant.of(change, gradient - self.gradient))
        self._value, self.gradient, self.is_exact = value, gradient, False
        self._last_predictor = point.predictor
        return trial


def _is_stale(hessian: Hessian, promise: float, previous: float, value: float) -> bool:
    """Return whether a new Hessian is likely to cost less than the steps it saves."""
    if not isinstance(hessian, FactorizedHessian):
        return True
    fast_enough = min(0.15, len(hessian.gram) / 1000)
    return promise > fast_enough * previous and promise > _TOLERANCE * value / 100


def _has_drifted(problem: Problem, change: FloatArray) -> bool:
    change = np.abs(change)
    return change.max() > _DRIFT and change[problem.weight > 0].max() > _DRIFT
