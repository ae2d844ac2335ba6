"""The Poisson deviance under a log link."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import nnls
from scipy.special import gammaln, xlogy
from scipy.stats import nbinom, poisson

from skwic._typing import FloatArray
from skwic.families.base import Family, Noise, Terms, mean_error, tail_probabilities
from skwic.families.links import bounded_exp
from skwic.fit.row_weight import RowWeight


class Poisson(Family):
    """``μ - y - y log(μ / y)`` with ``μ = exp(η)``, for y ≥ 0."""

    support = (
        "y >= 0, but y holds negative values. Use the Gaussian family for such data"
    )

    def __init__(self, y: FloatArray) -> None:
        super().__init__(y)
        self._log_y = np.log(np.where(y > 0, y, 1.0))

    def terms(self, predictor: FloatArray) -> Terms:
        mean = bounded_exp(predictor)
        error = mean - self.y
        return Terms(error - self.y * (predictor - self._log_y), error, mean)

    @cached_property
    def _saturated(self) -> FloatArray:
        return _saturated_loss(self.y)

    def negative_log_likelihood(self, value: FloatArray, dispersion: Any) -> FloatArray:
        return value + self._saturated

    def loss_of_means(
        self, value: FloatArray, dispersion: float, size: FloatArray
    ) -> FloatArray:
        return value + _saturated_loss(self.y * size) / size

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray, dispersion: float
    ) -> FloatArray:
        mean = np.minimum(self.link.mean(predictor), 1e15)
        return weight.mean_under(
            lambda y: poisson.cdf(y, mean), lambda level: poisson.ppf(level, mean)
        )

    def pearson_dispersion(
        self, terms: Terms, weight: FloatArray, inflation: float
    ) -> float:
        # One event at a tiny mean would dominate Pearson's own weights.
        mean = terms.curvature
        share = weight / (mean + 0.1 * (weight @ mean) / weight.sum())
        return super().pearson_dispersion(terms, share, inflation)

    def noise(
        self,
        predictor: FloatArray,
        weight: FloatArray,
        n_residuals: float,
        inflation: float,
    ) -> tuple[Noise, FloatArray | None]:
        """Find φ ≥ 1 and κ ≥ 0 in the variance φμ + κμ², by a regression of squares."""
        terms, present = self.terms(predictor), weight > 0
        extra = np.array([self.pearson_dispersion(terms, weight, inflation) - 1, 0.0])
        mean, weight = terms.curvature[present] + 1e-12, weight[present]
        surplus = terms.gradient[present] ** 2 * inflation - self.y[present]
        powers = np.column_stack([mean, mean**2])
        for _ in range(2):
            variance = mean + powers @ extra
            precision = np.sqrt(weight / weight.max() / (variance * (1 + 2 * variance)))
            extra, _ = nnls(powers * precision[:, None], surplus * precision)
        noise, mean = (
            Noise(1 + float(extra[0]), float(extra[1]), n_residuals),
            terms.curvature,
        )
        return noise, mean * (noise.dispersion + noise.excess * mean)

    @classmethod
    def prediction_limits(
        cls, mean: FloatArray, variance: FloatArray, noise: Noise, level: float
    ) -> FloatArray:
        """Return a negative binomial's limits, less their rarer end if it is spare."""
        excess = noise.excess + mean_error(variance) * (1 + noise.excess)
        mean = mean.clip(1e-100, 1e12)
        surplus = np.maximum(noise.dispersion - 1 + excess * mean, 1e-9)
        size, chance = mean / surplus, 1 / (1 + surplus)
        limits = nbinom.ppf(tail_probabilities(level), size, chance)
        spare = np.diff(nbinom.cdf(limits - [1, 0], size, chance)) - level
        mass = nbinom.pmf(limits, size, chance)
        is_rarer = np.arange(2) == mass.argmin(axis=1, keepdims=True)
        return limits + (is_rarer & (mass <= spare)) * [1, -1]


def _saturated_loss(count: FloatArray) -> FloatArray:
    return count - xlogy(count, count) + gammaln(count + 1)
