"""Penalized least squares at every penalty of a grid, from one eigendecomposition."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from skwic._blocks import blocks
from skwic._typing import FloatArray, IntArray
from skwic.families.gaussian import Gaussian
from skwic.fit import CriterionValue, Focus
from skwic.linear.row_space import RowSpace
from skwic.solvers.design import column_design
from skwic.solvers.glm import Problem
from skwic.solvers.least_squares import LeastSquares

# Entries of predictors, and of influences, that one pass over the rows computes.
_BATCH_SIZE = 2**22


class RidgeGrid(ABC):
    """The minima of ``Σ vᵢ rᵢ² + α θ′Pθ`` for several α.

    They are held in k coordinates in which the Hessian is diagonal for every α.

    Attributes
    ----------
    directions : ndarray of shape (k, k)
        The map from the rows of the problem's design to those coordinates.
    offset : float
        The part of every predictor that the coordinates leave out.
    gain, rotated : ndarray of shape (n_alphas, k)
        The inverse of the Hessian's diagonal, and the coefficients.
    share : ndarray of shape (n_alphas, k)
        The eigenvalues of the hat matrix.
    penalty : ndarray of shape (n_alphas,)
        ``α θ′Pθ``.
    scores : dict
        Each fit's default criterion under a focus, once one of them has been asked.
    """

    directions: FloatArray
    offset: float
    gain: FloatArray
    rotated: FloatArray
    share: FloatArray
    penalty: FloatArray

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.scores: dict[Focus, list[CriterionValue] | None] = {}
        self._batch: dict[int, FloatArray] = {}

    def rows(self, rows: IntArray | slice) -> FloatArray:
        """Return the coordinates of some rows, shape (m, k)."""
        return self.problem.design.rows(rows) @ self.directions

    def smooth(self, force: FloatArray, gain: FloatArray) -> FloatArray:
        """Return ``Z diag(gain) Z′ force``, where Z holds all rows' coordinates."""
        rotated = gain * (self.problem.design.adjoint(force) @ self.directions)
        return self.problem.design.predict(self.directions @ rotated)

    @abstractmethod
    def split(self, position: int) -> tuple[float, FloatArray]:
        """Return one solution's intercept and slopes."""

    def at(self, position: int) -> FloatArray:
        """Return one penalty's predictors and x′H⁻¹x, shape (2, n_samples).

        The pass over the rows serves the next penalties too.
        """
        if position not in self._batch:
            n_rows, n_columns = len(self.problem.weight), self.gain.shape[1]
            size = max(1, _BATCH_SIZE // n_rows, n_columns // 16)
            chosen = slice(position, position + size)
            self._batch.clear()
            batch = np.empty((len(self.gain[chosen]), 2, n_rows))
            for rows in blocks(n_rows, n_columns, 512):
                block = self.rows(rows).T
                batch[:, 0, rows] = self.rotated[chosen] @ block + self.offset
                batch[:, 1, rows] = self.gain[chosen] @ block**2
            self._batch.update(enumerate(batch, position))
        return self._batch[position].copy()


class TallRidge(RidgeGrid):
    """Decomposes the columns' Gram matrix; α is per unit of weight."""

    def __init__(
        self, problem: Problem, squares: LeastSquares, alphas: FloatArray
    ) -> None:
        super().__init__(problem)
        self.squares, self.offset, total = squares, squares.offset, problem.total_weight
        self.directions, data, roughness = squares.spectrum
        self.mean_gain = squares.spectrum.gain(alphas)
        # Unlike that gain, this one counts directions that only the penalty holds.
        precision = total * (data + alphas[:, None] * roughness)
        self.gain = 1 / np.where(precision > 0, precision, np.inf)
        self.rotated, self.share = (
            self.mean_gain * squares.moment + squares.base,
            self.mean_gain * data,
        )
        self.penalty = total * alphas * (self.rotated**2 @ roughness)

    @classmethod
    def of(
        cls,
        X: Any,
        y: FloatArray,
        weight: FloatArray,
        intercept: bool,
        alphas: FloatArray,
    ) -> "TallRidge":
        """Penalize the slopes of X by alphas that are all positive, or all zero."""
        design = column_design(X, weight, intercept)
        design.stop_rounding(keep=False)
        offset, alphas = (
            intercept * float(np.average(y, None, weight)),
            alphas / weight.sum(),
        )
        is_penalized = (np.arange(design.shape[1]) >= intercept) & alphas.any()
        pivot = np.sqrt(alphas.min()) * np.sqrt(alphas.max()) or None
        penalty = np.diag(1.0 * is_penalized)
        squares = LeastSquares(
            design, (y - offset)[None], weight, penalty, offset, pivot
        )
        return cls(Problem(design, Gaussian(y), weight), squares, alphas)

    def coefficients(self, position: int) -> FloatArray:
        """Return one solution in the design's own coordinates."""
        return self.directions @ self.rotated[position]

    def split(self, position: int) -> tuple[float, FloatArray]:
        intercept, slopes = self.squares.design.split(self.coefficients(position))
        return self.offset + intercept, slopes


class WideRidge(RidgeGrid):
    """Decomposes the Gram matrix of the rows; α = 0 gives the shortest solution.

    Singular values up to `cutoff` times the largest count as zero.
    """

    def __init__(
        self,
        X: Any,
        y: FloatArray,
        weight: FloatArray,
        intercept: bool,
        alphas: FloatArray,
        cutoff: float = 0.0,
    ) -> None:
        self._space = space = RowSpace(X, weight, intercept, cutoff)
        self.offset = intercept * float(weight @ y / weight.sum())
        data = space.spectrum
        # A smaller α changes no fit, but would lose 1 - leverage to rounding.
        precision = data + np.maximum(alphas, 1e-9 * data[:1].sum())[:, None]
        # The intercept comes last; without one, its column is zero.
        rows = np.column_stack([space.coordinates, np.full(len(y), intercept)])
        data = np.append(data, intercept * weight.sum())
        precision = np.column_stack([precision, np.full(len(alphas), weight.sum())])
        super().__init__(
            Problem(column_design(rows, weight, False), Gaussian(y), weight)
        )
        self.directions = np.eye(len(data))
        self.gain, self.share = 1 / precision, data / precision
        self.rotated = self.gain * ((weight * (y - self.offset)) @ rows)
        self.penalty = np.vecdot(self.rotated**2, precision - data)

    def split(self, position: int) -> tuple[float, FloatArray]:
        return self._space.split(self.offset, self.rotated[position, :-1])
