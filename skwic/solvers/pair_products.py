"""Products of each pair of a row's entries, which make second-order sums linear.

With them a Gram matrix for new weights, or all rows' quadratic forms in a new matrix,
is one matrix product.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skwic._blocks import slices
from skwic._typing import FloatArray, IntArray


class PairProducts(NamedTuple):
    """The products ``x[left] * x[right]`` for rows x of length `size`; left ≤ right."""

    products: Any
    left: IntArray
    right: IntArray
    size: int

    @classmethod
    def of_dense(cls, X: FloatArray) -> "PairProducts":
        left, right = np.triu_indices(X.shape[1])
        return cls((X.T[left] * X.T[right]).T, left, right, X.shape[1])

    @classmethod
    def of_sparse(cls, X: sparse.csr_array) -> "PairProducts":
        """Build them from a matrix with sorted, distinct indices in each row."""
        # Each entry is paired with itself and with those after it in its row.
        n_partners = X.indptr[1:].repeat(np.diff(X.indptr)) - np.arange(X.nnz)
        starts = np.r_[0, n_partners.cumsum()]
        first = np.arange(X.nnz).repeat(n_partners)
        second = first + np.arange(starts[-1]) - starts[first]
        size = X.shape[1]
        codes = X.indices[first] * size + X.indices[second]
        occurs = np.bincount(codes, minlength=size**2) > 0
        columns = (occurs.cumsum(dtype=np.int32) - 1)[codes]
        entries = X.data[first] * X.data[second], columns, starts[X.indptr].astype("i4")
        products = sparse.csr_array(entries, (X.shape[0], occurs.sum()))
        return cls(products, *np.divmod(np.flatnonzero(occurs), size), size)

    def grams(self, weights: FloatArray) -> FloatArray:
        """Return ``X′ diag(w) X`` for each column w of `weights`, shape (m, p, p)."""
        sums = (self.products.T @ weights.astype(self.products.dtype, copy=False)).T
        grams = np.zeros((len(sums), self.size, self.size))
        grams[:, self.left, self.right] = grams[:, self.right, self.left] = sums
        return grams

    def quadratics(
        self, matrices: FloatArray, n_rows: int
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield `n_rows` rows at a time, with ``xᵢ′ M xᵢ`` for each matrix M."""
        entries = (
            matrices[:, self.left, self.right] + matrices[:, self.right, self.left]
        )
        entries[:, self.left == self.right] /= 2
        entries = entries.T.astype(self.products.dtype, "C")
        for rows in slices(self.products.shape[0], n_rows):
            # Slicing would copy a sparse matrix.
            is_whole = n_rows >= self.products.shape[0]
            products = self.products if is_whole else self.products[rows]
            yield rows, np.asarray(products @ entries, float)
