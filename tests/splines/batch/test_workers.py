import sys
import tracemalloc

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal

from skwic import smooth_batch


def assert_same(result, expected):
    for name in ("fitted", "alpha", "n_basis", "edf", "ic", "status"):
        assert_array_equal(getattr(result, name), getattr(expected, name))


def test_threads_give_the_serial_result(batch, small_chunks):
    assert_same(smooth_batch(*batch, n_jobs=2), smooth_batch(*batch))


def test_dask_workers_each_get_a_chunk_and_give_the_serial_result(batch, small_chunks):
    distributed = pytest.importorskip("distributed")

    def weight(X, y):
        if len(y) > 4 * 80:
            raise AssertionError("more than one chunk")
        for worker in workers():
            worker.saw_chunk = True
        return 1 + np.abs(y)

    def workers():
        return distributed.Worker._instances

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        with parallel_config(backend="dask"):
            result = smooth_batch(*batch, weight_function=weight, n_jobs=-1)
        used = client.run(lambda dask_worker: hasattr(dask_worker, "saw_chunk"))
    assert any(used.values())
    assert_same(result, smooth_batch(*batch, weight_function=weight))


def test_memory_does_not_grow_with_the_points_of_a_batch(monkeypatch):
    monkeypatch.setattr("skwic.splines.batch.smooth._SPECTRAL_CHUNK", 2**15)
    Y = np.random.default_rng(0).normal(size=(4000, 365))
    out = np.empty_like(Y)
    tracemalloc.start()
    smooth_batch(np.arange(365), Y, n_basis=20, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < Y.nbytes / 3


def test_progress(batch, small_chunks, capsys, monkeypatch):
    assert_same(smooth_batch(*batch, progress=True), smooth_batch(*batch))
    assert "100%" in capsys.readouterr().out
    monkeypatch.setitem(sys.modules, "rich.progress", None)
    with pytest.raises(ImportError, match=r"skwic\[progress\]"):
        smooth_batch(*batch, progress=True)
