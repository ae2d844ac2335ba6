"""The additive design, and the criteria of its penalties."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from skwic.splines.additive_design import AdditiveDesign
from skwic.splines.basis import BSplineBasis
from skwic.splines.log_penalties import PenalizedQuadratic, QuadraticLoss, descend
from skwic.splines.terms import CategoricalTerm


def test_products_equal_those_of_the_dense_matrix():
    rng = np.random.default_rng(0)
    blocks = [
        BSplineBasis(7).design(rng.uniform(-0.2, 1.2, 50)),
        CategoricalTerm((0,), "", np.arange(3)).design(rng.integers(3, size=50)),
        BSplineBasis(5, 2, periodic=True).design(rng.uniform(0, 3, 50)),
        BSplineBasis(2, 1, 1).design(rng.random(50)),
    ]
    parts = [block.matrix.toarray() for block in blocks]
    blocks.append(blocks[2].times(blocks[1]))
    product = (parts[2][:, :, None] * parts[1][:, None]).reshape(50, -1)
    transform, weight = rng.normal(size=(33, 6)), rng.normal(size=50)
    design = AdditiveDesign(50, blocks, transform)
    dense = np.column_stack([np.ones(50), *parts, product]) @ transform
    gram = dense.T * weight @ dense
    assert_allclose(design.rows(slice(None)), dense)
    assert_allclose(design.predict(weight[:6]), dense @ weight[:6])
    assert_allclose(design.adjoint(weight), weight @ dense)
    assert_allclose(design.gram(weight), gram)
    assert_allclose(design.quadratic(gram), np.vecdot(dense @ gram, dense))


RNG = np.random.default_rng(1)
X, Y = RNG.normal(size=(30, 6)), RNG.normal(size=30)
ROUGHNESS = np.array([[1.0, 4, 9, 0, 0, 0], [0, 0, 7, 2, 3, 5]])
LOSS = QuadraticLoss(np.zeros(6), -Y @ X, X.T @ X, ROUGHNESS, np.zeros(6), 0.7)


def marginal(log_alpha):
    return PenalizedQuadratic(LOSS, log_alpha).marginal()


def predictive(log_alpha):
    return PenalizedQuadratic(LOSS, log_alpha).predictive(X[:20].T @ X[:20])


def test_marginal_is_that_of_a_normal_prior():
    def reference(log_alpha):
        covariance = np.eye(30) + X / (np.exp(log_alpha) @ ROUGHNESS) @ X.T
        return -2 * multivariate_normal(cov=0.7 * covariance).logpdf(Y)

    a, b = np.array([[0.0, 1.0], [2.0, -1.0]])
    change = marginal(a).value - marginal(b).value
    assert change == pytest.approx(reference(a) - reference(b))


@pytest.mark.parametrize("criterion", [marginal, predictive])
def test_derivatives_match_differences(criterion):
    point = np.array([0.5, 2.0])
    gradient, hessian = criterion(point).derivatives()
    for term, step in enumerate(1e-5 * np.eye(2)):
        up, down = criterion(point + step), criterion(point - step)
        assert gradient[term] == pytest.approx((up.value - down.value) / 2e-5)
        change = up.derivatives()[0] - down.derivatives()[0]
        assert_allclose(hessian[term], change / 2e-5, rtol=1e-5)


def test_descent_finds_the_minimum_within_bounds():
    low, high = np.full(2, -5.0), np.array([1.0, 8.0])
    found = descend(marginal, low, low, high)
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 15).T), -1).reshape(-1, 2)
    assert (found <= high).all()
    assert marginal(found).value < min(marginal(point).value for point in grid) + 0.01
