"""Rows that share noise with their neighbours."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from simulation import autoregression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from skwic import QuantileAR, WeightedICSearchCV, information_criterion, make_lags

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")
GRID, SQUARES = {"alpha": np.logspace(-2, 5, 15)}, "neg_mean_squared_error"


def panel(seed, n_subjects=60):
    """Return training rows, then those of new subjects; each is measured five times."""
    rng = np.random.default_rng(seed)
    X = rng.normal(rng.normal(size=(n_subjects + 400, 50)).repeat(5, axis=0), 0.1)
    y = X @ rng.normal(0, 0.1, 50) + rng.normal(size=len(X) // 5).repeat(5)
    y += rng.normal(0, 0.4, len(y))
    n = 5 * n_subjects
    return X[:n], y[:n], X[n:], y[n:]


@pytest.mark.parametrize("cv", [None, KFold(5)])
@pytest.mark.parametrize("scoring", [None, SQUARES])
def test_repeated_measurements_choose_as_well_as_folds(cv, scoring):
    losses = []
    for seed in range(12):
        X, y, X_new, y_new = panel(seed)
        ours = WeightedICSearchCV(Ridge(), GRID, cv=cv, scoring=scoring).fit(X, y)
        assert "neighbouring rows share noise" in ours.criterion_reason_
        searches = ours, GridSearchCV(Ridge(), GRID, scoring=SQUARES).fit(X, y)
        losses.append([np.mean((s.predict(X_new) - y_new) ** 2) for s in searches])
        losses[-1].append(-ours.best_score_)
    found, by_folds, claimed = np.mean(losses, axis=0)
    assert found < 1.03 * by_folds
    assert scoring is None or claimed == pytest.approx(found, rel=0.15)


def test_an_ordered_splitter_gives_the_blocks_and_a_shuffled_one_none():
    X, y, *_ = panel(0)
    search = WeightedICSearchCV(Ridge(), GRID, cv=KFold(5), scoring=SQUARES).fit(X, y)
    refits = cross_val_predict(search.best_estimator_, X, y, cv=5)
    assert -search.best_score_ == pytest.approx(np.mean((y - refits) ** 2))
    search.set_params(cv=KFold(5, shuffle=True)).fit(X, y)
    assert search.criterion_reason_ == "valid from one fit each"


def test_one_model_has_the_score_of_its_search():
    X, y, *_ = panel(0)
    search = WeightedICSearchCV(Ridge(10), {}).fit(X, y)
    assert information_criterion(search.best_estimator_, X, y).value == pytest.approx(
        search.best_ic_
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("outcome", ["number", "rounded", "class"])
def test_sorting_by_y_costs_nothing(seed, outcome):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 30))
    y = rng.normal(X @ rng.normal(0, 0.3, 30))
    y = {"number": y, "rounded": y.round(), "class": y > 0}[outcome]
    model, grid = (
        (LogisticRegression(), {"C": [0.01, 0.1, 1]})
        if outcome == "class"
        else (Ridge(), GRID)
    )
    found = [
        WeightedICSearchCV(model, grid).fit(X[rows], y[rows]).cv_results_["ic"]
        for rows in (np.argsort(y, kind="stable"), slice(None))
    ]
    assert_allclose(*found, rtol=1e-5)


def test_noise_that_no_column_can_follow_needs_no_blocks():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 40))
    y = X[:, 0] + autoregression(rng, 0.5, 500)
    assert (
        WeightedICSearchCV(Ridge(), GRID).fit(X, y).criterion_reason_
        == "valid from one fit each"
    )


def test_overlapping_horizons_are_left_out_together():
    rng = np.random.default_rng(0)
    X = autoregression(rng, 0.95, (12, 600)).T
    y = np.convolve(rng.normal(size=611), np.ones(12), "valid")
    search = WeightedICSearchCV(QuantileAR(quantile=0.25), {"n_lags": range(13)}).fit(
        X, y
    )
    assert "blocks of about" in search.criterion_reason_
    assert search.best_params_["n_lags"] <= 2


def test_classes_of_subjects_are_found_too():
    X, y, *_ = panel(0)
    search = WeightedICSearchCV(
        LogisticRegression(), {"C": np.logspace(-4, 2, 7)}, scoring="roc_auc"
    )
    assert search.fit(X, y > 0).best_score_ < 0.8


@pytest.mark.parametrize(
    "basis", [OneHotEncoder(sparse_output=False), SplineTransformer(40)]
)
def test_sorted_levels_and_local_bases_with_independent_noise_need_no_blocks(basis):
    rng, x = np.random.default_rng(0), np.arange(60.0).repeat(5)[:, None]
    y = rng.normal(2 * np.sin(0.9 * x[:, 0]), 0.4)
    search = WeightedICSearchCV(Ridge(), GRID).fit(basis.fit_transform(x), y)
    assert search.criterion_reason_ == "valid from one fit each"


def test_a_tail_quantiles_own_error_is_not_taken_for_shared_noise():
    for seed in range(10):
        noise = np.random.default_rng(seed).standard_t(3, 220)
        X, y = make_lags(lfilter([1], [1, -0.6], noise), 10)
        search = WeightedICSearchCV(QuantileAR(0.9), {"n_lags": range(11)}).fit(X, y)
        assert "neighbouring" not in search.criterion_reason_
