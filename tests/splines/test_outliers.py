"""Fits that resist outliers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skwic import PSplineRegressor, WeightedICSearchCV, smooth_batch

X = np.linspace(0, 1, 200)
TRUTH = np.sin(2 * np.pi * X)


def error(curves, truth=TRUTH):
    return np.mean((curves - truth) ** 2)


@pytest.mark.parametrize(("side", "size"), [("both", 30), ("high", 30), ("low", -1e9)])
def test_a_run_of_outliers_costs_next_to_nothing(side, size):
    clean = np.random.default_rng(0).normal(TRUTH, 0.2, (20, 200))
    result = smooth_batch(
        X, clean + size * (abs(np.arange(200) - 70.5) < 3), outliers=side
    )
    assert error(result.fitted) < 1.25 * error(smooth_batch(X, clean).fitted)
    assert result.outliers[:, 68:74].all() and result.outliers.mean() < 0.04


def test_the_other_side_is_not_resisted():
    y = np.random.default_rng(0).normal(TRUTH, 0.2)
    y[70] += 30
    assert not smooth_batch(X, y, outliers="low").outliers[70]


@pytest.mark.parametrize("season", [None, 23])
def test_clouds_leave_the_peaks_alone(season):
    rng, x = np.random.default_rng(0), np.arange(184)
    truth = 0.5 - 0.3 * np.cos(2 * np.pi * x / 23)
    clean = rng.normal(truth, 0.03, (20, 184))
    Y = clean * np.where(
        rng.random(clean.shape) < 0.15, rng.uniform(0.2, 0.8, clean.shape), 1
    )
    fitted = smooth_batch(x, Y, outliers="low", season=season).fitted
    assert error(fitted, truth) < 1.8 * error(
        smooth_batch(x, clean, season=season).fitted, truth
    )
    assert abs(np.mean((fitted - truth)[:, truth > 0.75])) < 0.015


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
@pytest.mark.parametrize("alpha", ["auto", 0.01])
def test_a_batch_equals_its_series_alone_and_a_fit_of_the_inliers(family, alpha):
    rng = np.random.default_rng(0)
    Y = rng.poisson(np.exp(4 + TRUTH), (3, 200)) + 1.0
    Y[:, 20:180:16] *= 6
    Y[2, 50:60] = np.nan
    options = {
        "outliers": "high",
        "family": family,
        "alpha": alpha,
        "extrapolation": "auto",
    }
    result = smooth_batch(X, Y, **options)
    for y, fitted, marks in zip(Y, result.fitted, result.outliers, strict=True):
        x, y, marks = X[seen := ~np.isnan(y), None], y[seen], marks[seen]
        model = PSplineRegressor(**options).fit(x, y)
        assert_array_equal(model.outliers_, marks)
        assert_allclose(model.predict(X[:, None]), fitted, rtol=1e-5)
        fixed = PSplineRegressor(model.alpha_, n_basis=model.n_basis_, family=family)
        assert_allclose(fixed.fit(x, y, ~marks).predict(x), model.predict(x), rtol=1e-6)
        assert marks.sum() >= 9


@pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")
@pytest.mark.parametrize("n_columns", [1, 3])
def test_additive_models_and_searches_choose_without_the_outliers(n_columns):
    rng = np.random.default_rng(0)
    columns = rng.random((400, n_columns))
    truth = np.sin(7 * columns).sum(axis=1)
    clean = rng.normal(truth, 0.2)
    y = clean + 20 * rng.normal(size=400) * (rng.random(400) < 0.1)
    best = error(PSplineRegressor().fit(columns, clean).predict(columns), truth)
    model, grid = (
        PSplineRegressor(outliers="both"),
        {"alpha": np.logspace(-4, 2, 13), "n_basis": [15, 30]},
    )
    search = WeightedICSearchCV(model, grid).fit(columns, y)
    assert search.criterion_ == "ic_corrected"
    for fitted in model.fit(columns, y), search:
        assert error(fitted.predict(columns), truth) < 2 * best
