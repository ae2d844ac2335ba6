"""Factorized and implicit Hessians, against plain linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skwic.solvers.design import DenseDesign
from skwic.solvers.hessian import ImplicitHessian, factorize

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 5)) * np.logspace(-3, 3, 5)
GRAM, PENALTY, VECTOR = X.T @ X, np.arange(5.0), RNG.normal(size=5)


@pytest.mark.parametrize("active", [None, np.array([True, False, True, True, False])])
def test_products_on_the_active_coefficients(active):
    kept = np.ones(5, bool) if active is None else active
    inverse = np.zeros((5, 5))
    inverse[np.ix_(kept, kept)] = np.linalg.inv(
        (GRAM + np.diag(PENALTY))[np.ix_(kept, kept)]
    )
    hessian, hat = factorize(GRAM, PENALTY, active), inverse @ GRAM
    assert_allclose(hessian.solve(VECTOR), inverse @ VECTOR)
    assert_allclose(hessian.inverse, inverse)
    assert_allclose(
        [hessian.edf, hessian.squared_edf], [np.trace(hat), np.trace(hat @ hat)]
    )
    pull = hessian.apply_penalty((VECTOR * kept)[None])[0]
    assert_allclose(pull[kept], (PENALTY * VECTOR)[kept], atol=1e-6)


def test_a_repeated_column_is_held_still():
    doubled = np.column_stack([X, X[:, 2]])
    hessian = factorize(doubled.T @ doubled, np.zeros(6))
    y = RNG.normal(size=40)
    assert hessian.edf == pytest.approx(5)
    assert_allclose(doubled @ hessian.solve(y @ doubled), X @ np.linalg.lstsq(X, y)[0])


def test_conjugate_gradients_solve_closely():
    ones = np.ones(40)
    step = ImplicitHessian(DenseDesign(X, ones, False), ones, PENALTY).solve(VECTOR)
    error = (GRAM + np.diag(PENALTY)) @ step - VECTOR
    assert np.linalg.norm(error) < 0.01 * np.linalg.norm(VECTOR)
