import os
import warnings

import pytest
from joblib import parallel_config
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skwic import Bootstrap, WeightedICSearchCV, WeightedLogistic
from skwic.exceptions import CrossValidationFallbackWarning
from skwic.search import workers
from skwic.weights import ClassWeight

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")

MODEL = make_pipeline(PCA(), WeightedLogistic())
PATHS = {
    "weightedlogistic__alpha": [0.001, 0.1],
    "weightedlogistic__fit_intercept": [True, False],
}
PROGRAMS = [
    (PATHS, {"score_weight": ClassWeight({1: 3})}),
    (PATHS | {"pca__n_components": [1, 2, 3, 4]}, {"model_averaging": True}),
    (PATHS | {"pca__n_components": [2, 4]}, {"scoring": "roc_auc"}),
    (PATHS, {"criterion": Bootstrap(4), "random_state": 0}),
]


def assert_same_as_serial(X, y):
    for grid, options in PROGRAMS:
        serial, parallel = (
            WeightedICSearchCV(MODEL, grid, n_jobs=n_jobs, **options).fit(X, y)
            for n_jobs in (1, 2)
        )
        for key in ("ic", "mean_test_score", "akaike_weight"):
            assert parallel.cv_results_[key] == pytest.approx(serial.cv_results_[key])
        assert parallel.predict_proba(X) == pytest.approx(serial.predict_proba(X))


def test_threads(classification):
    with parallel_config(backend="threading"):
        assert_same_as_serial(*classification)


def test_processes_take_over_a_long_search(classification, monkeypatch):
    monkeypatch.setattr(workers, "_START_SECONDS", 0)
    assert_same_as_serial(*classification)
    assert places() == [True, False, False]


def places(**options):
    pids = workers.Workers(2).map(lambda _: os.getpid(), range(3), 3, **options)
    return [pid == os.getpid() for pid in pids]


def test_small_work_stays_here_and_large_work_does_not():
    assert all(places())
    assert not any(places(is_large=True))


def test_a_late_fallback_warns_once(classification):
    grid = {"class_weight": [{1: k} for k in range(1, 9)]}
    search = WeightedICSearchCV(WeightedLogistic(), grid, n_jobs=2, cv=2)
    with (
        parallel_config(backend="threading"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        search.fit(*classification)
    assert [warning.category for warning in caught] == [CrossValidationFallbackWarning]


def test_dask(classification, tmp_path):
    distributed = pytest.importorskip("distributed")

    def note_worker(X, tag):
        (tmp_path / f"{tag} {os.getpid()}").touch()
        return X

    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    model = make_pipeline(FunctionTransformer(note_worker), WeightedLogistic())
    grid = {"functiontransformer__kw_args": [{"tag": k} for k in range(3)]}
    with cluster, distributed.Client(cluster), parallel_config(backend="dask"):
        assert_same_as_serial(*classification)
        WeightedICSearchCV(model, grid, n_jobs=2).fit(*classification)
    notes = [path.name.split() for path in tmp_path.iterdir()]
    assert {tag for tag, pid in notes if int(pid) != os.getpid()} == {"0", "1", "2"}
