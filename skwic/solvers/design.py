"""Design matrices, reduced to the few products that a linear model needs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from skwic._blocks import BLOCK_SIZE, blocks, slices
from skwic._typing import FloatArray, IntArray
from skwic.solvers.pair_products import PairProducts

# Operations in one Gram matrix from which single precision repays its copy.
_SINGLE_PRECISION_FROM = 4e6
# The share of filled entries from which dense products are faster than sparse ones.
_DENSE_FROM = 0.2
# The most products of pairs of entries that are kept: up to 200 MB.
_MAX_PAIRS = 2**24


class Design(ABC):
    """A matrix X of shape `shape`, which need never be formed."""

    shape: tuple[int, int]
    # Whether `gram`, `quadratic` and `squared_norms` round to single precision.
    is_rounded: bool = False
    # How many of the last columns are a factor's, which makes `gram` an `Arrow`.
    n_levels: int = 0

    @abstractmethod
    def predict(self, coefficients: FloatArray) -> FloatArray:
        """Return ``X @ coefficients``, for a vector or a matrix."""

    @abstractmethod
    def adjoint(self, values: FloatArray) -> FloatArray:
        """Return ``X.T @ values``, for a vector or a matrix."""

    @abstractmethod
    def rows(self, rows: IntArray | slice) -> FloatArray:
        """Return some rows of X as a dense array."""

    @abstractmethod
    def gram(self, weight: FloatArray) -> FloatArray:
        """Return ``X.T @ diag(weight) @ X``."""

    @abstractmethod
    def quadratic(self, matrix: Any) -> FloatArray:
        """Return ``xᵢ′ matrix xᵢ`` for each row."""

    def squared_norms(self, root: FloatArray) -> FloatArray:
        """Return ``‖xᵢ′ root‖²`` for each row, for an upper triangular root."""
        return self.quadratic(root @ root.T)

    def grams(self, weights: FloatArray) -> FloatArray:
        """Return `gram` for each column of `weights`, shape (m, p, p)."""
        if pairs := self._pair_products(weights.shape[1]):
            return pairs.grams(weights)
        return np.array([self.gram(weight) for weight in weights.T])

    def quadratics(
        self, matrices: FloatArray, n_rows: int
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield up to `n_rows` rows at a time, and their `quadratic` in each matrix."""
        if pairs := self._pair_products(len(matrices)):
            yield from pairs.quadratics(matrices, n_rows)
            return
        for rows, block in self._row_blocks(n_rows):
            yield rows, np.transpose([_quadratic(block, matrix) for matrix in matrices])

    def _pair_products(self, n_uses: int) -> PairProducts | None:
        """Return them if they fit in memory, and repay the time to read them."""
        return None

    def _row_blocks(self, n_rows: int) -> Iterator[tuple[slice, Any]]:
        return ((rows, self.rows(rows)) for rows in slices(self.shape[0], n_rows))

    def gram_diagonal(self, weight: FloatArray) -> FloatArray:
        """Return the diagonal of `gram`, without the rest."""
        return np.sum([weight[r] @ self.rows(r) ** 2 for r in self.batches()], axis=0)

    def stop_rounding(self, keep: bool = True) -> None:
        """Work in double precision from now on; `keep` blocks only if they recur."""
        self.is_rounded = False

    def batches(self) -> list[slice]:
        """Return slices that cover the rows in blocks."""
        return blocks(self.shape[0], self.shape[1] // 2, 512)


class ColumnDesign(Design):
    """The columns of a matrix, after a column of ones if there is an intercept.

    With an intercept the columns are centred, which changes only its meaning; `split`
    undoes that.
    """

    def __init__(self, X: Any, weight: FloatArray, intercept: bool) -> None:
        self.intercept = intercept
        self.shape = (X.shape[0], X.shape[1] + intercept)
        self.mean = _column_means(X, weight) if intercept else np.zeros(X.shape[1])
        # X = _columns - _center, with the subtraction deferred to spare a copy.
        self._columns, self._center = X, self.mean

    def predict(self, coefficients: FloatArray) -> FloatArray:
        if not self.intercept:
            return self._columns @ coefficients
        predictor = self._columns @ coefficients[1:]
        predictor += coefficients[0] - self._center @ coefficients[1:]
        return predictor

    def adjoint(self, values: FloatArray) -> FloatArray:
        product = self._columns.T @ values
        if not self.intercept:
            return product
        total = np.add.reduce(values, keepdims=True)
        return np.concatenate([total, product - self._center[:, None].dot(total)])

    def rows(self, rows: IntArray | slice) -> FloatArray:
        columns = self._columns[rows]
        block = np.ones((columns.shape[0], self.shape[1]))
        np.subtract(_dense(columns), self._center, out=block[:, int(self.intercept) :])
        return block

    def split(self, coefficients: FloatArray) -> tuple[Any, FloatArray]:
        """Return the intercept and slopes for the columns as they were given."""
        if not self.intercept:
            return np.zeros(coefficients.shape[1:]), coefficients
        return coefficients[0] - self.mean @ coefficients[1:], coefficients[1:]


class DenseDesign(ColumnDesign):
    """A dense design. Second-order products use transposed blocks, kept for reuse."""

    def __init__(self, X: FloatArray, weight: FloatArray, intercept: bool) -> None:
        super().__init__(X, weight, intercept)
        sample = X[np.flatnonzero(weight)[:: max(1, len(X) // 64)]]
        spread = np.abs(sample - self.mean).mean(axis=0)
        # Deferred centring loses digits to a large offset.
        if np.any(np.abs(self.mean) > 1e3 * spread):
            self._columns, self._center = X - self.mean, np.zeros_like(self.mean)
        elif not (X.flags.c_contiguous or X.flags.f_contiguous):
            self._columns = np.ascontiguousarray(X)
        self.is_rounded = len(X) * self.shape[1] ** 2 >= _SINGLE_PRECISION_FROM
        self._kept: list[tuple[slice, np.ndarray]] = []
        self._pairs: PairProducts | None = None
        self._keeps_doubles = X.size <= 64 * BLOCK_SIZE

    def stop_rounding(self, keep: bool = True) -> None:
        self.is_rounded, self._kept, self._pairs = False, [], None
        self._keeps_doubles &= keep

    def _pair_products(self, n_uses: int) -> PairProducts | None:
        is_small = self.shape[0] * self.shape[1] ** 2 / 2 < _MAX_PAIRS
        if self._pairs is None and is_small and n_uses >= 10:
            columns = np.hstack([block for _, block in self._blocks()])
            self._pairs = PairProducts.of_dense(columns.T)
        return self._pairs

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        if self._kept:
            return iter(self._kept)
        made = ((rows, self.rows(rows).T) for rows in self.batches())
        if not (self.is_rounded or self._keeps_doubles):
            return made
        dtype = np.float32 if self.is_rounded else np.float64
        self._kept = [(rows, block.astype(dtype, "C")) for rows, block in made]
        return iter(self._kept)

    def _row_blocks(self, n_rows: int) -> Iterator[tuple[slice, Any]]:
        for rows, block in self._blocks():
            for part in slices(block.shape[1], n_rows):
                within = slice(rows.start + part.start, rows.start + part.stop)
                yield within, block.T[part]

    def gram(self, weight: FloatArray) -> FloatArray:
        gram = np.zeros((self.shape[1], self.shape[1]))
        # A product of a matrix with its own transpose takes half the time.
        least = weight.min()
        is_square, is_plain = least >= 0, least == 1 == weight.max()
        scale = np.sqrt(weight) if is_square else weight
        for rows, block in self._blocks():
            scaled = block if is_plain else block * scale[rows].astype(block.dtype)
            gram += scaled @ (scaled if is_square else block).T
        return gram

    def quadratic(self, matrix: FloatArray) -> FloatArray:
        result = np.empty(self.shape[0])
        for rows, block in self._blocks():
            result[rows] = _quadratic(block.T, matrix)
        return result

    def squared_norms(self, root: FloatArray) -> FloatArray:
        result = np.empty(self.shape[0])
        multiply = blas.strmm if self.is_rounded else blas.dtrmm
        root = np.asfortranarray(root, np.float32 if self.is_rounded else float)
        for rows, block in self._blocks():
            product = multiply(1.0, root, block.T, side=1)
            result[rows] = np.einsum("ij,ij->i", product, product)
        return result


class SparseDesign(ColumnDesign):
    """A sparse design, which stays sparse."""

    def __init__(self, X: Any, weight: FloatArray, intercept: bool) -> None:
        X = sparse.csr_array(X)
        super().__init__(X, weight, intercept)
        # Only a column that is mostly filled can have a mean far above its spread,
        # and centring such a column costs little room.
        n_filled = np.bincount(X.indices, minlength=X.shape[1])
        self.mean = np.where(n_filled > np.count_nonzero(weight) / 2, self.mean, 0.0)
        self._columns, self._center = subtract_row(X, self.mean), np.zeros(X.shape[1])

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        ones = sparse.csr_array(np.ones((self.shape[0], int(self.intercept))))
        matrix = sparse.hstack([ones, self._columns], "csr")
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def _pairs(self) -> PairProducts | None:
        lengths = np.diff(self._matrix.indptr).astype(float)
        is_small = lengths @ lengths / 2 < _MAX_PAIRS
        return PairProducts.of_sparse(self._matrix) if is_small else None

    def _pair_products(self, n_uses: int) -> PairProducts | None:
        return self._pairs

    def _row_blocks(self, n_rows: int) -> Iterator[tuple[slice, Any]]:
        size = min(n_rows, self.batches()[0].stop)
        return ((rows, self._matrix[rows]) for rows in slices(self.shape[0], size))

    def gram(self, weight: FloatArray) -> FloatArray:
        if self._pairs:
            return self._pairs.grams(weight[:, None])[0]
        return (self._matrix.T @ self._matrix.multiply(weight[:, None])).toarray()

    def gram_diagonal(self, weight: FloatArray) -> FloatArray:
        return np.r_[[weight.sum()] * self.intercept, weight @ self._squares]

    @cached_property
    def _squares(self) -> sparse.csr_array:
        return self._columns.power(2)

    def quadratic(self, matrix: FloatArray) -> FloatArray:
        blocks = self.quadratics(np.ascontiguousarray(matrix)[None], self.shape[0])
        return np.concatenate([values[:, 0] for _, values in blocks])


def _quadratic(block: Any, matrix: FloatArray) -> FloatArray:
    """Return ``xᵢ′ matrix xᵢ`` for the rows of a block, in the block's precision."""
    if sparse.issparse(block):
        return block.multiply(block @ matrix).sum(axis=1)
    product = matrix.astype(block.dtype, copy=False) @ block.T
    return np.einsum("ji,ji->i", product, block.T).astype(float, copy=False)


def subtract_row(X: Any, row: FloatArray) -> Any:
    """Return ``X - row``; a sparse X fills only where `row` is not zero."""
    if not sparse.issparse(X):
        return X - row
    if not row.any():
        return X
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(row[None])


def _column_means(X: Any, weight: FloatArray) -> FloatArray:
    """Return weighted means that centre a constant column to exactly zero."""
    mean, row = weight @ X / weight.sum(), _dense(X[[weight.argmax()]])[0]
    return np.where(np.abs(mean - row) < 1e-12 * np.abs(row), row, mean)


def _dense(X: Any) -> FloatArray:
    return X.toarray() if sparse.issparse(X) else X


def column_design(X: Any, weight: FloatArray, intercept: bool) -> ColumnDesign:
    """Return the design for a dense or sparse matrix."""
    if sparse.issparse(X) and X.nnz < _DENSE_FROM * X.shape[0] * X.shape[1]:
        return SparseDesign(X, weight, intercept)
    return DenseDesign(_dense(X), weight, intercept)
