"""Surfaces, curves per level, and monotonic terms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from scipy.optimize import lsq_linear, minimize
from simulation import make_model, predict_mean

from skwic import PSplineRegressor, WeightedICSearchCV
from skwic.weights import Above

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "x": RNG.random(800),
        "z": RNG.lognormal(size=800),
        "hour": RNG.uniform(0, 24, 800),
        "g": RNG.choice(list("abc"), 800),
        "h": RNG.choice(list("pqrs"), 800),
    }
)
NOISE = RNG.normal(0, 0.2, 800)
TRUTHS = {
    ("x", "z"): np.sin(4 * X.x + np.log1p(X.z)),
    ("x", "hour"): 2 * X.x * np.cos(X.hour * np.pi / 12),
    ("x", "g"): np.sin(5 * X.x + 2 * (X.g == "a")),
    ("g", "x"): np.sin(5 * X.x + 2 * (X.g == "a")),
    ("g", "h"): 2.0 * ((X.g == "a") ^ (X.h == "p")),
}


@pytest.mark.parametrize("pair", TRUTHS, ids=":".join)
def test_each_kind_is_found_and_covered(pair):
    model = PSplineRegressor(interactions=[pair], periodic_features={"hour": 24})
    truth = TRUTHS[pair].to_numpy()
    model.fit(X, truth + NOISE)
    assert np.std(model.predict(X) - truth) < 0.05
    low, high = model.predict_interval(X).T
    assert np.mean((low < truth) & (truth < high)) > 0.85
    assert model.term_names_[-1] == ":".join(pair)
    assert_allclose(
        model.intercept_ + model.predict_terms(X).sum(axis=1), model.predict(X)
    )
    assert model.summary().terms["p_value"][-1] < 1e-6
    inner = X[X.x.between(0.01, 0.99)]
    low, high = (
        model.predict(inner.assign(x=inner.x + step)) for step in (-1e-6, 1e-6)
    )
    assert_allclose(
        model.predict_derivative(inner, "x"), (high - low) / 2e-6, atol=1e-5
    )


def test_an_interaction_that_is_not_there_vanishes():
    y = np.sin(5 * X.x) + np.log(X.z) + NOISE
    model = PSplineRegressor(interactions=[("x", "z"), ("x", "g")]).fit(X, y)
    assert (model.predict_terms(X)[:, -2:].std(axis=0) < 0.02).all()


@pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")
@pytest.mark.parametrize(
    "criterion", ["ic_corrected", "ic", "ic_tilde", "loo", "aic", "bic", "bootstrap"]
)
def test_every_criterion_finds_the_interaction_and_the_direction(criterion):
    model = PSplineRegressor(0.01, n_basis=7, weight_function=Above(0.5, 3, column="x"))
    rows = X[["x", "g"]][:150]
    y = (rows.x * (1 + 3 * (rows.g == "a")) + NOISE[:150]).to_numpy()
    grid = [{"monotonic_cst": [{"x": -1}, {"x": 1}]}, {"interactions": [[("x", "g")]]}]
    search = WeightedICSearchCV(model, grid, criterion=criterion, random_state=0)
    assert search.fit(rows, y).cv_results_["rank_test_score"].tolist() == [3, 2, 1]


def steps_design(x, size):
    """Return B-splines times the matrix that adds up a level and steps."""
    knots = np.arange(-3, size + 1) / (size - 3)
    return BSpline(knots, np.tri(size), 3)((x - x.min()) / np.ptp(x))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("alpha", [1e-5, 0.1])
def test_a_monotonic_fit_equals_bounded_least_squares(alpha, sign):
    x = X.x.to_numpy()
    y, design = sign * (np.sin(9 * x) + 2 * x + NOISE), steps_design(x, 12)
    rough = np.sqrt(800 * alpha) * np.diff(np.tri(12), 2, axis=0)
    bounds = np.append(-np.inf, np.zeros(11)), np.inf
    best = lsq_linear(
        np.vstack([design, rough]), np.append(sign * y, np.zeros(10)), bounds, "bvls"
    )
    model = PSplineRegressor(alpha, n_basis=12, monotonic_cst={0: sign}).fit(
        x[:, None], y
    )
    assert_allclose(model.predict(x[:, None]), sign * design @ best.x, atol=1e-6)
    assert model.edf_ < 1.01 + np.count_nonzero(best.x[1:] > 1e-9)


def test_a_monotonic_count_model_equals_a_bounded_search():
    x = X.x.to_numpy()
    y, design = np.floor(np.exp(np.sin(9 * x) + 2 * x + NOISE)), steps_design(x, 9)
    rough = np.diff(np.tri(9), 2, axis=0)

    def objective(steps):
        mean, bends = np.exp(design @ steps), rough @ steps
        value = np.mean(mean - y * np.log(mean)) + 0.005 * bends @ bends
        return value, (mean - y) @ design / 800 + 0.01 * bends @ rough

    bounds = [(None, None)] + [(0, None)] * 8
    best = minimize(objective, np.zeros(9), jac=True, bounds=bounds, tol=1e-14)
    model = PSplineRegressor(0.01, n_basis=9, family="poisson", monotonic_cst=[1])
    fitted = model.fit(x[:, None], y).predict(x[:, None])
    assert_allclose(fitted, np.exp(design @ best.x), rtol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
@pytest.mark.parametrize("linear", [[], [1]])
def test_monotonic_everywhere_also_in_gaps_and_past_the_ends(family, linear):
    rows = X[["x", "z"]][~X.x.between(0.3, 0.6)].to_numpy()
    score = (
        np.sin(12 * rows[:, 0]) + rows[:, 0] + np.log(rows[:, 1]) + NOISE[: len(rows)]
    )
    y = {"gaussian": score, "poisson": np.exp(score).round(), "binomial": score > 0}[
        family
    ]
    model = make_model(family, monotonic_cst={0: 1, 1: -1}, linear_features=linear)
    model.fit(rows, y)
    grid, ones = np.linspace(-1, 2, 600), np.ones(600)
    assert np.diff(predict_mean(model, np.column_stack([grid, ones]))).min() > -1e-12
    assert (
        np.diff(predict_mean(model, np.column_stack([ones, 30 * grid]))).max() < 1e-12
    )
