"""Every entry point reads dates alike, and as pandas does."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from skwic import (
    PSplineClassifier,
    PSplineRegressor,
    QuantileAR,
    QuantileFitDisplay,
    SplineTermsDisplay,
    make_lags,
    smooth_batch,
)
from skwic.weights import Above, Below

N = 40
DAYS = pd.date_range("2021-01-15", periods=N, unit="us")
HOURS = pd.date_range("2021-01-31", periods=N, freq="h", tz="Asia/Tokyo", unit="ns")
CENTURIES = pd.date_range("1700", "2020", freq="8YS", unit="ns")[np.r_[: N - 1, N]]
Y = np.sin(np.arange(N) / 5) + np.random.default_rng(0).normal(0, 0.1, N)


def arrow(dates):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(dates, from_pandas=True)))


ZONED = {
    "pandas": pd.Series,
    "polars": lambda d: pl.Series(pd.Series(d)),
    "arrow": arrow,
    "timestamps": lambda d: pd.Series(list(d), dtype=object),
    "datetimes": lambda d: pd.Series(d.to_pydatetime(), dtype=object),
    "category": lambda d: pd.Series(d, dtype="category"),
}
NAIVE = ZONED | {
    "seconds": lambda d: pd.Series(d.as_unit("s")),
    "nanoseconds": lambda d: pd.Series(d.as_unit("ns")),
    "periods": lambda d: pd.Series(d.to_period("D")),
    "period objects": lambda d: pd.Series(list(d.to_period("D")), dtype=object),
    "dates": lambda d: pd.Series(d.date),
    "date32": lambda d: arrow(d.date),
    "polars dates": lambda d: pl.Series(pd.Series(d)).dt.date(),
}
CASES = [
    pytest.param(dates, hold, id=f"{label}-{name}")
    for label, dates, holders in [
        ("days", DAYS, NAIVE),
        ("centuries", CENTURIES, NAIVE),
        ("zoned", HOURS, ZONED),
    ]
    for name, hold in holders.items()
]
every_case = pytest.mark.parametrize(("dates", "hold"), CASES)
every_index = pytest.mark.parametrize(
    ("dates", "hold"), [case for case in CASES if "polars" not in case.id]
)


def frame(column):
    return column.to_frame("t")


def in_days(dates):
    coarse = dates.as_unit("s")
    return ((coarse - coarse[0]) / pd.Timedelta(days=1).as_unit("s")).to_numpy()


def assert_rows(threshold, column, dates, reference):
    for region, expected in (Above, dates >= reference), (Below, dates <= reference):
        found = region(threshold, column="t").contains(frame(column))
        assert_array_equal(found, expected)
        assert_array_equal(region(threshold).contains(None, column), expected)
        assert_array_equal(region(threshold).contains(None, frame(column)), expected)


@every_case
def test_thresholds_pick_the_rows_that_pandas_does(dates, hold):
    for text in "20210201", "1500-01-01", "19000101", "9999-12-31":
        moment = datetime.fromisoformat(text)
        reference = pd.Timestamp(moment, tz=dates.tz if moment.year == 2021 else None)
        clock = dates if reference.tz else dates.tz_localize(None)
        for threshold in text, moment, moment.date(), np.datetime64(moment, "D"):
            assert_rows(threshold, hold(dates), clock, reference)


@pytest.mark.parametrize("hold", ZONED.values(), ids=ZONED)
def test_a_zoned_threshold_is_an_instant(hold):
    moment = datetime(2021, 1, 31, 3, tzinfo=UTC)
    for threshold in moment, pd.Timestamp(moment), "2021-01-31 04:00+01:00":
        assert_rows(threshold, hold(HOURS), HOURS, moment)


@pytest.mark.parametrize(
    "text",
    [
        "2021",
        "2021-02",
        "2021/2/1",
        "20210131T0900",
        "2021-01-31T09",
        "2021-01-31 09:00:00Z",
        "2021-01-31 09:00:00.000000001",
    ],
)
def test_text_is_read_as_by_pandas(text):
    assert_rows(text, pd.Series(HOURS), HOURS, text)


def test_among_periods_a_date_is_the_one_that_holds_it():
    months = pd.period_range("2021-01", periods=4, freq="M")
    for threshold in "2021-02-15", date(2021, 2, 15), months[1]:
        assert_rows(threshold, pd.Series(months), months, "2021-02-15")


@pytest.mark.parametrize("hold", NAIVE.values(), ids=NAIVE)
def test_a_missing_date_is_in_no_region_and_on_no_curve(hold):
    dates = DAYS.where(np.arange(N) > 0)
    assert_rows("2021-02-01", hold(dates), dates, "2021-02-01")
    model, days = PSplineRegressor(categorical_features=()), in_days(DAYS)[:, None] + 0
    fitted = model.fit(frame(hold(dates)), Y).predict(frame(hold(dates)))
    days[0] = np.nan
    assert_allclose(fitted, model.fit(days, Y).predict(days), atol=1e-6)
    fitted = smooth_batch([hold(dates)], [Y]).fitted[0]
    assert_allclose(fitted, [np.nan, *smooth_batch(DAYS[1:], [Y[1:]]).fitted[0]], 1e-5)


def test_durations_are_compared_with_durations():
    spans = DAYS - DAYS[0]
    for column in pd.Series(spans), pl.Series(pd.Series(spans)), arrow(spans):
        assert_rows(timedelta(days=3), column, spans, timedelta(days=3))


PARIS = pd.date_range("2021", periods=3, tz="Europe/Paris")
FINE = np.datetime64("2020-01-01T00:00:00.000000001")


@pytest.mark.parametrize(
    ("threshold", "values", "message"),
    [
        ("01/02/2021", DAYS, "year first"),
        ("202102", DAYS, "year first"),
        ("2021-02-30", DAYS, "year first"),
        ("NaT", DAYS, "year first"),
        (pd.NaT, DAYS, "got NaT"),
        (np.datetime64("NaT", "s"), DAYS, "got NaT"),
        (2021, DAYS, "dates for both"),
        (3, DAYS - DAYS[0], "durations for both"),
        ("2021", Y, "dates for both"),
        (date(2021, 1, 1), ["2021-01-01"], "dates for both"),
        ("2021-10-31 02:30", PARIS, "Paris repeat"),
        ("2021-03-28 02:30", pl.Series(pd.Series(PARIS)), "Paris skip"),
        ("2021", [PARIS[0], HOURS[0]], "Give the threshold a zone"),
        ("2021", [PARIS[0], DAYS[0]], "Only some"),
        ("2021", [DAYS[0], 3], "not a date"),
        ("2021", [FINE, np.datetime64("1500")], "outside 1677"),
    ],
)
def test_what_has_no_one_reading_is_refused(threshold, values, message):
    with pytest.raises(ValueError, match=message):
        Above(threshold)(None, values)


@every_case
@pytest.mark.parametrize("model", [PSplineRegressor, PSplineClassifier])
@pytest.mark.parametrize("is_periodic", [False, True])
def test_splines_equal_those_on_days(dates, hold, model, is_periodic):
    days, y = in_days(dates)[:, None], Y if model is PSplineRegressor else Y > 0
    period = days.max() // 1.5
    expected, fitted = (
        model(
            1.0,
            categorical_features=(),
            periodic_features={0: length} if is_periodic else None,
        )
        for length in (period, timedelta(days=period))
    )
    expected.fit(days, y)
    fitted.fit(frame(hold(dates)), y)
    for new in hold(dates), pd.Series(dates), pl.Series(pd.Series(dates.as_unit("ms"))):
        assert_allclose(fitted.predict(frame(new)), expected.predict(days), atol=1e-8)
        assert_allclose(
            fitted.predict_derivative(frame(new), 0),
            expected.predict_derivative(days, 0),
            atol=1e-10,
        )


def test_nanoseconds_meet_dates_outside_their_range():
    far = pd.DatetimeIndex(["1700", "1500", "2500"])
    days, new = in_days(CENTURIES), in_days(far)
    model = PSplineRegressor(alpha=1.0)
    expected = model.fit(days[:, None], Y).predict(new[:, None])
    model.fit(CENTURIES.values[:, None], Y)
    mixed = [CENTURIES.values[0], *far.values[1:]]
    for X in far.values[:, None], [[moment] for moment in mixed]:
        assert_allclose(model.predict(X), expected)
    expected = smooth_batch(days, [Y]).predict(new)
    assert_allclose(smooth_batch(CENTURIES, [Y]).predict(mixed), expected, 1e-5)


def test_dates_as_categories_keep_their_level_in_another_unit():
    X = np.array(["1500", "1900", "2000"] * 4, "datetime64[s]")[:, None]
    model = PSplineRegressor(categorical_features=[0]).fit(X, Y[:12])
    assert_allclose(model.predict(X[1:3].astype("M8[ns]")), model.predict(X[1:3]))


def test_integer_stamps_do_not_overflow():
    expected = smooth_batch(in_days(CENTURIES), [Y]).fitted
    assert_allclose(smooth_batch(CENTURIES.asi8, [Y]).fitted, expected, 1e-5)


@every_case
def test_batches_equal_those_on_days(dates, hold):
    expected = smooth_batch(in_days(dates), [Y], alpha=1.0).fitted
    for x in hold(dates), [hold(dates)]:
        result = smooth_batch(x, [Y], alpha=1.0)
        assert_allclose(result.fitted, expected)
        assert_allclose(result.predict(hold(dates)), expected)
        assert_allclose(result.predict(dates.as_unit("s")), expected)


@every_case
def test_a_batch_reads_a_threshold_on_the_clock_of_x(dates, hold):
    text = "1900" if dates is CENTURIES else "20210201"
    expected = smooth_batch(
        dates, [Y], alpha=1.0, sample_weight=1 + 8 * (dates >= text)
    )
    weight = Above(text, 9, column=0)
    for x in hold(dates), [hold(dates)]:
        result = smooth_batch(x, [Y], alpha=1.0, sample_weight=weight)
        assert_allclose(result.fitted, expected.fitted)


def test_a_batch_may_mix_nanoseconds_with_dates_outside_their_range():
    far = np.datetime64("1500-01-01") + np.arange(N)
    result = smooth_batch([CENTURIES, far], [Y, Y])
    assert_allclose(result.predict(far)[1], result.fitted[1])
    assert_allclose(result.predict([CENTURIES, far]), result.fitted)


@every_index
def test_lags_equal_shifting_in_pandas(dates, hold):
    freq = "8YS" if dates is CENTURIES else dates.freqstr
    kept = np.random.default_rng(0).permutation(np.delete(np.arange(N), 9))
    plain = pd.Series(Y, dates).iloc[kept].sort_index().asfreq(freq)
    expected = pd.concat([plain.shift(), plain**2, plain], axis=1).dropna().to_numpy()
    series = pd.Series(Y, pd.Index(hold(dates))).iloc[kept]
    for exog in series**2, series.to_numpy() ** 2, pd.Series(Y**2, dates):
        X, y = make_lags(series, 1, exog=exog, freq=freq)
        assert_array_equal(np.column_stack([X, y]), expected)
    model = QuantileAR(n_lags=1).fit(X, y)
    assert_allclose(
        model.forecast(series, [0]), model.intercept_ + model.coef_[0] * Y[-1]
    )


@pytest.mark.parametrize(
    ("unit", "step", "freq"),
    [
        ("D", "MS", "MS"),
        ("D", "B", "B"),
        ("M", "MS", "M"),
        ("M", "MS", "ME"),
        ("M", "MS", pd.offsets.MonthBegin()),
        ("M", "QS", "QS"),
        ("2M", "2MS", "2M"),
        ("W", "W", "W"),
        ("Y", "YS", "Y"),
    ],
)
def test_periods_follow_freq(unit, step, freq):
    series = pd.Series(Y, pd.date_range("2021", periods=N, freq=step))
    series = series.drop(series.index[9])
    X, _ = make_lags(series.to_period(unit), 2, freq=freq)
    expected, _ = make_lags(series, 2, freq=step)
    assert_array_equal(X, expected)
    assert X.index.equals(expected.index.to_period(unit))


def test_durations_follow_freq():
    series = pd.Series(Y, pd.Index(arrow(DAYS - DAYS[0]))).iloc[np.arange(N) != 9]
    assert_array_equal(make_lags(series, 1, freq="D")[1], np.delete(Y, [0, 9, 10]))


def test_exog_may_reach_beyond_nanoseconds():
    exog = pd.Series([0, *Y], CENTURIES.as_unit("s").insert(0, datetime(1500, 1, 1)))
    X, y = make_lags(pd.Series(Y, CENTURIES), 1, exog=exog, freq="rows")
    assert_array_equal(X["exog_1"], y)


def test_lags_refuse_dates_that_do_not_match():
    series = pd.Series(Y, HOURS)
    with pytest.raises(ValueError, match="time zone"):
        make_lags(series, 1, exog=series.tz_localize(None))
    with pytest.raises(ValueError, match="shorter than the periods"):
        make_lags(pd.Series(Y, CENTURIES.to_period("Y")), 1, freq="MS")
    with pytest.raises(ValueError, match="does not fall on"):
        make_lags(pd.Series(Y, DAYS.to_period("D")), 1, freq="MS")


@every_case
def test_a_term_is_drawn_over_the_range_of_its_dates(dates, hold):
    X, ax = frame(hold(dates)), Figure().subplots()
    model = PSplineRegressor(alpha=1.0, categorical_features=()).fit(X, Y)
    grid = SplineTermsDisplay.from_estimator(model, X, ax=ax).curves[0].grid
    assert_array_equal(grid[[0, -1]], dates.to_numpy("M8[ns]")[[0, -1]])
    assert (grid[1:] > grid[:-1]).all()


@every_index
def test_a_quantile_is_drawn_at_its_dates(dates, hold):
    y, ax = pd.Series(Y, pd.Index(hold(dates))), Figure().subplots()
    display = QuantileFitDisplay.from_predictions(y, Y, quantile=0.5, ax=ax)
    assert_array_equal(display.line_.get_xdata(), dates.to_numpy("M8[ns]"))


def test_dates_need_no_pandas():
    code = """
import sys
sys.modules["pandas"] = None
from datetime import datetime
from zoneinfo import ZoneInfo
from skwic import smooth_batch
from skwic.weights import Above
x = [datetime(2021, 2, day, tzinfo=ZoneInfo("Asia/Tokyo")) for day in range(1, 6)]
assert Above("20210204")(None, x).tolist() == [1, 1, 1, 2, 2]
assert smooth_batch(x, [[1, 2, 4, 3, 5]]).predict(x).shape == (1, 5)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
