from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from skwic import WeightedICSearchCV, one_standard_error

RESULTS = {
    "mean_test_score": np.array([-1.0, -1.07, -1.3, 0.0]),
    "std_delta_test_score": np.array([0.0, 0.1, 0.2, np.nan]),
    "rank_test_score": np.array([1, 2, 3, 4]),
    "edf": np.array([9.0, 5.0, 2.0, np.nan]),
    "param_depth": np.ma.array([9, 5, 2, 1]),
}


def test_takes_the_simplest_within_an_error_of_the_best():
    assert one_standard_error(RESULTS) == 1
    assert one_standard_error(RESULTS, complexity="param_depth") == 1


def test_folds_are_compared_in_pairs():
    shared, own = np.array([[-5, 0, 5], [1, -2, 1]])
    folds = np.column_stack([shared, shared - 0.5 + own, shared - 0.6])
    results = {f"split{k}_test_score": fold for k, fold in enumerate(folds)} | {
        "mean_test_score": folds.mean(axis=0),
        "rank_test_score": [1, 2, 3],
        "edf": [3, 2, 1],
    }
    assert one_standard_error(results) == 1


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
def test_a_weak_signal_in_many_rows_survives(scoring):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 5))
    y = 0.05 * X[:, 0] + rng.normal(size=len(X))
    grid = {"alpha": np.logspace(0, 9, 19)}
    search = WeightedICSearchCV(
        Ridge(), grid, scoring=scoring, refit=one_standard_error
    )
    results = search.fit(X, y).cv_results_
    assert results["delta_ic"][-1] > 100
    assert results["delta_ic"][search.best_index_] < 12
    best = Ridge(grid["alpha"][results["rank_test_score"].argmin()]).fit(X, y)
    gaps = (y - y.mean()) ** 2 - (y - best.predict(X)) ** 2
    expected = gaps.std() / np.sqrt(len(y)) / (1 if scoring else 2)
    assert results["std_delta_test_score"][-1] == pytest.approx(expected, rel=0.2)


def test_says_when_it_cannot_tell_what_is_simple():
    with pytest.warns(UserWarning, match="no column 'size'"):
        assert one_standard_error(RESULTS, complexity="size") == 0


@pytest.mark.parametrize("scoring", [None, "r2", ["neg_mean_squared_error", "r2"]])
def test_as_refit_it_shrinks_more(regression, scoring):
    X, y = regression
    refit = partial(
        one_standard_error, metric="r2" if isinstance(scoring, list) else None
    )
    grid = {"alpha": np.geomspace(0.1, 1000, 17)}
    search = WeightedICSearchCV(Ridge(), grid, scoring=scoring, refit=refit).fit(X, y)
    alpha = search.best_params_["alpha"]
    assert grid["alpha"][search.cv_results_["ic"].argmin()] < alpha < 1000
    assert search.predict(X) == pytest.approx(Ridge(alpha).fit(X, y).predict(X))
    assert np.isfinite(search.score(X, y))
