"""A softmax fit's curvature and influence, applied to blocks of rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.criteria.leave_out import equal_groups
from skwic.losses.softmax import SoftmaxCurvature
from skwic.parts.expansion import Block, Products
from skwic.solvers.design import Design
from skwic.solvers.hessian import FactorizedHessian

# Entries in a block of rows: few enough to stay in the cache.
BLOCK_SIZE = 2**18


class SoftmaxProducts(Products):
    """The products of a linear model whose logits go through a softmax."""

    def __init__(
        self, design: Design, curvature: SoftmaxCurvature, hessian: FactorizedHessian
    ) -> None:
        self._design, self._curvature, self._hessian = design, curvature, hessian
        self._size = len(curvature.contrasts)

    def bend(self, rows: IntArray | slice, vectors: FloatArray) -> FloatArray:
        return self._curvature.take(rows).bend(vectors)

    def blocks(self, groups: IntArray | None) -> Iterator[Block]:
        if groups is None:
            positions = np.arange(self._design.shape[0])[:, None]
            for some, influence in self.influences():
                yield Block(positions[some], partial(_times, influence))
            return
        n_columns = self._design.shape[1]
        for rows in equal_groups(groups, 4 * (self._size + n_columns)):
            columns = self._design.rows(rows.ravel()).reshape(*rows.shape, n_columns)
            yield Block(rows, partial(self._reach, columns))

    def influences(self) -> Iterator[tuple[slice, FloatArray]]:
        """Yield some rows and their matrices Jᵢ H⁻¹ Jᵢ′, shape (m, K, K)."""
        size = self._size
        j, k = np.triu_indices(size)
        inverse = self._hessian.inverse.reshape(self._design.shape[1], size, -1, size)
        position = np.empty((size, size), dtype=int)
        position[j, k] = position[k, j] = np.arange(len(j))
        n_rows = max(1, BLOCK_SIZE // size**2)
        for rows, entries in self._design.quadratics(inverse[:, j, :, k], n_rows):
            yield rows, entries.take(position, axis=1)

    def _reach(self, columns: FloatArray, force: FloatArray) -> FloatArray:
        total = columns.mT @ force
        step = total.reshape(len(total), -1) @ self._hessian.inverse
        return columns @ step.reshape(total.shape)

    def mean_response(self, weight: FloatArray, force: FloatArray) -> FloatArray:
        design, size = self._design, self._size
        mean = design.adjoint(weight) / weight.sum()
        inverse = self._hessian.inverse.reshape(-1, size, len(mean), size)
        # How the mean predictor answers a force on each coefficient: (p, K, K).
        answer = np.einsum("akbl,b->akl", inverse, mean)
        moved = [np.vecdot(design.predict(answer[..., k]), force) for k in range(size)]
        return np.transpose(moved)


def _times(influence: FloatArray, force: FloatArray) -> FloatArray:
    return np.einsum("gkl,gml->gmk", influence, force)
