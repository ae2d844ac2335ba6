"""A loss that is smooth in a per-row predictor, to second order about a fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol

import numpy as np

from skwic._blocks import blocks
from skwic._typing import FloatArray, IntArray

# The rows (G, m) of G units, and the function that turns their forces (G, m, K) into
# Jᵢ H⁻¹ Σⱼ Jⱼ′ forceⱼ, with j in the unit of i.
Units = tuple[IntArray, Callable[[FloatArray], FloatArray]]


class Dispersion(Protocol):
    """A scale in the likelihood that is estimated from the mean deviance alone.

    `deviance` is each row's half deviance at the fit, and `mean` its weighted mean.
    """

    deviance: FloatArray
    mean: float

    def deviance_at(self, predictor: FloatArray) -> FloatArray:
        """Return each row's half deviance at another predictor."""

    def scale(self, mean: Any) -> Any:
        """Return the dispersion that a mean half deviance implies."""

    def loss(self, deviance: FloatArray, mean: Any) -> FloatArray:
        """Return each row's loss under the dispersion that `mean` implies."""


class Expansion(ABC):
    """Each row's loss to second order, and how far the row moves the fit.

    The fit minimizes ``Σ vᵢ loss(ηᵢ) + penalty(θ)``, with Hessian H. Row i has the
    predictor ηᵢ with Jacobian Jᵢ = ∂ηᵢ/∂θ. A general likelihood's predictor is θ.

    Arrays have shape (n,) for a scalar predictor. For a predictor of length K, vectors
    have shape (n, K) and matrices (n, K, K); those are read only through `bend` and
    `units`, which an expansion with large ones overrides.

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
    """

    predictor: FloatArray
    gradient: FloatArray
    curvature: FloatArray
    influence: FloatArray
    dispersion: Dispersion | None = None

    @abstractmethod
    def loss_at(self, predictor: FloatArray) -> FloatArray:
        """Return each row's loss at another predictor, shape (n,)."""

    @abstractmethod
    def whitened(self, rows: IntArray | slice) -> FloatArray:
        """Return Zᵢ with Zᵢ Zⱼ′ = Jᵢ H⁻¹ Jⱼ′ for m rows: shape (m, p) or (m, K, p)."""

    @abstractmethod
    def response(self, force: FloatArray) -> FloatArray:
        """Return the vectors Jᵢ H⁻¹ Σⱼ Jⱼ′ forceⱼ, for one vector per row."""

    def bend(self, rows: IntArray | slice, vectors: FloatArray) -> FloatArray:
        """Return the curvatures of m rows times their vectors, shape (m, K)."""
        curvature = self.curvature[rows].reshape(*vectors.shape, -1)
        return np.einsum("ikl,il->ik", curvature, vectors)

    def units(self, groups: IntArray | None) -> Iterator[Units]:
        """Yield the groups, or else the rows, some at a time."""
        n_rows, size = len(self.predictor), self.predictor[0].size
        if groups is None:
            influence = self.influence.reshape(n_rows, size, size)
            yield np.arange(n_rows)[:, None], partial(times, influence)
            return
        for rows in equal_groups(groups, self.whitened(slice(1)).size):
            root = self.whitened(rows.ravel()).reshape(
                len(rows), rows[0].size * size, -1
            )
            yield rows, partial(_through, root)

    def amend(
        self,
        shift: FloatArray,
        weight: FloatArray,
        groups: IntArray | None,
        refine: bool,
    ) -> FloatArray:
        """Return the leave-out `shift`, corrected where one Newton step misleads.

        `refine` asks for further steps where they matter. The default criterion does
        without, since its charges allow for the difference.
        """
        return shift


def times(influence: FloatArray, force: FloatArray) -> FloatArray:
    """Apply each unit's matrix (G, K, K) to its forces (G, m, K)."""
    return np.einsum("gkl,gml->gmk", influence, force)


def _through(root: FloatArray, force: FloatArray) -> FloatArray:
    return (root @ (force.reshape(len(root), 1, -1) @ root).mT).reshape(force.shape)


def equal_groups(groups: IntArray, row_size: int) -> Iterator[IntArray]:
    """Yield the rows (G, m) of groups of equal size, for `row_size` entries a row."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        members = order[sizes == size].reshape(-1, size)
        for some in blocks(len(members), size * row_size // 4):
            yield members[some]
