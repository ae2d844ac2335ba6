"""Newton's method for a stack of penalized spline fits, all at once."""

from typing import NamedTuple

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.families.base import Terms
from skwic.solvers.banded import BandStack
from skwic.solvers.newton import Newton
from skwic.splines.basis import BSplineBasis
from skwic.splines.smoothing.band_design import BandDesign
from skwic.splines.smoothing.records import Series
from skwic.splines.terms.numeric import penalty_modes

# Where curvature vanishes a step can be vast, and the way back is one unit at a time.
_LONGEST_STEP = 10.0
# A step that moves no predictor by more than this leaves an error near its square.
LAST_STEP = 1e-4
# A penalty of more times a coefficient's information would round the data away.
_STIFFEST = 1e10


class StackedPoint(NamedTuple):
    """Coefficients (m, k), with their predictors (m, n) and row terms."""

    coef: FloatArray
    predictor: FloatArray
    terms: Terms


class StackedProblem:
    """m objectives ``Σ vᵢ lossᵢ / Σv + α β′Pβ / 2``, each on its own rows.

    Attributes
    ----------
    ridge : ndarray of shape (m, q)
        A further penalty on the q polynomials that α leaves free, beyond a constant.
    """

    def __init__(self, series: Series, basis: BSplineBasis) -> None:
        self.design, self.family = (
            BandDesign(basis, series.unit),
            series.family(series.y),
        )
        self.offset, self._given = (
            series.offset,
            np.broadcast_to(series.weight, series.y.shape),
        )
        self.present = np.sign(self._given)
        self.n_samples = self.present.sum(axis=-1)
        self.free = penalty_modes(basis).directions[:, : basis.nullity - 1]
        self.ridge = np.zeros((len(series.y), basis.nullity - 1))
        self.reweigh(1.0)

    def reweigh(self, factor: FloatArray | float) -> None:
        """Set `weight` to the shares of the series' own weights times `factor`."""
        self.weight = self._given * factor
        self._gram: tuple[StackedPoint, FloatArray] | None = None
        self.weight /= self.weight.sum(axis=-1, keepdims=True)

    def at(self, coef: FloatArray) -> StackedPoint:
        """Evaluate the loss at these coefficients."""
        predictor = self.design.predict(coef)
        if self.offset is not None:
            predictor += self.offset
        return StackedPoint(coef, predictor, self.family.terms(predictor))

    def pull(self, alpha: FloatArray, coef: FloatArray) -> FloatArray:
        """Return the gradient of the penalties."""
        pull = alpha[:, None] * self.design.basis.penalize(coef)
        return pull + self.ridge * (coef @ self.free) @ self.free.T

    def _hessian(self, point: StackedPoint, alpha: FloatArray) -> "_Hessian":
        # A point's leverages, and the step from it at the next α, share this.
        if self._gram is None or self._gram[0] is not point:
            gram = self.design.gram(self.weight * point.terms.curvature)
            # The slight ridge holds a direction without data still.
            gram[..., 0] += 1e-13 * gram[..., 0].max(axis=-1, keepdims=True) + 1e-300
            self._gram = point, gram
        bands = self._gram[1] + alpha[:, None, None] * self.design.penalty
        bands[..., 0] *= 1 + 4e-15
        hessian = _Hessian(self.design, BandStack(bands), [])
        for free, ridge in zip(self.free.T, self.ridge.T, strict=True):
            if ridge.any():
                moved = hessian.solve(np.broadcast_to(free, point.coef.shape))
                scale = np.sqrt(ridge / (1 + ridge * (moved @ free)))
                hessian.updates.append(scale[:, None] * moved)
        return hessian

    def limit(self, point: StackedPoint, alpha: FloatArray) -> FloatArray:
        """Return the penalties, but none so strong as to break the factorization."""
        information = np.vecdot(self.weight, point.terms.curvature)
        return np.minimum(alpha, _STIFFEST / point.coef.shape[1] * information)

    def leverage(
        self, point: StackedPoint, alpha: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each row's x′H⁻¹x, and each series' degrees of freedom."""
        influence = self._hessian(point, alpha).influence()
        return influence, np.vecdot(self.weight * point.terms.curvature, influence)

    def step(self, point: StackedPoint, alpha: FloatArray) -> FloatArray:
        """Return what a Newton step subtracts from the coefficients."""
        gradient = self.design.adjoint(self.weight * point.terms.gradient)
        return self._hessian(point, alpha).solve(
            gradient + self.pull(alpha, point.coef)
        )

    def minimize(
        self, alpha: FloatArray, point: StackedPoint, last_step: float = LAST_STEP
    ) -> tuple[StackedPoint, BoolArray]:
        """Return the minima, and which of them are finite.

        A series stops on its own, so that its result owes nothing to the others.
        """
        steps = _StackedNewton(self, alpha, last_step)
        return steps.descend(point)[0], ~steps.is_moving

    def solve(self, alpha: FloatArray, start: FloatArray) -> FloatArray:
        """Return the coefficients at the minima."""
        alpha = self.limit(point := self.at(start), alpha)
        if self.family.is_quadratic:
            return start - self.step(point, alpha)
        return self.minimize(alpha, point)[0].coef


class _Hessian(NamedTuple):
    """A band plus a ridge; the inverse is the band's less ``Σ u u′`` of `updates`."""

    design: BandDesign
    band: BandStack
    updates: list[FloatArray]

    def solve(self, vectors: FloatArray) -> FloatArray:
        solution = self.band.solve(vectors[:, self.design.order])[:, self.design.place]
        return solution - sum(u * np.vecdot(u, vectors)[:, None] for u in self.updates)

    def influence(self) -> FloatArray:
        influence = self.design.quadratic(self.band.inverse())
        for update in self.updates:
            influence -= self.design.predict(update) ** 2
        return influence


class _StackedNewton(Newton[StackedPoint]):
    """Steps of all series at once, in which each one is shortened, and stops, alone."""

    max_iter = 60

    def __init__(
        self, problem: StackedProblem, alpha: FloatArray, last_step: float
    ) -> None:
        self._problem, self._alpha, self._last_step = problem, alpha, last_step
        self.is_moving = np.ones(len(alpha), bool)

    def propose(self, point: StackedPoint) -> FloatArray | None:
        if not self.is_moving.any():
            return None
        self._ceiling = self._objective(point) * (1 + 1e-10) + 1e-14
        return self._problem.step(point, self._alpha) * self.is_moving[:, None]

    def attempt(self, point: StackedPoint, step: FloatArray) -> StackedPoint | None:
        trial = self._problem.at(point.coef - step)
        change = np.abs(trial.predictor - point.predictor)
        change *= self._problem.present
        length = change.max(axis=-1)
        is_worse = (self._objective(trial) > self._ceiling) & (length > self._last_step)
        if (overshot := is_worse | (length > _LONGEST_STEP)).any():
            excess = np.maximum(length / _LONGEST_STEP, 1)
            self._divisor = np.where(overshot, 2 * excess, 1.0)[:, None]
            return None
        self.is_moving &= length > self._last_step
        return trial

    def shorten(self, step: FloatArray) -> FloatArray:
        return step / self._divisor

    def _objective(self, point: StackedPoint) -> FloatArray:
        roughness = np.vecdot(self._problem.pull(self._alpha, point.coef), point.coef)
        return np.vecdot(self._problem.weight, point.terms.value) + roughness / 2
