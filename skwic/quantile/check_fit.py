"""What all fits of one quantile share, and the fit of several."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import exp, log
from typing import Any

import numpy as np

from skwic._typing import FloatArray
from skwic.fit import CriterionValue, Fit, Focus, LossKey
from skwic.quantile.levels import rearrange
from skwic.quantile.loss import check_loss
from skwic.quantile.proper import weighted_losses


class PinballFit(Fit):
    """A fit whose loss is a check loss, or a sum of them, in the units of y."""

    def respond(self, method: str, predictor: FloatArray) -> np.ndarray:
        return predictor if method == "predict" else super().respond(method, predictor)

    def deviance(self, value: float, focus: Focus) -> float:
        # An asymmetric Laplace law removes the units.
        return 2 * focus.total_weight / focus.unit * log(max(value, 1e-300))

    def penalized(self, penalty: float, focus: Focus) -> CriterionValue:
        training, size = 2 * focus.total(self.loss), 2 * focus.n_samples
        value = training * exp(penalty / size)
        deviance = size * log(max(training, 1e-300)) + penalty
        return focus.record(
            training, value, self.edf, focus.spread(self.loss), deviance
        )


class CheckLossFit(PinballFit):
    """The fit of one `quantile` of `target`."""

    def __init__(self, quantile: float, target: FloatArray) -> None:
        self.quantile, self.target = quantile, target
        self.key = LossKey("quantile", quantile)

    def leave_out_loss(self, focus: Focus) -> FloatArray:
        return check_loss(self.target - self.leave_out(focus), self.quantile)

    def weighted_loss(self, focus: Focus) -> FloatArray:
        return weighted_losses(self, focus, self.target - self.predictor)


class JointFit(PinballFit):
    """Several quantiles' fits, whose criteria add up; `finish` gives the estimator."""

    def __init__(self, fits: Sequence[CheckLossFit], finish: Callable[[], Any]) -> None:
        self._fits, self._finish = fits, finish
        self._quantiles = [fit.quantile for fit in fits]
        self.key = LossKey("quantile", tuple(self._quantiles))
        self.weight, self.own_weight = fits[0].weight, fits[0].own_weight
        self.loss = np.sum([fit.loss for fit in fits], axis=0)
        # Each loss pays for its own fit, so their sum pays at the mean rate.
        self.edf = float(np.mean([fit.edf for fit in fits]))
        self.failure = next(filter(None, (fit.failure for fit in fits)), None)

    def to_estimator(self) -> Any:
        return self._finish()

    def _stack(self, predictors: Sequence[FloatArray]) -> FloatArray:
        return rearrange(np.column_stack(predictors), self._quantiles)

    @cached_property
    def predictor(self) -> FloatArray:
        return self._stack([fit.predictor for fit in self._fits])

    def leave_out(self, focus: Focus, *, ranking: bool = False) -> FloatArray:
        return self._stack([fit.leave_out(focus) for fit in self._fits])

    def ordered_residual(self) -> FloatArray | None:
        return min(
            self._fits, key=lambda fit: abs(fit.quantile - 0.5)
        ).ordered_residual()

    def leave_out_loss(self, focus: Focus) -> FloatArray:
        return np.sum([fit.leave_out_loss(focus) for fit in self._fits], axis=0)

    def optimism(self, focus: Focus) -> float:
        return sum(fit.optimism(focus) for fit in self._fits)

    def weighted_loss(self, focus: Focus) -> FloatArray:
        return np.sum([fit.weighted_loss(focus) for fit in self._fits], axis=0)

    def corrected(self, focus: Focus) -> CriterionValue:
        records = [fit.corrected(focus) for fit in self._fits]
        training, value, deviance = np.sum(
            [(r.fit, r.value, r.deviance) for r in records], 0
        )
        # The quantiles share their rows, so their evidence does not add up.
        deviance /= len(records)
        return focus.record(
            training, value, self.edf, focus.spread(self.loss), deviance
        )
