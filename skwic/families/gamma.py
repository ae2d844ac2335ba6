"""The gamma deviance under a log link."""

from typing import Any

import numpy as np
from scipy.special import digamma, gammainc, gammaincinv, gammaln, zeta

from skwic._typing import BoolArray, FloatArray
from skwic.families.base import Family, Noise, Terms, mean_error, tail_probabilities
from skwic.families.links import bounded_exp
from skwic.fit.row_weight import RowWeight

# Below this dispersion the exact formulas cancel, and their series are exact enough.
_NEARLY_NORMAL = 1e-5


class Gamma(Family):
    """``y/μ - 1 - log(y/μ)`` with ``μ = exp(η)``; the dispersion is 1 / shape."""

    has_dispersion, deviance_power = True, 2
    support = (
        "y > 0, but y holds zero or negative values. Use the Poisson or Gaussian "
        "family for such data"
    )

    @staticmethod
    def supports(y: np.ndarray) -> BoolArray:
        return y > 0

    def __init__(self, y: FloatArray) -> None:
        super().__init__(y)
        self._log_y = np.log(y)

    def terms(self, predictor: FloatArray) -> Terms:
        log_ratio = self._log_y - predictor
        ratio = bounded_exp(log_ratio)
        return Terms(np.abs(ratio - 1 - log_ratio), 1 - ratio, ratio)

    def information(self, terms: Terms) -> FloatArray:
        return np.ones_like(terms.curvature)

    def dispersion(self, mean_value: Any) -> Any:
        # Solve log k - ψ(k) = mean_value for the shape k, by Newton steps in 1/k.
        series = 4 * mean_value / (1 + np.sqrt(1 + 4 * mean_value / 3))
        exact = np.maximum(series, _NEARLY_NORMAL)
        target = np.maximum(mean_value, _NEARLY_NORMAL / 2)
        for _ in range(4):
            shape = 1 / exact
            excess = np.log(shape) - digamma(shape) - target
            exact = exact - excess / (shape * (shape * zeta(2, shape) - 1))
        return np.where(series < _NEARLY_NORMAL, series, exact)

    def negative_log_likelihood(self, value: FloatArray, dispersion: Any) -> FloatArray:
        shape = 1 / dispersion
        normalizer = np.where(
            dispersion < _NEARLY_NORMAL,
            np.log(2 * np.pi * dispersion) / 2 + dispersion / 12,
            gammaln(shape) + shape * (1 - np.log(shape)),
        )
        return shape * value + normalizer + self._log_y

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray, dispersion: float
    ) -> FloatArray:
        shape = 1 / dispersion
        scale = np.maximum(self.link.mean(predictor), 1e-200) * dispersion
        return weight.mean_under(
            lambda y: gammainc(shape, max(y, 0) / scale),
            lambda level: scale * gammaincinv(shape, level),
        )

    @classmethod
    def prediction_limits(
        cls, mean: FloatArray, variance: FloatArray, noise: Noise, level: float
    ) -> FloatArray:
        spread = noise.dispersion + mean_error(variance) * (1 + noise.dispersion)
        return mean * spread * gammaincinv(1 / spread, tail_probabilities(level))
