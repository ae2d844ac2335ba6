"""How the rows of an additive model depend on each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skwic._blocks import blocks
from skwic._typing import FloatArray, IntArray
from skwic.dependence import Places, SerialNoise
from skwic.families import Noise
from skwic.fit import leave_out
from skwic.linear.glm import GLMFit
from skwic.solvers.glm import Problem, Solution
from skwic.splines.fit import hessian_of

# The groups' worth of belief that all directions have the same excess of noise.
_PRIOR_GROUPS = 10.0
# The least share of the noise that residuals are taken to keep.
_LEAST_LEFT = 0.1


@dataclass(eq=False)
class Serial:
    """One `SerialNoise` along the `places` of the rows."""

    places: Places
    noise: SerialNoise
    _kept: dict[Problem, tuple[FloatArray, FloatArray]] = field(default_factory=dict)

    def meat(self, problem: Problem, solution: Solution, variance: Any) -> FloatArray:
        """Return the covariance of the gradient, whose rows have this variance."""
        root = problem.weight * np.sqrt(variance)

        def extra(columns: FloatArray) -> FloatArray:
            values = self.places.gather(root * columns)
            return root * self.places.scatter(self.noise.apply(values) - values)

        return problem.design.gram(root**2) + _sandwich(problem, extra)

    def meats(
        self, problem: Problem, origin: Solution
    ) -> tuple[FloatArray, FloatArray]:
        """Return `meat` at one fit that stands for all, and that of white noise."""
        if problem not in self._kept:
            variance = problem.family.information(origin.point.terms)
            plain = problem.design.gram(problem.weight**2 * variance)
            self._kept[problem] = self.meat(problem, origin, variance), plain
        return self._kept[problem]

    def n_units(self, n_rows: float, tint: float) -> float:
        """Return how many independent rows the residuals are worth."""
        return n_rows / max(tint, 1.0)


class Clustered(NamedTuple):
    """Independent groups, with codes from 0, within which anything goes."""

    groups: IntArray

    def meat(self, problem: Problem, solution: Solution, variance: Any) -> FloatArray:
        """Return the covariance of the gradient, from each group's own.

        A fit absorbs much of a group's noise, so that is taken with the group left out.
        Few groups cannot span all directions, and independent rows fill in for them.
        """
        expansion, groups = GLMFit(problem, solution, id).expansion, self.groups
        shift, terms = (
            leave_out.shift(expansion, problem.weight, groups),
            solution.point.terms,
        )
        moved = terms.gradient + terms.curvature * shift
        force = problem.weight * np.where(problem.weight > 0, moved, 0.0)

        def by_group(columns: FloatArray) -> FloatArray:
            return (
                force
                * np.array([np.bincount(groups, force * c) for c in columns])[:, groups]
            )

        found = _sandwich(problem, by_group)
        plain, inverse = (
            problem.design.gram(problem.weight**2 * variance),
            expansion.hessian.inverse,
        )
        excess = max(np.vdot(inverse, found) / (np.vdot(inverse, plain) + 1e-300), 1.0)
        share = _PRIOR_GROUPS / (_PRIOR_GROUPS + groups.max() + 1)
        found += share * (excess * plain - found)
        # A level within one group has no noise between groups, yet is no surer for it.
        root = np.linalg.cholesky(plain + np.diag(1e-9 * plain.diagonal() + 1e-300))
        ratio, axes = np.linalg.eigh(
            np.linalg.solve(root, np.linalg.solve(root, found).T)
        )
        return found + root @ axes * (1 - ratio).clip(0) @ (root @ axes).T

    def n_units(self, n_rows: float, tint: float) -> float:
        """Return how many independent rows the residuals are worth."""
        return min(n_rows, float(self.groups.max()))


Dependence = Serial | Clustered


def dependent_noise(
    dependence: Dependence, problem: Problem, solution: Solution
) -> tuple[Noise, FloatArray]:
    """Return the noise about a fit, and the covariance of its gradient.

    The residuals are too small by the noise that the fit has absorbed.
    """
    family, weight, point = problem.family, problem.weight, solution.point
    information, inverse = family.information(point.terms), hessian_of(solution).inverse
    dispersion = family.pearson_dispersion(point.terms, weight, 1.0)
    meat = dependence.meat(problem, solution, dispersion * information)
    plain = problem.design.gram(weight**2 * dispersion * information)
    used, alone = (
        np.vdot(inverse, m) / dispersion / weight.sum() for m in (meat, plain)
    )
    inflation = 1 / max(1 - used, _LEAST_LEFT)
    n_rows = weight.sum() ** 2 / (weight @ weight)
    n_units = dependence.n_units(n_rows * (1 - alone), used / alone)
    noise, _ = family.noise(point.predictor, weight, max(n_units, 2.0), inflation)
    factor = family.pearson_dispersion(point.terms, weight, inflation) / dispersion
    return noise, meat * (factor if isinstance(dependence, Serial) else 1.0)


def _sandwich(
    problem: Problem, times: Callable[[FloatArray], FloatArray]
) -> FloatArray:
    """Return X′CX, where `times` multiplies rows of values by C."""
    design = problem.design
    unit = np.eye(design.shape[1])
    parts = [
        design.adjoint(times(design.predict(unit[:, some]).T).T)
        for some in blocks(len(unit), design.shape[0] // 16)
    ]
    return np.hstack(parts)
