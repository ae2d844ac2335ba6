"""Whether an estimator's own solver ends at the fit that was scored."""

import numpy as np

from skwic._typing import FloatArray
from skwic.losses.base import Loss
from skwic.losses.classes import ClassLoss

# The distance between two fits that is immaterial, as a share of their loss and of
# what they explain. A change in one row's worth of loss is always immaterial.
_SHARE_OF_LOSS, _SHARE_OF_SIGNAL = 2e-3, 2e-2
# Separated classes have a training loss near zero, which new rows will not share.
_LEAST_LOG_LOSS = 0.05


def predictors_agree(
    loss: Loss, weight: FloatArray, scored: FloatArray, own: FloatArray
) -> bool:
    """Return whether the `own` predictors would score as the `scored` ones do."""
    rows = weight > 0

    def total(predictor: FloatArray) -> float:
        return float(weight[rows] @ loss.value(predictor)[rows])

    def distance(other: FloatArray) -> float:
        """Return half the squared distance from `scored`, in the loss's curvature."""
        return 2 * abs(least + total(other) - 2 * total((scored + other) / 2))

    least = total(scored)
    signal = distance(np.broadcast_to(loss.constant(weight), scored.shape))
    floor = _LEAST_LOG_LOSS * weight.sum() * isinstance(loss, ClassLoss)
    slack = _slack(max(least, floor), weight)
    allowed = min(slack, _SHARE_OF_SIGNAL * signal + 1e-6 * least)
    rounding = 1e-8 * signal + loss.resolution(weight) * weight.sum()
    with np.errstate(all="ignore"):
        return bool(distance(own) <= allowed + rounding)


def losses_agree(weight: FloatArray, scored: FloatArray, own: FloatArray) -> bool:
    """Return whether two fits lose alike, where many can share the least loss."""
    rows = weight > 0
    least, found = (float(weight[rows] @ loss[rows]) for loss in (scored, own))
    return abs(found - least) <= _slack(least, weight)


def _slack(total_loss: float, weight: FloatArray) -> float:
    return total_loss * (_SHARE_OF_LOSS + 1 / np.count_nonzero(weight))
