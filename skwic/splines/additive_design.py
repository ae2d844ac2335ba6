"""The design of an additive model: spline designs side by side."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import iadd

import numpy as np
from scipy import sparse

from skwic._typing import FloatArray, IntArray
from skwic.solvers.design import Design
from skwic.splines.design import SplineDesign

# The most bytes of index arrays that are kept between products.
_KEPT_BYTES = 2**26


class AdditiveDesign(Design):
    """``[B₁ B₂ ...] @ transform``, in time that does not grow with the bases' sizes."""

    def __init__(
        self, blocks: Sequence[SplineDesign], transform: FloatArray | None = None
    ) -> None:
        self.blocks = blocks
        ends = np.cumsum([block.n_basis for block in blocks])
        self._spans = [
            slice(e - b.n_basis, e) for b, e in zip(blocks, ends, strict=True)
        ]
        self._size = int(ends[-1])
        self._transform = (
            sparse.eye_array(self._size) if transform is None else transform
        )
        self.shape = (blocks[0].shape[0], self._transform.shape[1])
        self._kept: dict[tuple[int, int], sparse.csc_array] = {}

    def predict(self, coefficients: FloatArray) -> FloatArray:
        raw = self._transform @ coefficients
        pairs = zip(self.blocks, self._spans, strict=True)
        return reduce(iadd, (block.predict(raw[span]) for block, span in pairs))

    def adjoint(self, values: FloatArray) -> FloatArray:
        parts = [block.adjoint(values) for block in self.blocks]
        return self._transform.T @ np.concatenate(parts)

    def rows(self, rows: IntArray | slice) -> FloatArray:
        return np.hstack([block.rows(rows) for block in self.blocks]) @ self._transform

    def gram(self, weight: FloatArray) -> FloatArray:
        gram = np.empty((self._size, self._size))
        for k, (block, span) in enumerate(zip(self.blocks, self._spans, strict=True)):
            gram[span, span] = block.gram(weight)
            weighted = np.einsum("ip,i->ip", block.values, weight) if k else None
            for other, pairs in self._pairs(k):
                by_cell = (pairs @ weighted).reshape(other.stop - other.start, -1)
                gram[other, span] = by_cell @ _fold(block)
                gram[span, other] = gram[other, span].T
        return self._transform.T @ gram @ self._transform

    def quadratic(self, matrix: FloatArray) -> FloatArray:
        matrix = self._transform @ matrix @ self._transform.T
        result = np.zeros(self.shape[0])
        for k, (block, span) in enumerate(zip(self.blocks, self._spans, strict=True)):
            result += block.quadratic(matrix[span, span])
            for other, pairs in self._pairs(k):
                by_cell = 2 * matrix[other, span] @ _fold(block).T
                product = pairs.T @ by_cell.reshape(-1, block.values.shape[1])
                result += np.einsum("ip,ip->i", product, block.values)
        return result

    def _pairs(self, k: int) -> Iterator[tuple[slice, sparse.csc_array]]:
        """Yield each earlier block's B′, with its own rows for each cell of block k."""
        block = self.blocks[k]
        for j in range(k):
            if (pairs := self._kept.get((j, k))) is None:
                matrix = self.blocks[j].matrix
                cell = block.cell.astype(np.int32).repeat(
                    self.blocks[j].values.shape[1]
                )
                pairs = sparse.csc_array(
                    (matrix.data, matrix.indices * block.n_cells + cell, matrix.indptr),
                    shape=(matrix.shape[1] * block.n_cells, matrix.shape[0]),
                )
                if (len(self._kept) + 1) * pairs.indices.nbytes < _KEPT_BYTES:
                    self._kept[j, k] = pairs
            yield self._spans[j], pairs


def _fold(block: SplineDesign) -> FloatArray:
    """Return the matrix that adds each cell's entries into their columns."""
    return np.eye(block.n_basis)[block.columns.ravel()]
