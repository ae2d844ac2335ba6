import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)

from skwic import WeightedICSearchCV, WeightedLogistic, information_criterion
from skwic.exceptions import CriterionUnavailableError, CrossValidationFallbackWarning

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")

GRID = {"ridge__alpha": [0.1, 10.0]}


class Reader(TransformerMixin, BaseEstimator):
    """Calls `read` on y, if there is one."""

    def __init__(self, read):
        self.read = read

    def fit(self, X, y=None):
        self.seen_ = y is not None and self.read(y)
        return self

    def transform(self, X):
        return X


def read_quietly(y):
    try:
        return y.mean()
    except Exception:
        return 0


@pytest.mark.parametrize(
    "step",
    [
        SelectFromModel(Ridge()),
        make_union(PCA(1), make_pipeline(StandardScaler(), SelectKBest(k=1))),
        Reader(np.mean),
        Reader(lambda y: y > 1),
        Reader(lambda y: 2 * y),
        Reader(pd.Series),
        Reader(read_quietly),
    ],
)
def test_a_step_that_reads_y_is_found(regression, step):
    model = make_pipeline(StandardScaler(), make_pipeline(step, Ridge()))
    with pytest.raises(CriterionUnavailableError, match="learns from y"):
        WeightedICSearchCV(model, {}, criterion="ic").fit(*regression)


@pytest.mark.parametrize(
    "step", [Nystroem(n_components=5), SplineTransformer(), Reader(lambda y: None)]
)
def test_a_step_that_ignores_y_needs_no_folds(regression, step):
    search = WeightedICSearchCV(make_pipeline(step, Ridge()), GRID).fit(*regression)
    assert search.criterion_ == "ic_corrected"
    alone = information_criterion(search.best_estimator_, *regression)
    assert alone.value == pytest.approx(search.best_ic_)


def test_supervised_steps_show_no_skill_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2000)), np.arange(60) % 2
    encoder = make_column_transformer((TargetEncoder(), [0]))
    for step, data in [(SelectKBest(k=10), X), (encoder, np.arange(60)[:, None])]:
        search = WeightedICSearchCV(
            make_pipeline(step, WeightedLogistic(alpha=0.1)), {}
        )
        with pytest.warns(CrossValidationFallbackWarning, match="learns from y"):
            search.fit(data, y)
        assert search.best_score_ < 0.65


def test_each_distinct_prefix_is_fitted_once(regression):
    calls, tags = [], [{"tag": k} for k in range(3)]
    steps = [
        ("read", FunctionTransformer(lambda X, tag: calls.append(tag) or X[:, tag:])),
        ("model", Ridge()),
    ]
    grid = [
        {
            "read__kw_args": tags[:2],
            "model__alpha": [1, 2],
            "model__fit_intercept": [True, False],
        },
        {"read__kw_args": tags[1:], "model": [Lasso(), Ridge()]},
    ]
    WeightedICSearchCV(Pipeline(steps), grid).fit(*regression)
    assert calls == [0, 1, 2]


def test_nested_and_swapped_steps_score_as_they_do_alone(regression, tmp_path):
    inner = Pipeline([("reduce", PCA()), ("last", Ridge())])
    model = Pipeline(
        [("scale", StandardScaler()), ("rest", inner)], memory=str(tmp_path)
    )
    grid = [
        {"rest__reduce__n_components": [1, 3], "rest__last__alpha": [1, 30]},
        {"rest": [Ridge()], "rest__alpha": [5]},
        {"rest__last": [Lasso()], "rest__last__alpha": [0.1], "scale": [None]},
        {"steps": [[("only", Ridge())]], "only__alpha": [7]},
    ]
    results = WeightedICSearchCV(model, grid).fit(*regression).cv_results_
    for parameters, ic in zip(results["params"], results["ic"], strict=True):
        alone = (
            clone(model).set_params(**clone(parameters, safe=False)).fit(*regression)
        )
        assert information_criterion(alone, *regression).value == pytest.approx(ic)
    assert not hasattr(inner[0], "components_")
    assert grid[1]["rest"][0].alpha == 1


def test_a_step_that_works_in_place_harms_neither_input_nor_rivals(regression):
    X, y = regression
    original = X.copy()
    square = FunctionTransformer(lambda X: np.square(X, out=X))
    model = Pipeline([("first", square), ("ridge", Ridge())])
    search = WeightedICSearchCV(model, {"first": [square, "passthrough"]}).fit(X, y)
    np.testing.assert_array_equal(X, original)
    assert search.best_ic_ == pytest.approx(
        WeightedICSearchCV(Ridge(), {}).fit(X, y).best_ic_
    )


def test_a_failing_prefix_fails_only_its_candidates(regression):
    grid = GRID | {"pca__n_components": [99, 2]}
    with pytest.warns(FitFailedWarning, match="2 fits failed"):
        search = WeightedICSearchCV(make_pipeline(PCA(), Ridge()), grid).fit(
            *regression
        )
    assert np.isnan(search.cv_results_["ic"]).tolist() == [True, True, False, False]
