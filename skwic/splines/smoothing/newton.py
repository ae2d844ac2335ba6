"""Series of any family under any criterion, solved by Newton's method in a stack."""

from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from skwic._typing import FloatArray
from skwic.criteria import CRITERIA
from skwic.fit import Focus
from skwic.fit.row_weight import RowWeight
from skwic.linear.glm import GLMFit
from skwic.solvers.glm import Problem, Solution
from skwic.splines.additive_design import additive_design
from skwic.splines.basis import BSplineBasis
from skwic.splines.fit import SEPARATION_RIDGE
from skwic.splines.risk.problem import spread_penalties
from skwic.splines.smoothing.records import Series, Smooths
from skwic.splines.smoothing.search import Stack
from skwic.splines.smoothing.stacked_criterion import corrected
from skwic.splines.smoothing.stacked_problem import (
    LAST_STEP,
    StackedPoint,
    StackedProblem,
)
from skwic.splines.terms.numeric import penalty_modes

# A search ends its steps here, which leaves an error near the square of it.
_NEAR = 0.3


class NewtonStack(Stack):
    """Fits all series at once, and scores them at once by the default criterion.

    Any other criterion sees each series as a `Fit` of its own.
    """

    # At the loosest penalties a run of zeros would take many steps towards infinity.
    nodes = np.linspace(1, -0.85, 17)

    def __init__(self, series: Series, basis: BSplineBasis, criterion: str) -> None:
        self._series, self._basis, self._criterion = series, basis, criterion
        self._problem, self._modes = StackedProblem(series, basis), penalty_modes(basis)
        self._colour = series.colour(basis.n_basis)
        self._least = np.full(len(series.y), np.inf)
        self._start()

    def _start(self) -> None:
        """Begin at the constant fits, and find the range of α from their curvature."""
        problem, size = self._problem, self._basis.n_basis
        level = problem.family.constant(problem.weight)
        if problem.offset is not None:
            level -= np.log(np.vecdot(problem.weight, np.exp(problem.offset)))
        self._flat = problem.at(level[:, None] + np.zeros(size))
        curvature = problem.weight * self._flat.terms.curvature
        mass, roughness = curvature.sum(axis=-1).clip(1e-100), self._modes.roughness[0]
        self._frequency = roughness[roughness > 0] * size / mass[:, None, None]
        stiffest = problem.limit(self._flat, np.full(len(mass), np.inf))
        point, is_finite = problem.minimize(stiffest, self._flat)
        self._best = np.where(is_finite[:, None], point.coef, self._flat.coef)
        if not is_finite.all():
            for j, free in enumerate(problem.free.T):
                values = problem.design.predict(free + np.zeros((len(mass), 1)))
                mean = np.vecdot(curvature, values) / mass
                information = np.vecdot(curvature, (values - mean[:, None]) ** 2)
                problem.ridge[:, j] = SEPARATION_RIDGE * information * ~is_finite

    def alpha_at(self, nodes: FloatArray) -> FloatArray:
        return spread_penalties(self._frequency, self._frequency > 0, nodes)

    def scan(self, alphas: FloatArray) -> FloatArray:
        point, values = self._problem.at(self._best), []
        # Given penalties are compared as exactly as a search compares them.
        last_step = LAST_STEP if alphas.ndim == 1 else _NEAR
        for alpha in np.broadcast_to(alphas, (len(self._best), alphas.shape[-1])).T:
            point, ic = self._visit(alpha, point, last_step)
            values.append(ic)
        return np.transpose(values)[:, None]

    def score(self, alpha: FloatArray) -> FloatArray:
        return self._visit(alpha[:, 0], self._problem.at(self._best), _NEAR)[1][:, None]

    def finish(self, alpha: FloatArray, ic: FloatArray) -> Smooths:
        problem, limited = self._problem, self._problem.limit(self._flat, alpha[:, 0])
        point, is_finite = problem.minimize(limited, problem.at(self._best))
        values, edf = self._values(limited, point)
        deviance = np.vecdot(problem.weight, point.terms.value)
        return Smooths(
            alpha[:, 0],
            np.full(len(alpha), self._basis.n_basis),
            edf,
            np.where(is_finite, values, np.inf),
            2 * np.maximum(deviance, problem.family.resolution(problem.weight)),
            point.coef,
            point.predictor,
            self._series.noise_or_white,
        )

    def _visit(
        self, alpha: FloatArray, start: StackedPoint, last_step: float
    ) -> tuple[StackedPoint, FloatArray]:
        """Fit and score each series at its α, and remember its best fit so far."""
        alpha = self._problem.limit(self._flat, alpha)
        point, is_finite = self._problem.minimize(alpha, start, last_step)
        ic = np.where(is_finite, self._values(alpha, point)[0], np.inf)
        is_better = (ic < self._least) | np.isinf(self._least)
        self._best = np.where(is_better[:, None], point.coef, self._best)
        self._least = np.minimum(ic, self._least)
        return point, ic

    def _values(
        self, alpha: FloatArray, point: StackedPoint
    ) -> tuple[FloatArray, FloatArray]:
        """Return each minimum's criterion and degrees of freedom."""
        if self._criterion == "ic_corrected":
            value, edf = corrected(self._problem, point, alpha, self._colour)
            return value * self._series.weight.sum(axis=-1), edf
        ridge, roughness = self._problem.ridge, np.append(0, self._modes.roughness)
        penalties = alpha[:, None] * roughness
        penalties[:, 1 : 1 + ridge.shape[1]] += ridge
        unknowns = np.column_stack(
            [point.coef.mean(axis=1), point.coef @ self._modes.directions]
        )
        records = []
        for (problem, focus), own, penalty in zip(
            self._members, unknowns, penalties, strict=True
        ):
            hessian = problem.hessian(
                minimum := problem.at(own), problem.total_weight * penalty
            )
            fit = GLMFit(problem, Solution(minimum, hessian), id)
            records.append(CRITERIA[self._criterion](fit, focus))
        return np.array([r.value for r in records]), np.array([r.edf for r in records])

    @cached_property
    def _members(self) -> list[tuple[Problem, Focus]]:
        series, members = self._series.reweighted(1.0), []
        transform = block_diag(1.0, self._modes.directions)
        for s, weight in enumerate(series.weight):
            design = additive_design(
                [self._basis.design(series.unit[s])], False, transform
            )
            offset = None if series.offset is None else series.offset[s]
            problem = Problem(design, series.family(series.y[s]), weight, offset)
            given = series.row_weights
            focus = Focus(RowWeight(weight, weight) if given is None else given[s])
            members.append((problem, focus))
        return members
