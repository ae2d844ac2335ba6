"""Symmetric matrices that are diagonal but for a few directions.

A factor with many levels gives such Gram matrices and inverses, and all work on them
is linear in the levels. The functions here take them and dense arrays alike.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skwic._typing import FloatArray, IntArray


class LowRank:
    """``diag(base) + left @ right.T``, with factors of shape (p, r)."""

    # This makes NumPy leave ``array @ matrix`` to `__rmatmul__`.
    __array_ufunc__ = None

    def __init__(self, base: FloatArray, left: FloatArray, right: FloatArray) -> None:
        self.base, self.left, self.right = base, left, right

    def __len__(self) -> int:
        return len(self.base)

    def __matmul__(self, other: Any) -> Any:
        if not isinstance(other, LowRank):
            return (self.base * other.T).T + self.left @ (self.right.T @ other)
        left = np.hstack([self @ other.left, self.left])
        right = np.hstack([other.right, other.base[:, None] * self.right])
        return LowRank(self.base * other.base, left, right)

    def __rmatmul__(self, rows: FloatArray) -> FloatArray:
        return rows * self.base + rows @ self.left @ self.right.T

    def __mul__(self, factor: float) -> "LowRank":
        return LowRank(factor * self.base, factor * self.left, self.right)

    def diagonal(self) -> FloatArray:
        return self.base + np.vecdot(self.left, self.right)

    def arrow(self, size: int) -> "Arrow":
        """Return the first `size` rows and columns, and the rest of the diagonal."""
        columns = self.left @ self.right[:size].T
        head = columns[:size] + np.diag(self.base[:size])
        return Arrow(head, columns[size:], self.diagonal()[size:])


@dataclass(frozen=True, eq=False)
class Arrow(LowRank):
    """``[[head, border.T], [border, diag(tail)]]``."""

    head: FloatArray
    border: FloatArray
    tail: FloatArray

    @cached_property
    def base(self) -> FloatArray:  # type: ignore[override]
        return np.append(np.zeros(len(self.head)), self.tail)

    @cached_property
    def left(self) -> FloatArray:  # type: ignore[override]
        columns = np.vstack([self.head, self.border])
        return np.hstack([columns, np.eye(*columns.shape)])

    @cached_property
    def right(self) -> FloatArray:  # type: ignore[override]
        columns = np.vstack([np.zeros_like(self.head), self.border])
        return np.hstack([np.eye(*columns.shape), columns])

    def __add__(self, head: FloatArray) -> "Arrow":
        return Arrow(self.head + head, self.border, self.tail)

    def __mul__(self, factor: float) -> "Arrow":
        return Arrow(factor * self.head, factor * self.border, factor * self.tail)

    def diagonal(self) -> FloatArray:
        return np.append(self.head.diagonal(), self.tail)

    @cached_property
    def loading(self) -> FloatArray:
        """The border over the tail: in a Gram matrix, each level's mean row."""
        return self.border / (self.tail[:, None] + 1e-300)

    @cached_property
    def within(self) -> FloatArray:
        """The Schur complement of the tail."""
        return self.head - self.border.T @ self.loading


# A dense array or a `LowRank`.
Matrix = Any


def product_diagonal(first: Matrix, second: Matrix) -> FloatArray:
    """Return the diagonal of ``first @ second``."""
    if not isinstance(first, LowRank):
        return np.vecdot(first, second)
    return first.base * second.diagonal() + np.vecdot(first.left, second @ first.right)


def product_trace(first: Matrix, second: Matrix) -> float:
    """Return the trace of ``first @ second``."""
    return float(product_diagonal(first, second).sum())


def weighted_traces(first: Matrix, second: Matrix, rows: FloatArray) -> FloatArray:
    """Return ``rows @ (first * second) @ rows.T``."""
    if not isinstance(first, LowRank):
        return rows @ (first * second) @ rows.T

    def moments(one: FloatArray, other: FloatArray) -> FloatArray:
        kept = map(np.flatnonzero, rows)
        parts = (
            one[k].T * row[k] @ other[k] for row, k in zip(rows, kept, strict=True)
        )
        return np.array([part.ravel() for part in parts])

    mixed = first.base * second.diagonal()
    mixed += second.base * (first.diagonal() - first.base)
    left, right = moments(first.left, second.left), moments(first.right, second.right)
    return rows * mixed @ rows.T + left @ right.T


def add_diagonal(matrix: Matrix, diagonal: FloatArray) -> Matrix:
    """Return the sum, for a dense matrix or an `Arrow`."""
    if not isinstance(matrix, Arrow):
        return matrix + np.diag(diagonal)
    head, tail = np.split(diagonal, [len(matrix.head)])
    return Arrow(matrix.head + np.diag(head), matrix.border, matrix.tail + tail)


def add_product(matrix: Matrix, left: FloatArray, right: FloatArray) -> Matrix:
    """Return ``matrix + left @ right.T``."""
    if not isinstance(matrix, LowRank):
        return matrix + left @ right.T
    left, right = np.hstack([matrix.left, left]), np.hstack([matrix.right, right])
    return LowRank(matrix.base, left, right)


def take_columns(matrix: Matrix, columns: IntArray) -> FloatArray:
    """Return some columns as a dense array."""
    if not isinstance(matrix, LowRank):
        return matrix[:, columns]
    taken = matrix.left @ matrix.right[columns].T
    taken[columns, np.arange(len(columns))] += matrix.base[columns]
    return taken


def mapped(rows: Any, matrix: Matrix) -> Matrix:
    """Return ``rows @ matrix @ rows.T``; no two sparse rows may share a base entry."""
    if not isinstance(matrix, LowRank):
        return rows @ (rows @ matrix).T
    return LowRank(rows**2 @ matrix.base, rows @ matrix.left, rows @ matrix.right)


def parts_of(matrix: Matrix, like: Matrix) -> tuple[FloatArray, float]:
    """Return an `Arrow`'s within, and its tail's ratio to another's; or else itself."""
    if not isinstance(matrix, Arrow):
        return matrix, 1.0
    return matrix.within, float(matrix.tail.sum() / like.tail.sum())


def from_parts(within: FloatArray, factor: float, like: Matrix) -> Matrix:
    """Return the matrix that has these `parts_of`, and the loading of `like`."""
    if not isinstance(like, Arrow):
        return within
    rest = like * factor
    return Arrow(within + like.loading.T @ rest.border, rest.border, rest.tail)
