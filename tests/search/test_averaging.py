import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.metrics import d2_pinball_score, d2_tweedie_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skwic import (
    DistributionModel,
    PSplineRegressor,
    QuantileAR,
    WeightedICSearchCV,
    WeightedLogistic,
)

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")


def average(model, grid, X, y, respond):
    """Return the fitted search, and the average of separately fitted candidates."""
    search = WeightedICSearchCV(model, grid, model_averaging=True).fit(X, y)
    results = search.cv_results_
    assert results["akaike_weight"].max() < 0.95
    members = [clone(model).set_params(**p).fit(X, y) for p in results["params"]]
    responses = [respond(member) for member in members]
    return search, np.average(responses, axis=0, weights=results["akaike_weight"])


@pytest.mark.parametrize(
    ("model", "grid", "metric"),
    [
        (
            make_pipeline(StandardScaler(), Ridge()),
            {"ridge__alpha": [1, 9, 1e4]},
            r2_score,
        ),
        (QuantileAR(), {"n_lags": range(5)}, d2_pinball_score),
        (
            PoissonRegressor(),
            {"alpha": [0.01, 0.3, 1]},
            lambda y, mean: d2_tweedie_score(y, mean, power=1),
        ),
    ],
)
def test_regressors_average_their_predictions(regression, model, grid, metric):
    X, y = regression[0], np.round(regression[1] + 5)
    y = y + np.linspace(0, 0.01, 60) * isinstance(model, QuantileAR)
    search, expected = average(model, grid, X, y, lambda m: m.predict(X))
    assert pickle.loads(pickle.dumps(search)).predict(X) == pytest.approx(
        expected, abs=1e-4
    )
    assert search.score(X, y) == pytest.approx(metric(y, expected), abs=1e-5)
    assert np.abs(search.best_estimator_.predict(X) - expected).max() > 1e-3


def test_classifiers_average_their_probabilities(classification):
    X, y = classification[0], np.array(["no", "yes"])[classification[1]]
    grid = {"alpha": [0.003, 0.03, 0.1]}
    search, expected = average(
        WeightedLogistic(), grid, X, y, lambda m: m.predict_proba(X)
    )
    assert search.predict_proba(X) == pytest.approx(expected, abs=1e-5)
    assert np.exp(search.predict_log_proba(X)) == pytest.approx(expected, abs=1e-5)
    assert expit(search.decision_function(X)) == pytest.approx(expected[:, 1], abs=1e-5)
    labels = np.where(expected[:, 1] > 0.5, "yes", "no")
    assert search.score(X, labels) == 1


def test_densities_mix(regression):
    X = regression[0][:, :1]
    grid = {"distribution": [stats.norm, stats.logistic]}
    search, expected = average(
        DistributionModel(stats.norm),
        grid,
        X,
        None,
        lambda m: np.exp(m.score_samples(X)),
    )
    assert search.score_samples(X) == pytest.approx(np.log(expected))
    assert search.score(X) == pytest.approx(np.log(expected).mean())


def test_forecasts_average(regression):
    X, y = regression
    search, expected = average(
        QuantileAR(), {"n_lags": range(5)}, X, y, lambda m: m.forecast(y)
    )
    assert search.average_.forecast(y) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (PoissonRegressor(), {"alpha": [0.1, 1]}),
        (PSplineRegressor(family="poisson"), {"alpha": [0.1, 1]}),
    ],
    ids=["linear", "spline"],
)
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_counts_that_are_all_zero_have_a_finite_score(regression, model, grid):
    X, y = regression[0][:, :1], np.zeros(60)
    search = WeightedICSearchCV(model, grid, model_averaging=True).fit(X, y)
    assert search.predict(X) == pytest.approx(0, abs=1e-6)
    assert abs(search.best_score_) <= 1
    assert abs(search.score(X, y)) <= 1


def test_the_winner_is_averaged_however_large_the_criterion(regression):
    def huge(fit, focus):
        return focus.summarize(fit, 1e30 * (2 + focus.total(fit.loss)), fit.loss)

    search = WeightedICSearchCV(Ridge(), {"alpha": [1, 9, 99]}, criterion=huge)
    search.set_params(model_averaging=True).fit(*regression)
    assert search.average_.estimators == [search.best_estimator_]
