"""The `Fit` of an additive spline model."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import numpy as np

from skwic._typing import FloatArray
from skwic.fit import Expansion, Fit, LossKey
from skwic.parts.roughness import Roughness
from skwic.paths.glm import GLMFit
from skwic.row_weight import RowWeight
from skwic.solvers.hessian import FactorizedHessian
from skwic.solvers.least_squares import LeastSquaresPath
from skwic.solvers.newton import Solution

Finish = Callable[[Any], Any]


def hessian_of(solution: Solution) -> FactorizedHessian:
    """Return a solution's Hessian; the limit on coefficients keeps it factorized."""
    return cast(FactorizedHessian, solution.hessian)


class SmoothFit(GLMFit):
    """A `GLMFit` whose penalty smooths all but `n_free` of its unknowns.

    With several terms, each row of `terms` marks the penalized unknowns of one.
    """

    is_linear = False

    def __init__(self, n_free: int, *arguments: Any, terms: Any = ()) -> None:
        super().__init__(*arguments)
        self._n_free, self._terms = n_free, terms

    @cached_property
    def roughness(self) -> Roughness:  # type: ignore[override]
        # At the minimum the penalty's gradient is minus that of the loss.
        point, edf = self.solution.point, self.edf - self._n_free
        parts = -point.gradient * point.coefficients / self.scale
        if len(self._terms) < 2:
            return Roughness(edf, float(parts.sum()))
        # A straight term leaves its freedom idle at any α that the others need, so
        # the terms count by their sizes.
        hessian, sizes = hessian_of(self.solution), (self._terms @ parts).clip(1e-100)
        shares = (self._terms @ np.vecdot(hessian.inverse, hessian.gram)).clip(1e-9)
        return Roughness(edf, edf * float(np.average(sizes / shares, weights=sizes)))


class SquaresFit(Fit):
    """One Gaussian fit of a `LeastSquaresPath`, whose per-row parts come on demand."""

    key = LossKey("continuous")
    n_dispersions = 1

    def __init__(
        self,
        solved: LeastSquaresPath,
        position: int,
        by_row: Callable[[], GLMFit],
        finish: Finish,
        weight: FloatArray,
        own_weight: RowWeight | None,
    ) -> None:
        self.solved, self.position = solved, position
        self._make_by_row, self._finish = by_row, finish
        self.weight, self.own_weight = weight, own_weight
        self.squares = solved.squares(position)
        self.edf = float(solved.edf[position])

    @cached_property
    def _by_row(self) -> GLMFit:
        return self._make_by_row()

    @cached_property
    def loss(self) -> FloatArray:  # type: ignore[override]
        return self._by_row.loss

    @cached_property
    def expansion(self) -> Expansion:  # type: ignore[override]
        return self._by_row.expansion

    def to_estimator(self) -> Any:
        return self._finish(self)

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray | None = None
    ) -> FloatArray:
        return self._by_row.expected_weight(weight, predictor)

    def respond(self, method: str, predictor: FloatArray) -> np.ndarray:
        return self._by_row.respond(method, predictor)
