"""The `Fit` of a linear quantile model."""

from collections.abc import Callable
from functools import cached_property
from math import exp, log
from typing import Any

import numpy as np

from skwic._typing import Data, FloatArray
from skwic.fit import CriterionValue, Fit, Focus, LossKey
from skwic.quantile.correction import corrected
from skwic.quantile.loss import check_loss
from skwic.quantile.proper import weighted_losses
from skwic.quantile.published import published_trace
from skwic.quantile.vertex import Vertex

Finish = Callable[["QuantileFit"], Any]


class QuantileFit(Fit):
    """A `Vertex`; ``finish(fit)`` returns the fitted estimator."""

    def __init__(self, vertex: Vertex, finish: Finish) -> None:
        self.vertex, self._finish = vertex, finish
        self.key = LossKey("quantile", vertex.quantile)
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

    def respond(self, method: str, predictor: FloatArray) -> np.ndarray:
        return predictor if method == "predict" else super().respond(method, predictor)

    def leave_out(self, focus: Focus, *, ranking: bool = False) -> FloatArray:
        return self.vertex.target - self.vertex.leave_out(focus.groups)

    def ordered_residual(self) -> FloatArray:
        return self.vertex.residual

    def leave_out_loss(self, focus: Focus) -> FloatArray:
        return check_loss(self.vertex.leave_out(focus.groups), self.vertex.quantile)

    def optimism(self, focus: Focus) -> float:
        return published_trace(self.vertex, focus)

    def weighted_loss(self, focus: Focus) -> FloatArray:
        return weighted_losses(self.vertex, focus, self.vertex.residual)

    def corrected(self, focus: Focus) -> CriterionValue:
        return corrected(self.vertex, focus)

    def deviance(self, value: float, focus: Focus) -> float:
        # A check loss has the units of y; an asymmetric Laplace law removes them.
        return 2 * focus.total_weight / focus.unit * log(max(value, 1e-300))

    def penalized(self, penalty: float, focus: Focus) -> CriterionValue:
        training, size = 2 * focus.total(self.loss), 2 * focus.n_samples
        value = training * exp(penalty / size)
        deviance = size * log(max(training, 1e-300)) + penalty
        return focus.record(
            training, value, self.edf, focus.spread(self.loss), deviance
        )

    def agrees(self, predictor: FloatArray) -> bool:
        """Return whether another line loses alike; many can share the least loss."""
        vertex = self.vertex
        other = check_loss((vertex.target - predictor)[vertex.rows], vertex.quantile)
        least, found = vertex.weight @ self.loss[vertex.rows], vertex.weight @ other
        rounding = 1e4 * vertex.sample.resolution * vertex.weight.sum()
        return abs(found - least) <= (least + rounding) * self.tolerance

    def is_tied_with(self, estimator: Any, X: Data) -> bool:
        return self.agrees(np.ravel(estimator.predict(X)))
