import numpy as np
import pytest
from numpy.testing import assert_allclose

from skwic.solvers.banded import BandStack


@pytest.mark.parametrize("width", [2, 4, 7])
def test_solves_and_inverses_equal_dense_ones(width):
    rng = np.random.default_rng(0)
    root = np.triu(np.tril(rng.normal(size=(3, 9, 9))), 1 - width) + 3 * np.eye(9)
    matrices, vectors = root @ root.mT, rng.normal(size=(3, 9))

    def bands(dense):
        diagonals = (np.diagonal(dense, -d, 1, 2) for d in range(width))
        return np.stack(
            [np.pad(v, ((0, 0), (0, 9 - v.shape[1]))) for v in diagonals], -1
        )

    stack, inverse = BandStack(bands(matrices)), np.linalg.inv(matrices)
    assert_allclose(stack.solve(vectors), (inverse @ vectors[..., None])[..., 0])
    assert_allclose(stack.inverse(), bands(inverse), atol=1e-12)
