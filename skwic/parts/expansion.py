"""The part of a fit whose loss is smooth in a per-row predictor."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from skwic._typing import FloatArray, IntArray


class Dispersion(ABC):
    """A scale in the likelihood that is estimated from the mean deviance alone.

    Attributes
    ----------
    deviance : ndarray of shape (n,)
        Each row's half deviance at the fit.
    mean : float
        Its mean under the fit weights, which sets the dispersion.
    """

    deviance: FloatArray
    mean: float

    @abstractmethod
    def deviance_at(self, predictor: FloatArray) -> FloatArray:
        """Return each row's half deviance at another predictor."""

    @abstractmethod
    def scale(self, mean: Any) -> Any:
        """Return the dispersion that a mean half deviance implies."""

    @abstractmethod
    def loss(self, deviance: FloatArray, mean: Any) -> FloatArray:
        """Return each row's loss under the dispersion that `mean` implies."""


class Block(NamedTuple):
    """G units of m rows each, and how the rows of a unit move each other.

    Attributes
    ----------
    rows : ndarray of shape (G, m)
        The rows of each unit.
    reach : callable
        Turns forces (G, m, K) into Jᵢ H⁻¹ Σⱼ Jⱼ′ forceⱼ, with j in the unit of i.
    """

    rows: IntArray
    reach: Callable[[FloatArray], FloatArray]


class Products(ABC):
    """What the criteria need of an expansion's matrices, without the matrices."""

    @abstractmethod
    def bend(self, rows: IntArray | slice, vectors: FloatArray) -> FloatArray:
        """Return the curvatures of m rows times their vectors, shape (m, K)."""

    @abstractmethod
    def blocks(self, groups: IntArray | None) -> Iterator[Block]:
        """Yield blocks that cover the groups, or else the rows."""

    @abstractmethod
    def mean_response(self, weight: FloatArray, force: FloatArray) -> FloatArray:
        """Return J̄ H⁻¹ Jᵢ′ forceᵢ, where J̄ is the weighted mean Jacobian."""


class Expansion(ABC):
    """Each row's loss to second order, and how far the row moves the fit.

    The fit minimizes ``Σ vᵢ loss(ηᵢ) + penalty(θ)``, with Hessian H. Row i has the
    predictor ηᵢ with Jacobian Jᵢ = ∂ηᵢ/∂θ. A general likelihood's predictor is θ.

    Arrays have shape (n,) for a scalar predictor. For a predictor of length K, vectors
    have shape (n, K) and matrices (n, K, K).

    Attributes
    ----------
    predictor : vector
        ηᵢ.
    gradient, curvature : vector, matrix
        The first and second derivatives of the unweighted loss in ηᵢ.
    influence : matrix
        Jᵢ H⁻¹ Jᵢ′.
    dispersion : Dispersion or None
        The likelihood's estimated scale. All else holds it at its fitted value.
    products : Products or None
        Set where the matrices are too large to hold. Criteria then never read them.
    """

    predictor: FloatArray
    gradient: FloatArray
    curvature: FloatArray
    influence: FloatArray
    dispersion: Dispersion | None = None
    products: Products | None = None

    def amend(
        self, shift: FloatArray, weight: FloatArray, groups: IntArray | None
    ) -> FloatArray:
        """Return the leave-out `shift`, corrected where one Newton step misleads."""
        return shift

    @abstractmethod
    def loss_at(self, predictor: FloatArray) -> FloatArray:
        """Return each row's loss at another predictor, shape (n,)."""

    @abstractmethod
    def whitened(self, rows: IntArray | slice) -> FloatArray:
        """Return Zᵢ with Zᵢ Zⱼ′ = Jᵢ H⁻¹ Jⱼ′ for m rows: shape (m, p) or (m, K, p)."""

    @abstractmethod
    def response(self, force: FloatArray) -> FloatArray:
        """Return the vectors Jᵢ H⁻¹ Σⱼ Jⱼ′ forceⱼ, for one vector per row."""
