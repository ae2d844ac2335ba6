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
from skwic.losses.base import Loss
from skwic.losses.gaussian import GaussianLoss
from skwic.solvers.design import column_design
from skwic.solvers.hessian import FactorizedHessian, factorize
from skwic.solvers.newton import Point, Problem, Solution

_MAX_ITER = 200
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


class ElasticNetPath:
    """The path of ``Σ vᵢ lossᵢ + l1 ‖slopes‖₁ + l2 ‖slopes‖² / 2``.

    The intercept is free, and `positive` keeps the slopes at or above zero. Any order
    of penalties gives the same solutions; from strong to weak is fastest.
    """

    def __init__(
        self,
        X: Any,
        loss: Loss,
        weight: FloatArray,
        intercept: bool,
        positive: bool = False,
    ) -> None:
        self.problem = Problem(column_design(X, weight, intercept), loss, weight)
        self.positive = positive
        self._is_slope = np.arange(self.problem.design.shape[1]) >= intercept
        start = np.zeros((len(self._is_slope), *loss.predictor_shape))
        if intercept:
            start[0] = loss.constant(weight)
        self.has_kink = self._is_slope.repeat(start[0].size)
        self._point = self.problem.at(start)
        self._gram = self._hessian(self._point, np.zeros(len(start))).gram

    def solve(self, l1: float, l2: float) -> Solution:
        """Return the solution, with the Hessian on its nonzero coefficients."""
        penalty = _Penalty(l1 * self.has_kink, l2 * self._is_slope)
        point, previous = self._point, inf
        floor = 1e6 * self.problem.resolution * self.problem.total_weight
        for n_iter in range(_MAX_ITER):  # noqa: B007
            value, gradient = penalty.objective(point)
            step, promise = self._step(point, gradient, penalty)
            if promise <= _TOLERANCE * (value + floor):
                break
            if (found := self._line_search(point, step, penalty, value)) is None:
                break
            point = found
            if promise > _FAST_ENOUGH * previous:
                self._active_hessian(point, penalty)
            previous = promise
        self._point = point
        converged = bool(promise <= 1e6 * _TOLERANCE * (value + floor))
        return Solution(point, self._active_hessian(point, penalty), n_iter, converged)

    def _hessian(
        self, point: Point, l2: FloatArray, active: BoolArray | None = None
    ) -> FactorizedHessian:
        hessian = self.problem.hessian(point, l2, active)
        assert isinstance(hessian, FactorizedHessian)
        return hessian

    def _active_hessian(self, point: Point, penalty: _Penalty) -> FactorizedHessian:
        """Return the Hessian on the nonzero coefficients, and keep it for the steps."""
        active = (point.coefficients.ravel() != 0) | ~self.has_kink
        if isinstance(self.problem.loss, GaussianLoss):
            return factorize(self._gram, penalty.l2, active)
        hessian = self._hessian(point, penalty.l2, active)
        self._gram = hessian.gram
        return hessian

    def _step(
        self, point: Point, gradient: FloatArray, penalty: _Penalty
    ) -> tuple[FloatArray, float]:
        """Return the proximal Newton step, and the fall that it promises."""
        start = point.coefficients.ravel()
        ridge = penalty.l2.repeat(point.coefficients[0].size)
        model = _Quadratic(self._gram, ridge, penalty.l1, self.has_kink, self.positive)
        end = model.minimize(start, gradient)
        promise = gradient @ (start - end) + penalty.l1 @ (np.abs(start) - np.abs(end))
        return (end - start).reshape(point.coefficients.shape), promise

    def _line_search(
        self, point: Point, step: FloatArray, penalty: _Penalty, value: float
    ) -> Point | None:
        for n_halvings in range(100):
            trial = self.problem.at(point.coefficients + step / 2**n_halvings)
            if penalty.objective(trial)[0] <= value:
                return trial
        return None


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
        for _ in range(_MAX_ITER + len(position)):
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
