"""Ridge regression at every penalty of a grid, from one eigendecomposition."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.solvers.design import ColumnDesign, Design, column_design
from skwic.solvers.least_squares import LeastSquaresPath
from skwic.solvers.row_space import RowSpace


class RidgeGrid(ABC):
    """The minima of ``Σ vᵢ rᵢ² + α ‖slopes‖²``, with a free intercept.

    They are held in k coordinates in which the Hessian is diagonal for every α.

    Attributes
    ----------
    design : Design
        A matrix whose rows map to those coordinates.
    offset : float
        The part of every predictor that the coordinates leave out.
    gain, rotated : ndarray of shape (n_alphas, k)
        The inverse of the Hessian's diagonal, and the coefficients.
    share : ndarray of shape (n_alphas, k)
        The eigenvalues of the hat matrix.
    penalty : ndarray of shape (n_alphas,)
        ``α ‖slopes‖²``.
    """

    design: Design
    offset: float
    gain: FloatArray
    rotated: FloatArray
    share: FloatArray
    penalty: FloatArray

    @abstractmethod
    def rows(self, rows: IntArray | slice) -> FloatArray:
        """Return the coordinates of some rows, shape (m, k)."""

    @abstractmethod
    def smooth(self, force: FloatArray, gain: FloatArray) -> FloatArray:
        """Return ``Z diag(gain) Z′ force``, where Z holds all rows' coordinates."""

    @abstractmethod
    def split(self, position: int) -> tuple[float, FloatArray]:
        """Return one solution's intercept and slopes."""


class TallRidge(RidgeGrid):
    """Decomposes the Gram matrix of the columns; every α must be positive."""

    def __init__(
        self,
        X: Any,
        y: FloatArray,
        weight: FloatArray,
        intercept: bool,
        alphas: FloatArray,
    ) -> None:
        self.design: ColumnDesign = column_design(X, weight, intercept)
        self.offset = intercept * float(np.average(y, weights=weight))
        total, size = weight.sum(), self.design.shape[1]
        path = LeastSquaresPath(
            self.design,
            y - self.offset,
            weight,
            np.diag(1.0 * (np.arange(size) >= intercept)),
            alphas / total,
            offset=self.offset,
            pivot=np.sqrt(alphas.min()) * np.sqrt(alphas.max()) / total,
        )
        self._directions, data, roughness = path.problem.spectrum
        # Unlike the path's gain, this counts directions that only the penalty holds.
        precision = total * data + alphas[:, None] * roughness
        self.gain = 1 / np.where(precision > 0, precision, np.inf)
        self.rotated, self.share = path.gain * path.problem.moment, path.gain * data
        self.penalty = alphas * (self.rotated**2 @ roughness)

    def rows(self, rows: IntArray | slice) -> FloatArray:
        return self.design.rows(rows) @ self._directions

    def smooth(self, force: FloatArray, gain: FloatArray) -> FloatArray:
        rotated = gain * (self.design.adjoint(force) @ self._directions)
        return self.design.predict(self._directions @ rotated)

    def split(self, position: int) -> tuple[float, FloatArray]:
        intercept, slopes = self.design.split(self._directions @ self.rotated[position])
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
        self._rows = np.column_stack([space.coordinates, np.full(len(y), intercept)])
        data = np.append(data, intercept * weight.sum())
        precision = np.column_stack([precision, np.full(len(alphas), weight.sum())])
        self.design = column_design(self._rows, weight, False)
        self.gain, self.share = 1 / precision, data / precision
        self.rotated = self.gain * ((weight * (y - self.offset)) @ self._rows)
        self.penalty = np.vecdot(self.rotated**2, precision - data)

    def rows(self, rows: IntArray | slice) -> FloatArray:
        return self._rows[rows]

    def smooth(self, force: FloatArray, gain: FloatArray) -> FloatArray:
        return self._rows @ (gain * (force @ self._rows))

    def split(self, position: int) -> tuple[float, FloatArray]:
        return self._space.split(self.offset, self.rotated[position, :-1])
