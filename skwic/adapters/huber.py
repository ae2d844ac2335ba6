"""The adapter for `HuberRegressor`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from skwic._typing import Parameters
from skwic.adapters.base import Adapter, Sample
from skwic.adapters.limits import check_rows_per_column, check_size
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit
from skwic.losses.huber import HuberLoss, ScaledHuberLoss
from skwic.paths.glm import GLMFit
from skwic.solvers.newton import Solution
from skwic.solvers.penalty_path import RidgePath


class HuberAdapter(Adapter):
    """``Σ vᵢ (σ + 2 huber(rᵢ) / σ) + alpha ‖coef‖²`` with the threshold εσ."""

    def _start_path(
        self, sample: Sample, settings: Sequence[Parameters]
    ) -> Callable[[Parameters], Fit]:
        check_size(sample.X)
        check_rows_per_column(sample.X, sample.weight, 3, "HuberRegressor")
        epsilon, intercept = settings[0]["epsilon"], bool(settings[0]["fit_intercept"])
        if epsilon == 1:
            raise CriterionUnavailableError(
                "with epsilon=1 the scale of the loss falls to zero"
            )
        loss = ScaledHuberLoss(sample.y, epsilon, sample.weight)
        path = RidgePath(sample.X, loss, sample.weight, intercept)
        is_slope = np.arange(path.problem.design.shape[1]) >= intercept

        def fit_one(setting: Parameters) -> Fit:
            joint = path.solve(setting["alpha"])
            if not joint.converged:
                raise CriterionUnavailableError(
                    f"with epsilon={epsilon:g} too few residuals lie in the quadratic "
                    "part of the loss"
                )
            scale = loss.scale(joint.point.predictor)
            problem = replace(path.problem, loss=HuberLoss(sample.y, epsilon * scale))
            point = problem.at(joint.point.coefficients)
            hessian = problem.hessian(point, setting["alpha"] * scale * is_slope)
            solution = Solution(point, hessian, joint.n_iter)
            return GLMFit(problem, solution, self._refit(sample, setting))

        return fit_one
