"""The harnesses measure what they say."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import table_selection
from benchmarks.audit import Verdict, judge
from benchmarks.report import update_records
from benchmarks.selection import Problem, cv_losses, squared_error
from benchmarks.selection._summary import summarize
from benchmarks.speed import Case, Peer
from benchmarks.speed._summary import is_equally_good, rivals


def test_folds_along_paths_equal_grid_search():
    X, y = make_regression(50, 5, noise=30, random_state=0)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", Ridge())])
    grid = [
        {"scale__with_std": [True, False], "model__alpha": [10, 0.1, 1]},
        {"model": [KNeighborsRegressor()], "model__n_neighbors": [1, 3]},
    ]

    def weight(X, y):
        return 1 + 4 * (y > 0)

    def score(model, X, y):
        return np.average(squared_error(model, X, y), weights=weight(X, y))

    folds = KFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, grid, scoring=score, cv=folds).fit(X, y)
    problem = Problem(pipeline, grid, X, y, loss=squared_error, weight=weight)
    assert_allclose(cv_losses(problem), search.cv_results_["mean_test_score"])


def test_the_error_of_a_ratio_is_paired():
    summary = summarize([{"default": cv / 2, "cv": cv} for cv in (0.1, 0.2, 0.6)])
    assert summary["default"]["ratio"] == pytest.approx(0.5)
    assert summary["default"]["ratio_error"] == pytest.approx(0)
    assert summary["default"]["worst"] == 0.3


@pytest.mark.parametrize(("loss", "is_good"), [(1.01, True), (1.1, False)])
def test_only_peers_that_count_judge_the_answer(loss, is_good):
    peers = [
        Peer("rival", lambda data: 1.0),
        Peer("reference", lambda data: 0.5, report_only=True),
        Peer("absent", lambda data: 0.1, requires="no_such_module"),
    ]
    case = Case("", dict, lambda data: loss, peers=peers, quality=lambda loss, _: loss)
    record = case.run(budget=0, threads=1)
    assert [peer["name"] for peer in rivals(record)] == ["rival"]
    assert is_equally_good(record) == is_good


def test_records_replace_only_what_was_run(tmp_path):
    path = tmp_path / "results.json"
    update_records(path, {"a": {"x": 1, "y": 1}, "b": {"x": 1, "y": 1}}, whole=True)
    update_records(path, {"a": {"x": 2}}, whole=False)
    records = update_records(path, {"b": {"x": 3}}, whole=True)
    assert records == {"a": {"x": 2, "y": 1}, "b": {"x": 3}}


@pytest.mark.parametrize("name", table_selection.MODELS)
def test_the_plain_solvers_of_real_tables_equal_scikit_learns(name):
    X, y = make_regression(60, 4, noise=60, random_state=0)
    y = y > 20 if name == "Logistic" else y / y.std()
    model, grid, predict = table_selection.MODELS[name]
    ((parameter, values),) = grid.items()
    for value, found in zip(values, predict(X, y, X, values).T, strict=True):
        fitted = clone(model).set_params(**{parameter: value}).fit(X, y)
        respond = getattr(fitted, "decision_function", fitted.predict)
        assert_allclose(found, respond(X), atol=1e-3)


def test_the_audit_blames_only_the_optimist():
    def verdict(*optimisms):
        return Verdict(0, "", "", "", *optimisms)

    assert verdict(9, 0).is_optimistic
    assert not verdict(9, 8).is_optimistic
    assert verdict(0, 9).is_peer_optimistic


@pytest.mark.parametrize("seed", [*range(40), 462, 602])
def test_a_slice_of_the_audit(seed):
    verdict = judge(seed)
    assert verdict.route in ("ic_corrected", "cv"), verdict
    assert not verdict.is_optimistic, verdict
    assert verdict.gain > -4, verdict
