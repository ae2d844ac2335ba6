"""A copula family turned by a multiple of 90 degrees."""

from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray
from skwic.likelihood.copulas.base import Family, Pairs

_REFLECTIONS = {
    0: (False, False),
    90: (True, False),
    180: (True, True),
    270: (False, True),
}


class Rotated(NamedTuple):
    """A family whose density is taken at (1-u, v), (1-u, 1-v) or (u, 1-v).

    Those are the rotations by 90, 180 and 270 degrees. A symmetric family is not
    rotated, so that its parameter keeps the sign of the dependence.
    """

    family: Family
    rotation: int

    @property
    def axes(self) -> tuple[bool, bool]:
        """Whether u and v are reflected."""
        return _REFLECTIONS[0 if self.family.is_symmetric else self.rotation]

    @property
    def sign(self) -> int:
        """-1 if the rotation reverses the dependence, else 1."""
        return 1 if self.axes[0] == self.axes[1] else -1

    def log_density(self, unit: FloatArray, parameters: Any) -> FloatArray:
        """Return log c at the columns of `unit`, shape (2, n)."""
        return self.family.log_density(Pairs.of(unit).reflect(self.axes), parameters)

    def cdf(self, unit: FloatArray, parameters: Any) -> FloatArray:
        """Return C at the columns of `unit`, shape (2, n)."""
        inner = np.clip(unit, 1e-100, 1 - 1e-16)
        pairs = Pairs.of(inner).reflect(self.axes)
        mass = self.family.cdf(pairs, parameters)
        if self.axes[0]:
            mass = pairs.unit[1] - mass
        if self.axes[1]:
            mass = inner[0] - mass
        # Fréchet's bounds hold rounding in check, and are exact on the border.
        smaller, larger = np.minimum(*unit), np.maximum(*unit)
        return np.clip(mass, np.maximum(smaller - (1 - larger), 0), smaller)

    def sample(
        self, n: int, random: np.random.RandomState, parameters: Any
    ) -> FloatArray:
        """Return random pairs inside the unit square, shape (2, n)."""
        pairs = Pairs.of(self.family.sample(n, random, parameters))
        return np.minimum(pairs.reflect(self.axes).unit, 1 - 1e-16)

    def kendall_tau(self, parameters: Any) -> float:
        """Return Kendall's τ."""
        return self.sign * self.family.kendall_tau(parameters)

    def tail_dependence(self, parameters: Any) -> tuple[float, float]:
        """Return the coefficients of tail dependence at (0, 0) and at (1, 1)."""
        if self.sign < 0:
            return 0.0, 0.0
        lower, upper = self.family.tail_dependence(parameters)
        return (upper, lower) if self.axes[0] else (lower, upper)
