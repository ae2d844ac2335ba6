"""Links between a mean and a linear predictor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from skwic._typing import FloatArray

Function = Callable[[FloatArray], FloatArray]


class Link(NamedTuple):
    """η as a finite function of the mean; the mean and its slope as functions of η."""

    predictor: Function
    mean: Function
    slope: Function

    def derivative(self, predictors: list[FloatArray]) -> FloatArray:
        """Return the mean's k-th derivative, from η and its first k, for k up to 2."""
        predictor, *derivatives = predictors
        if not derivatives:
            return self.mean(predictor)
        value = self.slope(predictor) * derivatives[-1]
        if len(derivatives) == 2:
            bend = (self.slope(predictor + 1e-5) - self.slope(predictor - 1e-5)) / 2e-5
            value += bend * derivatives[0] ** 2
        return value


def bounded_exp(exponent: FloatArray) -> FloatArray:
    """Return exp, capped so that a wild row of zero weight still counts for zero."""
    return np.exp(np.minimum(exponent, 200.0))


IDENTITY = Link(np.asarray, np.asarray, np.ones_like)
LOG = Link(lambda mean: np.log(np.maximum(mean, 1e-100)), bounded_exp, bounded_exp)
LOGIT = Link(
    lambda mean: logit(np.clip(mean, 1e-15, 1 - 1e-15)),
    expit,
    lambda predictor: expit(predictor) * expit(-predictor),
)
