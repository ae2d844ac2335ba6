"""The parts of the default criterion that every smooth likelihood shares."""

from math import pi
from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.fit import leave_out
from skwic.fit.expansion import Expansion
from skwic.fit.focus import Focus

# How fast margins are smoothed as rows get scarce; 50 to 100 do equally well.
_MARGIN_SMOOTHING = 50.0


class Step(NamedTuple):
    """Each row's move when its unit is left out, and its loss there.

    Attributes
    ----------
    precision : float
        The fit's dispersion over that of the left-out rows, which `loss` has.
    """

    expansion: Expansion
    shift: FloatArray
    predictor: FloatArray
    loss: FloatArray
    precision: float = 1.0

    @classmethod
    def of(cls, expansion: Expansion, focus: Focus) -> "Step":
        """Take the step."""
        shift = leave_out.shift(expansion, focus.left_out, focus.groups)
        predictor = expansion.predictor + shift
        if (dispersion := expansion.dispersion) is None:
            return cls(expansion, shift, predictor, expansion.loss_at(predictor))
        deviance = dispersion.deviance_at(predictor)
        # A score weight on y would bias the dispersion, and the score with it.
        weight = focus.fit_weight if focus.is_proper_in_y else focus.weight
        mean = weight @ deviance / weight.sum()
        precision = float(dispersion.scale(dispersion.mean) / dispersion.scale(mean))
        loss = dispersion.loss(deviance, mean)
        return cls(expansion, shift, predictor, loss, precision)

    def pearson_ratio(self, focus: Focus) -> float:
        """Return `CriterionValue.noise`, under the criterion's weights."""
        expansion, shift = self.expansion, self.shift
        if shift.ndim > 1 or not np.isfinite(shift).all():
            return 1.0
        moved = focus.mask(expansion.gradient + expansion.curvature * shift)
        if expansion.dispersion is None:
            square, expected = expansion.gradient * moved, expansion.curvature
        else:
            square = expected = moved**2
        scale = focus.total(expected) * focus.unit
        return focus.total(focus.observation_weight * square) / (scale or 1.0)


def smooth_margins(
    loss: FloatArray, codes: IntArray, weight: FloatArray, used: Any
) -> FloatArray:
    """Return the log losses that rows of these classes have if their margins are noisy.

    A row's margin m is the log-odds against its class, so its loss is log(1 + eᵐ).
    With few rows per degree of freedom, the total hangs on the few margins above zero,
    and a sample that happens to have none rewards overfitting without limit. So each
    margin becomes a normal law, in a way that keeps each class's mean and variance. The
    laws hold the share z / (1 + z) of that variance, with ``z = 50 used³``, where
    `used` is the edf per effective row. Stacked series need codes of their own.
    """
    kept = 1 / (1 + _MARGIN_SMOOTHING * used**3)
    # A smaller share changes no digit that the solver gets right.
    if np.min(kept) > 1 - 1e-7:
        return loss
    loss = np.minimum(np.maximum(np.where(weight > 0, loss, 0.0), 1e-16), 1e100)
    margin = loss + np.log(-np.expm1(-loss))
    totals = np.maximum(np.bincount(codes.ravel(), weight.ravel()), 1e-300)

    def class_mean(values: FloatArray) -> FloatArray:
        return (np.bincount(codes.ravel(), (weight * values).ravel()) / totals)[codes]

    mean = class_mean(margin)
    margin -= mean
    # By the probit approximation, noise stretches log(1 + eᵐ) by this factor.
    stretch = np.sqrt(1 + pi / 8 * (1 - kept) * class_mean(margin * margin))
    return stretch * softplus((mean + np.sqrt(kept) * margin) / stretch)


def softplus(margin: FloatArray) -> FloatArray:
    """Return ``log(1 + exp(margin))``, several times faster than `np.logaddexp`."""
    return np.maximum(np.log1p(np.exp(np.minimum(margin, 200.0))), margin)
