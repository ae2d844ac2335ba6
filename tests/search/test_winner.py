"""The score that a search reports is that of the model that it returns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import (
    GammaRegressor,
    HuberRegressor,
    Lasso,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
)
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV

from skwic import WeightedICSearchCV
from skwic.exceptions import CriterionUnavailableError, CrossValidationFallbackWarning

pytestmark = pytest.mark.filterwarnings(
    "ignore::skwic.exceptions.GridEdgeWarning",
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore::RuntimeWarning",
)
ALPHAS = {"alpha": [0.01, 1.0]}


def levels_and_income(n_samples=2000):
    rng = np.random.default_rng(0)
    level, income = rng.integers(30, size=n_samples), rng.normal(4e4, 1e4, n_samples)
    X = sparse.csr_array(np.column_stack([np.eye(30)[level], income]))
    signal = rng.normal(size=30)[level] + income / 5e4
    return X, signal + rng.normal(0, 0.3, n_samples)


def unscaled(kind):
    rng = np.random.default_rng(1)
    Z = rng.normal(size=(1500, 12))
    signal = Z @ np.linspace(0.4, 0.05, 12)
    y = {
        "real": signal + rng.normal(0, 0.3, len(Z)),
        "positive": rng.gamma(10, np.exp(signal) / 10),
        "counts": rng.poisson(np.exp(signal + 1)),
        "binary": rng.random(len(Z)) < expit(3 * signal),
    }[kind]
    return (Z + 3) * np.logspace(-1, 5, 12), y


def tiny_rates():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(1500, 3))
    return X, rng.poisson(10 * np.exp(X @ [0.6, 0.3, 0])) * 1e-6


STUBBORN = {
    "sparse ridge": (Ridge(), ALPHAS, levels_and_income(), "r2"),
    "huber": (HuberRegressor(), ALPHAS, unscaled("real"), "r2"),
    "gamma": (
        GammaRegressor(),
        ALPHAS,
        unscaled("positive"),
        "neg_mean_gamma_deviance",
    ),
    "poisson": (PoissonRegressor(), ALPHAS, unscaled("counts"), "r2"),
    "logistic": (LogisticRegression(), {"C": [1, 99]}, unscaled("binary"), "roc_auc"),
    "rates": (PoissonRegressor(), {"alpha": [0, 1e-9]}, tiny_rates(), "r2"),
}


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("case", STUBBORN.values(), ids=STUBBORN)
def test_a_solver_that_stops_short_is_scored_by_folds(case, refit):
    model, grid, (X, y), scoring = case
    search = WeightedICSearchCV(model, grid, scoring=scoring, refit=refit)
    with pytest.warns(CrossValidationFallbackWarning, match="before it converges"):
        search.fit(X, y)
    expected = GridSearchCV(model, grid, scoring=scoring).fit(X, y)
    assert search.best_score_ == expected.best_score_


def test_a_named_criterion_refuses_such_a_solver():
    with pytest.raises(CriterionUnavailableError, match="'sparse_cg' stops at tol"):
        WeightedICSearchCV(Ridge(), ALPHAS, criterion="loo").fit(*levels_and_income())


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize(
    ("case", "settings"),
    [
        ("sparse ridge", {"tol": [1e-4, 1e-12]}),
        ("poisson", {"solver": ["lbfgs", "newton-cholesky"]}),
        ("logistic", {"solver": ["lbfgs", "newton-cholesky"]}),
        ("logistic", {"solver": ["newton-cholesky"], "max_iter": [1, 100]}),
    ],
    ids=str,
)
def test_a_setting_that_converges_beats_one_that_does_not(case, settings, n_jobs):
    model, grid, (X, y), scoring = STUBBORN[case]
    search = WeightedICSearchCV(
        model, grid | settings, scoring=scoring, refit=False, n_jobs=n_jobs
    )
    with pytest.warns(FitFailedWarning, match="before it converges"):
        search.fit(X, y)
    assert search.criterion_ == "ic_corrected"
    assert all(
        search.best_params_[name] == last for name, (*_, last) in settings.items()
    )
    winner = clone(model).set_params(**search.best_params_).fit(X, y)
    assert search.best_score_ == pytest.approx(
        get_scorer(scoring)(winner, X, y), abs=0.02
    )


def test_loose_settings_that_converge_need_no_folds(regression):
    search = WeightedICSearchCV(Lasso(max_iter=50, tol=2e-3), ALPHAS).fit(*regression)
    assert search.criterion_ == "ic_corrected"


@pytest.mark.parametrize("model", [Lasso(), Ridge(solver="svd")], ids=str)
@pytest.mark.parametrize("options", [{"model_averaging": True}, {"n_jobs": 2}], ids=str)
def test_fitting_in_place_changes_nothing(regression, model, options):
    X, y = np.asfortranarray(regression[0] + 50), regression[1]
    grid = {"alpha": [0.01, 0.03, 0.1], "fit_intercept": [True], "tol": [1e-8, 1e-9]}
    safe = WeightedICSearchCV(model, grid, **options).fit(X, y)
    given, in_place = X.copy("F"), clone(model).set_params(copy_X=False)
    found = WeightedICSearchCV(in_place, grid, **options).fit(given, y)
    assert_allclose(found.predict(X), safe.predict(X))
    assert_allclose(given, X, rtol=0)
