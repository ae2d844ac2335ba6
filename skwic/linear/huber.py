"""The path of Huber's regression, whose scale is estimated with the slopes."""

from dataclasses import replace
from typing import Any

import numpy as np

from skwic._typing import FloatArray
from skwic.exceptions import CriterionUnavailableError
from skwic.families.huber import Huber, ScaledHuber
from skwic.linear.fit import Finish
from skwic.linear.glm import GLMFit
from skwic.linear.newton_path import NewtonPath
from skwic.solvers.glm import Solution


class HuberPath:
    """Fits of ``Σ vᵢ (σ + 2 huber(rᵢ) / σ) + strength ‖slopes‖²``; threshold εσ."""

    def __init__(
        self, X: Any, y: FloatArray, weight: FloatArray, intercept: bool, epsilon: float
    ) -> None:
        if epsilon == 1:
            raise CriterionUnavailableError(
                "with epsilon=1 the scale of the loss falls to zero"
            )
        self._family = ScaledHuber(y, epsilon, weight)
        self._path = NewtonPath(X, self._family, weight, intercept)
        self._is_slope = np.arange(self._path.problem.design.shape[1]) >= intercept

    def fit(self, strength: float, finish: Finish) -> GLMFit:
        """Return the fit, expanded with its scale held still."""
        family, joint = self._family, self._path.solve(strength)
        if not joint.converged:
            raise CriterionUnavailableError(
                f"with epsilon={family.epsilon:g} too few residuals lie in the "
                "quadratic part of the loss"
            )
        scale = family.scale(joint.point.predictor)
        problem = replace(
            self._path.problem, family=Huber(family.y, family.epsilon * scale)
        )
        point = problem.at(joint.point.coefficients)
        hessian = problem.hessian(point, strength * scale * self._is_slope)
        return GLMFit(problem, Solution(point, hessian, joint.n_iter), finish)
