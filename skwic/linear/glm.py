"""The `Fit` of any smooth loss of a linear predictor, as Newton's method leaves it."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from skwic._blocks import BLOCK_SIZE
from skwic._typing import FloatArray, IntArray
from skwic.exceptions import CriterionUnavailableError
from skwic.fit import Expansion
from skwic.fit.expansion import Units, equal_groups, times
from skwic.fit.row_weight import RowWeight
from skwic.linear.correction import FEW_EDF
from skwic.linear.fit import FamilyDispersion, Finish, LinearFit
from skwic.linear.lone_rows import settle_lone_rows
from skwic.linear.long_steps import Kinks, LongSteps
from skwic.solvers.glm import Problem, Solution
from skwic.solvers.hessian import MANY_OUTPUTS, FactorizedHessian, max_coefficients


def too_many_coefficients(n_outputs: int) -> CriterionUnavailableError:
    """Return the refusal for a model whose Hessian is not factorized."""
    return CriterionUnavailableError(
        f"the model has more than {max_coefficients(n_outputs)} coefficients, too many "
        "to factorize" + " with so many classes" * (n_outputs > MANY_OUTPUTS)
    )


class GLMExpansion(Expansion):
    """The expansion of a loss about its solution, in units of the log-likelihood."""

    def __init__(self, fit: "GLMFit", hessian: FactorizedHessian) -> None:
        self._problem, self.hessian, self.scale = fit.problem, hessian, fit.scale
        point = fit.solution.point
        self.predictor, self.dispersion = point.predictor, fit.dispersion
        self._terms, self.gradient = point.terms, point.terms.gradient / self.scale
        self._long_steps = LongSteps(fit.problem, point, hessian, fit.kinks)

    @cached_property
    def curvature(self) -> FloatArray:  # type: ignore[override]
        return self._terms.curvature / self.scale

    @cached_property
    def influence(self) -> FloatArray:  # type: ignore[override]
        return self.hessian.influence(self._problem.design) * self.scale

    @cached_property
    def edf(self) -> float:
        """The sum of the leverages."""
        return float(np.vdot(self._problem.weigh(self.curvature), self.influence))

    def amend(
        self,
        shift: FloatArray,
        weight: FloatArray,
        groups: IntArray | None,
        refine: bool,
    ) -> FloatArray:
        steps = self._long_steps
        shift = steps.amend(shift, weight, groups, refine)
        if steps.kinks or groups is not None or shift.ndim > 1:
            return shift
        return settle_lone_rows(
            shift,
            weight * self.curvature * self.influence,
            self._problem.design,
            steps.point.coefficients,
            lambda rows: rows @ self.hessian.inverse,
        )

    def loss_at(self, predictor: FloatArray) -> FloatArray:
        family = self._problem.family
        return family.negative_log_likelihood(family.value(predictor), self.scale)

    def whitened(self, rows: IntArray | slice) -> FloatArray:
        block = self._problem.design.rows(rows)
        root = self.hessian.root * np.sqrt(self.scale)
        product = block @ root.reshape(block.shape[1], -1)
        return product.reshape(len(block), *self.predictor.shape[1:], -1)

    def response(self, force: FloatArray) -> FloatArray:
        design = self._problem.design
        return design.predict(self.scale * self.hessian.solve(design.adjoint(force)))


class SoftmaxExpansion(GLMExpansion):
    """The expansion for three or more classes. Large matrices are left unformed."""

    @cached_property
    def curvature(self) -> FloatArray:  # type: ignore[override]
        return self._terms.curvature.toarray()

    @cached_property
    def influence(self) -> FloatArray:  # type: ignore[override]
        return np.concatenate([block for _, block in self._influences()])

    @cached_property
    def edf(self) -> float:
        return self.hessian.edf

    def bend(self, rows: IntArray | slice, vectors: FloatArray) -> FloatArray:
        return self._terms.curvature.take(rows).bend(vectors)

    def units(self, groups: IntArray | None) -> Iterator[Units]:
        design, size = self._problem.design, self.predictor.shape[1]
        if groups is None:
            positions = np.arange(design.shape[0])[:, None]
            for some, influence in self._influences():
                yield positions[some], partial(times, influence)
            return
        for rows in equal_groups(groups, 4 * (size + design.shape[1])):
            columns = design.rows(rows.ravel()).reshape(*rows.shape, -1)
            yield rows, partial(self._reach, columns)

    def _influences(self) -> Iterator[tuple[slice, FloatArray]]:
        """Yield some rows and their matrices Jᵢ H⁻¹ Jᵢ′, shape (m, K, K)."""
        design, size = self._problem.design, self.predictor.shape[1]
        j, k = np.triu_indices(size)
        inverse = self.hessian.inverse.reshape(design.shape[1], size, -1, size)
        position = np.empty((size, size), dtype=int)
        position[j, k] = position[k, j] = np.arange(len(j))
        n_rows = max(1, 4 * BLOCK_SIZE // size**2)
        for rows, entries in design.quadratics(inverse[:, j, :, k], n_rows):
            yield rows, entries.take(position, axis=1)

    def _reach(self, columns: FloatArray, force: FloatArray) -> FloatArray:
        total = columns.mT @ force
        step = total.reshape(len(total), -1) @ self.hessian.inverse
        return columns @ step.reshape(total.shape)


class GLMFit(LinearFit):
    """A `Problem` with its `solution`; the other arguments are those of `LinearFit`."""

    kinks: Kinks | None = None

    def __init__(
        self,
        problem: Problem,
        solution: Solution,
        finish: Finish,
        own_weight: RowWeight | None = None,
        tilt: FloatArray | float = 0.0,
    ) -> None:
        super().__init__(problem, finish, own_weight, tilt)
        self.solution, self.predictor = solution, solution.point.predictor
        self.dispersion, self.scale = None, 1.0
        if problem.family.has_dispersion:
            self.dispersion = FamilyDispersion(problem, solution.point.terms.value)
            self.scale = float(self.dispersion.scale(self.dispersion.mean))
        if not solution.converged:
            self.failure = (
                "The fit did not converge: the data are separated, so the coefficients "
                "grow without bound. Use a stronger penalty or fewer features."
            )

    @cached_property
    def loss(self) -> FloatArray:  # type: ignore[override]
        value = self.solution.point.terms.value
        return self.problem.family.negative_log_likelihood(value, self.scale)

    @cached_property
    def edf(self) -> float:  # type: ignore[override]
        if "expansion" not in vars(self):
            return self.solution.hessian.edf
        # The sum of the leverages is the same number, and is nearly free by now.
        return self.expansion.edf

    @cached_property
    def expansion(self) -> GLMExpansion:
        if not isinstance(self.solution.hessian, FactorizedHessian):
            raise too_many_coefficients(self.predictor[0].size)
        return self._expand(self.solution.hessian)

    def _expand(self, hessian: FactorizedHessian) -> GLMExpansion:
        is_scalar = self.predictor.ndim == 1
        return (GLMExpansion if is_scalar else SoftmaxExpansion)(self, hessian)

    def _hat_traces(self) -> tuple[float, float]:
        if self.edf < FEW_EDF * np.count_nonzero(self.weight) * self.predictor[0].size:
            return self.edf, self.edf
        return self.edf, self.expansion.hessian.squared_edf

    def _penalty_size(self) -> float:
        # At the minimum the penalty's gradient is minus that of the loss.
        point = self.solution.point
        return -float(np.vdot(point.gradient, point.coefficients))
