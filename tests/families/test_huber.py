import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from skwic.families.huber import Huber, ScaledHuber
from skwic.fit.row_weight import bind_weight
from skwic.weights import Above

GRID = np.linspace(-60, 60, 240_001)
Y = np.random.default_rng(0).standard_t(3, 200)


def masses(threshold, dispersion):
    loss = Huber(GRID, threshold)
    value = loss.negative_log_likelihood(loss.value(0 * GRID), dispersion)
    return np.exp(-value) * (GRID[1] - GRID[0])


@pytest.mark.parametrize("threshold", [0.4, 1.5, 20])
def test_density_integrates_to_one(threshold):
    assert masses(threshold, 0.8).sum() == pytest.approx(1)


@pytest.mark.parametrize("threshold", [0.01, 0.7, 1.5, 20])
def test_dispersion_is_the_likeliest(threshold):
    loss = Huber(Y, threshold)
    value = loss.value(0 * Y)
    best = minimize_scalar(
        lambda t: loss.negative_log_likelihood(value, np.exp(t)).sum()
    )
    assert loss.dispersion(value.mean()) == pytest.approx(np.exp(best.x), rel=1e-4)


@pytest.mark.parametrize(
    "function", [Above(-2.5, 3), Above(0.5, 3), lambda X, y: 1 + np.tanh(y) ** 2]
)
def test_expected_weight_is_the_integral(function):
    y, predictor = np.array([-3.0, 2.0]), np.array([0.2, -0.4])
    weight = bind_weight(function, y[:, None], y)
    found = Huber(y, 1.0).expected_weight(weight, predictor, 0.8)
    exact = [masses(1.0, 0.8) @ function(GRID[:, None], GRID + m) for m in predictor]
    assert_allclose(found, exact, rtol=1e-3)


@pytest.mark.parametrize("epsilon", [1.05, 1.35, 3])
def test_scale_minimizes_the_objective(epsilon):
    weight = np.linspace(0, 2, len(Y))

    def objective(scale):
        return weight @ (scale / 2 + Huber(Y, epsilon * scale).value(0 * Y) / scale)

    best = minimize_scalar(objective, bounds=(0.01, 10), options={"xatol": 1e-9})
    loss = ScaledHuber(Y, epsilon, weight)
    assert loss.scale(0 * Y) == pytest.approx(best.x, rel=1e-5)
    assert weight @ loss.value(0 * Y) == pytest.approx(best.fun)
