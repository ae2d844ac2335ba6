from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skwic.solvers.design import DenseDesign
from skwic.solvers.least_squares import LeastSquares
from skwic.solvers.spectrum import decompose
from skwic.splines.basis import BSplineBasis

ALPHAS = np.logspace(-8, 3, 6)


def solve(design, y, weight, penalty, alphas):
    problem = LeastSquares(design, y[None], weight, penalty)
    gain = problem.spectrum.gain(np.array(alphas, float))
    edf, variance = gain @ problem.spectrum.data, problem.mean_square(gain)[0]
    return SimpleNamespace(coef=problem.coefficients(gain), edf=edf, variance=variance)


@pytest.mark.parametrize("kind", ["spline", "dense"])
@pytest.mark.parametrize("n_basis", [12, 90])
def test_path_equals_dense_solves(kind, n_basis):
    x, y, weight = np.random.default_rng(0).random((3, 60))
    basis, weight[:5] = BSplineBasis(n_basis), 0
    design = basis.design(x)
    B = design.matrix.toarray()
    given = design if kind == "spline" else DenseDesign(B, weight, intercept=False)
    path = solve(given, y, weight, basis.penalty, ALPHAS)
    for position, alpha in enumerate(ALPHAS):
        inverse = np.linalg.inv(B.T * weight @ B + alpha * weight.sum() * basis.penalty)
        hat = B @ inverse @ B.T * weight
        assert_allclose(B @ path.coef[position], hat @ y, atol=1e-6)
        assert_allclose(path.edf[position], np.trace(hat), rtol=1e-7)
        variance = np.average((y - hat @ y) ** 2, weights=weight)
        assert_allclose(path.variance[position], variance, rtol=1e-5)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_extreme_penalties_give_the_means_and_a_polynomial(order):
    x, y = np.repeat([0, 0.2, 0.3, 1], 5), np.random.default_rng(0).random(20)
    basis = BSplineBasis(20, penalty_order=order)
    design = basis.design(x)
    path = solve(design, y, np.ones(20), basis.penalty, [0, 1e-30, 1e30])
    means = y.reshape(4, 5).mean(axis=1).repeat(5)
    polynomial = np.polyval(np.polyfit(x, y, order - 1), x)
    assert_allclose(
        design.predict(path.coef.T).T, [means, means, polynomial], atol=1e-8
    )
    assert_allclose(path.edf, [4, 4, order])


def test_repeated_columns_and_a_free_intercept():
    rng = np.random.default_rng(0)
    X, y = np.c_[np.ones(30), rng.normal(size=(30, 2)), np.ones(30)], rng.random(30)
    design = DenseDesign(X, np.ones(30), intercept=False)
    path = solve(design, y, np.ones(30), np.diag([0.0, 1, 1, 0]), [0, 1e40])
    assert_allclose(X @ path.coef[0], X @ np.linalg.lstsq(X, y)[0])
    assert_allclose(X @ path.coef[1], y.mean())


def test_a_stack_is_diagonalized_together():
    roots = np.random.default_rng(0).normal(size=(5, 40, 25))
    gram, penalty = roots @ roots.mT, BSplineBasis(40).penalty
    spectrum = decompose(gram, penalty)
    for matrix, diagonal in (gram, spectrum.data), (penalty, spectrum.roughness):
        assert_allclose(
            spectrum.rotate(matrix), diagonal[:, None] * np.eye(40), atol=1e-11
        )
    assert (np.count_nonzero(spectrum.data, axis=1) == 25).all()
    assert (np.count_nonzero(spectrum.roughness, axis=1) == 38).all()
