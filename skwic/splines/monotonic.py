"""The fit under which some terms only rise, or only fall.

A spline is monotonic if its coefficients are. Each Newton step goes to the least point
of the quadratic model that keeps them so.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from skwic._typing import FloatArray
from skwic.solvers.glm import Point, Problem, Solution
from skwic.solvers.hessian import FactorizedHessian, factorize
from skwic.solvers.newton import Newton
from skwic.splines.coordinates import Coordinates

# The stiffness of a tie between two coefficients, over the data's information.
_TIE = 1e5


def list_rises(coordinates: Coordinates) -> FloatArray:
    """Return the matrix C for which the unknowns θ must have ``Cθ ≥ 0``."""
    sizes = [block.n_basis for block in coordinates.blocks]
    parts = np.split(coordinates.transform[1:], np.cumsum(sizes))
    pairs = zip(coordinates.terms, parts, strict=False)
    rises = np.vstack([t.sign * np.diff(part, axis=0) for t, part in pairs if t.sign])
    return np.pad(rises, ((0, 0), (0, len(coordinates.owner) - rises.shape[1])))


def constrain(
    problem: Problem, penalty: FloatArray, free: Solution, rises: FloatArray
) -> Solution:
    """Return the minimum under ``rises @ θ ≥ 0``, given the `free` one.

    Its Hessian holds equal neighbours together, so they count as one coefficient.
    """
    if (rises @ free.coefficients >= 0).all():
        return free
    steps = _ProjectedNewton(problem, penalty, rises)
    start = problem.at(np.where(rises.any(axis=0), 0.0, free.coefficients))
    point, n_iter = steps.descend(start)
    gram, tied = steps.hessian.gram, rises[steps.force > 0]
    tied = tied[:, : len(gram) - problem.design.n_levels]
    stiffness = _TIE * gram.diagonal()[0]
    hessian = factorize(gram + stiffness * tied.T @ tied, penalty)
    return Solution(point, replace(hessian, gram=gram), n_iter, free.converged)


@dataclass
class _ProjectedNewton(Newton[Point]):
    problem: Problem
    penalty: FloatArray
    rises: FloatArray

    max_halvings = 30

    def propose(self, point: Point) -> FloatArray | None:
        hessian = self.problem.hessian(point, self.penalty)
        assert isinstance(hessian, FactorizedHessian)
        value, gradient = point.objective(self.penalty)
        step, reach = -hessian.solve(gradient), self.rises @ hessian.inverse
        shortfall = -self.rises @ (point.coefficients + step)
        self.hessian, self.force = hessian, _forces(reach @ self.rises.T, shortfall)
        step += self.force @ reach
        return step if -gradient @ step > 1e-12 * (value + self.problem.floor) else None

    def attempt(self, point: Point, step: FloatArray) -> Point | None:
        trial = self.problem.at(point.coefficients + step)
        before, after = (p.objective(self.penalty)[0] for p in (point, trial))
        return trial if after < before else None


def _forces(compliance: FloatArray, shortfall: FloatArray) -> FloatArray:
    """Return the least forces f ≥ 0 with ``compliance @ f ≥ shortfall``.

    This is Lawson and Hanson's least distance problem, which allows a singular matrix.
    """
    if (shortfall <= 0).all():
        return np.zeros(len(shortfall))
    scale = np.sqrt(compliance.diagonal().clip(1e-300))
    size, axes = np.linalg.eigh(compliance / np.outer(scale, scale))
    length = (shortfall / scale).max()
    target = shortfall / (scale * length)
    system = np.vstack([(axes * np.sqrt(size.clip(0))).T, target])
    weight, _ = nnls(system, np.eye(len(system))[-1], maxiter=30 * len(system))
    return weight / (1 - target @ weight) * length / scale
