"""Newton's method for ``Σ vᵢ loss(xᵢ′θ + offsetᵢ) + θ′ penalty θ / 2``."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.losses.base import Loss, Terms
from skwic.losses.softmax import SoftmaxCurvature
from skwic.solvers.design import Design
from skwic.solvers.hessian import (
    FactorizedHessian,
    Hessian,
    apply_penalty,
    build_hessian,
    factorize,
)

_MAX_ITER = 200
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
    loss: Loss
    weight: FloatArray
    offset: FloatArray | None = None

    def at(self, coefficients: FloatArray) -> Point:
        """Evaluate the loss at these coefficients."""
        predictor = self.design.predict(coefficients)
        if self.offset is not None:
            predictor += self.offset
        terms = self.loss.terms(predictor)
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
        return float(self.loss.resolution(self.weight))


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

    A Hessian costs far more than a gradient, so it is kept, and improved by secant
    updates, for as long as the steps shrink fast. `gram`, the Hessian of the loss near
    the start, spares the first one.
    """
    is_exact = gram is None
    hessian = (
        problem.hessian(point, penalty) if gram is None else factorize(gram, penalty)
    )
    value, gradient = point.objective(penalty)
    floor = 1e6 * problem.resolution * problem.total_weight
    is_blind = not (isinstance(hessian, FactorizedHessian) or penalty.any())
    drift_tolerance = _IMPLICIT_DRIFT_TOLERANCE if is_blind else _TOLERANCE
    secants: list[_Secant] = []
    previous, last_predictor, n_drifts = inf, point.predictor, 0
    for n_iter in range(_MAX_ITER):  # noqa: B007
        step = _quasi_newton_step(hessian, secants, gradient)
        promise = float(np.vdot(gradient, step))
        if not is_exact and _is_stale(hessian, promise, previous, value + floor):
            hessian, is_exact, secants = problem.hessian(point, penalty), True, []
            step = hessian.solve(gradient)
            promise = float(np.vdot(gradient, step))
        if promise <= drift_tolerance * (value + floor):
            if _has_drifted(problem, point.predictor - last_predictor):
                n_drifts += 1
            elif promise <= _TOLERANCE * (value + floor):
                break
        found = _line_search(problem, penalty, point, step, value)
        if found is None or n_drifts == _MAX_DRIFTS:
            break
        change = found[0].coefficients - point.coefficients
        secants.append(_Secant.of(change, found[2] - gradient))
        last_predictor, previous, is_exact = point.predictor, promise, False
        point, value, gradient = found
    if not is_exact:
        hessian = problem.hessian(point, penalty)
    is_flat = promise <= 1e6 * _TOLERANCE * (value + floor)
    converged = bool(is_flat and n_drifts < _MAX_DRIFTS)
    return Solution(point, hessian, n_iter, converged, gradient, bool(is_flat))


class _Secant(NamedTuple):
    """A step, the change in the gradient along it, and their reciprocal product."""

    step: FloatArray
    change: FloatArray
    scale: float

    @classmethod
    def of(cls, step: FloatArray, change: FloatArray) -> "_Secant":
        product = np.vdot(step, change)
        return cls(step, change, 1 / product if product > 1e-300 else 0.0)


def _quasi_newton_step(
    hessian: Hessian, secants: list[_Secant], gradient: FloatArray
) -> FloatArray:
    """Apply the inverse of `hessian` after its BFGS updates."""
    if not secants:
        return hessian.solve(gradient)
    step, change, scale = secants[-1]
    share = scale * np.vdot(step, gradient)
    inner = _quasi_newton_step(hessian, secants[:-1], gradient - share * change)
    return inner + (share - scale * np.vdot(change, inner)) * step


def _is_stale(hessian: Hessian, promise: float, previous: float, value: float) -> bool:
    """Return whether a new Hessian is likely to cost less than the steps it saves."""
    if not isinstance(hessian, FactorizedHessian):
        return True
    fast_enough = min(0.15, len(hessian.gram) / 1000)
    return promise > fast_enough * previous and promise > _TOLERANCE * value / 100


def _has_drifted(problem: Problem, change: FloatArray) -> bool:
    change = np.abs(change)
    return change.max() > _DRIFT and change[problem.weight > 0].max() > _DRIFT


def _line_search(
    problem: Problem, penalty: FloatArray, point: Point, step: FloatArray, value: float
) -> tuple[Point, float, FloatArray] | None:
    """Halve the step until the objective does not rise beyond rounding."""
    for _ in range(50):
        trial = problem.at(point.coefficients - step)
        trial_value, gradient = trial.objective(penalty)
        # A convex function that still falls at the end of a step has fallen along it.
        if trial_value <= value * (1 + 1e-10) or np.vdot(gradient, step) > 0:
            return trial, trial_value, gradient
        step = step / 2
    return None
