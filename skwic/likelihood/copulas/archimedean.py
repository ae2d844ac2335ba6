"""The Clayton, Gumbel, Joe and Frank copulas.

Powers of u are taken as exponentials of the depth -log u, with the largest factored
out, so that nothing overflows or cancels in a corner or at either end of θ's range.
Upper limits of θ lie near τ = 0.99.
"""

from abc import abstractmethod
from math import tanh
from typing import Any

import numpy as np
from scipy import integrate, special
from scipy.optimize import elementwise

from skwic._typing import FloatArray
from skwic.likelihood.copulas.base import Family, Pairs

# How close to independence a family comes that has it at the end of its range.
_WEAKEST = 1e-7


class Archimedean(Family):
    """A family with one parameter θ, sampled through its conditional distribution."""

    names = ("theta",)
    is_symmetric = False

    def to_coordinates(self, parameters: Any) -> FloatArray:
        return np.log1p(parameters)

    def to_parameters(self, coordinates: FloatArray) -> Any:
        return np.expm1(coordinates)

    @abstractmethod
    def _conditional_quantile(
        self, u: FloatArray, level: FloatArray, theta: float
    ) -> FloatArray:
        """Return the v with P(V ≤ v | U = u) = `level`."""

    def sample(
        self, n: int, random: np.random.RandomState, parameters: Any
    ) -> FloatArray:
        u, level = random.uniform(1e-16, 1, size=(2, n))
        return np.array([u, self._conditional_quantile(u, level, parameters[0])])


def _excess(small: FloatArray, large: FloatArray, theta: Any) -> FloatArray:
    """Return log(exp(θ·small) + exp(θ·large) - 1) - θ·large."""
    return np.log1p(-np.exp(theta * (small - large)) * np.expm1(-theta * small))


class Clayton(Archimedean):
    """C = (u^-θ + v^-θ - 1)^(-1/θ)."""

    limits = ((_WEAKEST,), (200.0,))

    def guess(self, tau: float) -> tuple[float, ...]:
        return (1.6 * max(tau, 0.01) / (1 - tau),)

    def log_density(self, pairs: Pairs, parameters: Any) -> FloatArray:
        (theta,), (small, large) = parameters, pairs.depths
        excess = _excess(small, large, theta)
        return (
            np.log1p(theta) + small + theta * (small - large) - (2 + 1 / theta) * excess
        )

    def cdf(self, pairs: Pairs, parameters: Any) -> FloatArray:
        (theta,), (small, large) = parameters, pairs.depths
        return np.exp(-large - _excess(small, large, theta) / theta)

    def kendall_tau(self, parameters: Any) -> float:
        return parameters[0] / (parameters[0] + 2)

    def tail_dependence(self, parameters: Any) -> tuple[float, float]:
        return 2 ** (-1 / parameters[0]), 0.0

    def _conditional_quantile(
        self, u: FloatArray, level: FloatArray, theta: float
    ) -> FloatArray:
        lift = np.log(np.expm1(-theta / (1 + theta) * np.log(level)))
        return np.exp(-np.logaddexp(0, lift - theta * np.log(u)) / theta)


class Gumbel(Archimedean):
    """C = exp(-A), with A = ((-log u)^θ + (-log v)^θ)^(1/θ)."""

    limits = ((1 + _WEAKEST,), (100.0,))

    def guess(self, tau: float) -> tuple[float, ...]:
        return (1 / (1 - max(tau, 0.01)),)

    def log_density(self, pairs: Pairs, parameters: Any) -> FloatArray:
        (theta,), log_norm = parameters, self._log_norm(pairs, parameters[0])
        norm = np.exp(log_norm)
        powers = (theta - 1) * (np.add(*pairs.log_depths) - 2 * log_norm)
        return np.add(*pairs.depths) - norm + powers + np.log1p((theta - 1) / norm)

    def cdf(self, pairs: Pairs, parameters: Any) -> FloatArray:
        return np.exp(-np.exp(self._log_norm(pairs, parameters[0])))

    def kendall_tau(self, parameters: Any) -> float:
        return 1 - 1 / parameters[0]

    def tail_dependence(self, parameters: Any) -> tuple[float, float]:
        return 0.0, 2 - 2 ** (1 / parameters[0])

    def _log_norm(self, pairs: Pairs, theta: Any) -> FloatArray:
        small, large = pairs.log_depths
        return large + np.log1p(np.exp(theta * (small - large))) / theta

    def _conditional_quantile(
        self, u: FloatArray, level: FloatArray, theta: float
    ) -> FloatArray:
        # A + (θ-1) log A = depth + (θ-1) log depth - log level.
        depth, power = -np.log(u), theta - 1
        target = (depth - np.log(level)) / power + np.log(depth / power)
        norm = np.maximum(power * special.wrightomega(target), depth)
        return np.exp(-norm * (1 - (depth / norm) ** theta) ** (1 / theta))


class Joe(Archimedean):
    """C = 1 - S^(1/θ), with S = 1 - (1 - (1-u)^θ)(1 - (1-v)^θ)."""

    limits = ((1 + _WEAKEST,), (200.0,))

    def guess(self, tau: float) -> tuple[float, ...]:
        return (1 + 1.45 * max(tau, 0.01) / (1 - tau),)

    def log_density(self, pairs: Pairs, parameters: Any) -> FloatArray:
        (theta,), (small, large) = parameters, pairs.opposite.depths
        log_sum = _excess(small, large, theta) - theta * small
        powers = (1 / theta - 2) * log_sum - (theta - 1) * (small + large)
        return powers + np.log(theta - 1 + np.exp(log_sum))

    def cdf(self, pairs: Pairs, parameters: Any) -> FloatArray:
        (theta,), (small, large) = parameters, pairs.opposite.depths
        return -np.expm1(_excess(small, large, theta) / theta - small)

    def kendall_tau(self, parameters: Any) -> float:
        end = 1 + 2 / parameters[0]
        if abs(end - 2) < 1e-5:
            slope = special.polygamma(1, 1 + end / 2)
        else:
            slope = (special.digamma(end) - special.digamma(2)) / (end - 2)
        return float(1 - (end - 1) * slope)

    def tail_dependence(self, parameters: Any) -> tuple[float, float]:
        return 0.0, 2 - 2 ** (1 / parameters[0])

    def _conditional_quantile(
        self, u: FloatArray, level: FloatArray, theta: float
    ) -> FloatArray:
        def miss(other: FloatArray, depth: FloatArray, level: FloatArray) -> FloatArray:
            small, large = np.minimum(depth, other), np.maximum(depth, other)
            log_ratio = _excess(small, large, theta) + theta * (depth - small)
            return (
                -np.expm1(-theta * other) * np.exp((1 / theta - 1) * log_ratio) - level
            )

        depth = -np.log1p(-u)
        root = elementwise.find_root(miss, (0.0, depth + 40), args=(depth, level))
        return -np.expm1(-root.x)


class Frank(Archimedean):
    """C = -log(1 + (e^-θu - 1)(e^-θv - 1)/(e^-θ - 1))/θ, for θ of either sign."""

    limits = ((-400.0,), (400.0,))
    is_symmetric = True

    def to_coordinates(self, parameters: Any) -> FloatArray:
        return np.arcsinh(np.divide(parameters, 6))

    def to_parameters(self, coordinates: FloatArray) -> Any:
        return 6 * np.sinh(coordinates)

    def guess(self, tau: float) -> tuple[float, ...]:
        return (9 * tau / (1 - tau**2),)

    def log_density(self, pairs: Pairs, parameters: Any) -> FloatArray:
        theta = _not_zero(parameters[0])
        return np.log(-np.expm1(-theta) / theta) - 2 * np.log(
            self._spread(pairs, theta)
        )

    def cdf(self, pairs: Pairs, parameters: Any) -> FloatArray:
        theta = _not_zero(parameters[0])
        first, second = np.expm1(-theta * pairs.unit)
        ratio = first * (second / np.expm1(-theta))
        # Where the ratio nears -1, its distance from there is known more precisely.
        rest = np.log(self._spread(pairs, theta) * (theta / -np.expm1(-theta)))
        near = pairs.unit.mean(axis=0) - rest / theta
        return np.where(ratio < -0.5, near, -np.log1p(np.maximum(ratio, -0.5)) / theta)

    def kendall_tau(self, parameters: Any) -> float:
        (theta,) = parameters
        if abs(theta) < 0.01:
            return theta / 9 - theta**3 / 900
        area, _ = integrate.quad(lambda t: t / 2 / tanh(t / 2) - 1, 0, theta)
        return 4 * area / theta**2

    def _spread(self, pairs: Pairs, theta: Any) -> FloatArray:
        """Return the root of the density's denominator, as two terms of one sign."""
        (u, v), rest = pairs.unit, pairs.complement[1]
        tilt = np.exp(theta / 2 * (u - v))
        return (np.expm1(-theta * v) / tilt + np.expm1(-theta * rest) * tilt) / -theta

    def _conditional_quantile(
        self, u: FloatArray, level: FloatArray, theta: float
    ) -> FloatArray:
        safe = _not_zero(theta)
        odds = (1 - level) * np.exp(-safe * u) / level
        change = np.expm1(-safe) / (1 + odds)
        far = np.log((np.exp(-safe) + odds) / (1 + odds))
        return -np.where(change < -0.5, far, np.log1p(np.maximum(change, -0.5))) / safe


def _not_zero(theta: Any) -> Any:
    """Move θ = 0 to where the formulas give their limit to rounding."""
    return theta + (theta == 0) * 1e-30
