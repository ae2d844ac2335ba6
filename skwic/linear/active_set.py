"""Proximal Newton steps along a path of elastic-net penalties.

Each step minimizes a quadratic plus the L1 norm by an active-set method. Unlike
coordinate descent that ends on the exact set of nonzero coefficients, whose size the
criteria count, and is not slowed by correlated columns.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from skwic._typing import BoolArray, FloatArray
from skwic.families.base import Family
from skwic.solvers.design import column_design
from skwic.solvers.glm import Point, Problem, Solution
from skwic.solvers.hessian import FactorizedHessian, factorize
from skwic.solvers.newton import Newton

# The fall that a full step promises, as a share of the objective, at convergence.
_TOLERANCE = 1e-13
# A Hessian is kept while each step promises at most this share of the one before.
_FAST_ENOUGH = 0.02
# Added to the diagonal, as a share. Along a combination of columns that the loss cannot
# see, a step is then long but finite, and ends where a coefficient reaches zero.
_DAMPINGS = (1e-12, 1e-8, 1e-4)


class _Penalty(NamedTuple):
    """``Σ l1 |θ| + Σ l2 θ² / 2``, with `l1` flattened and `l2` by column."""

    l1: FloatArray
    l2: FloatArray

    def objective(self, point: Point) -> tuple[float, FloatArray]:
        """Return the objective, and the flattened gradient of its smooth part."""
        value, gradient = point.objective(self.l2)
        return value + self.l1 @ np.abs(point.coefficients.ravel()), gradient.ravel()


class ElasticNetPath(Newton[Point]):
    """The path of ``Σ vᵢ lossᵢ + l1 ‖slopes‖₁ + l2 ‖slopes‖² / 2``.

    The intercept is free, and `positive` keeps the slopes at or above zero. Any order
    of penalties gives the same solutions; from strong to weak is fastest.
    """

    def __init__(
        self,
        X: Any,
        family: Family,
        weight: FloatArray,
        intercept: bool,
        positive: bool = False,
    ) -> None:
        self.problem = Problem(column_design(X, weight, intercept), family, weight)
        self.positive = positive
        self._is_slope = np.arange(self.problem.design.shape[1]) >= intercept
        start = np.zeros((len(self._is_slope), *family.predictor_shape))
        if intercept:
            start[0] = family.constant(weight)
        self.has_kink = self._is_slope.repeat(start[0].size)
        self._point = self.problem.at(start)
        self._gram = self._hessian(self._point, np.zeros(len(start))).gram

    def solve(self, l1: float, l2: float) -> Solution:
        """Return the solution, with the Hessian on its nonzero coefficients."""
        self._penalty = _Penalty(l1 * self.has_kink, l2 * self._is_slope)
        self._promises = inf, inf
        self._point, n_iter = self.descend(self._point)
        converged = self._promises[1] <= 1e6 * _TOLERANCE * (
            self._value + self.problem.floor
        )
        return Solution(
            self._point, self._active_hessian(self._point), n_iter, converged
        )

    def propose(self, point: Point) -> FloatArray | None:
        """Return the proximal Newton step."""
        penalty, (earlier, last) = self._penalty, self._promises
        if last > _FAST_ENOUGH * earlier:
            self._active_hessian(point)
        self._value, gradient = penalty.objective(point)
        start = point.coefficients.ravel()
        ridge = penalty.l2.repeat(point.coefficients[0].size)
        model = _Quadratic(self._gram, ridge, penalty.l1, self.has_kink, self.positive)
        end = model.minimize(start, gradient)
        promise = gradient @ (start - end) + penalty.l1 @ (np.abs(start) - np.abs(end))
        self._promises = last, float(promise)
        if promise <= _TOLERANCE * (self._value + self.problem.floor):
            return None
        return (end - start).reshape(point.coefficients.shape)

    def attempt(self, point: Point, step: FloatArray) -> Point | None:
        trial = self.problem.at(point.coefficients + step)
        return trial if self._penalty.objective(trial)[0] <= self._value else None

    def _hessian(
        self, point: Point, l2: FloatArray, active: BoolArray | None = None
    ) -> FactorizedHessian:
        hessian = self.problem.hessian(point, l2, active)
        assert isinstance(hessian, FactorizedHessian)
        return hessian

    def _active_hessian(self, point: Point) -> FactorizedHessian:
        """Return the Hessian on the nonzero coefficients, and keep it for the steps."""
        active = (point.coefficients.ravel() != 0) | ~self.has_kink
        if self.problem.family.is_quadratic:
            return factorize(self._gram, self._penalty.l2, active)
        hessian = self._hessian(point, self._penalty.l2, active)
        self._gram = hessian.gram
        return hessian


class _Quadratic(NamedTuple):
    """A quadratic with Hessian ``gram + diag(ridge)``, plus ``Σ l1 |θ|``."""

    gram: FloatArray
    ridge: FloatArray
    l1: FloatArray
    has_kink: BoolArray
    positive: bool

    def minimize(self, position: FloatArray, gradient: FloatArray) -> FloatArray:
        """Return the minimum, given the quadratic's gradient at `position`."""
        is_settled = False
        for _ in range(Newton.max_iter + len(position)):
            pull = -gradient if self.positive else np.abs(gradient)
            entering = self.has_kink & (position == 0) & (pull > self.l1 * (1 + 1e-9))
            if is_settled and not entering.any():
                break
            sign = self.has_kink * np.sign(np.where(entering, -gradient, position))
            step = self._direction(gradient + self.l1 * sign, sign, entering)
            if is_settled and not step[entering].any():
                break
            change, is_settled = self._advance(position, gradient, step, sign)
            position, gradient = position + change, gradient + self._apply(change)
        return position

    def _apply(self, change: FloatArray) -> FloatArray:
        return self.gram @ change + self.ridge * change

    def _direction(
        self, slope: FloatArray, sign: FloatArray, entering: BoolArray
    ) -> FloatArray:
        """Return the Newton step, holding back what would enter with the wrong sign."""
        is_free = (sign != 0) | ~self.has_kink
        while True:
            step = np.zeros_like(slope)
            if len(free := np.flatnonzero(is_free)):
                step[free] = self._solve(free, -slope[free])
            if not (is_wrong := entering & (step * sign < 0)).any():
                return step
            is_free &= ~is_wrong

    def _solve(self, free: np.ndarray, right: FloatArray) -> FloatArray:
        matrix = self.gram[free][:, free]
        diagonal = matrix.diagonal() + self.ridge[free]
        for damping in _DAMPINGS:
            np.fill_diagonal(
                matrix, np.where(diagonal > 0, diagonal * (1 + damping), 1)
            )
            _, solution, failed = lapack.dposv(matrix.T, right)
            if not failed:
                break
        return solution

    def _advance(
        self,
        position: FloatArray,
        gradient: FloatArray,
        step: FloatArray,
        sign: FloatArray,
    ) -> tuple[FloatArray, bool]:
        """Return a fall along `step` that changes no sign, and whether it is whole."""
        crossing = np.flatnonzero((position + step) * sign < 0)
        if not len(crossing):
            return step, True
        # Stopping at the first zero is sure to fall. Going further, with every
        # coefficient stopped at its own zero, usually falls and saves many rounds.
        lengths = -position[crossing] / step[crossing]
        slope = gradient + self.l1 * sign
        for length in (1.0, *np.quantile(lengths, [0.5, 0.2, 0.0])):
            change = length * step
            stopped = crossing[lengths <= length]
            change[stopped] = -position[stopped]
            if change @ (slope + self._apply(change) / 2) < 0:
                break
        return change, False
