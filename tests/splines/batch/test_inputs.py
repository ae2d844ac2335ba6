import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skwic import smooth_batch
from skwic.exceptions import WeightRegionWarning
from skwic.weights import Above


def test_a_bad_series_costs_only_itself(batch):
    x, Y = batch
    expected, bad = smooth_batch(x, Y), np.full((5, 80), np.nan)
    bad[1, :2], bad[2, 5:], bad[3], bad[4] = [1, 2], 7.0, Y[0], Y[0]
    bad[3, 4], bad[4, 4] = -np.inf, 1e300
    result = smooth_batch(x, np.vstack([bad, Y]))
    assert result.status[:5].tolist() == [
        "empty",
        "too_short",
        "constant",
        *["infinite"] * 2,
    ]
    assert_allclose(result.fitted[5:], expected.fitted, atol=1e-10)
    for curves in result.fitted, result.predict(x):
        assert_array_equal(curves[:5].T, [[np.nan, np.nan, 7, np.nan, np.nan]] * 80)


@pytest.mark.parametrize(
    ("family", "value"), [("poisson", -1), ("gamma", 0), ("binomial", 2)]
)
def test_values_outside_the_support(family, value):
    Y = np.tile([1.0, 1, 0.5 if family == "gamma" else 0], (3, 5))
    Y[1:, 3], weight = value, np.ones((3, 15))
    weight[2, 3] = 0
    result = smooth_batch(range(15), Y, family=family, sample_weight=weight, alpha=1)
    assert result.status.tolist() == ["ok", "outside_support", "ok"]


@pytest.mark.parametrize("shape", [(0, 5), (2, 0), (2, 1)])
def test_nothing_to_smooth(shape):
    result = smooth_batch(np.arange(shape[1]), np.ones(shape), max_gap=1)
    assert result.fitted.shape == shape
    assert np.isnan(result.predict([0, 1])).sum() == 2 * shape[0]


def test_order_and_units_change_nothing(batch):
    x, Y = batch
    expected, order = smooth_batch(x, Y), np.random.default_rng(0).permutation(80)
    stamps = 1_700_000_000_000_000_000 + 1000 * order
    for points, scale in (stamps, 1e-60), (stamps.astype("M8[ns]"), 1e60):
        result = smooth_batch(points, scale * (Y[:, order] + 1e4))
        assert_allclose(
            result.fitted / scale - 1e4, expected.fitted[:, order], atol=1e-7
        )
        assert_allclose(result.predict(points), result.fitted)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda Y: Y.astype(np.float32),
        lambda Y: np.ma.array(np.nan_to_num(Y), mask=np.isnan(Y)),
        lambda Y: pd.DataFrame(Y).astype("Float64"),
        lambda Y: pl.DataFrame(Y, orient="row", nan_to_null=True),
    ],
)
def test_other_containers(batch, small_chunks, convert):
    x, Y = batch
    Y.flags.writeable = False
    fitted = smooth_batch(list(x), convert(Y)).fitted
    assert_allclose(np.asarray(fitted), smooth_batch(x, Y).fitted, atol=1e-5)


def test_a_frame_keeps_its_labels(batch):
    days = pd.date_range("2020", periods=80, tz="UTC")
    frame = pd.DataFrame(batch[1], index=list("rqponmlkjihgfedcba"), columns=days)
    result = smooth_batch(frame.columns, frame, max_gap=timedelta(days=10))
    assert result.fitted.columns.equals(days)
    for labelled in result.fitted, result.alpha, result.status:
        assert labelled.index.equals(frame.index)
    pd.testing.assert_frame_equal(result.predict(days), result.fitted)


def test_lists_of_any_lengths(batch):
    x, Y = batch
    lengths, weight = [80, 0, 30, 75, 2, 33], 1.0 + np.arange(80) % 2
    xs, ys = (
        [x[:n] + n for n in lengths],
        [y[:n] for y, n in zip(Y[10:], lengths, strict=False)],
    )
    result = smooth_batch(xs, ys, sample_weight=[weight[:n] for n in lengths])
    assert result.status.tolist() == ["ok", "empty", "ok", "ok", "too_short", "ok"]
    for s, predicted in enumerate(result.predict(xs)):
        alone = smooth_batch(
            xs[s], ys[s][None], sample_weight=weight[None, : lengths[s]]
        )
        assert_allclose(result.fitted[s], alone.fitted[0], atol=1e-9)
        assert_allclose(predicted, alone.fitted[0], atol=1e-9)


def test_a_table_of_x_may_have_gaps_of_its_own(batch):
    x, Y = batch
    fitted = smooth_batch(np.where(np.isnan(Y), np.nan, x), np.nan_to_num(Y)).fitted
    assert_allclose(
        fitted, np.where(np.isnan(Y), np.nan, smooth_batch(x, Y).fitted), atol=1e-9
    )


def test_long_gaps_stay_empty():
    x, Y = 0.1 * np.arange(30), np.tile(np.sin(np.arange(30) / 3), (3, 1))
    Y[1], Y[2, 28:] = 5.0, np.nan
    Y[:2, [0, 1, 2, 3, 10, 11, 20, 21, 22]] = np.nan
    result = smooth_batch(x[::-1], Y[:, ::-1], max_gap=0.3)
    expected = np.isin(np.arange(30), [0, 1, 2, 3, 20, 21, 22]) & [
        [True],
        [True],
        [False],
    ]
    assert_array_equal(np.isnan(result.fitted[:, ::-1]), expected)
    assert_array_equal(np.isnan(result.predict(x)), expected)
    assert np.isnan(result.predict([1.05, 1.95])[0]).tolist() == [False, True]


def test_from_one_memory_map_to_another(batch, small_chunks, tmp_path):
    x, Y = batch
    np.save(tmp_path / "Y.npy", Y)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, Y.shape)
    result = smooth_batch(x, np.load(tmp_path / "Y.npy", mmap_mode="r"), out=out)
    assert result.fitted is out
    assert_allclose(np.load(tmp_path / "out.npy"), smooth_batch(x, Y).fitted, atol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(result)).predict(x), out, atol=1e-6)


def test_an_empty_region_warns_once(batch, small_chunks):
    with pytest.warns(WeightRegionWarning) as record:
        smooth_batch(*batch, sample_weight=Above(99, column=0))
    assert len(record) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"axis": 2}, "no axis 2"),
        ({"x": "time"}, "names no dimension"),
        ({"season": 2, "period": 2}, "not both"),
        ({"outliers": "up"}, "outliers must be"),
        ({"outliers": "low", "family": "binomial"}, "has no outliers"),
        ({"autocorrelation": 1}, "autocorrelation"),
        ({"Y": np.ones((80, 3))}, "pass axis=0"),
        ({"Y": [[1, 2], [3]]}, "give x as a list too"),
        ({"Y": np.ones((2, 80), complex)}, "real numbers"),
        ({"x": np.full(80, np.nan)}, "x holds NaN"),
        ({"x": [[1, 2]], "Y": [[1, 2, 3]]}, "Series 0 has shape"),
        ({"x": [[1, 2]]}, "must list as many"),
        ({"sample_weight": np.ones(18)}, "sample_weight has shape"),
        ({"sample_weight": -np.ones(80)}, "negative"),
        ({"sample_weight": np.full(80, np.nan)}, "NaN weight"),
        ({"sample_weight": np.zeros(80)}, "zero for every"),
        ({"weight_function": lambda X, y: 1 / 0}, "ZeroDivisionError"),
        ({"weight_function": np.ones(80)}, "as sample_weight"),
        ({"n_basis": [20, 10**6]}, "limit of 2000"),
        ({"n_basis": []}, "n_basis must be"),
        ({"alpha": "best"}, "alpha must be"),
        ({"alpha": [1, -1]}, "alpha must be"),
        ({"family": "normal"}, "family must be"),
        ({"criterion": "cv"}, "criterion must be"),
        ({"period": 0}, "period must be"),
        ({"max_gap": -1}, "max_gap must be"),
        ({"out": np.ones((18, 80), int)}, "out must be"),
        ({"out": np.broadcast_to(1.0, (18, 80))}, "read-only"),
    ],
)
def test_bad_arguments(batch, change, message):
    with pytest.raises(ValueError, match=message):
        smooth_batch(**{"x": batch[0], "Y": batch[1]} | change)


def test_a_curve_that_heads_for_infinity_is_marked():
    counts = np.array([[0] * 20 + [3] * 20, [2, 3] * 20])
    result = smooth_batch(range(40), counts, family="poisson", alpha=0, n_basis=8)
    assert result.status.tolist() == ["not_converged", "ok"]


@pytest.mark.parametrize("name", ["weight_function", "sample_weight"])
def test_a_faulty_weight_function_is_named(name):
    with pytest.raises(ValueError, match=f"result of {name} has shape"):
        smooth_batch(range(9), np.eye(9), **{name: lambda X, y: np.ones(3)})
