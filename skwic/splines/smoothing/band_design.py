"""A curve's Gram matrices and penalty as bands."""

from functools import cached_property

import numpy as np
from scipy import sparse

from skwic._typing import FloatArray
from skwic.splines.basis import BSplineBasis
from skwic.splines.smoothing.records import accumulate, evaluate


class BandDesign:
    """The B-splines at points (n,) that m series share, or at their own (m, n).

    Attributes
    ----------
    order : ndarray of shape (k,)
        The functions in the order of the bands. Those of a periodic basis alternate
        between its ends, which keeps neighbours near each other.
    penalty : ndarray of shape (k, width)
        The band of D′D.
    """

    def __init__(self, basis: BSplineBasis, unit: FloatArray) -> None:
        self.basis, self._design, size = basis, basis.design(unit), basis.n_basis
        self.order, width = np.arange(size), max(basis.degree, basis.penalty_order)
        if basis.periodic:
            self.order = np.column_stack([self.order, self.order[::-1]]).ravel()[:size]
            width *= 2
        self.place, self._width = np.argsort(self.order), width + 1
        rows = np.arange(size)[:, None] + np.arange(self._width)
        entries = self.order[rows.clip(max=size - 1)], self.order[:, None]
        self.penalty = basis.penalty[entries] * (rows < size)

    def predict(self, coef: FloatArray) -> FloatArray:
        """Return curves (m, n) from coefficients (m, k)."""
        return evaluate(self._design, coef)

    def adjoint(self, values: FloatArray) -> FloatArray:
        """Return B′ values (m, k) for values (m, n)."""
        return accumulate(self._design, values)

    def gram(self, weight: FloatArray) -> FloatArray:
        """Return the bands (m, k, width) of B′ diag(weight) B."""
        rows = weight if self._design.cell.ndim == 1 else weight.ravel()
        return (rows @ self._pairs).reshape(len(weight), -1, self._width)

    def quadratic(self, bands: FloatArray) -> FloatArray:
        """Return the diagonals (m, n) of B M B′ for matrices with these bands."""
        entries = (bands * np.where(np.arange(self._width), 2, 1)).reshape(
            len(bands), -1
        )
        if self._design.cell.ndim == 1:
            return entries @ self._pairs.T
        return (self._pairs @ entries.ravel()).reshape(len(bands), -1)

    @cached_property
    def _pairs(self) -> sparse.csr_array | FloatArray:
        """Each point's products of two functions, in the columns of their entries."""
        design, size = self._design, self.basis.n_basis
        left, right = np.triu_indices(design.values.shape[-1])
        places = self.place[design.columns[: design.n_cells]]
        low = np.minimum(places[:, left], places[:, right])
        entries = low * self._width + np.abs(places[:, left] - places[:, right])
        stride = size * self._width
        cell = design.cell.reshape(-1, design.cell.shape[-1])
        columns = entries[cell] + stride * np.arange(len(cell))[:, None, None]
        products = design.values[..., left] * design.values[..., right]
        starts = np.arange(0, products.size + 1, len(left))
        shape = cell.size, len(cell) * stride
        pairs = sparse.csr_array((products.ravel(), columns.ravel(), starts), shape)
        # BLAS is the faster while a row is not much longer than its entries.
        is_small = design.cell.ndim == 1 and stride <= 320 and cell.size <= 2**12
        return pairs.toarray() if is_small else pairs
