"""Stacks of symmetric positive definite band matrices."""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from skwic._typing import FloatArray


class BandStack:
    """m matrices of size k, factorized end to end as one long band.

    Parameters
    ----------
    bands : ndarray of shape (m, k, width)
        ``bands[s, j, d]`` is the entry in row j + d and column j, or 0 past the end.
    """

    def __init__(self, bands: FloatArray) -> None:
        self._shape = bands.shape
        columns = bands.reshape(-1, bands.shape[-1]).T
        self._factor = cholesky_banded(columns, lower=True, check_finite=False)

    def solve(self, vectors: FloatArray) -> FloatArray:
        """Apply each inverse to its own vector, shape (m, k)."""
        factor = self._factor, True
        solution = cho_solve_banded(factor, vectors.ravel(), check_finite=False)
        return solution.reshape(vectors.shape)

    def inverse(self) -> FloatArray:
        """Return the inverses' entries within the band, by Takahashi's recursion."""
        n_matrices, size, width = self._shape
        factor = self._factor.T.reshape(self._shape).transpose(1, 2, 0)
        steps, precision = -factor[:, 1:] / factor[:, :1], factor[:, 0] ** -2.0
        inverse = np.zeros((size + width, width, n_matrices))
        # Where the block below and to the right of a diagonal entry lies in the band.
        row, column = np.indices((width - 1, width - 1))
        start, offset = 1 + np.minimum(row, column), np.abs(row - column)
        for j in reversed(range(size)):
            inverse[j, 1:] = below = (inverse[j + start, offset] * steps[j]).sum(axis=1)
            inverse[j, 0] = precision[j] + (below * steps[j]).sum(axis=0)
        return inverse[:size].transpose(2, 0, 1)
