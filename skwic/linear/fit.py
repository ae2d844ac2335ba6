"""What all fits of a linear predictor share, however they were solved."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from skwic._typing import FloatArray
from skwic.fit import Fit, Focus
from skwic.fit.correction import Step
from skwic.fit.row_weight import RowWeight
from skwic.linear.correction import (
    LeaveOutSums,
    fading,
    scarcity_charge,
    shrinkage_charge,
    unevenness,
)
from skwic.solvers.glm import Problem

Finish = Callable[[Any], Any]

# The distance between two fits that is immaterial, as a share of what they explain.
_SHARE_OF_SIGNAL = 2e-2
# Separated classes have a training loss near zero, which new rows will not share.
_LEAST_LOG_LOSS = 0.05


class FamilyDispersion:
    """The `Dispersion` of an exponential family."""

    def __init__(self, problem: Problem, deviance: FloatArray) -> None:
        self._problem, self.deviance = problem, deviance
        self.mean = float(problem.weight @ deviance) / problem.total_weight

    def deviance_at(self, predictor: FloatArray) -> FloatArray:
        return self._problem.family.value(predictor)

    def scale(self, mean: Any) -> Any:
        problem = self._problem
        return problem.family.dispersion(np.maximum(mean, problem.resolution))

    def loss(self, deviance: FloatArray, mean: Any) -> FloatArray:
        return self._problem.family.negative_log_likelihood(deviance, self.scale(mean))


class LinearFit(Fit):
    """The minimum of a `Problem` under some penalty.

    Parameters
    ----------
    problem : Problem
        What was minimized.
    finish : callable
        Takes this fit and returns the fitted estimator.
    own_weight : RowWeight or None
        The estimator's share of the problem's weights.
    tilt : float or ndarray
        What a classifier subtracts from its decision values before it predicts.

    Attributes
    ----------
    scale : float
        The dispersion.
    """

    scale: float

    def __init__(
        self,
        problem: Problem,
        finish: Finish,
        own_weight: RowWeight | None = None,
        tilt: FloatArray | float = 0.0,
    ) -> None:
        self.problem, self._finish, self._tilt = problem, finish, tilt
        self.weight, self.own_weight = problem.weight, own_weight
        family = problem.family
        self.key = family.loss_key()
        self.n_dispersions = int(family.has_dispersion)
        self.classes, self.class_codes = family.classes, family.class_codes

    @abstractmethod
    def _hat_traces(self) -> tuple[float, float]:
        """Return the traces of the hat matrix and of its square."""

    @abstractmethod
    def _penalty_size(self) -> float:
        """Return θ′ times the penalty's gradient, in units of the problem's loss."""

    def to_estimator(self) -> Any:
        return self._finish(self)

    def respond(self, method: str, predictor: FloatArray) -> np.ndarray:
        response = self.problem.family.respond(method, predictor, self._tilt)
        return super().respond(method, predictor) if response is None else response

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray | None = None
    ) -> FloatArray:
        if not weight.depends_on_y:
            return weight.values
        predictor = self.predictor if predictor is None else predictor
        return self.problem.family.expected_weight(weight, predictor, self.scale)

    def charge(self, step: Step, focus: Focus) -> float:
        edf, square = self._hat_traces()
        charge = scarcity_charge(focus.n_fitted * step.shift[0].size, edf, square)
        weighted = (focus.weight * step.shift.T).T * (step.precision / focus.unit)
        noise = np.vdot(weighted, step.expansion.gradient) / max(edf, 1e-9)
        is_classifier = self.classes is not None
        if focus.groups is None and (share := fading(focus.n_samples)):
            # No penalty is meant to shrink the intercepts.
            n_free = step.shift[0].size
            size = self._penalty_size() * step.precision / self.scale / focus.fit_unit
            sums = LeaveOutSums(
                edf - n_free, size, noise, *_unevenness(step, weighted, focus)
            )
            charge += share * shrinkage_charge(sums, is_classifier)
        # Well separated classes have little to lose.
        return float(charge * (min(noise, 1.0) if is_classifier else 1.0))

    def _loss_of_observations(self, focus: Focus) -> FloatArray:
        if focus.size is None or focus.is_repeated:
            return self.loss
        family = self.problem.family
        return family.loss_of_means(
            family.value(self.predictor), self.scale, focus.size
        )

    def agrees(self, predictor: FloatArray) -> bool:
        """Return whether a model with these predictors would score as this one does."""
        family, weight, scored = self.problem.family, self.weight, self.predictor
        rows = weight > 0

        def total(predictor: FloatArray) -> float:
            return float(weight[rows] @ family.value(predictor)[rows])

        def distance(other: FloatArray) -> float:
            """Return half the squared distance from the fit, by the curvature."""
            return 2 * abs(least + total(other) - 2 * total((scored + other) / 2))

        least = total(scored)
        signal = distance(np.broadcast_to(family.constant(weight), scored.shape))
        floor = _LEAST_LOG_LOSS * weight.sum() * (self.classes is not None)
        slack = max(least, floor) * self.tolerance
        allowed = min(slack, _SHARE_OF_SIGNAL * signal + 1e-6 * least)
        rounding = 1e-8 * signal + self.problem.resolution * weight.sum()
        # Counts that are all zero have the intercept -inf.
        predictor = predictor.reshape(scored.shape).clip(-1e100)
        with np.errstate(all="ignore"):
            return bool(distance(predictor) <= allowed + rounding)


def _unevenness(step: Step, weighted: FloatArray, focus: Focus) -> tuple[float, float]:
    """Return the last two of the `LeaveOutSums`, given the weighted shifts."""
    if step.shift.ndim > 1:
        return 0.0, 0.0
    influence = step.expansion.influence * (focus.row_count > 0)
    influence /= influence.max() or 1.0
    counted = focus.row_count * influence
    variance = float(weighted @ (step.expansion.curvature * step.shift))
    return variance, unevenness(focus.n_fitted, counted.sum(), counted @ influence)
