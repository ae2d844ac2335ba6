"""Criteria of a quadratic loss as smooth functions of its log penalties."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skwic._typing import FloatArray
from skwic.solvers.hessian import factorize
from skwic.solvers.low_rank import (
    Matrix,
    product_trace,
    weighted_traces,
)
from skwic.solvers.newton import Newton

# The longest step in a log penalty, and the fall in deviance that is not worth a step.
_LONGEST_STEP, _TOLERANCE = 3.0, 2e-3


class Local(NamedTuple):
    """A function's value, and a callable for its costlier gradient and Hessian."""

    value: float
    derivatives: Callable[[], tuple[FloatArray, FloatArray]]


class QuadraticLoss(NamedTuple):
    """A total loss to second order about `coefficients`.

    Attributes
    ----------
    coefficients, gradient : ndarray of shape (p,)
    gram : ndarray of shape (p, p)
        The Hessian G.
    roughness : ndarray of shape (n_penalties, p)
        Each diagonal penalty at α = 1.
    ridge : ndarray of shape (p,)
        A diagonal penalty that does not vary.
    scale : float
        The rise in twice the loss that is worth one unit of deviance.
    """

    coefficients: FloatArray
    gradient: FloatArray
    gram: Matrix
    roughness: FloatArray
    ridge: FloatArray
    scale: float


@dataclass
class PenalizedQuadratic:
    """The minimum θ of a `QuadraticLoss` under the penalties Sⱼ; H = G + ΣSⱼ."""

    loss: QuadraticLoss
    log_alpha: FloatArray

    def __post_init__(self) -> None:
        loss = self.loss
        self._penalties = np.exp(self.log_alpha)[:, None] * loss.roughness
        penalty = self._penalties.sum(axis=0) + loss.ridge
        self._hessian = factorize(loss.gram, penalty)
        step = -self._hessian.solve(loss.gradient + penalty * loss.coefficients)
        self.coefficients = loss.coefficients + step
        self._pulls = self._penalties * self.coefficients
        self._deviance = step @ (2 * loss.gradient + loss.gram @ step)
        self._deviance += loss.ridge @ self.coefficients**2

    @cached_property
    def _moves(self) -> FloatArray:
        """Minus the derivatives of θ in the log penalties, as rows."""
        return self._pulls @ self._hessian.inverse

    def marginal(self) -> Local:
        """Return -2 log marginal likelihood, with the penalties as normal priors."""
        penalties, scale = self._penalties, self.loss.scale
        # Where penalties overlap, each has its share of the prior's precision.
        precision = penalties.sum(axis=0)
        precision[precision == 0] = 1.0
        shares = penalties / precision
        ranks = shares.sum(axis=1)
        rough = self._pulls @ self.coefficients / scale
        volume = self._hessian.log_determinant

        def derivatives() -> tuple[FloatArray, FloatArray]:
            inverse = self._hessian.inverse
            own = rough + penalties @ inverse.diagonal()
            cross = 2 * self._moves @ self._pulls.T / scale
            hessian = np.diag(own - ranks) + shares @ shares.T - cross
            return own - ranks, hessian - weighted_traces(inverse, inverse, penalties)

        value = self._deviance / scale + rough.sum() + volume - np.log(precision).sum()
        return Local(value, derivatives)

    def predictive(self, meat: Matrix) -> Local:
        """Return the deviance plus ``2 tr(H⁻¹ meat)``: that expected of new rows."""
        penalties, scale = self._penalties, self.loss.scale
        inverse = self._hessian.inverse

        def derivatives() -> tuple[FloatArray, FloatArray]:
            spread, moves = inverse @ meat @ inverse, self._moves
            total = moves.sum(axis=0)
            own = self._pulls @ total - penalties @ spread.diagonal()
            cross = (penalties * total) @ moves.T
            hessian = np.diag(own) + moves @ self.loss.gram @ moves.T - cross - cross.T
            hessian += 2 * weighted_traces(inverse, spread, penalties)
            return 2 * own / scale, 2 * hessian / scale

        return Local(
            (self._deviance + 2 * product_trace(inverse, meat)) / scale, derivatives
        )


@dataclass
class _BoxNewton(Newton[tuple[FloatArray, Local]]):
    """Steps of limited length, within bounds."""

    function: Callable[[FloatArray], Local]
    low: FloatArray
    high: FloatArray

    max_iter, max_halvings = 40, 6

    def propose(self, point: tuple[FloatArray, Local]) -> FloatArray | None:
        position, local = point
        if not np.isfinite(local.value):
            return None
        gradient, hessian = local.derivatives()
        free = np.where(gradient > 0, position > self.low, position < self.high)
        step = _newton_step(gradient * free, hessian * np.outer(free, free))
        return step if -gradient @ step > _TOLERANCE else None

    def attempt(
        self, point: tuple[FloatArray, Local], step: FloatArray
    ) -> tuple[FloatArray, Local] | None:
        position = (point[0] + step).clip(self.low, self.high)
        local = self.function(position)
        return (position, local) if local.value < point[1].value else None


def descend(
    function: Callable[[FloatArray], Local],
    start: FloatArray,
    low: FloatArray,
    high: FloatArray,
) -> FloatArray:
    """Return a local minimum within bounds."""
    start = start.clip(low, high)
    steps = _BoxNewton(function, low, high)
    return steps.descend((start, function(start)))[0][0]


def _newton_step(gradient: FloatArray, hessian: FloatArray) -> FloatArray:
    """Go downhill along each axis of the Hessian, whatever its curvature's sign."""
    curvature, axes = np.linalg.eigh(hessian)
    lengths = gradient @ axes / np.maximum(np.abs(curvature), 1e-6)
    return -axes @ lengths.clip(-_LONGEST_STEP, _LONGEST_STEP)
