"""Points of the unit square, and what every copula family provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from skwic._typing import FloatArray
from skwic.likelihood.copulas.quantiles import Quantiles

# Keeps the square of a Student quantile finite.
_LEAST = 1e-150


@dataclass(frozen=True, eq=False)
class Pairs:
    """Points of the unit square, with the transforms that no parameter changes.

    Attributes
    ----------
    unit, complement : ndarray of shape (2, n)
        u and 1 - u. Keeping both lets a reflection keep its precision in the corners.
    """

    unit: FloatArray
    complement: FloatArray

    @classmethod
    def of(cls, unit: FloatArray) -> Self:
        """Return the pairs in the columns of `unit`, shape (2, n)."""
        return cls(
            np.maximum(unit, _LEAST, order="C"), np.maximum(1 - unit, _LEAST, order="C")
        )

    def reflect(self, axes: tuple[bool, bool]) -> Self:
        """Return the pairs with u replaced by 1 - u along the given axes."""
        if not any(axes):
            return self
        swap = np.array(axes)[:, None]
        return type(self)(
            np.where(swap, self.complement, self.unit),
            np.where(swap, self.unit, self.complement),
        )

    @cached_property
    def quantiles(self) -> Quantiles:
        """The normal and Student quantiles of u."""
        return Quantiles(self.unit, self.complement)

    @cached_property
    def depths(self) -> tuple[FloatArray, FloatArray]:
        """The smaller and the larger of -log u and -log v."""
        near_one = np.log1p(-np.minimum(self.complement, 0.5))
        depth = -np.where(self.unit < 0.5, np.log(self.unit), near_one)
        return np.minimum(*depth), np.maximum(*depth)

    @cached_property
    def log_depths(self) -> tuple[FloatArray, FloatArray]:
        """The logarithms of the `depths`."""
        return np.log(self.depths[0]), np.log(self.depths[1])

    @cached_property
    def opposite(self) -> Self:
        """The pairs (1 - u, 1 - v)."""
        return type(self)(self.complement, self.unit)


class Family(ABC):
    """An exchangeable copula family.

    Methods take the parameters in the order of `names`. `log_density` also takes one
    value of each per pair.

    Attributes
    ----------
    names : tuple of str
    limits : tuple of two tuples
        The parameters at the lower and at the upper bounds of their coordinates.
    is_symmetric : bool
        Whether every rotation of the family is again in it.
    """

    names: ClassVar[tuple[str, ...]] = ()
    limits: ClassVar[tuple[tuple[float, ...], tuple[float, ...]]] = ((), ())
    is_symmetric: ClassVar[bool] = True

    @abstractmethod
    def to_coordinates(self, parameters: Any) -> FloatArray:
        """Map parameters to a scale on which the log-likelihood is nearly quadratic."""

    @abstractmethod
    def to_parameters(self, coordinates: FloatArray) -> Any:
        """Invert `to_coordinates`."""

    @abstractmethod
    def guess(self, tau: float) -> tuple[float, ...]:
        """Return parameters whose Kendall's τ is roughly `tau`, in (-1, 1)."""

    @abstractmethod
    def log_density(self, pairs: Pairs, parameters: Any) -> FloatArray:
        """Return log c(u, v), shape (n,)."""

    @abstractmethod
    def cdf(self, pairs: Pairs, parameters: Any) -> FloatArray:
        """Return C(u, v), shape (n,)."""

    @abstractmethod
    def sample(
        self, n: int, random: np.random.RandomState, parameters: Any
    ) -> FloatArray:
        """Return random pairs, shape (2, n)."""

    @abstractmethod
    def kendall_tau(self, parameters: Any) -> float:
        """Return Kendall's τ."""

    def tail_dependence(self, parameters: Any) -> tuple[float, float]:
        """Return the lower and the upper coefficient of tail dependence."""
        return 0.0, 0.0


class Independence(Family):
    """C(u, v) = uv."""

    def to_coordinates(self, parameters: Any) -> FloatArray:
        return np.empty(0)

    def to_parameters(self, coordinates: FloatArray) -> Any:
        return ()

    def guess(self, tau: float) -> tuple[float, ...]:
        return ()

    def log_density(self, pairs: Pairs, parameters: Any) -> FloatArray:
        return np.zeros(pairs.unit.shape[1])

    def cdf(self, pairs: Pairs, parameters: Any) -> FloatArray:
        return pairs.unit.prod(axis=0)

    def sample(
        self, n: int, random: np.random.RandomState, parameters: Any
    ) -> FloatArray:
        return random.uniform(size=(2, n))

    def kendall_tau(self, parameters: Any) -> float:
        return 0.0
