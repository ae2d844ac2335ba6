"""The span of a wide matrix's rows, in which ridge slopes lie."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skwic._typing import FloatArray
from skwic.solvers.design import SparseDesign, subtract_row


class RowSpace:
    """The principal axes of the weighted rows, centred if there is an intercept.

    Singular values up to `cutoff` times the largest count as zero.

    Attributes
    ----------
    coordinates : ndarray of shape (n_samples, k)
        Each row along the axes, which are orthonormal.
    spectrum : ndarray of shape (k,)
        The weighted sum of squares along each axis, in ascending order.
    """

    def __init__(
        self, X: Any, weight: FloatArray, intercept: bool, cutoff: float = 0.0
    ) -> None:
        self._average = intercept * weight / weight.sum()
        self._mean = shift = self._average @ X
        # Centring X keeps the digits of an offset; centring the kernel keeps X sparse.
        if sparse.issparse(X):
            shift = SparseDesign(X, weight, intercept).mean
        self._X = subtract_row(X, shift)
        kernel = safe_sparse_dot(self._X, self._X.T, dense_output=True)
        kernel -= self._average @ kernel
        kernel -= (kernel @ self._average)[:, None]
        root = np.sqrt(weight)[:, None]
        values, vectors = np.linalg.eigh(root * kernel * root.T)
        n_null = np.count_nonzero(values <= max(cutoff**2, 1e-14) * values[-1])
        self.spectrum, vectors = values[n_null:], vectors[:, n_null:]
        lengths = np.sqrt(self.spectrum)
        self._to_dual = vectors * root / lengths
        self.coordinates = vectors * lengths / np.where(root > 0, root, 1)
        self.coordinates[weight == 0] = kernel[weight == 0] @ self._to_dual

    def split(self, intercept: Any, slopes: FloatArray) -> tuple[Any, FloatArray]:
        """Turn coefficients for the coordinates, (k,) or (k, K), into those for X."""
        dual = self._to_dual @ slopes
        slopes = self._X.T @ (dual - np.multiply.outer(self._average, dual.sum(axis=0)))
        return intercept - self._mean @ slopes, slopes
