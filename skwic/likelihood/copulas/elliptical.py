"""The Gaussian and Student copulas."""

from abc import abstractmethod
from math import asin, pi, sin, sqrt
from typing import Any

import numpy as np
from scipy import special

from skwic._typing import FloatArray
from skwic.likelihood.copulas.base import Family, Pairs

_MAX_CORRELATION = 0.9999


class Elliptical(Family):
    """The copula of an elliptical law, whose first parameter is its correlation."""

    @abstractmethod
    def _quantiles(self, pairs: Pairs, parameters: Any) -> FloatArray:
        """Return the pairs on the scale of the law, shape (2, n)."""

    @abstractmethod
    def _wedge(self, x: FloatArray, slope: FloatArray, parameters: Any) -> FloatArray:
        """Return Owen's T: P(X > |x|, 0 < Y < slope·X) without correlation, signed."""

    def cdf(self, pairs: Pairs, parameters: Any) -> FloatArray:
        rho = parameters[0]
        points = self._quantiles(pairs, parameters)
        points = np.where(points == 0, 1e-100, points)
        slope = (points[::-1] / points - rho) / sqrt(1 - rho**2)
        halves = pairs.unit / 2 - self._wedge(points, slope, parameters)
        return halves.sum(axis=0) - np.not_equal(*np.signbit(points)) / 2

    def kendall_tau(self, parameters: Any) -> float:
        return 2 / pi * asin(parameters[0])


class Gaussian(Elliptical):
    """The copula of a bivariate normal law."""

    names = ("rho",)
    limits = ((-_MAX_CORRELATION,), (_MAX_CORRELATION,))

    def to_coordinates(self, parameters: Any) -> FloatArray:
        return np.arctanh(parameters)

    def to_parameters(self, coordinates: FloatArray) -> Any:
        return np.tanh(coordinates)

    def guess(self, tau: float) -> tuple[float, ...]:
        return (sin(pi / 2 * tau),)

    def log_density(self, pairs: Pairs, parameters: Any) -> FloatArray:
        (rho,), (x, y) = parameters, pairs.quantiles.normal
        rest = (1 - rho) * (1 + rho)
        return (y**2 - (y - rho * x) ** 2 / rest - np.log(rest)) / 2

    def sample(
        self, n: int, random: np.random.RandomState, parameters: Any
    ) -> FloatArray:
        return special.ndtr(_correlated_normals(n, random, parameters[0]))

    def _quantiles(self, pairs: Pairs, parameters: Any) -> FloatArray:
        return pairs.quantiles.normal

    def _wedge(self, x: FloatArray, slope: FloatArray, parameters: Any) -> FloatArray:
        return special.owens_t(x, slope)


class Student(Elliptical):
    """The copula of a bivariate t law."""

    names = ("rho", "df")
    limits = ((-_MAX_CORRELATION, 50.0), (_MAX_CORRELATION, 2.0))

    def to_coordinates(self, parameters: Any) -> FloatArray:
        return np.array([np.arctanh(parameters[0]), 1 / parameters[1]])

    def to_parameters(self, coordinates: FloatArray) -> Any:
        return np.tanh(coordinates[0]), 1 / coordinates[1]

    def guess(self, tau: float) -> tuple[float, ...]:
        return sin(pi / 2 * tau), 7.0

    def log_density(self, pairs: Pairs, parameters: Any) -> FloatArray:
        rho, df = parameters
        x, y = points = pairs.quantiles.student(df)
        rest = (1 - rho) * (1 + rho)
        joint = np.log1p((x**2 + (y - rho * x) ** 2 / rest) / df)
        margins = np.log1p(points**2 / df).sum(axis=0)
        gammas = special.gammaln(df / 2) - special.gammaln((df + 1) / 2)
        constant = np.log(df / 2) + 2 * gammas - np.log(rest) / 2
        return constant + (df + 1) / 2 * margins - (df + 2) / 2 * joint

    def sample(
        self, n: int, random: np.random.RandomState, parameters: Any
    ) -> FloatArray:
        rho, df = parameters
        normals = _correlated_normals(n, random, rho)
        return special.stdtr(df, normals / np.sqrt(random.chisquare(df, n) / df))

    def tail_dependence(self, parameters: Any) -> tuple[float, float]:
        rho, df = parameters
        both = 2 * special.stdtr(df + 1, -sqrt((df + 1) * (1 - rho) / (1 + rho)))
        return float(both), float(both)

    def _quantiles(self, pairs: Pairs, parameters: Any) -> FloatArray:
        return pairs.quantiles.student(parameters[1])

    def _wedge(self, x: FloatArray, slope: FloatArray, parameters: Any) -> FloatArray:
        # The radius exceeds r with probability (1 + r²/df)^(-df/2). Over the angle
        # whose tangent is sinh s that is smooth, and beyond s = 25 negligible.
        df, end = parameters[1], np.clip(np.arcsinh(slope), -25, 25)
        total, spread = np.zeros_like(x), x**2 / df
        for node, mass in zip(*special.roots_sh_legendre(48), strict=True):
            secant = np.cosh(node * end)
            total += mass * (1 + spread * secant**2) ** (-df / 2) / secant
        return total * end / (2 * pi)


def _correlated_normals(
    n: int, random: np.random.RandomState, rho: float
) -> FloatArray:
    x, noise = random.standard_normal((2, n))
    return np.array([x, rho * x + sqrt(1 - rho**2) * noise])
