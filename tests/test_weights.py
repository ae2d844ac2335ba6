import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skwic.exceptions import WeightRegionWarning
from skwic.fit.row_weight import bind_weight
from skwic.weights import Above, Below, ClassWeight, JointTail

X = np.array([[0.05, 0.1], [0.5, 0.05], [0.95, 0.9]])
Y = np.array([1, 2, 3])
CASES = [
    (Above(2), [1, 2, 2]),
    (Below(2, factor=0), [0, 0, 1]),
    (Above(0.5, 5, column=0), [1, 5, 5]),
    (Below(0.05, 3, column=-1), [1, 3, 1]),
    (ClassWeight({1: 4, 3: 0.5}), [4, 1, 0.5]),
    (JointTail(0.1, 8), [8, 1, 1]),
    (JointTail(0.1, tail="upper"), [1, 1, 2]),
    (Above(2) * Below(2, 3) * JointTail(), [6, 6, 2]),
]


@pytest.mark.parametrize(("function", "expected"), CASES, ids=repr)
@pytest.mark.parametrize("container", [np.array, list, pd.DataFrame, pl.DataFrame])
def test_values(function, expected, container):
    assert_array_equal(function(container(X), Y), expected)


@pytest.mark.parametrize("function", [function for function, _ in CASES], ids=repr)
def test_pickle_equality_and_repr(function):
    copy = pickle.loads(pickle.dumps(function))
    assert copy == function
    assert hash(copy) == hash(function)
    assert eval(repr(function)) == function


def test_sides_differ():
    assert Above(1) != Below(1)


def test_product_with_a_plain_function():
    def first(X, y):
        return X[:, 0]

    assert_array_equal((first * Above(2))(X, Y), X[:, 0] * [1, 2, 2])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_by_name_and_dates(frame):
    days = np.array(["2020-01-01", "2020-06-01", "2021-01-01"], dtype="datetime64[us]")
    table = frame({"name": ["a", "b", "c"], "day": days, "size": [3, 2, 1]})
    assert_array_equal(Above(2, column="size")(table), [2, 2, 1])
    assert_array_equal(Above("2020-06-01", column="day")(table), [1, 2, 2])
    assert_array_equal(Below(pd.Timestamp("2020-03"), column="day")(table), [2, 1, 1])


def test_dates_with_a_time_zone():
    table = pd.DataFrame({"day": pd.date_range("2020", periods=3, tz="Asia/Tokyo")})
    assert_array_equal(Above(table["day"][1], column="day")(table), [1, 2, 2])


def test_a_threshold_with_a_time_zone_on_dates_held_in_utc():
    days = pd.date_range("2020", periods=3, freq="h", tz="Asia/Tokyo")
    table = pl.DataFrame({"day": days.tz_convert("UTC").tz_localize(None).to_numpy()})
    assert_array_equal(Above(days[1], column="day")(table), [1, 2, 2])


def test_sparse_column():
    assert_array_equal(Above(0.5, column=0)(sparse.csc_array(X)), [1, 2, 2])


@pytest.mark.parametrize(("threshold", "held"), [(0, "all"), (9, "none")])
def test_a_region_that_favours_nothing_warns(threshold, held):
    with pytest.warns(WeightRegionWarning, match=f"holds {held}"):
        bind_weight(Above(threshold) * Below(2), X, Y)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Above(1, factor=-1), "factor must be"),
        (lambda: Above(np.nan), "threshold must be"),
        (lambda: JointTail(level=1), "level must be"),
        (lambda: JointTail(tail="left"), "tail must be one of"),
        (lambda: ClassWeight([1, 4]), "takes a dict"),
        (lambda: ClassWeight({1: np.inf}), "class 1"),
        (lambda: Above(1)(X), "reads y"),
        (lambda: Above(1, column=2)(X), "no column 2"),
        (lambda: Above(1, column="age")(X), "no column names"),
        (lambda: Above(1, column="age")(pd.DataFrame({"a": Y})), "no column 'age'"),
    ],
)
def test_errors(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_date_as_text_is_read_in_the_columns_time_zone():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo")})
    assert_array_equal(Above("2020-01-02", column="day")(X), [1, 2, 2])
