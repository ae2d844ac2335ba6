"""The fits of an additive model with smooth terms."""

from typing import Any, cast

import numpy as np

from skwic._typing import BoolArray
from skwic.fit import CriterionValue, Focus
from skwic.fit.correction import Step
from skwic.linear.correction import fading
from skwic.linear.gaussian import GaussianFit
from skwic.linear.glm import GLMFit
from skwic.linear.ridge import TallRidge
from skwic.solvers.glm import Solution
from skwic.solvers.hessian import FactorizedHessian
from skwic.splines.risk.scores import score_grid

# No α restrains the modes without roughness, which separated data drives to infinity.
# They then get a ridge of this share of their information.
SEPARATION_RIDGE = 1e-3
# Of an unused degree of freedom; see `SmoothFit.charge`.
_PRICE = 3.0


def hessian_of(solution: Solution) -> FactorizedHessian:
    """Return a solution's Hessian; the limit on coefficients keeps it factorized."""
    return cast(FactorizedHessian, solution.hessian)


class SmoothFit(GLMFit):
    """A `GLMFit` in which each row of `penalized` marks one penalty's unknowns."""

    def __init__(self, penalized: BoolArray, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._penalized = penalized
        self.n_free = int(np.count_nonzero(~penalized.any(axis=0)))

    def charge(self, step: Step, focus: Focus) -> float:
        """Return the charge for a penalty that is weaker than the curve needs.

        The leave-out loss is nearly flat there, so its minimum is now and then far too
        rough. Where the marginal likelihood peaks, the penalty's size s equals its
        degrees of freedom e times their noise κ. For smaller s, ``z = e (1 - s / κe)²``
        of them are unused, and the charge is ``3κ log(1 + 3z) (1 + 2q)``, with q the
        mean variance of the predictor. A linear model's charges choose far worse here.
        """
        if focus.groups is not None:
            return 0.0
        expansion, edf = step.expansion, self.edf - self.n_free
        optimism = focus.total(expansion.gradient * step.shift) / focus.unit
        noise = max(optimism / self.edf, 1.0)
        used = max(self._penalty_size(), 0.0) / (self.scale * focus.fit_unit * noise)
        if edf <= used:
            return 0.0
        influence = focus.row_count @ expansion.influence / focus.n_fitted
        # Without a single event the variance is vast, and the curve is flat anyway.
        variance = min(influence * noise * focus.fit_unit, 1e3)
        charge = _PRICE * noise * np.log1p(_PRICE * (edf - used) ** 2 / edf)
        return float(charge * (1 + 2 * variance) * fading(focus.n_samples))

    def _penalty_size(self) -> float:
        if len(self._penalized) < 2:
            return super()._penalty_size()
        # A straight term has next to no size at any α that the others need, so the
        # terms' sizes per degree of freedom count by those sizes.
        point, hessian = self.solution.point, hessian_of(self.solution)
        sizes = (self._penalized @ (-point.gradient * point.coefficients)).clip(1e-100)
        edfs = (self._penalized @ np.vecdot(hessian.inverse, hessian.gram)).clip(1e-9)
        return (self.edf - self.n_free) * float(np.average(sizes / edfs, weights=sizes))


class GaussianSmoothFit(GaussianFit):
    """A `GaussianFit` that is judged by its distance from a reference curve."""

    grid: TallRidge

    def _score_grid(self, focus: Focus) -> list[CriterionValue] | None:
        # The reference takes rows to be independent, so groups get the leave-out form.
        return score_grid(self.grid, focus) if focus.groups is None else None
