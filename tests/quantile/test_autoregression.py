import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.signal import lfilter
from sklearn.metrics import d2_pinball_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from examples.rainfall import read_monthly_rainfall
from skwic import QuantileAR, WeightedICSearchCV, information_criterion, make_lags
from skwic.weights import Above, Below


@pytest.fixture
def series():
    values = lfilter([1], [1, -0.5, -0.3], np.random.default_rng(0).normal(size=124))
    return pd.Series(values, pd.date_range("2000", periods=124, freq="MS"))


@pytest.fixture(scope="module")
def rainfall(data_file):
    months = read_monthly_rainfall(data_file("daily_HKO_RF_ALL.csv"))
    return months["1997-09":"2010-12"]


@parametrize_with_checks([QuantileAR()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("quantile", "weight", "expected"),
    [
        (0.95, Above(800), [6204.625, 6101.36296, 2915.70180, 2534.57808]),
        (0.05, Below(20), [1464.73, 1440.37283, 1204.86177, 1147.63575]),
    ],
)
def test_rainfall_losses(rainfall, quantile, weight, expected):
    assert_allclose([len(rainfall), rainfall.sum()], [160, 32237])
    model = QuantileAR(quantile, weight_function=weight)
    search = WeightedICSearchCV(model, {"n_lags": [0, 1, 12, 20]})
    search.fit(*make_lags(rainfall, 20))
    assert_allclose(search.cv_results_["ic_fit"] / 2, expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("quantile", "intercept", "slope", "loss", "coverage"),
    [(0.5, 0, 0, 5, 0.75), (0.9, 1, -1, 2, 1)],
)
def test_a_pattern_of_ties(quantile, intercept, slope, loss, coverage):
    X, y = make_lags([0, 0, 0, 1] * 10 + [0], 1)
    model = QuantileAR(quantile).fit(X, y)
    criterion = information_criterion(model, X, y)
    found = model.intercept_, model.coef_[0], criterion.fit / 2, model.coverage_
    assert_allclose(found, [intercept, slope, loss, coverage], atol=1e-12)
    assert 0 < criterion.penalty < np.inf


@pytest.mark.parametrize("seed", range(10))
def test_one_of_several_optima_is_chosen_whatever_the_route(seed):
    rng = np.random.default_rng(seed)
    X, y = make_lags(rng.integers(4, size=24), 4)
    counts, order = rng.integers(3, size=20), rng.permutation(20)
    model = QuantileAR(n_lags=4)
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(X)
    shuffled = model.fit(X[order], y[order], 7 * counts[order]).predict(X)
    rescaled = model.fit(1e3 * X + 1e9, 1e3 * y + 1e9, counts).predict(1e3 * X + 1e9)
    *_, last = model.fit_path(X, y, [{"n_lags": k} for k in range(5)], counts)
    for found in [shuffled, (rescaled - 1e9) / 1e3, last.to_estimator().predict(X)]:
        assert_allclose(found, expected, atol=1e-7)


def test_no_lags_give_the_lowest_sample_quantile():
    model = QuantileAR(0.25, 0).fit(np.zeros((8, 1)), [8, 3, 1, 2, 7, 5, 4, 6])
    assert (model.intercept_, model.coverage_, model.edf_) == (2, 0.25, 1)


def test_a_repeated_or_constant_column_gets_no_coefficient(series):
    X, y = make_lags(series.to_numpy(), 2)
    padded = np.column_stack([X[:, 0], np.full(len(y), 0.1), 2 * X[:, 0], X[:, 1]])
    model, plain = QuantileAR(n_lags=4).fit(padded, y), QuantileAR(n_lags=2).fit(X, y)
    assert_allclose(model.coef_, [plain.coef_[0], 0, 0, plain.coef_[1]])
    assert model.edf_ == 3


def test_exogenous_columns_and_forecasts(series):
    exog = pd.DataFrame({"a": np.sin(series), "b": series**2})
    X, y = make_lags(series, 4, exog=exog)
    model = QuantileAR(0.8, 2).fit(X, y)
    assert_array_equal(model.coef_ != 0, [1, 1, 0, 0, 1, 1])
    plain = QuantileAR(0.8, 4).fit(X.to_numpy()[:, [0, 1, 4, 5]], y)
    assert_allclose(model.coef_[[0, 1, 4, 5]], plain.coef_)
    assert_allclose(
        QuantileAR(0.8, 2, n_exog=2).fit(X.to_numpy(), y).coef_, model.coef_
    )
    last = exog.iloc[-1:]
    for row in [last, last[["b", "a"]], last.iloc[0], dict(last.iloc[0]), last.values]:
        forecast = model.forecast(series[:-1][::-1], row)
        assert_allclose(forecast, model.predict(X)[-1])
    for row in [None, exog, {"a": 1}, [1, np.nan], last.set_axis(["b", "c"], axis=1)]:
        with pytest.raises(ValueError, match="exog must hold 2"):
            model.forecast(series, row)


def test_a_forecast_refuses_only_gaps_among_its_lags(series):
    model = QuantileAR(n_lags=3).fit(*make_lags(series, 3))
    early, late = series.drop(series.index[50]), series.drop(series.index[-2])
    assert model.forecast(early) == model.forecast(series.tolist())
    with pytest.raises(ValueError, match="freq="):
        model.forecast(late)
    for history in [late, series[:2]]:
        with pytest.raises(ValueError, match="last 3 values"):
            model.forecast(history, freq="MS")
    model.fit(*make_lags(late, 3, freq="rows"))
    assert model.forecast(late) == model.forecast(late.tolist())


def test_score_is_the_share_of_pinball_loss_removed(series):
    X, y = make_lags(series, 2)
    model, weight = QuantileAR(0.9, 2).fit(X, y), Above(0, 3)
    expected = d2_pinball_score(
        y, model.predict(X), sample_weight=weight(X, y), alpha=0.9
    )
    assert model.score(X, y, weight) == expected


@pytest.mark.parametrize(
    "convert",
    [
        lambda X, y: (X.tolist(), y.tolist()),
        lambda X, y: (X.astype(np.float32), y.astype(int)),
        lambda X, y: (pd.DataFrame(X, dtype="Int64"), pd.Series(y, dtype="Int64")[:]),
        lambda X, y: (pl.DataFrame(X), pl.Series(y)),
    ],
)
def test_containers(series, convert):
    X, y = make_lags((10 * series).round().to_numpy(), 2)
    X.flags.writeable = y.flags.writeable = False
    model = QuantileAR(0.7, 2, weight_function=Above(5, column=0))
    expected = model.fit(X, y).coef_
    assert_allclose(model.fit(*convert(X, y)).coef_, expected)


def test_a_refit_replaces_everything_and_keeps_no_rows(series):
    model = QuantileAR().fit(*make_lags(series, 1, exog=series**2, freq="MS"))
    X, y = make_lags(series.to_numpy(), 3)
    model.set_params(quantile=0.9, n_lags=3).fit(X, y)
    assert_equal(vars(model), vars(QuantileAR(0.9, 3).fit(X, y)))
    assert len(pickle.dumps(model)) < y.nbytes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: QuantileAR().fit(y), "make_lags"),
        (lambda X, y: QuantileAR().fit(y.tolist(), y), "make_lags"),
        (lambda X, y: QuantileAR(n_lags=3).fit(X, y), "max_lag=3"),
        (lambda X, y: QuantileAR(n_lags=1.5).fit(X, y), "n_lags must be an integer"),
        (lambda X, y: QuantileAR(n_exog=3).fit(X, y), "n_exog=3"),
        (lambda X, y: QuantileAR(95).fit(X, y), r"quantile must be .* \(0, 1\)"),
        (lambda X, y: QuantileAR().fit(X, y, -(y**2)), "negative"),
        (lambda X, y: QuantileAR(n_lags=1001).fit(np.ones((2, 1001)), [0, 1]), "1000"),
    ],
)
def test_bad_input_names_the_remedy(series, call, message):
    with pytest.raises(ValueError, match=message):
        call(*make_lags(series, 2))


def test_forecast_uses_the_fitted_lags():
    series = np.random.default_rng(0).normal(size=50).cumsum()
    model = QuantileAR(n_lags=2).fit(*make_lags(series, 3))
    expected = model.forecast(series)
    assert model.set_params(n_lags=1).forecast(series) == expected
