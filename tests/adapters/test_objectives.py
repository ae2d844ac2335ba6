"""Each adapter minimizes what its scikit-learn class minimizes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.linear_model import (
    ElasticNet,
    GammaRegressor,
    HuberRegressor,
    Lasso,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
    TweedieRegressor,
)

from skwic.adapters import adapt

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

TIGHT = {"tol": 1e-10, "max_iter": 100_000}
HAS_ALPHA = "alpha" in LogisticRegression().get_params()
BY_C = [{"C": 0.03}, {"C": 0.3}, {"C": 3}]
WEAK = [{"alpha": 0.3}, {"alpha": 0.03}, {"alpha": 0.001}]
STRONG = [{"alpha": 100}, {"alpha": 3.0}, {"alpha": 0}]


def logistic(**parameters):
    return LogisticRegression(**TIGHT | {"random_state": 0} | parameters)


CASES = [
    (LinearRegression(tol=1e-12), "real", [{}, {"fit_intercept": False}]),
    (Ridge(tol=1e-12), "real", STRONG),
    (Ridge(tol=1e-12, fit_intercept=False), "real", STRONG),
    (Ridge(tol=1e-12, positive=True), "real", STRONG),
    (Lasso(**TIGHT), "real", WEAK),
    (Lasso(**TIGHT, positive=True, fit_intercept=False), "real", WEAK),
    (ElasticNet(**TIGHT), "real", [*WEAK, {"alpha": 0.1, "l1_ratio": 0.9}]),
    (logistic(), "binary", [*BY_C, {"C": np.inf}]),
    (logistic(class_weight="balanced"), "binary", BY_C),
    (logistic(class_weight={"b": 3}, fit_intercept=False), "labels", BY_C),
    (logistic(solver="liblinear", intercept_scaling=0.5), "binary", BY_C),
    (logistic(solver="liblinear", class_weight="balanced"), "binary", BY_C),
    (logistic(solver="liblinear", l1_ratio=1, tol=1e-8), "binary", BY_C),
    (logistic(solver="saga", l1_ratio=0.5, tol=1e-7), "binary", BY_C[1:]),
    (logistic(solver="saga", l1_ratio=1, tol=1e-7), "labels", BY_C[1:]),
    (PoissonRegressor(**TIGHT), "counts", WEAK),
    (GammaRegressor(**TIGHT), "positive", WEAK),
    (TweedieRegressor(**TIGHT, power=1.4), "counts", WEAK),
    (
        TweedieRegressor(**TIGHT, alpha=0.1),
        "positive",
        [{"power": p} for p in range(4)],
    ),
    (TweedieRegressor(**TIGHT, link="log"), "counts", WEAK),
    (HuberRegressor(**TIGHT), "real", [*STRONG, {"epsilon": 2.0}]),
    (QuantileRegressor(quantile=0.77), "real", WEAK[1:]),
]
if HAS_ALPHA:
    CASES += [
        (logistic(), "labels", STRONG),
        (logistic(l1_ratio=1), "labels", STRONG[1:]),
        (PoissonRegressor(**TIGHT, l1_ratio=0.5), "counts", WEAK),
        (TweedieRegressor(**TIGHT, power=1.5, l1_ratio=1), "counts", WEAK),
    ]
else:
    CASES += [
        (logistic(penalty=None), "binary", [{}]),
        (
            logistic(penalty="l1", l1_ratio=1, solver="liblinear", tol=1e-8),
            "binary",
            BY_C,
        ),
    ]


def fitted_values(fit, method):
    part = fit
    return fit.respond(method, part.predictor)


def check_path(estimator, candidates, X, y, weight):
    method = "predict_proba" if is_classifier(estimator) else "predict"
    fits = adapt(estimator).fit_path(X, y, candidates, weight)
    for candidate, fit in zip(candidates, fits, strict=True):
        if isinstance(fit, Exception):
            raise fit
        model = clone(estimator).set_params(**candidate).fit(X, y, sample_weight=weight)
        assert fit.failure is None
        assert np.isfinite(fit.loss).all()
        assert_allclose(
            fitted_values(fit, method), getattr(model, method)(X), rtol=2e-4, atol=1e-3
        )


@pytest.mark.parametrize(("estimator", "target", "candidates"), CASES, ids=str)
@pytest.mark.parametrize("form", ["dense", "sparse and weighted"])
def test_fit_is_that_of_scikit_learn(make_data, estimator, target, candidates, form):
    X, y, weight = make_data(target)
    if form == "dense":
        check_path(estimator, candidates, X, y, None)
    else:
        check_path(estimator, candidates, sparse.csr_array(X * (X > -0.3)), y, weight)


@pytest.mark.parametrize(
    ("estimator", "target", "candidates"),
    [
        (LinearRegression(), "real", [{}]),
        (Ridge(), "real", STRONG[:2]),
        (Ridge(fit_intercept=False), "real", STRONG[:2]),
        (logistic(), "labels", BY_C),
        (PoissonRegressor(**TIGHT), "counts", WEAK[:2]),
    ],
    ids=str,
)
def test_wide_fit_is_that_of_scikit_learn(make_data, estimator, target, candidates):
    check_path(estimator, candidates, *make_data(target, 30, 70))


@pytest.mark.parametrize("estimator", [Lasso(**TIGHT), ElasticNet(**TIGHT), Ridge()])
def test_redundant_columns(make_data, estimator):
    X, y, weight = make_data("real")
    one_hot = np.eye(3)[np.digitize(X[:, 0], [-0.5, 0.5])]
    X = np.column_stack([one_hot, X[:, 1:], X[:, 1], np.full(len(y), 7.0)])
    check_path(estimator, WEAK, X, y, weight)


@pytest.mark.parametrize("shape", [(60, 6), (8, 10)])
@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_discards_small_singular_values(make_data, shape, intercept):
    X, y, weight = make_data("real", *shape)
    X[:, 3:5] *= 1e8
    check_path(LinearRegression(fit_intercept=intercept), [{}], X, y, weight)
