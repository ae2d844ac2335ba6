"""Huber's loss: with a given threshold, and with a scale that follows the residuals."""

from math import pi, sqrt
from typing import Any

import numpy as np
from scipy.special import erf, ndtr, ndtri

from skwic._typing import FloatArray
from skwic.families.base import Terms
from skwic.families.gaussian import Gaussian
from skwic.fit.row_weight import RowWeight

# The width of the curvature's step, as a share of the threshold.
_STEP_WIDTH = 0.25
# It bounds the leave-out step of a coefficient that only outliers inform.
_LEAST_CURVATURE = 0.02


def _huber(error: FloatArray, threshold: float) -> tuple[FloatArray, FloatArray]:
    """Return the loss and its gradient."""
    clipped = error.clip(-threshold, threshold)
    return clipped * (error - clipped / 2), clipped


class Huber(Gaussian):
    """``r² / 2`` for ``|r| ≤ δ`` and ``δ|r| - δ² / 2`` beyond, with ``r = η - y``.

    The density ∝ ``exp(-loss / dispersion)`` has a normal centre and exponential tails.
    The curvature's step at δ is smoothed, since rows cross it when another is left out.
    """

    is_quadratic = False

    def __init__(self, y: FloatArray, threshold: float) -> None:
        super().__init__(y)
        self.threshold = threshold

    def terms(self, predictor: FloatArray) -> Terms:
        error = predictor - self.y
        inside = ndtr((1 - np.abs(error) / self.threshold) / _STEP_WIDTH)
        return Terms(
            *_huber(error, self.threshold), np.maximum(inside, _LEAST_CURVATURE)
        )

    def _masses(self, dispersion: Any) -> tuple[Any, Any, Any]:
        """Return δ and the masses of the centre and tails, in units of √dispersion."""
        knee = self.threshold / np.sqrt(dispersion)
        tails = 2 * np.exp(-(knee**2) / 2) / knee
        return knee, sqrt(2 * pi) * erf(knee / sqrt(2)), tails

    def dispersion(self, mean_value: Any) -> Any:
        # The expected loss is the dispersion times a factor between ½ (normal) and 1
        # (Laplace), which varies slowly enough for a fixed-point iteration.
        dispersion = 2 * mean_value
        for _ in range(16):
            _, centre, tails = self._masses(dispersion)
            dispersion = mean_value * (centre + tails) / (centre / 2 + tails)
        return dispersion

    def negative_log_likelihood(self, value: FloatArray, dispersion: Any) -> FloatArray:
        _, centre, tails = self._masses(dispersion)
        return value / dispersion + np.log(np.sqrt(dispersion) * (centre + tails))

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray, dispersion: float
    ) -> FloatArray:
        knee, centre, tails = self._masses(dispersion)
        total, scale = centre + tails, sqrt(dispersion)

        def cdf(y: float) -> FloatArray:
            distance = np.abs(y - predictor) / scale
            inside = np.minimum(distance, knee)
            beyond = tails / 2 * np.exp(knee * (inside - distance))
            beyond += sqrt(2 * pi) * (ndtr(-inside) - ndtr(-knee))
            return np.where(y < predictor, beyond / total, 1 - beyond / total)

        def quantile(level: float) -> FloatArray:
            beyond = total * min(level, 1 - level)
            if beyond < tails / 2:
                distance = knee + np.log(tails / 2 / beyond) / knee
            else:
                distance = -ndtri(ndtr(-knee) + (beyond - tails / 2) / sqrt(2 * pi))
            return predictor + np.sign(level - 0.5) * scale * distance

        return weight.mean_under(cdf, quantile)


class ScaledHuber(Gaussian):
    """``σ / 2 + huber(r) / σ`` with the threshold εσ, at the σ that minimizes its sum.

    That sum is convex in the predictors. The curvature holds σ still.
    """

    is_quadratic = False

    def __init__(self, y: FloatArray, epsilon: float, weight: FloatArray) -> None:
        super().__init__(y)
        self.epsilon = epsilon
        self._share = weight / weight.sum()
        self._least_variance = super().resolution(weight)

    def scale(self, predictor: FloatArray) -> float:
        """Return the σ at which ``min(r² / σ², ε²)`` has a weighted mean of 1."""
        squares = (predictor - self.y) ** 2
        shares = self._share * squares
        # Newton steps in 1 / σ² on a concave polygon end, once no row changes sides.
        variance, previous = shares.sum(), np.inf
        while self._least_variance < variance < previous:
            is_outlier = squares > self.epsilon**2 * variance
            room = max(1 - self.epsilon**2 * (self._share @ is_outlier), 1e-12)
            variance, previous = (shares @ ~is_outlier) / room, variance
        return sqrt(max(min(variance, previous), self._least_variance))

    def terms(self, predictor: FloatArray) -> Terms:
        error, scale = predictor - self.y, self.scale(predictor)
        value, gradient = _huber(error / scale, self.epsilon)
        curvature = (np.abs(gradient) < self.epsilon) / scale
        return Terms(scale * (value + 0.5), gradient, curvature)

    def resolution(self, weight: FloatArray) -> Any:
        return 1e-7 * sqrt(self._least_variance)
