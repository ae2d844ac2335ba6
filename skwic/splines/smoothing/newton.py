"""Series of any family under any criterion, solved by Newton's method in a stack."""

from collections.abc import Iterator

import numpy as np

from skwic._typing import FloatArray
from skwic.criteria import CRITERIA
from skwic.families import Terms
from skwic.fit import Focus
from skwic.fit.row_weight import RowWeight
from skwic.solvers.glm import Point, Problem, Solution
from skwic.solvers.hessian import factorize
from skwic.splines.additive_design import AdditiveDesign
from skwic.splines.basis import BSplineBasis
from skwic.splines.fit import SEPARATION_RIDGE, SmoothFit
from skwic.splines.risk.problem import spread_penalties
from skwic.splines.smoothing.records import Series, Smooths
from skwic.splines.smoothing.search import Stack
from skwic.splines.smoothing.stacked_problem import StackedPoint, StackedProblem
from skwic.splines.terms.numeric import penalty_modes


class NewtonStack(Stack):
    """Fits all series at once, and shows each to the criteria as a `Fit` of its own."""

    # At the loosest penalties a run of zeros would take many steps towards infinity.
    nodes = np.linspace(1, -0.85, 17)

    def __init__(self, series: Series, basis: BSplineBasis, criterion: str) -> None:
        shape, modes = series.y.shape, penalty_modes(basis)
        weight = np.broadcast_to(series.weight, shape)
        self._problem = StackedProblem(
            basis.design(np.broadcast_to(series.unit, shape)),
            np.column_stack([np.ones(basis.n_basis), modes.directions]),
            series.family(series.y),
            weight / weight.sum(axis=-1, keepdims=True),
            np.zeros(shape) if series.offset is None else series.offset,
        )
        self._roughness = np.concatenate([[0.0], modes.roughness[0]])
        self._criterion = CRITERIA[criterion]
        self._members = [self._member(series, s, w) for s, w in enumerate(weight)]
        self._start()

    def _member(
        self, series: Series, s: int, weight: FloatArray
    ) -> tuple[Problem, Focus]:
        stack = self._problem
        design = AdditiveDesign([stack.design.member(s)], stack.transform)
        problem = Problem(design, series.family(series.y[s]), weight, stack.offset[s])
        if series.row_weights is None:
            return problem, Focus(RowWeight(weight, weight))
        return problem, Focus(series.row_weights[s])

    def _start(self) -> None:
        """Begin at the constant fits, and find the range of α from their curvature."""
        problem, is_free = self._problem, self._roughness == 0
        start = np.zeros((len(self._members), len(is_free)))
        exposure = np.vecdot(problem.weight, np.exp(problem.offset))
        start[:, 0] = problem.family.constant(problem.weight) - np.log(exposure)
        self._best, self._least = start, np.full(len(start), np.inf)
        gram = problem.gram(point := problem.at(start))
        mass = gram[:, :1, 0].clip(1e-100)
        information = np.einsum("sii->si", gram) - gram[:, 0] ** 2 / mass
        _, is_finite = problem.minimize(1e30 * mass * ~is_free, point)
        self._ridge = SEPARATION_RIDGE * information * (is_free & ~is_finite[:, None])
        self._frequency = self._roughness[~is_free] * len(is_free) / mass[:, None]

    def alpha_at(self, nodes: FloatArray) -> FloatArray:
        return spread_penalties(self._frequency, self._frequency > 0, nodes)

    def scan(self, alphas: FloatArray) -> FloatArray:
        point, values = self._problem.at(self._best), []
        for alpha in np.broadcast_to(alphas, (len(self._best), alphas.shape[-1])).T:
            point, ic = self._visit(alpha, point)
            values.append(ic)
        return np.transpose(values)[:, None]

    def score(self, alpha: FloatArray) -> FloatArray:
        return self._visit(alpha[:, 0], self._problem.at(self._best))[1][:, None]

    def finish(self, alpha: FloatArray, ic: FloatArray) -> Smooths:
        problem, alpha = self._problem, alpha[:, 0]
        point = problem.at(self._best)
        deviance = np.vecdot(problem.weight, point.terms.value)
        edf, dispersion = np.transpose(list(map(_describe, self._fits(alpha, point))))
        return Smooths(
            alpha,
            np.full(len(alpha), len(self._roughness)),
            edf,
            ic[:, 0],
            2 * np.maximum(deviance, problem.family.resolution(problem.weight)),
            dispersion,
            self._best @ problem.transform.T,
            point.predictor,
        )

    def _penalty(self, alpha: FloatArray) -> FloatArray:
        return alpha[:, None].clip(max=1e100) * self._roughness + self._ridge

    def _visit(
        self, alpha: FloatArray, start: StackedPoint
    ) -> tuple[StackedPoint, FloatArray]:
        """Fit and score each series at its α, and remember its best fit so far."""
        point, is_finite = self._problem.minimize(self._penalty(alpha), start)
        fits = zip(self._fits(alpha, point), self._members, strict=True)
        values = [self._criterion(fit, focus).value for fit, (_, focus) in fits]
        ic = np.where(is_finite, values, np.inf)
        is_better = (ic < self._least) | np.isinf(self._least)
        self._best = np.where(is_better[:, None], point.unknowns, self._best)
        self._least = np.minimum(ic, self._least)
        return point, ic

    def _fits(self, alpha: FloatArray, point: StackedPoint) -> Iterator[SmoothFit]:
        """Yield each series' minimum, on the scale of its own weights."""
        penalties, grams = self._penalty(alpha), self._problem.gram(point)
        penalized = self._roughness[None] > 0
        for s, (problem, _) in enumerate(self._members):
            terms = Terms(*(term[s] for term in point.terms))
            unknowns, loss = point.unknowns[s], float(problem.weight @ terms.value)
            penalty = problem.total_weight * penalties[s]
            own = Point(unknowns, point.predictor[s], terms, loss, -penalty * unknowns)
            hessian = factorize(problem.total_weight * grams[s], penalty)
            yield SmoothFit(penalized, problem, Solution(own, hessian), id)


def _describe(fit: SmoothFit) -> tuple[float, float]:
    """Return the degrees of freedom and Pearson's dispersion."""
    n, terms = np.count_nonzero(fit.weight), fit.solution.point.terms
    inflation = n / max(n - fit.edf, 1)
    return fit.edf, fit.problem.family.pearson_dispersion(terms, fit.weight, inflation)
