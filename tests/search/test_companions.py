"""The search beside other parts of scikit-learn, and of its neighbours."""

import warnings

import numpy as np
import pytest
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.ensemble import BaggingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skwic import (
    PSplineRegressor,
    QuantileAR,
    WeightedICSearchCV,
    WeightedLogistic,
    make_lags,
)
from skwic.exceptions import CrossValidationFallbackWarning

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")


@pytest.mark.parametrize(
    "model",
    [Ridge(solver="sag"), Ridge(solver="saga", fit_intercept=False)],
    ids=str,
)
def test_stochastic_solvers_do_not_fail(model):
    search = WeightedICSearchCV(model.set_params(random_state=0), {"alpha": [0.1, 1]})
    search.fit(*load_diabetes(return_X_y=True))
    assert np.isfinite(search.cv_results_["ic"]).all()


def test_saga_without_an_intercept(classification):
    model = LogisticRegression(solver="saga", fit_intercept=False, random_state=0)
    search = WeightedICSearchCV(model, {"l1_ratio": [0, 1]}).fit(*classification)
    assert np.isfinite(search.cv_results_["ic"]).all()


def test_a_frozen_model_is_not_refitted(classification):
    X, y = classification
    model = WeightedLogistic().fit(X[:40], y[:40])
    search = WeightedICSearchCV(make_pipeline(FrozenEstimator(model)), {})
    with pytest.warns(CrossValidationFallbackWarning, match="FrozenEstimator"):
        search.fit(X, y)
    assert_array_equal(search.predict_proba(X), model.predict_proba(X))


def test_bagging_resamples_for_a_model_that_takes_no_weights(regression):
    grid = {"n_neighbors": [1, 5]}
    found, expected = (
        BaggingRegressor(search, 3, random_state=0).fit(*regression)
        for search in (
            WeightedICSearchCV(KNeighborsRegressor(), grid, criterion="cv"),
            GridSearchCV(KNeighborsRegressor(), grid),
        )
    )
    assert found.score(*regression) == pytest.approx(
        expected.score(*regression), abs=0.1
    )


def test_the_winners_warning_reaches_the_caller_from_a_worker(regression):
    search = WeightedICSearchCV(
        Lasso(max_iter=8, tol=0), {"alpha": [0.01], "positive": [True, False]}, n_jobs=2
    )
    with parallel_config(backend="loky"), pytest.warns(ConvergenceWarning):
        search.fit(*regression)
    assert search.criterion_ == "ic_corrected"


@pytest.mark.parametrize("model", [Ridge(), PSplineRegressor(), QuantileAR()], ids=str)
def test_an_unknown_keyword_is_named(regression, model):
    with pytest.raises(
        TypeError, match=r"fit\(\) got an unexpected keyword .*'weights'"
    ):
        WeightedICSearchCV(model, {}).fit(*regression, weights=1)


def test_the_diagram_shows_the_winner(regression):
    search = WeightedICSearchCV(Ridge(), {"alpha": [3.25]})
    assert "best_estimator_: Ridge" not in search._repr_html_()
    assert "best_estimator_: Ridge" in search.fit(*regression)._repr_html_()


def test_a_resampling_pipeline_is_cross_validated_for_that_reason(classification):
    sampler = RandomUnderSampler(random_state=0)
    model = make_resampling_pipeline(sampler, LogisticRegression())
    grid = {"logisticregression__C": [0.01, 1]}
    with pytest.warns(CrossValidationFallbackWarning, match="may resample the rows"):
        search = WeightedICSearchCV(model, grid).fit(*classification)
    assert (
        search.best_score_ == GridSearchCV(model, grid).fit(*classification).best_score_
    )


@pytest.mark.parametrize("averaging", [False, True])
def test_the_winners_own_methods_are_forwarded(regression, averaging):
    X, y = regression
    grid = {"alpha": [1e-3, 1e-3 + 1e-9]}
    search = WeightedICSearchCV(PSplineRegressor(), grid, model_averaging=averaging)
    winner = search.fit(X[:, :1], y).best_estimator_
    for name in ("predict_interval", "predict_terms", "predict_derivative"):
        found, expected = (getattr(m, name)(X[:, :1]) for m in (search, winner))
        assert_allclose(found, expected, atol=1e-4)
    assert not hasattr(search, "forecast")
    search = WeightedICSearchCV(
        QuantileAR(), {"n_lags": [1]}, model_averaging=averaging
    )
    winner = search.fit(*make_lags(y, 2)).best_estimator_
    assert search.forecast(y) == pytest.approx(winner.forecast(y))
    assert not hasattr(search, "predict_interval")


def test_intervals_pass_through_a_pipeline(regression):
    X, y = regression
    search = WeightedICSearchCV(make_pipeline(StandardScaler(), PSplineRegressor()), {})
    with warnings.catch_warnings(action="error"):
        scaler, model = search.fit(X, y).best_estimator_
    assert_allclose(
        search.predict_interval(X), model.predict_interval(scaler.transform(X))
    )
