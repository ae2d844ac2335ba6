"""The `Fit` of a linear quantile model."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from skwic._typing import Data, FloatArray
from skwic.fit import CriterionValue, Focus
from skwic.quantile.check_fit import CheckLossFit
from skwic.quantile.correction import corrected, group_excess, has_small_groups
from skwic.quantile.loss import check_loss
from skwic.quantile.published import published_trace
from skwic.quantile.vertex import Vertex

Finish = Callable[["QuantileFit"], Any]


class QuantileFit(CheckLossFit):
    """A `Vertex`; ``finish(fit)`` returns the fitted estimator."""

    def __init__(self, vertex: Vertex, finish: Finish) -> None:
        super().__init__(vertex.quantile, vertex.target)
        self.vertex, self._finish = vertex, finish
        self.weight, self.own_weight = vertex.sample.weight, vertex.sample.own_weight
        self.loss, self.edf = vertex.loss, float(vertex.size)
        if not vertex.solution.converged:
            self.failure = (
                "The simplex method did not reach the optimum. Remove columns that are "
                "nearly collinear, or rows whose weights are negligible."
            )

    def to_estimator(self) -> Any:
        return self._finish(self)

    @cached_property
    def predictor(self) -> FloatArray:
        return self.vertex.predictor

    def leave_out(self, focus: Focus, *, ranking: bool = False) -> FloatArray:
        return self.vertex.target - self.vertex.leave_out(focus.groups)

    def ordered_residual(self) -> FloatArray:
        # A tail's own residuals hold its large error in the slopes, which is smooth.
        residual = np.zeros(len(self.target))
        residual[self.vertex.rows] = self.vertex.sample.pilot.residual
        return residual

    def group_excess(self, focus: Focus) -> float:
        if has_small_groups(focus):
            return group_excess(self.vertex, focus)
        return super().group_excess(focus)

    def optimism(self, focus: Focus) -> float:
        return published_trace(self.vertex, focus)

    def corrected(self, focus: Focus) -> CriterionValue:
        return corrected(self, self.vertex, focus)

    def agrees(self, predictor: FloatArray) -> bool:
        """Return whether another line loses alike; many can share the least loss."""
        vertex = self.vertex
        other = check_loss((vertex.target - predictor)[vertex.rows], vertex.quantile)
        least, found = vertex.weight @ self.loss[vertex.rows], vertex.weight @ other
        rounding = 1e4 * vertex.sample.resolution * vertex.weight.sum()
        return abs(found - least) <= (least + rounding) * self.tolerance

    def is_tied_with(self, estimator: Any, X: Data) -> bool:
        return self.agrees(np.ravel(estimator.predict(X)))
