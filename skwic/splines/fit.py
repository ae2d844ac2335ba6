"""The fits of an additive model with smooth terms."""

from typing import Any, Protocol, cast

import numpy as np

from skwic._typing import BoolArray
from skwic.families.links import IDENTITY
from skwic.fit import CriterionValue, Focus
from skwic.fit.correction import Step
from skwic.linear.correction import fading
from skwic.linear.gaussian import GaussianFit
from skwic.linear.glm import GLMExpansion, GLMFit
from skwic.linear.ridge import TallRidge
from skwic.solvers.glm import Problem, Solution
from skwic.solvers.hessian import ArrowHessian, FactorizedHessian
from skwic.solvers.low_rank import product_diagonal
from skwic.splines.levelled_expansion import LevelledExpansion
from skwic.splines.risk.colour import Colour
from skwic.splines.risk.scores import score_grid

# No α restrains the modes without roughness, which separated data drives to infinity.
# They then get a ridge of this share of their information.
SEPARATION_RIDGE = 1e-3
# Of an unused degree of freedom; see `smoothing_charge`.
_PRICE = 3.0


class Noisy(Protocol):
    """What a fit asks its path about the noise."""

    @property
    def autocorrelation(self) -> float: ...

    def colour(self, grid: TallRidge) -> Colour: ...

    def tint(self, solution: Solution) -> float: ...


def hessian_of(solution: Solution) -> FactorizedHessian:
    """Return a solution's Hessian; the limit on coefficients keeps it factorized."""
    return cast(FactorizedHessian, solution.hessian)


def smoothing_charge(
    edf: Any, n_free: int, size: Any, noise: Any, influence: Any, tint: Any, n_rows: Any
) -> Any:
    """Return what a smoother's leave-out loss misses, in effective observations.

    That loss is nearly flat where a penalty is weaker than the curve needs, so its
    minimum is now and then far too rough. Where the marginal likelihood peaks, the
    penalty's `size` s equals its degrees of freedom e times their `noise` κ. For
    smaller s, ``z = e (1 - s / κe)²`` of them are unused, and the charge is
    ``3κ log(1 + 3z) (1 + 2q)``, with q the mean variance of the predictor. A linear
    model's charges choose far worse here.

    Correlated noise multiplies κ by `tint`. Leaving one row out sees none of the rise,
    so each degree of freedom pays for it twice.
    """
    seen = np.maximum(noise, 1.0)
    noise = (
        seen
        * tint
        * (n_rows - edf)
        / np.maximum(n_rows - edf * tint, 0.02 * (n_rows - edf) + 1e-9)
    )
    penalized = np.maximum(edf - n_free, 1e-9)
    unused = (penalized - np.maximum(size, 0.0) / (noise + 1e-100)).clip(
        0
    ) ** 2 / penalized
    # Without a single event the variance is vast, and the curve is flat anyway.
    variance = np.minimum(influence * noise, 1e3)
    charge = _PRICE * noise * np.log1p(_PRICE * unused) * (1 + 2 * variance)
    return charge * fading(n_rows / tint) + 2 * edf * (noise - seen) * (tint != 1)


class AdditiveFit(GLMFit):
    """A `GLMFit` whose design may have many levels."""

    def _expand(self, hessian: FactorizedHessian) -> GLMExpansion:
        if isinstance(hessian, ArrowHessian):
            return LevelledExpansion(self, hessian)
        return super()._expand(hessian)


def expand(problem: Problem, solution: Solution) -> GLMExpansion:
    """Return the loss to second order about a solution."""
    return AdditiveFit(problem, solution, id).expansion


class SmoothFit(AdditiveFit):
    """A `GLMFit` with smooth terms.

    Each row of `penalized` marks one penalty's unknowns.
    """

    def __init__(self, penalized: BoolArray, path: Noisy, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._penalized = penalized
        self.autocorrelation, self.tint = path.autocorrelation, path.tint(self.solution)
        self.n_free = int(np.count_nonzero(~penalized.any(axis=0)))

    def ordered_residual(self) -> None:
        return None

    def charge(self, step: Step, focus: Focus) -> float:
        if focus.groups is not None:
            return 0.0
        expansion, n_rows = step.expansion, len(step.shift)
        gains = (expansion.gradient * step.shift).reshape(n_rows, -1)
        optimism = focus.total(gains.sum(axis=1)) / focus.unit
        variances = expansion.influence.reshape(n_rows, -1)[:, :: gains.shape[1] + 1]
        influence = focus.row_count @ variances.mean(axis=1) / focus.n_fitted
        charge = smoothing_charge(
            self.edf,
            self.n_free,
            self._penalty_size() / (self.scale * focus.fit_unit),
            optimism / self.edf,
            influence
            * focus.fit_unit
            / (self.scale if self.problem.family.link is IDENTITY else 1.0),
            self.tint,
            focus.n_samples,
        )
        return float(charge)

    def _penalty_size(self) -> float:
        if len(self._penalized) < 2:
            return super()._penalty_size()
        # A straight term has next to no size at any α that the others need, so the
        # terms' sizes per degree of freedom count by those sizes.
        point, hessian = self.solution.point, hessian_of(self.solution)
        sizes = (self._penalized @ (-point.gradient * point.coefficients).ravel()).clip(
            1e-100
        )
        edfs = (self._penalized @ product_diagonal(hessian.inverse, hessian.gram)).clip(
            1e-9
        )
        return (self.edf - self.n_free) * float(np.average(sizes / edfs, weights=sizes))


class GaussianSmoothFit(GaussianFit):
    """A `GaussianFit` that is judged by its distance from a reference curve."""

    grid: TallRidge

    def __init__(self, path: Noisy, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._colour, self.autocorrelation = (
            path.colour(self.grid),
            path.autocorrelation,
        )
        self.tint = float(
            np.sum(self.grid.share[self.position] * self._colour.power) / self.edf
        )

    def ordered_residual(self) -> None:
        return None

    def _score_grid(self, focus: Focus) -> list[CriterionValue] | None:
        # The reference knows no groups, so they get the leave-out form.
        if focus.groups is not None:
            return None
        return score_grid(self.grid, focus, self._colour)
