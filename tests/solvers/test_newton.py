"""The shared loop, its secant updates, and the GLM solver that is built on them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from skwic.families.poisson import Poisson
from skwic.solvers.design import DenseDesign
from skwic.solvers.glm import Problem, minimize
from skwic.solvers.least_squares import paired
from skwic.solvers.newton import Newton, Secant, quasi_newton_step


class Hyperbola(Newton):
    """√(1 + x²), on which undamped steps diverge from beyond 1."""

    def propose(self, point):
        return None if abs(point) < 1e-12 else -point * (1 + point**2)

    def attempt(self, point, step):
        return point + step if abs(point + step) < abs(point) else None


def test_halving_tames_steps_that_would_diverge():
    point, n_iter = Hyperbola().descend(30.0)
    assert abs(point) < 1e-12
    assert n_iter < 20


@pytest.mark.parametrize(("limit", "expected"), [("max_iter", 2), ("max_halvings", 0)])
def test_a_limit_ends_the_steps(limit, expected):
    steps = Hyperbola()
    setattr(steps, limit, 2)
    assert steps.descend(30.0)[1] == expected


def test_secants_along_a_basis_recover_the_hessian():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(4, 4))
    hessian, gradients = root @ root.T + np.eye(4), rng.normal(size=(2, 4))
    axes, expected = (
        np.linalg.eigh(hessian)[1].T,
        np.linalg.solve(hessian, gradients.T).T,
    )
    secants = [Secant.of(axis, hessian @ axis) for axis in axes]
    assert_allclose(quasi_newton_step(np.copy, secants, gradients[0]), expected[0])
    stacked = [
        Secant.of(*np.tile(s[:2], (2, 1, 1)).swapaxes(0, 1), paired) for s in secants
    ]
    assert_allclose(quasi_newton_step(np.copy, stacked, gradients, paired), expected)


@pytest.mark.parametrize("has_gram", [False, True])
def test_glm_equals_a_general_optimizer(has_gram):
    rng = np.random.default_rng(0)
    X, weight, offset = rng.normal(size=(60, 3)), rng.random(60), rng.normal(size=60)
    y, penalty = rng.poisson(np.exp(2 * X[:, 0] + offset)), np.array([0.0, 2.0, 5.0])
    problem = Problem(DenseDesign(X, weight, False), Poisson(y), weight, offset)
    gram = np.eye(3) if has_gram else None
    solution = minimize(problem, penalty, problem.at(np.zeros(3)), gram)

    def objective(coef):
        return (
            weight @ (np.exp(X @ coef + offset) - y * (X @ coef))
            + penalty @ coef**2 / 2
        )

    expected = optimize.minimize(objective, np.zeros(3)).x
    assert solution.converged
    assert_allclose(solution.coefficients, expected, atol=1e-5)
    curvature = weight * np.exp(X @ expected + offset)
    assert_allclose(solution.hessian.gram, X.T * curvature @ X, rtol=1e-4)
