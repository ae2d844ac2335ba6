"""What every loss of a linear predictor provides."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from skwic._typing import FloatArray
from skwic.row_weight import RowWeight


class Terms(NamedTuple):
    """A loss and its first two derivatives in the predictor, row by row.

    A softmax's curvature is a `SoftmaxCurvature`; all else is an array.
    """

    value: FloatArray
    gradient: FloatArray
    curvature: Any


class Loss(ABC):
    """Half the unit deviance of the targets `y`, as a function of the predictor.

    The negative log-likelihood is ``value / dispersion`` plus a term that is free of
    the predictor. Scalar losses broadcast, so `y` may hold many series.
    """

    has_dispersion: ClassVar[bool] = False
    # The length of each row's predictor; () for a scalar.
    predictor_shape: tuple[int, ...] = ()

    def __init__(self, y: np.ndarray) -> None:
        self.y = y

    @abstractmethod
    def terms(self, predictor: FloatArray) -> Terms:
        """Return the loss and its derivatives, finite at any finite predictor."""

    def value(self, predictor: FloatArray) -> FloatArray:
        """Return the loss alone."""
        return self.terms(predictor).value

    @abstractmethod
    def mean(self, predictor: FloatArray) -> FloatArray:
        """Return the inverse link: the expected y, or class probabilities."""

    @abstractmethod
    def constant(self, weight: FloatArray) -> Any:
        """Return the best predictor that is the same for all rows."""

    def resolution(self, weight: FloatArray) -> Any:
        """Return the weighted mean of `value` below which it is rounding noise."""
        return 1e-14

    def dispersion(self, mean_value: Any) -> Any:
        """Return the likeliest dispersion, given the weighted mean of `value`."""
        return 1.0

    def negative_log_likelihood(self, value: FloatArray, dispersion: Any) -> FloatArray:
        """Complete `value` to minus the log-likelihood."""
        return value

    @abstractmethod
    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray, dispersion: float
    ) -> FloatArray:
        """Return each row's mean weight when y follows the model."""


def bounded_exp(exponent: FloatArray) -> FloatArray:
    """Return exp, capped so that a wild row of zero weight still counts for zero."""
    return np.exp(np.minimum(exponent, 200.0))
