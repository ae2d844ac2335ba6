"""The `Fit` of a smooth loss under an L1 penalty, or with positive slopes."""

from functools import cached_property
from math import hypot

import numpy as np
from scipy.special import ndtr

from skwic._typing import FloatArray
from skwic.families.softmax import SoftmaxCurvature
from skwic.fit import Focus
from skwic.fit.correction import Step
from skwic.fit.row_weight import RowWeight
from skwic.linear.active_set import ElasticNetPath
from skwic.linear.fit import Finish
from skwic.linear.glm import GLMExpansion, GLMFit
from skwic.linear.long_steps import Kinks
from skwic.solvers.hessian import FactorizedHessian, factorize

# The noise under which a coefficient's chance of being nonzero is taken, in standard
# errors. Least squares does best near 0.6, and the log loss near 0.35.
_NOISE = 0.45


class LassoFit(GLMFit):
    """The solution of `path` at one penalty, expanded on its nonzero coefficients."""

    def __init__(
        self,
        path: ElasticNetPath,
        l1: float,
        l2: float,
        finish: Finish,
        own_weight: RowWeight | None = None,
    ) -> None:
        super().__init__(path.problem, path.solve(l1, l2), finish, own_weight)
        self._path, self._l1, self._l2 = path, l1, l2
        self.kinks = Kinks(path.has_kink, l1, path.positive)

    def _step(self, focus: Focus) -> Step:
        return Step.of(self._smoothed_expansion, focus)

    def _hat_traces(self) -> tuple[float, float]:
        # Choosing coefficients is like a projection; only the ridge part shrinks.
        edf, active = self._smoothed_expansion.edf, self.solution.hessian
        assert isinstance(active, FactorizedHessian)
        return edf, (edf - active.edf + active.squared_edf if self._l2 else edf)

    @cached_property
    def _smoothed_expansion(self) -> GLMExpansion:
        """The expansion in which each coefficient moves in proportion to a chance.

        The number of nonzero coefficients jumps along a path, and a criterion that
        counts them picks a chance dip.
        """
        hessian, has_kink = self.solution.hessian, self._path.has_kink
        assert isinstance(hessian, FactorizedHessian)
        ridge = self._l2 * has_kink
        stiffness = _stiffness(hessian, ridge)
        chance = np.where(has_kink, self._chance_of_entry(stiffness, ridge), 1.0)
        brake = stiffness * (1 / np.maximum(chance, 1e-4) - 1)
        return self._expand(factorize(hessian.gram, ridge + brake, chance > 1e-4))

    def _chance_of_entry(self, stiffness: FloatArray, ridge: FloatArray) -> FloatArray:
        """Return each coefficient's chance of being nonzero under a noisier score."""
        point, problem = self.solution.point, self.problem
        force = problem.weigh(point.terms.gradient).reshape(len(self.weight), -1)
        curvature = point.terms.curvature
        if isinstance(curvature, SoftmaxCurvature):
            curvature = curvature.trace()
        dispersion = np.vdot(force, force) / (self.weight @ curvature)
        noise = _NOISE * np.sqrt(dispersion * np.abs(stiffness - ridge)) + 1e-150
        # A coefficient is nonzero when its score passes l1. The threshold widens with
        # the noise, so that a useless column's chance is right on average.
        score = (
            stiffness - ridge
        ) * point.coefficients.ravel() - point.gradient.ravel()
        threshold = self._l1 * hypot(1, _NOISE)
        chance = ndtr((score - threshold) / noise)
        return (
            chance
            if self._path.positive
            else chance + ndtr((-score - threshold) / noise)
        )


def _stiffness(hessian: FactorizedHessian, ridge: FloatArray) -> FloatArray:
    """Return the curvature in each coefficient when the other nonzero ones follow."""
    explained = hessian.gram @ hessian.root
    outside = hessian.gram.diagonal() + ridge - np.vecdot(explained, explained)
    variance = np.vecdot(hessian.root, hessian.root)
    return np.divide(1, variance, out=np.maximum(outside, 0), where=variance > 0)
