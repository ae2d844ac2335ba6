"""Series along any axis, with labels, and lazily."""

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from skwic import smooth_batch

DATES = pd.date_range("2020", periods=80, freq="5D")


@pytest.fixture
def cube(batch):
    coords = {"time": DATES, "row": list("abc"), "col": np.arange(6) * 10}
    values = batch[1].T.reshape(80, 3, 6)
    return xr.DataArray(
        values, coords, name="ndvi", attrs={"units": "1"}
    ).assign_coords(month=("time", DATES.month))


@pytest.mark.parametrize("axis", [0, 1, 2, -2])
def test_any_axis_gives_the_tables_results(batch, small_chunks, axis):
    x, Y = batch
    weight = np.random.default_rng(0).uniform(1, 2, Y.shape)
    table = smooth_batch(x, Y, sample_weight=weight)

    def fold(rows):
        return np.moveaxis(rows.reshape(3, 6, *rows.shape[1:]), 2, axis % 3)

    out = np.empty(fold(Y).shape)
    for given, target in (x, None), (fold(x + 0 * weight), out):
        result = smooth_batch(
            given, fold(Y), axis=axis, sample_weight=fold(weight), out=target
        )
        assert_allclose(result.fitted, fold(table.fitted))
        assert_allclose(result.filled, fold(table.filled))
        assert_allclose(result.edf, table.edf.reshape(3, 6))
        assert_allclose(
            result.predict_interval([1, 2, 3]), fold(table.predict_interval([1, 2, 3]))
        )
    assert result.fitted is out


def test_columns_of_a_frame_keep_their_labels(batch):
    frame = pd.DataFrame(batch[1].T, DATES).add_prefix("site ")
    result, rows = smooth_batch(DATES, frame, axis=0), smooth_batch(DATES, frame.T)
    pd.testing.assert_frame_equal(result.filled, rows.filled.T)
    pd.testing.assert_series_equal(result.status, rows.status)
    assert result.predict(DATES[:2]).shape == (2, 18)


def test_xarray_keeps_its_labels(batch, cube):
    weight = xr.DataArray(1 + np.arange(80) % 3, {"time": DATES})
    result = smooth_batch("time", cube, sample_weight=weight)
    plain = smooth_batch(DATES, cube.values, axis=0, sample_weight=weight.values)
    xr.testing.assert_allclose(result.fitted, cube.copy(data=plain.fitted))
    assert (result.filled.name, result.filled.attrs) == ("ndvi", {"units": "1"})
    assert result.edf.dims == ("row", "col")
    assert result.edf.sel(row="b", col=20) == pytest.approx(plain.edf[1, 2])
    limits = result.predict_interval(DATES[3:5].rename("date"))
    assert limits.dims == ("time", "row", "col", "limit")
    assert_array_equal(limits.time, DATES[3:5])
    plt.switch_backend("Agg")
    ax = result.plot({"row": "c", "col": 10})
    assert_allclose(ax.lines[-1].get_ydata(), plain.fitted[:, 2, 1], atol=1e-8)
    plt.close("all")


def test_a_dask_cube_stays_lazy_and_runs_on_a_cluster(cube):
    def refuse(block):
        raise AssertionError("computed too early")

    unreadable = cube.copy(
        data=da.asarray(cube.values).map_blocks(refuse, meta=cube.values[:0, :0, :0])
    )
    waiting = smooth_batch("time", unreadable)
    assert "not computed" in repr(waiting) and waiting.predict(DATES[:2]).shape == (
        2,
        3,
        6,
    )
    with pytest.raises(ValueError, match="duration"):
        smooth_batch("time", unreadable, season=12)

    def everything(result):
        new = DATES[:3]
        arrays = (
            result.fitted,
            result.filled,
            result.outliers,
            result.edf,
            result.status,
        )
        return *arrays, result.predict(new, 1), result.predict_interval(new)

    options = {"outliers": "low", "sample_weight": 1 + (cube > 0)}
    lazy = smooth_batch("time", cube.chunk(time=30, row=2, col=4), **options)
    settings = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        found = client.compute(everything(lazy), sync=True)
    for ours, expected in zip(
        found, everything(smooth_batch("time", cube, **options)), strict=True
    ):
        xr.testing.assert_allclose(ours, expected)
    plt.switch_backend("Agg")
    assert_allclose(
        lazy.plot((2, 3)).lines[-1].get_ydata(), found[0][:, 2, 3], atol=1e-8
    )
    plt.close("all")
