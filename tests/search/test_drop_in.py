"""Ordinary GridSearchCV programs, run through both searches."""

import pickle
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model as lm
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import get_tags

from skwic import WeightedICSearchCV, WeightedLogistic
from skwic.exceptions import CrossValidationFallbackWarning

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
Y = X @ [1.0, -1.0, 0.0] + rng.normal(size=60)
LABELS = np.where(Y > 0, "yes", "no")
THREE = np.digitize(Y, [-0.7, 0.7])
COUNTS = rng.poisson(np.exp(X[:, 0] / 2))
WEIGHT = rng.uniform(0.5, 2, size=60)
GROUPS = np.arange(60) // 5
FRAME = pd.DataFrame(X, columns=list("abc")).assign(kind=rng.choice(list("uvw"), 60))
GAPS = np.where(rng.random(X.shape) < 0.1, np.nan, X)
TEXTS = [f"{'good' if y > 0.4 else 'bad'} word{k % 4}" for k, y in enumerate(Y)]

ALPHAS = {"alpha": [0.01, 1.0]}
STRENGTH = "alpha" if "alpha" in lm.LogisticRegression().get_params() else "C"
STRENGTHS = {STRENGTH: [0.1, 1.0]}
ADDED = {"ic", "ic_fit", "ic_penalty", "edf", "delta_ic", "akaike_weight"}
METHODS = [
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score_samples",
    "transform",
    "inverse_transform",
]
ATTRIBUTES = [
    *METHODS,
    *["best_estimator_", "best_index_", "best_params_", "best_score_", "classes_"],
    *["cv_results_", "feature_names_in_", "multimetric_", "n_features_in_"],
    *["n_splits_", "refit_time_", "score", "scorer_", "fit_transform"],
]


@dataclass
class Program:
    estimator: Any
    grid: Any
    X: Any = field(default_factory=lambda: X)
    y: Any = field(default_factory=lambda: Y)
    options: dict = field(default_factory=dict)
    fit: dict = field(default_factory=dict)

    def build(self, kind):
        return kind(self.estimator, self.grid, **{"cv": 2, **self.options})

    def run(self, kind):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            search = self.build(kind).fit(self.X, self.y, **self.fit)
        return search, [warning.category for warning in caught]


def ridge(grid=ALPHAS, fit=None, **options):
    return Program(lm.Ridge(), grid, options=options, fit=fit or {})


def logistic(y=LABELS, **options):
    return Program(lm.LogisticRegression(), STRENGTHS, y=y, options=options)


def piped(*steps, grid=None, **data):
    grid = {"ridge__alpha": [0.1, 10], **(grid or {})}
    return Program(make_pipeline(*steps, lm.Ridge()), grid, **data)


def two_metrics(estimator, X, y):
    error = estimator.predict(X) - y
    return {"squared": -np.mean(error**2), "absolute": -np.mean(np.abs(error))}


SWAPS = [
    {"scale": [MinMaxScaler(), StandardScaler()], "model__alpha": [0.1, 1]},
    {"model": [lm.LinearRegression(), lm.Lasso(alpha=0.05)]},
]
COLUMNS = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")

ONE_FIT = {
    "ridge": ridge(),
    "empty grid": ridge({}),
    "mixed values": ridge({"alpha": [1, 2], "solver": ["svd"], "copy_X": [True]}),
    "list of grids": ridge([ALPHAS, {"fit_intercept": [False]}]),
    "no refit": ridge(refit=False),
    "train scores": ridge(return_train_score=True),
    "named metric": ridge(scoring="neg_mean_absolute_error", refit="anything"),
    "metric list": ridge(scoring=["r2", "explained_variance"], refit="r2"),
    "metrics, no refit": ridge(scoring=("r2", "neg_max_error"), refit=False),
    "callable metrics": ridge(
        scoring=two_metrics, refit="absolute", return_train_score=True
    ),
    "callable refit": ridge(refit=lambda results: 1),
    "weights": ridge(fit={"sample_weight": WEIGHT}),
    "shuffled folds": ridge(cv=ms.KFold(2, shuffle=True, random_state=0)),
    "group folds": ridge(cv=ms.GroupKFold(2), fit={"groups": GROUPS}),
    "a failing candidate": ridge({"alpha": [-1.0, 1.0]}, error_score=-9),
    "sparse": Program(lm.Ridge(), ALPHAS, sparse.csr_array(X)),
    "lists": Program(lm.Ridge(), ALPHAS, X.tolist(), Y.tolist()),
    "lasso": Program(lm.Lasso(), ALPHAS),
    "elastic net": Program(lm.ElasticNet(), ALPHAS | {"l1_ratio": [0.2, 0.8]}),
    "poisson": Program(lm.PoissonRegressor(), ALPHAS, y=COUNTS),
    "huber": Program(lm.HuberRegressor(), ALPHAS),
    "logistic": logistic(),
    "three classes": logistic(THREE, scoring="f1_macro"),
    "metric dict": logistic(
        scoring={
            "auc": "roc_auc",
            "f2": make_scorer(fbeta_score, beta=2, pos_label="no"),
        },
        refit="auc",
    ),
    "polynomial": piped(
        PolynomialFeatures(), grid={"polynomialfeatures__degree": [1, 2]}
    ),
    "data frame": piped(COLUMNS, X=FRAME, y=pd.Series(Y)),
    "imputer": piped(SimpleImputer(), X=GAPS),
    "text": piped(TfidfVectorizer(), X=TEXTS),
    "swapped steps": Program(
        Pipeline([("scale", StandardScaler()), ("model", lm.Ridge())]), SWAPS
    ),
}
CROSS_VALIDATED = {
    "forest": Program(
        RandomForestRegressor(2, random_state=0), {"max_depth": [1, None]}
    ),
    "weighted tree": Program(
        DecisionTreeRegressor(random_state=0),
        {"max_depth": [1, 2]},
        options={"return_train_score": True},
        fit={"sample_weight": WEIGHT},
    ),
    "weighted metrics": Program(
        DecisionTreeRegressor(random_state=0),
        {"max_depth": [1, 2]},
        options={"scoring": ["r2", "neg_max_error"], "refit": "r2"},
        fit={"sample_weight": WEIGHT},
    ),
    "svc": Program(SVC(), [{"kernel": ["linear"]}, {"gamma": [0.1, 1]}], y=LABELS),
    "weighted kernel": Program(
        SVC(kernel="precomputed"),
        {"C": [0.1, 1]},
        X @ X.T,
        LABELS,
        fit={"sample_weight": WEIGHT},
    ),
    "neighbours": Program(KNeighborsClassifier(), {"n_neighbors": [0, 5]}, y=THREE),
    "clusters": Program(KMeans(random_state=0), {"n_clusters": [2, 3]}, y=None),
    "density": Program(KernelDensity(), {"bandwidth": [0.5, 1.0]}, y=None),
    "transformer": Program(PCA(), {"n_components": [1, 2]}, y=None),
    "selection": piped(SelectKBest(lambda X, y: np.abs(y @ X), k=2)),
    "log target": Program(
        TransformedTargetRegressor(lm.Ridge(), transformer=StandardScaler()),
        {"regressor__alpha": [0.1, 10]},
    ),
    "two targets": Program(lm.Ridge(), ALPHAS, y=np.column_stack([Y, COUNTS])),
    "time series": ridge(cv=ms.TimeSeriesSplit(3)),
    "listed splits": ridge(cv=list(ms.GroupKFold(3).split(X, Y, GROUPS))),
    "predefined splits": ridge(cv=ms.PredefinedSplit(GROUPS % 2)),
    "scorer of coefficients": ridge(scoring=lambda model, X, y: -model.coef_[0]),
    "separated classes": Program(
        lm.LogisticRegression(),
        {STRENGTH: [np.inf if STRENGTH == "C" else 0]},
        y=X[:, 0] > 0,
    ),
    "class weights": Program(
        lm.LogisticRegression(), {"class_weight": [None, {"no": 3}]}, y=LABELS
    ),
}
FAULTY = {
    "unknown name": (ridge({"alfa": [1]}), ValueError),
    "unknown step": (piped(StandardScaler(), grid={"pca__whiten": [1]}), ValueError),
    "unknown name in step": (piped(grid={"ridge__alfa": [1]}), ValueError),
    "scalar value": (ridge({"alpha": 1.0}), TypeError),
    "no values": (ridge({"alpha": []}), ValueError),
    "no grids": (ridge([]), ValueError),
    "all fail": (ridge({"alpha": [-1, -2]}), ValueError),
    "raise": (ridge({"alpha": [-1, 1]}, error_score="raise"), ValueError),
    "unknown metric": (ridge(scoring="best"), ValueError),
    "which metric": (ridge(scoring=["r2", "neg_max_error"]), ValueError),
    "which callable metric": (ridge(scoring=two_metrics), ValueError),
    "refit gives no index": (ridge(refit=lambda results: 0.5), TypeError),
    "refit out of range": (ridge(refit=lambda results: 2), IndexError),
    "one fold": (ridge(cv=1), ValueError),
    "groups missing": (ridge(cv=ms.GroupKFold(2)), ValueError),
    "bad error_score": (ridge(error_score="ignore"), ValueError),
    "bad verbose": (ridge(verbose=-1), ValueError),
    "bad n_jobs": (ridge(n_jobs="all"), ValueError),
    "unknown argument": (ridge(fit={"weights": WEIGHT}), ValueError),
    "short y": (Program(lm.Ridge(), ALPHAS, y=Y[1:]), ValueError),
    "gaps": (Program(lm.Ridge(), ALPHAS, GAPS), ValueError),
    "no estimator": (Program("ridge", ALPHAS), ValueError),
}


def assert_same_interface(search, reference, program):
    for name in ATTRIBUTES:
        assert hasattr(search, name) == hasattr(reference, name), name
        if name.endswith("_") and hasattr(search, name):
            assert type(getattr(search, name)) is type(getattr(reference, name)), name
    ours, theirs = search.cv_results_, reference.cv_results_
    surplus = () if search.criterion_ == "cv" else ("split1_",)
    expected = [key for key in theirs if not key.startswith(surplus)]
    assert [key for key in ours if key not in ADDED and "delta" not in key] == expected
    assert ours["params"] == theirs["params"]
    for key in set(expected) - {"params"}:
        assert type(ours[key]) is type(theirs[key]), key
        assert ours[key].dtype == theirs[key].dtype, key
        assert ours[key].shape == theirs[key].shape, key
        if key.startswith("param_"):
            assert ours[key].tolist() == theirs[key].tolist()
    if search.refit:
        assert_winner_is_a_plain_fit(search, program)


@np.errstate(divide="ignore")
def assert_winner_is_a_plain_fit(search, program):
    plain = clone(program.estimator)
    plain.set_params(**clone(search.best_params_, safe=False))
    params = {k: v for k, v in program.fit.items() if k != "groups"}
    plain.fit(program.X, program.y, **params)
    assert repr(search.best_estimator_) == repr(plain)
    for name in METHODS[:-1]:
        if hasattr(search, name):
            found, expected = (getattr(m, name)(program.X) for m in (search, plain))
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(found, expected, atol=1e-3)
            else:
                np.testing.assert_array_equal(found, expected)
    assert np.isfinite(search.score(program.X, program.y))


@pytest.mark.parametrize("program", ONE_FIT.values(), ids=ONE_FIT)
def test_one_fit_has_the_interface_of_grid_search(program):
    search, caught = program.run(WeightedICSearchCV)
    assert CrossValidationFallbackWarning not in caught
    assert (search.criterion_, search.n_splits_) == ("ic_corrected", 1)
    assert search.cv_results_.keys() >= ADDED
    assert_same_interface(search, program.run(ms.GridSearchCV)[0], program)


@pytest.mark.parametrize("program", CROSS_VALIDATED.values(), ids=CROSS_VALIDATED)
def test_fallback_equals_grid_search(program):
    search, caught = program.run(WeightedICSearchCV)
    reference, expected = program.run(ms.GridSearchCV)
    assert caught.count(CrossValidationFallbackWarning) == 1
    assert set(caught) == {*expected, CrossValidationFallbackWarning}
    assert_same_interface(search, reference, program)
    assert (search.criterion_, search.n_splits_) == ("cv", reference.n_splits_)
    assert search.best_index_ == reference.best_index_
    for key, column in reference.cv_results_.items():
        if "_test_" in key or "_train_" in key:
            np.testing.assert_array_equal(search.cv_results_[key], column)


@pytest.mark.parametrize(("program", "error"), FAULTY.values(), ids=FAULTY)
@pytest.mark.parametrize("kind", [WeightedICSearchCV, ms.GridSearchCV])
def test_same_errors(program, error, kind):
    with pytest.raises(error):
        program.run(kind)


@pytest.mark.parametrize("name", ["ridge", "no refit", "logistic", "text"])
def test_before_fit(name):
    kinds = WeightedICSearchCV, ms.GridSearchCV
    search, reference = map(ONE_FIT[name].build, kinds)
    for attribute in ATTRIBUTES:
        assert hasattr(search, attribute) == hasattr(reference, attribute), attribute
    assert get_tags(search).estimator_type == get_tags(reference).estimator_type
    assert search.get_params().keys() >= reference.get_params().keys()
    with pytest.raises(NotFittedError if search.refit else AttributeError):
        search.predict(X)


def test_nests_in_other_meta_estimators():
    search = WeightedICSearchCV(WeightedLogistic(), {"alpha": [1e-3, 1e-1]})
    assert ms.cross_val_score(search, X, LABELS, cv=2, scoring="roc_auc").min() > 0.7
    for outer in (
        CalibratedClassifierCV(search, cv=2),
        ms.TunedThresholdClassifierCV(search, cv=2, thresholds=20),
        make_pipeline(StandardScaler(), search),
        ms.GridSearchCV(search, {"estimator__fit_intercept": [True, False]}, cv=2),
    ):
        assert outer.fit(X, LABELS).score(X, LABELS) > 0.7


def test_pickles_clones_and_draws():
    search = ONE_FIT["data frame"].run(WeightedICSearchCV)[0]
    restored = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(restored.predict(FRAME), search.predict(FRAME))
    assert not hasattr(clone(search), "cv_results_")
    for drawn in (search, clone(search)):
        assert "OneHotEncoder" in drawn._repr_html_()
