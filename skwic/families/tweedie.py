"""The Tweedie deviance under a log link."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaincinv

from skwic._typing import FloatArray
from skwic.families.base import Family, Noise, Terms, mean_error, tail_probabilities
from skwic.families.compound import log_factor
from skwic.families.gamma import Gamma
from skwic.families.gaussian import Gaussian
from skwic.families.links import bounded_exp
from skwic.families.poisson import Poisson

# The dispersion is solved for on this many quantiles of y, and this grid about them.
_N_LEVELS, _LOG_DISPERSIONS = 200, np.linspace(-12, 8, 201)


class Tweedie(Family):
    """``∫ (t - y) / tᵖ dt`` from y to ``μ = exp(η)``, for a power p other than 1 or 2.

    The likelihood is exact up to p = 2 and at p = 3, and otherwise the saddlepoint
    density. Outside 1 < p < 2 the loss is not convex, and the curvature is its
    expected value.

    Parameters
    ----------
    y : ndarray of shape (n_samples,)
    power : float
        0, or above 1.
    weight : ndarray of shape (n_samples,)
        The fit weights. They give the share of exact zeros, which have no density.
    """

    has_dispersion, is_stackable, deviance_power = True, False, 1.5

    def __init__(self, y: FloatArray, power: float, weight: FloatArray) -> None:
        self.y, self.power = y, power
        self._has_density = (y != 0) | (power == 0)
        self._density_share = max(np.average(self._has_density, None, weight), 1e-15)
        self._saturated = y ** (2 - power) / ((1 - power) * (2 - power))
        self._log_variance = power * np.log(np.where(y > 0, y, 1.0))
        self._weight = weight

    def terms(self, predictor: FloatArray) -> Terms:
        low, high = 1 - self.power, 2 - self.power
        observed = self.y * bounded_exp(low * predictor)
        expected = bounded_exp(high * predictor)
        value = np.abs(self._saturated - observed / low + expected / high)
        curvature = high * expected - low * observed if low < 0 < high else expected
        return Terms(value, expected - observed, curvature)

    def information(self, terms: Terms) -> FloatArray:
        is_convex = 1 < self.power < 2
        return terms.curvature + is_convex * (self.power - 1) * terms.gradient

    def likeliest(self, predictor: FloatArray) -> "Tweedie":
        """Return the family whose power, between 1 and 2, best suits these means."""
        share = self._weight / self._weight.sum()

        def loss(family: Tweedie) -> float:
            value = family.value(predictor)
            scale = family.dispersion(max(share @ value, family.resolution(share)))
            return float(share @ family.negative_log_likelihood(value, scale))

        # Fixed candidates let all fits share the tables of the density.
        def best(powers: FloatArray) -> Tweedie:
            return min(
                (Tweedie(self.y, p, self._weight) for p in powers.round(2).tolist()),
                key=loss,
            )

        coarse = best(np.arange(1.1, 1.95, 0.2)).power
        return best((coarse + np.arange(-0.15, 0.16, 0.05)).clip(1.05, 1.95))

    def noise(
        self,
        predictor: FloatArray,
        weight: FloatArray,
        n_residuals: float,
        inflation: float,
    ) -> tuple[Noise, FloatArray | None]:
        noise, variance = super().noise(predictor, weight, n_residuals, inflation)
        return noise._replace(power=self.power), variance

    @classmethod
    def prediction_limits(
        cls, mean: FloatArray, variance: FloatArray, noise: Noise, level: float
    ) -> FloatArray:
        """Take y, where it is not zero, to be a gamma variable with its moments."""
        high, mean = 2 - noise.power, mean.clip(1e-100)
        chance = -np.expm1(-(mean**high) / (high * noise.dispersion))
        square = 1 + noise.dispersion / mean**high + mean_error(variance)
        spread = np.maximum(square * chance - 1, 1e-9)
        share = (1 - (1 - tail_probabilities(level)) / chance).clip(0)
        return mean / chance * spread * gammaincinv(1 / spread, share)

    def resolution(self, weight: FloatArray) -> Any:
        return 1e-14 * np.average(np.abs(self._saturated), -1, weight) + 1e-150

    def dispersion(self, mean_value: Any) -> Any:
        saddlepoint = 2 * mean_value / self._density_share
        if not 1 < self.power < 2:
            return saddlepoint
        return saddlepoint * np.exp(np.interp(np.log(saddlepoint), *self._correction))

    @cached_property
    def _log_count(self) -> FloatArray:
        """The logarithm of λ at a dispersion of 1; see `skwic.families.compound`."""
        high = 2 - self.power
        return high / self.power * self._log_variance - np.log(high)

    @cached_property
    def _correction(self) -> tuple[FloatArray, FloatArray]:
        """The saddlepoint's log dispersions, and the likeliest's excess over each."""
        levels = (np.arange(_N_LEVELS) + 0.5) / _N_LEVELS
        weight = self._weight * self._has_density
        log_count = np.quantile(
            self._log_count, levels, weights=weight, method="inverted_cdf"
        )
        exact = np.median(log_count) + _LOG_DISPERSIONS
        slope = log_factor(log_count - exact[:, None], self.power, 1).mean(axis=1)
        # Where the likelihood is stationary, the two estimates have this ratio.
        saddlepoint = np.maximum.accumulate(exact + np.log((1 + 2 * slope).clip(1e-9)))
        return saddlepoint, exact - saddlepoint

    def negative_log_likelihood(self, value: FloatArray, dispersion: Any) -> FloatArray:
        normalizer = (np.log(2 * np.pi * dispersion) + self._log_variance) / 2
        if 1 < self.power < 2:
            normalizer -= log_factor(self._log_count - np.log(dispersion), self.power)
        return value / dispersion + self._has_density * normalizer


def tweedie_family(y: FloatArray, power: float, weight: FloatArray) -> Family:
    """Return the family of this power, under its usual link."""
    named: dict[float, type[Family]] = {0: Gaussian, 1: Poisson, 2: Gamma}
    return named[power](y) if power in named else Tweedie(y, power, weight)
