import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from skwic.solvers.bounded import minimize
from skwic.solvers.differences import Objective, differentiate

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=200)
X = np.column_stack([np.ones(200), RNG.normal(size=(200, 3))])
SIGNS = np.where(RNG.random(200) < special.expit(X @ [0.3, 1, -1, 0.5]), 1, -1)


def solve(terms, start, lower=-np.inf, upper=np.inf):
    start, lower, upper = np.broadcast_arrays(np.array(start, float), lower, upper)
    n = len(terms(start))
    return minimize(Objective(terms, np.full(n, 1 / n), lower, upper), start)


def logistic(design, signs=SIGNS):
    return lambda theta: np.logaddexp(0, -signs * (design @ theta))


def test_differences_match_analytic_derivatives():
    theta, steps = np.array([0.1, 0.5, -0.5, 0.2]), 1e-4 * RNG.normal(size=(4, 3))
    gradient, curvature = differentiate(logistic(X), theta, steps)
    along, miss = X @ steps, special.expit(-SIGNS * (X @ theta))
    assert_allclose(gradient, -(SIGNS * miss)[:, None] * along, atol=1e-9)
    expected = np.einsum("i,ik,il->ikl", miss * (1 - miss), along, along)
    assert_allclose(curvature, expected, atol=1e-12)
    total = differentiate(logistic(X), theta, steps, np.ones(200)).curvature
    assert_allclose(total, expected.sum(axis=0), atol=1e-11)


@pytest.mark.parametrize("lower", [-np.inf, [-np.inf, 0]])
@pytest.mark.parametrize(
    ("mean", "scale"),
    [(0, 1), (1e6, 1e3), (1e9, 1), (0, 1e-8), (1e-3, 1e-9), (0, 1e12)],
)
def test_parameters_of_any_scale_from_a_careless_start(mean, scale, lower):
    y = mean + scale * NOISE
    found = solve(lambda t: ((y - t[0]) / t[1]) ** 2 / 2 + np.log(t[1]), [0, 1], lower)
    assert found.converged
    assert_allclose(found.point, [y.mean(), y.std()], rtol=0, atol=1e-6 * scale)


def test_scaled_and_shifted_columns_give_the_same_fit():
    plain = solve(logistic(X), np.zeros(4))
    moved = X * [1, 1e8, 1e-8, 1] + [0, 0, 0, 1e6]
    found = solve(logistic(moved), np.zeros(4))
    assert found.converged
    assert_allclose(moved @ found.point, X @ plain.point, atol=1e-4)


@pytest.mark.parametrize("extra", [X[:, 1], X[:, 1] - 2 * X[:, 2], np.zeros(200)])
def test_a_redundant_parameter_is_left_out(extra):
    design = np.column_stack([X, extra])
    found = solve(logistic(design), np.zeros(5))
    assert found.converged
    assert found.steps.shape == (5, 4)
    expected = X @ solve(logistic(X), np.zeros(4)).point
    assert_allclose(design @ found.point, expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_redundant_parameters_do_not_drift(seed):
    rng = np.random.default_rng(seed)
    levels, counts = rng.integers(3, size=100), rng.poisson(50, 100)
    design = np.column_stack([np.ones(100), np.eye(3)[levels]])
    found = solve(lambda t: np.exp(design @ t) - counts * (design @ t), np.zeros(4))
    assert found.converged and np.abs(found.point).max() < 10
    means = np.bincount(levels, counts) / np.bincount(levels)
    assert_allclose(np.exp(design @ found.point), means[levels])


@pytest.mark.parametrize("seed", range(5))
def test_bounds_match_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(40, 6)) + 2 * rng.normal(size=(40, 1))
    y = design @ rng.normal(0.5, 1, size=6) + rng.normal(size=40)

    def terms(theta):
        assert theta.min() >= 0 and theta.max() <= 1
        return (y - design @ theta) ** 2 / 2

    found = solve(terms, np.zeros(6), 0, 1)
    expected = optimize.lsq_linear(design, y, (0, 1), method="bvls")
    assert found.converged
    assert_allclose(found.point, expected.x, atol=1e-7)
    assert found.steps.shape[1] == np.count_nonzero(expected.active_mask == 0)


def test_it_leaves_a_saddle_point():
    y = NOISE + np.repeat([-2, 2], 100)
    found = solve(lambda t: -special.logsumexp(-((y - t[:, None]) ** 2) / 2, 0), [0, 0])
    assert found.converged
    assert_allclose(np.sort(found.point), [-2, 2], atol=0.2)


def test_factors_that_start_at_zero_move_together():
    found = solve(lambda t: (NOISE - 3 - t[0] * t[1]) ** 2 / 2, [0, 0])
    assert_allclose(found.point.prod(), NOISE.mean() - 3, rtol=1e-3)


@pytest.mark.parametrize("n", [199, 200])
def test_a_kink_gets_the_curvature_of_the_expected_loss(n):
    y = np.random.default_rng(1).laplace(size=n)

    def terms(theta):
        return np.abs(y - theta[0])

    found = solve(terms, [1])
    assert found.converged
    assert_allclose(terms(found.point).sum(), np.abs(y - np.median(y)).sum())
    curvature = differentiate(terms, found.point, found.steps).curvature.mean()
    assert_allclose(curvature / found.steps.item() ** 2, 1, rtol=0.4)


@pytest.mark.parametrize(
    ("design", "signs"),
    [
        (X, np.sign(X[:, 1])),
        (X[:, 1:2], np.sign(X[:, 1])),
        (np.column_stack([X, (SIGNS > 0) & (X[:, 1] > 1)]), SIGNS),
    ],
)
def test_a_maximum_at_infinity_is_not_converged(design, signs):
    assert not solve(logistic(design, signs), np.zeros(design.shape[1])).converged
