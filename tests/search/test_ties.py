"""Rounding never orders the rows that a model cannot tell apart."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skwic import WeightedICSearchCV, WeightedLogistic

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("solver", ["saga", "liblinear"])
@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
def test_an_empty_model_has_no_skill(seed, solver, scoring):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 100))
    y = rng.random(400) < expit(2 * X[:, 0] - 3)
    lasso = LogisticRegression(l1_ratio=1, solver=solver, max_iter=2000, random_state=0)
    grid = {"logisticregression__C": np.logspace(-3, 0, 7)}
    search = WeightedICSearchCV(
        make_pipeline(StandardScaler(), lasso), grid, scoring=scoring
    ).fit(X, y)
    assert search.criterion_ == "ic_corrected"
    chance = 0.5 if scoring == "roc_auc" else y.mean()
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(chance)
    assert search.best_estimator_[-1].coef_[0, 0] > 0


def test_rows_with_equal_columns_stay_tied():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(300, 2))
    y = rng.random(300) < expit(X @ [2, 1] - 1.5)
    search = WeightedICSearchCV(WeightedLogistic(), {}, scoring="roc_auc").fit(X, y)
    assert search.best_score_ == pytest.approx(roc_auc_score(y, X @ [2, 1]))


def test_an_empty_model_of_three_classes_has_no_skill():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 5)), rng.integers(3, size=200)
    empty = LogisticRegression(l1_ratio=1, solver="saga", C=1e-4, random_state=0)
    search = WeightedICSearchCV(empty, {}, scoring="roc_auc_ovr").fit(X, y)
    assert search.best_score_ == pytest.approx(0.5)


@pytest.mark.parametrize("strength", [0.01, 1, 1e4])
@pytest.mark.parametrize("solver", ["lbfgs", "liblinear"])
def test_columns_that_only_name_their_rows_have_no_skill(solver, strength):
    rng = np.random.default_rng(0)
    X, y = np.eye(60)[:, :40] + 1e-9 * rng.random((60, 40)), rng.random(60) < 0.3
    model = LogisticRegression(C=strength, solver=solver, tol=1e-8)
    search = WeightedICSearchCV(model, {}, scoring="roc_auc").fit(X, y)
    assert search.best_score_ == pytest.approx(0.5, abs=0.15)
