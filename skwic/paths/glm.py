"""The `Fit` of any smooth loss of a linear predictor."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Fit, LossKey
from skwic.losses.classes import (
    ClassLoss,
    MultinomialLoss,
    class_log_probability,
    class_probability,
    likeliest_class,
)
from skwic.losses.gaussian import GaussianLoss
from skwic.parts.expansion import Dispersion, Expansion
from skwic.paths.softmax import BLOCK_SIZE, SoftmaxProducts
from skwic.row_weight import RowWeight
from skwic.solvers.hessian import MANY_OUTPUTS, FactorizedHessian, max_coefficients
from skwic.solvers.newton import Point, Problem, Solution


def too_many_coefficients(n_outputs: int) -> CriterionUnavailableError:
    """Return the refusal for a model whose Hessian is not factorized."""
    return CriterionUnavailableError(
        f"the model has more than {max_coefficients(n_outputs)} coefficients, too many "
        "to factorize" + " with so many classes" * (n_outputs > MANY_OUTPUTS)
    )


class GLMDispersion(Dispersion):
    """The dispersion of an exponential family."""

    def __init__(self, problem: Problem, point: Point) -> None:
        self._problem = problem
        self.deviance = point.terms.value
        self.mean = point.loss / problem.total_weight

    def deviance_at(self, predictor: FloatArray) -> FloatArray:
        return self._problem.loss.value(predictor)

    def scale(self, mean: Any) -> Any:
        return self._problem.loss.dispersion(np.maximum(mean, self._problem.resolution))

    def loss(self, deviance: FloatArray, mean: Any) -> FloatArray:
        return self._problem.loss.negative_log_likelihood(deviance, self.scale(mean))


class GLMExpansion(Expansion):
    """The expansion of a loss about its solution, in units of the log-likelihood."""

    def __init__(self, fit: "GLMFit", hessian: FactorizedHessian) -> None:
        self._problem, self._hessian, self._scale = fit.problem, hessian, fit.scale
        point = fit.solution.point
        self.predictor, self.dispersion = point.predictor, fit.dispersion
        self._terms, self.gradient = point.terms, point.terms.gradient / self._scale

    @cached_property
    def curvature(self) -> FloatArray:  # type: ignore[override]
        return self._terms.curvature / self._scale

    @cached_property
    def influence(self) -> FloatArray:  # type: ignore[override]
        return self._problem.design.squared_norms(self._hessian.root) * self._scale

    @property
    def edf(self) -> float:
        """The sum of the leverages."""
        return float(np.vdot(self._problem.weigh(self.curvature), self.influence))

    def loss_at(self, predictor: FloatArray) -> FloatArray:
        loss = self._problem.loss
        return loss.negative_log_likelihood(loss.value(predictor), self._scale)

    def whitened(self, rows: IntArray | slice) -> FloatArray:
        block = self._problem.design.rows(rows)
        root = self._hessian.root * np.sqrt(self._scale)
        product = block @ root.reshape(block.shape[1], -1)
        return product.reshape(len(block), *self.predictor.shape[1:], -1)

    def response(self, force: FloatArray) -> FloatArray:
        design = self._problem.design
        return design.predict(self._scale * self._hessian.solve(design.adjoint(force)))


class SoftmaxExpansion(GLMExpansion):
    """The expansion for three or more classes. Large matrices are left unformed."""

    def __init__(self, fit: "GLMFit", hessian: FactorizedHessian) -> None:
        super().__init__(fit, hessian)
        design, curvature = self._problem.design, self._terms.curvature
        self._products = SoftmaxProducts(design, curvature, hessian)
        if self.predictor.size * self.predictor.shape[1] > BLOCK_SIZE:
            self.products = self._products

    @cached_property
    def curvature(self) -> FloatArray:  # type: ignore[override]
        return self._terms.curvature.toarray()

    @cached_property
    def influence(self) -> FloatArray:  # type: ignore[override]
        return np.concatenate([block for _, block in self._products.influences()])

    @property
    def edf(self) -> float:
        return self._hessian.edf


class GLMFit(Fit):
    """A solved `Problem`.

    Parameters
    ----------
    problem, solution
        What was minimized, and the result.
    finish : callable
        Takes this fit and returns the fitted estimator.
    own_weight : RowWeight or None
        The estimator's share of the problem's weights.
    tilt : float or ndarray
        What a classifier subtracts from its decision values before it predicts.
    """

    is_linear = True

    def __init__(
        self,
        problem: Problem,
        solution: Solution,
        finish: Callable[["GLMFit"], Any],
        own_weight: RowWeight | None = None,
        tilt: FloatArray | float = 0.0,
    ) -> None:
        self.problem, self.solution = problem, solution
        self.predictor = solution.point.predictor
        self.weight, self.own_weight = problem.weight, own_weight
        self._finish, self._tilt = finish, tilt
        self.key = LossKey("discrete")
        self.dispersion: Dispersion | None = None
        self.scale = 1.0
        if problem.loss.has_dispersion:
            self.key, self.n_dispersions = LossKey("continuous"), 1
            self.dispersion = GLMDispersion(problem, solution.point)
            self.scale = float(self.dispersion.scale(self.dispersion.mean))
        if isinstance(problem.loss, ClassLoss):
            self.classes = problem.loss.classes
            self.class_codes = problem.loss.y.astype(np.intp, copy=False)
        if not solution.converged:
            self.failure = (
                "The fit did not converge: the data are separated, so the coefficients "
                "grow without bound. Use a stronger penalty or fewer features."
            )

    @cached_property
    def loss(self) -> FloatArray:  # type: ignore[override]
        value = self.solution.point.terms.value
        return self.problem.loss.negative_log_likelihood(value, self.scale)

    @cached_property
    def edf(self) -> float:  # type: ignore[override]
        if "expansion" not in vars(self):
            return self.solution.hessian.edf
        # The sum of the leverages is the same number, and is nearly free by now.
        return self.expansion.edf

    @cached_property
    def expansion(self) -> GLMExpansion:  # type: ignore[override]
        if not isinstance(self.solution.hessian, FactorizedHessian):
            raise too_many_coefficients(self.solution.point.predictor[0].size)
        return self._expand(self.solution.hessian)

    def _expand(self, hessian: FactorizedHessian) -> GLMExpansion:
        is_softmax = isinstance(self.problem.loss, MultinomialLoss)
        return (SoftmaxExpansion if is_softmax else GLMExpansion)(self, hessian)

    def fragility(self, n_samples: float) -> float:
        if not (self.is_linear and isinstance(self.problem.loss, GaussianLoss)):
            return 0.0
        return self.edf / max(n_samples - self.edf, 1e-3)

    def to_estimator(self) -> Any:
        return self._finish(self)

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray | None = None
    ) -> FloatArray:
        if not weight.depends_on_y:
            return weight.values
        if predictor is None:
            predictor = self.solution.point.predictor
        return self.problem.loss.expected_weight(weight, predictor, self.scale)

    def respond(self, method: str, predictor: FloatArray) -> np.ndarray:
        loss = self.problem.loss
        if isinstance(loss, ClassLoss):
            decision = loss.decision(predictor) - self._tilt
            match method:
                case "decision_function":
                    return decision
                case "predict_proba":
                    return class_probability(decision)
                case "predict_log_proba":
                    return class_log_probability(decision)
                case "predict":
                    return loss.classes[likeliest_class(decision)]
        elif method == "predict":
            return loss.mean(predictor)
        return super().respond(method, predictor)
