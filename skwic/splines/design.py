"""Design matrices whose rows each hold a few neighbouring B-splines."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from scipy import sparse

from skwic._typing import FloatArray, IntArray

# Entries of B up to which building a sparse matrix costs more than it saves.
_DENSE_UP_TO = 2**14


@dataclass(frozen=True, eq=False)
class SplineDesign:
    """A matrix B of shape (n, n_basis), or a stack of them, stored by rows.

    A single one has the products of a `skwic.solvers.design.Design`.

    Attributes
    ----------
    cell : ndarray of shape (..., n)
        Each row's first column that is not zero. Later ones wrap around.
    values : ndarray of shape (..., n, degree + 1)
        The entries from that column on.
    n_cells, n_basis : int
        The number of possible cells and of columns.
    layout : ndarray of shape (n_cells, degree + 1), default=None
        The columns of each cell's entries, if they are not consecutive.
    """

    cell: np.ndarray
    values: FloatArray
    n_cells: int
    n_basis: int
    layout: IntArray | None = None

    @classmethod
    def dense(cls, values: FloatArray) -> "SplineDesign":
        """Return the design whose entries are `values`, of shape (n, n_basis)."""
        return cls(np.zeros(len(values), np.int32), values, 1, values.shape[1])

    def times(self, other: "SplineDesign") -> "SplineDesign":
        """Return the products of each of these functions with each of the other's."""
        values = self.values[:, :, None] * other.values[:, None]
        layout = self.columns[:, None, :, None] * other.n_basis + other.columns[:, None]
        return SplineDesign(
            self.cell * other.n_cells + other.cell,
            values.reshape(len(values), -1),
            self.n_cells * other.n_cells,
            self.n_basis * other.n_basis,
            layout.reshape(self.n_cells * other.n_cells, -1),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """(..., n, n_basis)."""
        return (*self.cell.shape, self.n_basis)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """B as a sparse matrix; a stack is block diagonal."""
        return self._scatter(self.columns, self._n_stacked * self.n_basis)

    def gram(self, weight: FloatArray) -> FloatArray:
        """Return B′ diag(weight) B, shape (..., n_basis, n_basis)."""
        if self._prefers_dense():
            return self._dense.T * weight @ self._dense
        size, width = self.n_basis, self.values.shape[-1]
        weighted = np.einsum("...p,...->...p", self.values, weight)
        blocks = self._by_cell @ weighted.reshape(-1, width)
        entries = self.columns[:, :, None] * size + self.columns[:, None, :] % size
        gram = np.bincount(entries.ravel(), blocks.ravel(), self._n_stacked * size**2)
        return gram.reshape(*self.cell.shape[:-1], size, size)

    def predict(self, coefficients: FloatArray) -> FloatArray:
        """Return B coefficients, for (..., n_basis) or (..., n_basis, m)."""
        columns = coefficients.shape[self.cell.ndim :]
        if self._prefers_dense(columns):
            return (coefficients.T @ self._dense.T).T
        product = self.matrix @ coefficients.reshape(-1, *columns)
        return product.reshape(*self.cell.shape, *columns)

    def adjoint(self, values: FloatArray) -> FloatArray:
        """Return B′ values, for (..., n) or (..., n, m)."""
        columns = values.shape[self.cell.ndim :]
        if self._prefers_dense(columns):
            return (values.T @ self._dense).T
        product = self._transposed @ values.reshape(-1, *columns)
        return product.reshape(*self.cell.shape[:-1], self.n_basis, *columns)

    def rows(self, rows: IntArray | slice) -> FloatArray:
        """Return some rows of a single B as a dense array."""
        cell = self.cell[rows]
        dense = np.zeros((len(cell), self.n_basis))
        starts = np.arange(0, dense.size, self.n_basis)
        for columns, values in zip(self.columns.T, self.values[rows].T, strict=True):
            dense.ravel()[starts + columns.take(cell)] = values
        return dense

    def quadratic(self, matrix: FloatArray) -> FloatArray:
        """Return the diagonal of B matrix B′, shape (..., n)."""
        if self._prefers_dense():
            return np.vecdot(self._dense @ matrix, self._dense)
        size, width = self.n_basis, self.values.shape[-1]
        blocks = matrix.reshape(-1, size)[
            self.columns[:, :, None], self.columns[:, None, :] % size
        ]
        product = self._by_cell.T @ blocks.reshape(-1, width)
        return np.einsum(
            "...p,...p->...", product.reshape(self.values.shape), self.values
        )

    def dot_rows(self, matrix: FloatArray, rows: IntArray) -> FloatArray:
        """Return each row of a single B times its own one of a matrix's `rows`."""
        alive = matrix[rows[:, None], self.columns.take(self.cell, axis=0)]
        return np.einsum("ip,ip->i", self.values, alive)

    def _prefers_dense(self, columns: tuple[int, ...] = ()) -> bool:
        """Return whether BLAS beats a sparse product with this many columns."""
        is_narrow = self.n_basis <= min(25 * self.values.shape[-1], prod(columns))
        return self.cell.ndim == 1 and (is_narrow or prod(self.shape) <= _DENSE_UP_TO)

    @cached_property
    def _dense(self) -> FloatArray:
        return self.rows(slice(None))

    @property
    def _n_stacked(self) -> int:
        return prod(self.cell.shape[:-1])

    @cached_property
    def columns(self) -> np.ndarray:
        """The columns of `matrix` that each cell of each design reaches."""
        if self.layout is not None:
            return self.layout
        local = np.arange(self.n_cells)[:, None] + np.arange(self.values.shape[-1])
        starts = np.arange(self._n_stacked) * self.n_basis
        return (starts[:, None, None] + local % self.n_basis).reshape(
            -1, local.shape[1]
        )

    @cached_property
    def fold(self) -> FloatArray | sparse.csr_array:
        """The matrix that adds each cell's entries into their columns."""
        columns = self.columns.ravel()
        if len(columns) * self.n_basis <= _DENSE_UP_TO:
            return np.eye(self.n_basis)[columns]
        return sparse.eye_array(self.n_basis, format="csr")[columns]

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.matrix.T

    @cached_property
    def _by_cell(self) -> sparse.csc_array:
        """B′ with separate rows for each cell, so that products come out in blocks."""
        slots = np.arange(self.columns.size).reshape(self.columns.shape)
        return self._scatter(slots, slots.size).T

    def _scatter(self, columns: np.ndarray, n_columns: int) -> sparse.csr_array:
        """Return the sparse matrix that puts each row in the `columns` of its cell."""
        index = sparse.get_index_dtype(maxval=max(self.values.size, n_columns))
        starts = np.arange(self._n_stacked, dtype=index) * self.n_cells
        cell = self.cell.reshape(self._n_stacked, -1) + starts[:, None]
        indices = columns.astype(index).take(cell.ravel(), axis=0).ravel()
        row_starts = np.arange(0, indices.size + 1, columns.shape[1], dtype=index)
        return sparse.csr_array(
            (self.values.ravel(), indices, row_starts), shape=(cell.size, n_columns)
        )
