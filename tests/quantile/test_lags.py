import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

from skwic import make_lags


@pytest.fixture
def monthly():
    dates = pd.date_range("2020-01", periods=12, freq="MS", name="month")
    return pd.Series(np.arange(12.0), dates, name="rain")


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("max_lag", [0, 1, 4])
def test_equals_shifting_and_dropping(max_lag, horizon):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((80, 3)) < 0.05, np.nan, rng.normal(size=(80, 3)))
    table = pd.DataFrame(values, columns=["y", "a", "b"])
    lags = {f"lag_{k + 1}": table["y"].shift(k + horizon) for k in range(max_lag)}
    expected = pd.DataFrame(lags, index=table.index).join(table).dropna()
    X, y = make_lags(table["y"], max_lag, horizon=horizon, exog=table[["a", "b"]])
    assert_frame_equal(X, expected.drop(columns="y"), check_column_type=False)
    assert_series_equal(y, expected["y"])
    arrays = make_lags(values[:, 0], max_lag, horizon=horizon, exog=values[:, 1:])
    assert_array_equal(arrays[0], X)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pl.Series,
        lambda v: pd.Series(v, dtype="Int64"),
        lambda v: np.array(v, "f"),
    ],
)
def test_no_pair_spans_a_gap(convert):
    X, y = make_lags(convert([1, 2, 3, None, 10, 11, 12, 13]), 1)
    assert_array_equal(X, [[1], [2], [10], [11], [12]])
    assert_array_equal(y, [2, 3, 11, 12, 13])


def test_results_do_not_share_memory_with_the_series():
    series = np.arange(5.0)
    assert not any(np.shares_memory(series, part) for part in make_lags(series, 1))


@pytest.mark.parametrize(
    "relabel", [lambda i: i, lambda i: i.to_period("M"), lambda i: i.date]
)
def test_dates_are_sorted_and_absent_ones_are_gaps(monthly, relabel):
    monthly = monthly.set_axis(relabel(monthly.index))
    assert_array_equal(make_lags(monthly[::-1], 2)[0], make_lags(monthly, 2)[0])
    absent = monthly.drop(monthly.index[5])
    with pytest.raises(ValueError, match="freq="):
        make_lags(absent, 2)
    assert_array_equal(make_lags(absent, 2, freq="MS")[1], [2, 3, 4, 8, 9, 10, 11])
    assert_array_equal(make_lags(absent, 2, freq="rows")[0].iloc[3], [4, 3])


def test_exog_follows_the_date_of_the_target(monthly):
    X, y = make_lags(monthly, 1, exog=(10 * monthly[:-1][::-1]).rename("heat"))
    assert list(X) == ["lag_1", "heat"]
    assert_array_equal(y, np.arange(1, 11))
    assert_array_equal(X["heat"], 10 * y)
    X, y = make_lags(monthly[::-1], 1, exog=10 * monthly.to_numpy()[::-1])
    assert_array_equal(X["exog_1"], 10 * y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: make_lags(s, -1), "max_lag must be"),
        (lambda s: make_lags(s, 1, horizon=0), "horizon must be"),
        (lambda s: make_lags(s, 12), "Lower max_lag"),
        (lambda s: make_lags(s.replace(3, np.inf), 1), "finite numbers"),
        (lambda s: make_lags(np.ones((9, 2)), 1), "others as exog"),
        (lambda s: make_lags(s.to_numpy(), 1, freq="MS"), "dates as its index"),
        (lambda s: make_lags(s, 1, freq="ME"), "does not fall on"),
        (lambda s: make_lags(pd.concat([s, s]), 1), "repeated"),
        (lambda s: make_lags(s, 1, exog=np.ones(3)), "one row for each"),
        (lambda s: make_lags(s, 1, exog=s.reset_index(drop=True)), "shares none"),
        (lambda s: make_lags(s, 1, exog=s.rename("lag_12")), "Rename"),
    ],
)
def test_bad_input_names_the_remedy(monthly, call, message):
    with pytest.raises(ValueError, match=message):
        call(monthly)


def test_masked_values_are_gaps():
    X, y = make_lags(np.ma.masked_equal([1, 2, -999, 3, 4], -999), 1)
    assert_array_equal(X[:, 0], [1, 3])
    assert_array_equal(y, [2, 4])
