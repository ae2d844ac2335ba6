"""Seasons, filled gaps, derivatives, intervals and pictures."""

import pickle
from datetime import timedelta

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulation import autoregression

from skwic import PSplineRegressor, smooth_batch

NEW = np.linspace(-1, 11, 25)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 0.01},
        {"autocorrelation": 0.5},
        {"family": "gamma"},
        {"outliers": "both"},
    ],
)
def test_slopes_and_limits_are_those_of_the_series_alone(batch, options):
    x, Y = batch[0], np.exp(batch[1])
    result = smooth_batch(x, Y, **options)
    slopes, limits = (
        result.predict(NEW, derivative=1),
        result.predict_interval(NEW, 0.9),
    )
    for s in (0, 12, 14):
        seen = ~np.isnan(Y[s])
        model = PSplineRegressor(extrapolation="constant", **options).fit(
            x[seen, None], Y[s, seen]
        )
        assert_allclose(slopes[s], model.predict_derivative(NEW[:, None]), 1e-4, 1e-7)
        assert_allclose(limits[s], model.predict_interval(NEW[:, None], 0.9), 1e-4)


@pytest.mark.parametrize("options", [{}, {"family": "gamma", "season": 3}])
def test_second_derivatives_equal_numerical_ones(batch, options):
    result, x = (
        smooth_batch(batch[0], np.exp(batch[1]), **options),
        np.linspace(1.01, 8.01, 30),
    )
    steps = [result.predict(x + h, derivative=1) for h in (-1e-6, 1e-6)]
    assert_allclose(result.predict(x, 2), (steps[1] - steps[0]) / 2e-6, atol=1e-4)


def test_series_without_a_curve():
    result = smooth_batch(range(6), [[2, 2, np.nan, 2, 2, 2], [np.nan] * 5 + [1]])
    assert_array_equal(result.filled, [[2] * 6, [np.nan] * 5 + [1]])
    assert_array_equal(result.predict([1], 1), [[0], [np.nan]])
    assert_array_equal(result.predict_interval([1]), [[[2, 2]], [[np.nan] * 2]])


def test_filling_keeps_what_was_seen_and_uses_the_neighbours_noise():
    rng, x = np.random.default_rng(0), np.arange(500)
    whole = np.sin(x / 90) + 0.3 * autoregression(rng, 0.8, (20, 500))
    is_gap = rng.random(whole.shape) < 0.1
    result = smooth_batch(x, np.where(is_gap, np.nan, whole))
    assert_array_equal(result.filled[~is_gap], whole[~is_gap])
    # The variance of AR(1) noise between two neighbours.
    least = 0.09 * (1 - 0.64) / (1 + 0.64)
    assert np.mean((result.filled - whole)[is_gap] ** 2) < 1.2 * least


def test_filling_follows_lists_orders_weights_and_max_gap(batch):
    x, Y = batch
    filled, order = smooth_batch(x, Y).filled, np.random.default_rng(0).permutation(80)
    assert_allclose(
        smooth_batch([x[order]] * 18, Y[:, order]).filled, filled[:, order], 1e-6
    )
    masked = smooth_batch(x, np.nan_to_num(Y, nan=-99), sample_weight=~np.isnan(Y))
    assert_allclose(masked.filled, filled)
    assert np.isnan(smooth_batch(x, Y, max_gap=1).filled[14, 30:45]).all()


def test_a_result_outlives_its_input_unless_it_was_written_to_out(batch):
    x, Y = batch
    kept, streamed = smooth_batch(x, Y), smooth_batch(x, Y, out=np.empty(Y.shape))
    expected = smooth_batch(x, Y).filled
    Y[3] = 0
    assert_array_equal(pickle.loads(pickle.dumps(kept)).filled, expected)
    with pytest.raises(ValueError, match="Y has changed"):
        streamed.predict_interval(x)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_season_and_a_trend_are_told_apart(family):
    rng, x = np.random.default_rng(0), np.arange(300.0)
    trend = 4 + np.sin(x / 70) / 2
    truth = trend + 0.4 * np.cos(np.pi * x / 6) + 0.2 * np.sin(np.pi * x / 3)
    if family == "poisson":
        trend, truth = np.exp(trend) * np.exp(truth - trend).mean(), np.exp(truth)
    Y = (
        rng.normal(truth, 0.1, (10, 300))
        if family == "gaussian"
        else 1.0 * rng.poisson(truth, (10, 300))
    )
    Y[5:, 100:130] = np.nan
    result = smooth_batch(x, Y, season=12, family=family)
    assert np.abs(result.fitted / truth - 1).mean() < 0.03
    assert np.abs(result.predict_trend(x) / trend - 1).mean() < 0.02
    assert_allclose(result.predict(x), result.fitted)
    limits = result.predict_interval(x)
    assert np.mean((limits[..., 0] < truth) & (truth < limits[..., 1])) > 0.9
    assert_allclose(
        smooth_batch(x, Y[7], season=12, family=family).fitted, result.fitted[7], 1e-6
    )


@pytest.mark.parametrize("hours", [24, 168, 12.42])
def test_days_and_weeks_follow_the_local_clock_and_tides_do_not(hours):
    dates = pd.date_range("2021-03-01", periods=1400, freq="h", tz="Europe/Berlin")
    clock = dates.tz_convert(None) if hours == 12.42 else dates.tz_localize(None)
    truth = np.exp(
        2
        * np.cos(
            2 * np.pi * (clock - clock[8]).to_numpy() / np.timedelta64(1, "h") / hours
        )
    )
    y, period = np.random.default_rng(0).normal(truth, 0.05), timedelta(hours=hours)
    model = PSplineRegressor(periodic_features={0: period}).fit(dates.to_frame(), y)
    elsewhere = dates.tz_convert("Asia/Tokyo")
    for curve in (
        model.predict(elsewhere.to_frame()),
        smooth_batch(dates, y, period=period).predict(elsewhere),
        smooth_batch(dates, y, season=period).fitted,
    ):
        assert np.abs(curve - truth).max() < 0.06


def test_a_picture_shows_one_series(batch):
    plt.switch_backend("Agg")
    x, Y = batch
    Y[14, 60] = 9
    frame = pd.DataFrame(Y, index=[f"${k}$" for k in range(18)])
    result = smooth_batch(x, frame, outliers="both")
    ax = result.plot("$14$")
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert_allclose(lines["Curve"], result.fitted.iloc[14], atol=1e-6)
    assert_allclose(lines["Filled"], result.filled.iloc[14][np.isnan(Y[14])], atol=1e-6)
    assert 9 in lines["Outlier"] and not ax.title.get_parse_math()
    plt.close("all")


def test_a_trend_holds_no_part_of_a_growing_season():
    x = np.arange(144)
    y = np.random.default_rng(0).normal(
        (100 + 3 * x) * (1 + 0.2 * np.sin(np.pi * x / 6)), 2
    )
    trend = smooth_batch(x, y, season=12).predict_trend(x)
    assert np.abs(trend - 100 - 3 * x)[6:-6].max() < 12


def test_the_trend_of_counts_is_their_mean_and_needs_a_whole_season():
    x = np.arange(480)
    y = np.random.default_rng(0).poisson(np.exp(4 * np.sin(np.pi * x / 12)))
    result = smooth_batch(
        x, [y, np.where(x < 20, y, np.nan)], family="poisson", season=24
    )
    assert result.predict_trend(x)[0].mean() == pytest.approx(y.mean(), rel=0.03)
    assert result.status.tolist() == ["ok", "too_short"]


def test_limits_over_a_run_of_zero_counts_stay_near_the_data():
    y = np.random.default_rng(0).poisson(2000, 72) * (np.arange(72) >= 45)
    upper = smooth_batch(range(72), y, family="poisson").predict_interval(range(72))[
        :, 1
    ]
    assert upper.max() < 5 * y.max()


def test_a_pandas_series_keeps_its_labels(batch):
    y = pd.Series(batch[1][14], pd.date_range("2020", periods=80), name="flow")
    filled = smooth_batch(y.index, y).filled
    pd.testing.assert_series_equal(filled[y.notna()], y.dropna())
