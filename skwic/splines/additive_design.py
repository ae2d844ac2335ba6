"""The design of an additive model: an intercept and spline designs side by side."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from skwic._typing import FloatArray, IntArray
from skwic.solvers.design import Design
from skwic.solvers.low_rank import Arrow, LowRank, Matrix
from skwic.splines.design import SplineDesign

# The most bytes of index arrays that are kept between products.
_KEPT_BYTES = 2**26


class AdditiveDesign(Design):
    """``[1 B₁ B₂ ...] @ transform``, in time that is free of the bases' sizes."""

    def __init__(
        self,
        n_rows: int,
        blocks: Sequence[SplineDesign],
        transform: FloatArray | None = None,
    ) -> None:
        ends = np.cumsum([1] + [block.n_basis for block in blocks]).tolist()
        self._parts = list(zip(blocks, map(slice, ends[:-1], ends[1:]), strict=True))
        self._size = ends[-1]
        self._transform = (
            sparse.eye_array(self._size) if transform is None else transform
        )
        self.shape = (n_rows, self._transform.shape[1])
        self._kept: dict[tuple[int, int], sparse.csc_array] = {}

    def predict(self, coefficients: FloatArray) -> FloatArray:
        raw = self._transform @ coefficients
        total = np.full((self.shape[0], *raw.shape[1:]), raw[0])
        for block, span in self._parts:
            total += block.predict(raw[span])
        return total

    def adjoint(self, values: FloatArray) -> FloatArray:
        parts = [block.adjoint(values) for block, _ in self._parts]
        return self._transform.T @ np.concatenate([[values.sum(axis=0)], *parts])

    def rows(self, rows: IntArray | slice) -> FloatArray:
        ones = np.broadcast_to(1.0, (self.shape[0], 1))[rows]
        parts = [block.rows(rows) for block, _ in self._parts]
        return np.hstack([ones, *parts]) @ self._transform

    def gram(self, weight: FloatArray) -> FloatArray:
        gram = np.full((self._size, self._size), weight.sum())
        for k, (block, span) in enumerate(self._parts):
            gram[span, span] = block.gram(weight)
            gram[0, span] = gram[span, 0] = block.adjoint(weight)
            weighted = np.einsum("ip,i->ip", block.values, weight) if k else None
            for other, pairs in self._pairs(k):
                by_cell = (pairs @ weighted).reshape(other.stop - other.start, -1)
                gram[other, span] = by_cell @ block.fold
                gram[span, other] = gram[other, span].T
        return self._transform.T @ gram @ self._transform

    def quadratic(self, matrix: Matrix) -> FloatArray:
        if isinstance(matrix, LowRank):
            matrix = matrix.arrow(len(matrix)).head
        matrix = self._transform @ matrix @ self._transform.T
        result = np.full(self.shape[0], matrix[0, 0])
        for k, (block, span) in enumerate(self._parts):
            result += block.quadratic(matrix[span, span])
            result += block.predict(2 * matrix[0, span])
            for other, pairs in self._pairs(k):
                by_cell = 2 * matrix[other, span] @ block.fold.T
                product = pairs.T @ by_cell.reshape(-1, block.values.shape[1])
                result += np.einsum("ip,ip->i", product, block.values)
        return result

    def cross(self, other: sparse.sparray) -> FloatArray:
        """Return ``other @ X``."""
        parts = [(other @ block.matrix).toarray() for block, _ in self._parts]
        return np.column_stack([other.sum(axis=1), *parts]) @ self._transform

    def dot_rows(self, matrix: FloatArray, rows: IntArray) -> FloatArray:
        """Return each row of X times its own one of a matrix's `rows`."""
        raw = matrix @ self._transform.T
        parts = (block.dot_rows(raw[:, span], rows) for block, span in self._parts)
        return sum(parts, raw[rows, 0])

    def _pairs(self, k: int) -> Iterator[tuple[slice, sparse.csc_array]]:
        """Yield each earlier block's B′, with its own rows for each cell of block k."""
        block = self._parts[k][0]
        for j, (other, span) in enumerate(self._parts[:k]):
            if (pairs := self._kept.get((j, k))) is None:
                matrix = other.matrix
                cell = block.cell.astype(np.int32).repeat(other.values.shape[1])
                pairs = sparse.csc_array(
                    (matrix.data, matrix.indices * block.n_cells + cell, matrix.indptr),
                    shape=(matrix.shape[1] * block.n_cells, matrix.shape[0]),
                )
                if (len(self._kept) + 1) * pairs.indices.nbytes < _KEPT_BYTES:
                    self._kept[j, k] = pairs
            yield span, pairs


class LevelledDesign(Design):
    """An additive design, then the indicators of many levels, at linear cost in them.

    Attributes
    ----------
    level, is_known : ndarray of shape (n,)
        Each row's level, and 1 unless it has none.
    """

    def __init__(self, head: AdditiveDesign, levels: SplineDesign) -> None:
        self.head, self._levels, self.n_levels = head, levels, levels.n_basis
        self.level, self.is_known = levels.cell, levels.values[:, 0]
        self.shape = (head.shape[0], head.shape[1] + self.n_levels)

    def predict(self, coefficients: FloatArray) -> FloatArray:
        head, tail = np.split(coefficients, [self.head.shape[1]])
        return self.head.predict(head) + self._levels.predict(tail)

    def adjoint(self, values: FloatArray) -> FloatArray:
        return np.concatenate([self.head.adjoint(values), self._levels.adjoint(values)])

    def rows(self, rows: IntArray | slice) -> FloatArray:
        return np.hstack([self.head.rows(rows), self._levels.rows(rows)])

    @cached_property
    def _members(self) -> sparse.csr_array:
        return self._levels.matrix.T.tocsr()

    def gram(self, weight: FloatArray) -> Matrix:
        weighted = self._members.copy()
        weighted.data *= weight[weighted.indices]
        border = self.head.cross(weighted)
        return Arrow(self.head.gram(weight), border, self._levels.adjoint(weight))

    def quadratic(self, matrix: Matrix) -> FloatArray:
        arrow = matrix.arrow(self.head.shape[1])
        own = 2 * self.head.dot_rows(arrow.border, self.level) + arrow.tail[self.level]
        return self.head.quadratic(arrow.head) + self.is_known * own


def additive_design(
    blocks: Sequence[SplineDesign],
    has_levels: bool,
    transform: FloatArray | None = None,
) -> Design:
    """Return the design; the last block stays outside `transform` if `has_levels`."""
    head = AdditiveDesign(
        blocks[0].shape[0], blocks[: len(blocks) - has_levels], transform
    )
    return LevelledDesign(head, blocks[-1]) if has_levels else head
