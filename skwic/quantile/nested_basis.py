"""Orthonormal coordinates for nested sets of columns, without a copy of the data."""

import numpy as np
from scipy.linalg import lapack

from skwic._typing import FloatArray, IntArray

_BLOCK_ENTRIES = 2**15
# A column is dropped if the earlier ones leave less than this share of its spread...
_COLLINEAR = 1e-9
# ...or of its size, which limits what its digits can say.
_ROUNDING = 1e-14
# Products with the raw columns lose digits when a mean is this many times the spread.
_LARGE_OFFSET = 100


class NestedBasis:
    """The matrix Z with Σ vᵢ zᵢzᵢ′ = (Σv) I whose leading columns span those of X.

    Z is never stored. Its first column is 1 if there is an intercept, and a column of
    X that the earlier ones explain has no counterpart.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    weight : ndarray of shape (n_samples,)
        The weights v.
    columns : ndarray of shape (n_columns,)
        The columns of X to use, in the order in which they enter.
    intercept : bool
    """

    def __init__(
        self, X: FloatArray, weight: FloatArray, columns: IntArray, intercept: bool
    ) -> None:
        self.weight = weight
        self.intercept = intercept
        self.total_weight = float(weight.sum())
        share = weight / self.total_weight
        X = X[:, : columns.max(initial=-1) + 1]
        mean = share @ X if intercept else np.zeros(X.shape[1])
        triangle = _triangular_factor(X, share, columns, mean, intercept)
        offset = np.concatenate([np.zeros(int(intercept)), mean[columns]])
        spread = np.hypot.reduce(triangle, axis=0, initial=0)
        kept, inverse = _invert(triangle, _COLLINEAR * spread + _ROUNDING * abs(offset))

        self.rank = len(kept)
        self._positions = kept[intercept:] - intercept
        self._columns = columns[self._positions]
        self._slopes = np.zeros((X.shape[1], len(kept)))
        self._slopes[self._columns] = inverse[intercept:]
        self._widths = [0] * (1 + intercept)
        self._widths += np.maximum.accumulate(self._columns + 1).tolist()
        self._constant = inverse[0].copy() if intercept else np.zeros(len(kept))
        self._X, self._origin = X, np.zeros(X.shape[1])
        if np.any(abs(offset[kept]) > _LARGE_OFFSET * spread[kept]):
            self._X, self._origin = X - mean, mean
        self._constant -= (mean - self._origin) @ self._slopes
        self._squared_norms = 0, np.zeros(len(X))

    def size(self, n_columns: int) -> int:
        """Return how many columns of Z span the first `n_columns` that enter."""
        return self.intercept + int(self._positions.searchsorted(n_columns))

    def reweighted(self, weight: FloatArray, size: int) -> "NestedBasis":
        """Return the basis of the first `size` columns under other weights."""
        columns = self._columns[: size - self.intercept]
        return NestedBasis(self._X, weight, columns, self.intercept)

    def rows(self, index: IntArray | slice, size: int, first: int = 0) -> FloatArray:
        """Return ``Z[index, first:size]``."""
        width = self._widths[size]
        block = self._X[index, :width] @ self._slopes[:width, first:size]
        block += self._constant[first:size]
        return block

    def times(self, coordinates: FloatArray) -> FloatArray:
        """Return the product of Z's leading columns with `coordinates`."""
        size = len(coordinates)
        width = self._widths[size]
        product = self._X[:, :width] @ (self._slopes[:width, :size] @ coordinates)
        product += self._constant[:size] @ coordinates
        return product

    def transpose_times(self, values: FloatArray, size: int) -> FloatArray:
        """Return ``Z[:, :size].T @ values``."""
        width = self._widths[size]
        product = (values @ self._X[:, :width]) @ self._slopes[:width, :size]
        product += values.sum() * self._constant[:size]
        return product

    def squared_norms(self, size: int) -> FloatArray:
        """Return the squared length of each row of ``Z[:, :size]``."""
        first, norms = self._squared_norms
        if first > size:
            first, norms = 0, np.zeros_like(norms)
        if first < size:
            norms = norms.copy()
            step = 16 * _BLOCK_ENTRIES // (size - first)
            for start in range(0, len(norms), step):
                block = self.rows(slice(start, start + step), size, first)
                norms[start : start + step] += np.einsum("ij,ij->i", block, block)
        self._squared_norms = size, norms
        return norms

    def within_groups(
        self, values: FloatArray, groups: IntArray, size: int
    ) -> FloatArray:
        """Return zᵢ′ Σⱼ zⱼ valuesⱼ over the rows j of i's group, for leading rows."""
        total = np.zeros(len(values))
        for column in range(size):
            z = self.rows(slice(len(values)), column + 1, column)[:, 0]
            total += z * np.bincount(groups, z * values)[groups]
        return total

    def coefficients(self, coordinates: FloatArray) -> tuple[float, FloatArray]:
        """Return the intercept and the slopes on X's columns, up to the last in use."""
        size = len(coordinates)
        slopes = self._slopes[:, :size] @ coordinates
        intercept = self._constant[:size] @ coordinates - self._origin @ slopes
        return float(intercept), slopes


def _triangular_factor(
    X: FloatArray,
    share: FloatArray,
    columns: IntArray,
    mean: FloatArray,
    intercept: bool,
) -> FloatArray:
    """Return R of the weighted, centred columns, folding in one block at a time."""
    size = intercept + len(columns)
    triangle = np.zeros((size, size), order="F")
    step = max(_BLOCK_ENTRIES // max(size, 1), 256)
    for start in range(0, len(X) if size else 0, step):
        rows = slice(start, start + step)
        block = np.ones((len(share[rows]), size), order="F")
        np.subtract(X[rows, columns], mean[columns], out=block[:, intercept:])
        block *= np.sqrt(share[rows])[:, None]
        triangle = lapack.dtpqrt(0, min(size, 8), triangle, block, True, True)[0]
    return triangle


def _invert(triangle: FloatArray, floor: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the columns whose new part exceeds `floor`, and the inverse of their R."""
    kept = np.arange(len(triangle))
    while (weak := np.flatnonzero(abs(triangle.diagonal()) <= floor[kept])).size:
        # The first weak column is one of those that the columns before it explain.
        stays = np.hypot.reduce(triangle[weak[0] :], axis=0, initial=0) > floor[kept]
        stays[: weak[0]] = True
        kept = kept[stays]
        triangle = np.asarray(np.linalg.qr(triangle[:, stays], mode="r"))
    # A positive diagonal makes Z the same for any order of the rows.
    triangle = triangle * np.sign(triangle.diagonal())[:, None]
    return kept, lapack.dtrtri(triangle)[0] if len(kept) else triangle
