"""Arrow and low-rank matrices against the dense ones that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skwic.solvers import low_rank
from skwic.solvers.hessian import factorize

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=(60, 3)), np.eye(9)[np.arange(60) % 9]])
DENSE, PENALTY = X.T @ X, RNG.random(12)
ARROW = low_rank.Arrow(DENSE[:3, :3], DENSE[3:, :3], DENSE.diagonal()[3:])
INVERSE = np.linalg.inv(DENSE + np.diag(PENALTY))


def dense(matrix):
    return matrix @ np.eye(len(matrix))


def test_the_hessian_is_the_dense_one():
    hessian, plain = factorize(ARROW, PENALTY), factorize(DENSE, PENALTY)
    assert_allclose(dense(hessian.inverse), INVERSE, atol=1e-12)
    assert_allclose(hessian.solve(X[0]), INVERSE @ X[0])
    for name in "edf", "squared_edf", "log_determinant":
        assert getattr(hessian, name) == pytest.approx(getattr(plain, name))


def test_products():
    inverse, rows = factorize(ARROW, PENALTY).inverse, RNG.random((2, 12)).round(1)
    spread, expected = inverse @ ARROW @ inverse, INVERSE @ DENSE @ INVERSE
    assert_allclose(dense(spread * 2), 2 * expected, atol=1e-12)
    assert_allclose(rows @ spread, rows @ expected)
    assert_allclose(low_rank.product_diagonal(spread, ARROW), np.diag(expected @ DENSE))
    assert_allclose(
        low_rank.weighted_traces(inverse, spread, rows),
        rows @ (INVERSE * expected) @ rows.T,
    )
    assert_allclose(low_rank.take_columns(spread, [1, 7]), expected[:, [1, 7]])
    assert_allclose(dense(low_rank.add_product(ARROW, X.T, X.T)), 2 * DENSE)


def test_an_arrow_comes_back_from_its_parts():
    parts = low_rank.parts_of(ARROW * 3, ARROW)
    assert_allclose(dense(low_rank.from_parts(*parts, ARROW)), 3 * DENSE)
