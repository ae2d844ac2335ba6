"""The adapters as users meet them, inside the search."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import (
    ElasticNet,
    GammaRegressor,
    HuberRegressor,
    Lasso,
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
    TweedieRegressor,
)
from sklearn.metrics import log_loss, mean_absolute_error, mean_squared_error
from sklearn.model_selection import LeaveOneGroupOut, ParameterGrid, cross_val_predict

from skwic import WeightedICSearchCV
from skwic.adapters import adapt
from skwic.criteria import Focus, ic_corrected
from skwic.exceptions import CriterionUnavailableError, CrossValidationFallbackWarning
from skwic.weights import Above

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::skwic.exceptions.GridEdgeWarning"
)

ALPHAS = {"alpha": [0.003, 0.1]}
STRENGTHS = {"C": [0.3, 3.0]}
L1 = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
MODELS = [
    (LinearRegression(), "real", {"fit_intercept": [True, False]}),
    (Ridge(), "real", {"alpha": [0.1, 30]}),
    (Lasso(), "real", ALPHAS),
    (ElasticNet(), "real", ALPHAS),
    (LogisticRegression(class_weight="balanced"), "labels", STRENGTHS),
    (L1, "binary", STRENGTHS),
    (PoissonRegressor(), "counts", ALPHAS),
    (GammaRegressor(), "positive", ALPHAS),
    (TweedieRegressor(power=1.5), "counts", ALPHAS),
    (HuberRegressor(), "real", {"alpha": [0.1, 10]}),
    (QuantileRegressor(quantile=0.62), "real", ALPHAS),
]
each_model = pytest.mark.parametrize(("estimator", "target", "grid"), MODELS, ids=str)


def scores(estimator, grid, X, y, weight=None, groups=None, **options):
    options = {"criterion": "ic_corrected", "refit": False} | options
    search = WeightedICSearchCV(estimator, grid, **options)
    search.fit(X, y, sample_weight=weight, groups=groups)
    return search.cv_results_["mean_test_score"]


def path_scores(estimator, grid, X, y, weight=None):
    """Score the minima, which the estimator's own solver may not reach."""
    fits = adapt(estimator).fit_path(X, y, list(ParameterGrid(grid)), weight)
    return [ic_corrected(fit, Focus.of(fit)).score for fit in fits]


def refits(estimator, X, y, weight, groups, method="predict"):
    return cross_val_predict(
        estimator,
        X,
        y,
        groups=groups,
        cv=LeaveOneGroupOut(),
        method=method,
        params={"sample_weight": weight},
    )


def test_only_exact_types_are_adapted():
    assert adapt(LogisticRegressionCV()) is None
    assert adapt(type("Mine", (Ridge,), {})()) is None


def check_winner(estimator, grid, X, y, weight):
    search = WeightedICSearchCV(estimator, grid).fit(X, y, sample_weight=weight)
    expected = clone(estimator).set_params(**search.best_params_)
    expected.fit(X, y, sample_weight=weight)
    winner = pickle.loads(pickle.dumps(search.best_estimator_))
    assert search.criterion_ == "ic_corrected"
    assert type(winner) is type(estimator)
    assert winner.get_params() == expected.get_params()
    assert vars(winner).keys() == vars(expected).keys()
    for name in ("coef_", "intercept_"):
        ours, theirs = getattr(winner, name), getattr(expected, name)
        is_double = np.asarray(theirs).dtype == float
        assert_allclose(ours, theirs, rtol=1e-8 if is_double else 1e-3, strict=True)


@each_model
def test_winner_is_the_class_fitted_with_the_best_parameters(
    make_data, estimator, target, grid
):
    X, y, weight = make_data(target)
    check_winner(estimator, grid, pd.DataFrame(X).add_prefix("x"), y, weight)


@pytest.mark.parametrize("shape", [(60, 6), (20, 50)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X * np.logspace(-2, 2, X.shape[1]) + 10, y + 1e4),
        lambda X, y: (X.astype(np.float32), y),
        lambda X, y: (sparse.csr_array(X), y),
        lambda X, y: (X, y[:, None]),
    ],
    ids=["unscaled", "float32", "sparse", "column"],
)
def test_ridge_winner(make_data, shape, intercept, change):
    X, y, weight = make_data("real", *shape)
    grid = {"alpha": [1, 10, 1000]}
    check_winner(Ridge(fit_intercept=intercept), grid, *change(X, y), weight)


@pytest.mark.parametrize("shape", [(24, 5), (18, 16), (15, 40)])
@pytest.mark.parametrize("form", ["plain", "weighted", "grouped", "sparse"])
def test_ridge_scoring_is_exact_leave_out(make_data, shape, form):
    X, y, weight = make_data("real", *shape)
    X = X * (X > 1) if form == "sparse" else X
    weight = np.ones(len(y)) if form == "plain" else weight
    units = np.arange(len(y)) // (3 if form == "grouped" else 1)
    alphas = [1e-3, 20.0]
    ours = scores(
        Ridge(),
        {"alpha": alphas},
        sparse.csr_array(X) if form == "sparse" else X,
        y,
        weight,
        units if form == "grouped" else None,
        scoring="neg_mean_squared_error",
    )
    for alpha, score in zip(alphas, ours, strict=True):
        predicted = refits(Ridge(alpha), X, y, weight, units)
        exact = mean_squared_error(y, predicted, sample_weight=weight)
        assert -score == pytest.approx(exact, rel=1e-6)


def test_wide_least_squares_scoring_is_that_of_the_shortest_solution(make_data):
    X, y, _ = make_data("real", 15, 40)
    predicted = refits(LinearRegression(), X, y, np.ones(15), np.arange(15))
    ours = scores(LinearRegression(), {}, X, y, scoring="neg_mean_squared_error")
    assert -ours[0] == pytest.approx(mean_squared_error(y, predicted), rel=5e-3)


@each_model
def test_scoring_is_close_to_refits(make_data, estimator, target, grid):
    X, y, weight = make_data(target, 50, 4)
    weight, setting = weight + 0.3, {name: values[0] for name, values in grid.items()}
    model = clone(estimator).set_params(**setting)
    method, metric, scoring = "predict", mean_absolute_error, "neg_mean_absolute_error"
    if isinstance(model, LogisticRegression):
        method, metric, scoring = "predict_proba", log_loss, "neg_log_loss"
    left_out = refits(model, X, y, weight, np.arange(50), method)
    fitted = getattr(clone(model).fit(X, y, sample_weight=weight), method)(X)
    exact, training = (metric(y, p, sample_weight=weight) for p in (left_out, fitted))
    ours = -scores(model, {}, X, y, weight, scoring=scoring)[0]
    assert abs(ours - exact) < 0.3 * (exact - training)


@each_model
def test_row_order_and_rows_of_no_weight_change_nothing(
    make_data, estimator, target, grid
):
    X, y, weight = make_data(target)
    kept = np.random.default_rng(0).permutation(np.flatnonzero(weight))
    X[weight == 0] *= 50
    for array in (X, y, weight):
        array.setflags(write=False)
    assert_allclose(
        scores(estimator, grid, X, y, weight),
        scores(estimator, grid, X[kept], y[kept], weight[kept]),
        rtol=1e-5,
    )


@each_model
def test_path_equals_single_fits(make_data, estimator, target, grid):
    X, y, _ = make_data(target)
    ((name, values),) = grid.items()
    single = [scores(estimator, {name: [value]}, X, y)[0] for value in values]
    assert_allclose(scores(estimator, grid, X, y), single, rtol=1e-5)


@each_model
def test_redundant_columns_and_offsets(make_data, estimator, target, grid):
    X, y, _ = make_data(target)
    plain = scores(estimator, grid, X, y)
    padded = np.column_stack([X, X[:, 0], np.zeros(len(y))])
    assert_allclose(scores(estimator, grid, padded, y), plain, rtol=0.03)
    if "fit_intercept" not in grid and estimator is not L1:
        assert_allclose(path_scores(estimator, grid, X + 1e6, y), plain, rtol=1e-5)


@pytest.mark.parametrize(("estimator", "target", "grid"), MODELS[1:], ids=str)
def test_extreme_penalties(make_data, estimator, target, grid):
    X, y, _ = make_data(target)
    (name,) = grid
    grid = {name: [1e-14, 1e-9, 1e9, 1e14]}
    low, lower, high, higher = path_scores(estimator, grid, X, y)
    assert_allclose([low, high], [lower, higher], rtol=1e-4)


@pytest.mark.parametrize("estimator", [Ridge(), Lasso(), GammaRegressor()], ids=str)
def test_constant_target(make_data, estimator):
    X, _, _ = make_data("real")
    assert np.isfinite(scores(estimator, ALPHAS, X, np.full(len(X), 3.0))).all()


def test_lasso_ranking_is_free_of_the_units_of_y_and_weights(make_data):
    X, y, weight = make_data("real")
    alphas = np.logspace(-3, 0, 6)
    plain = scores(Lasso(), {"alpha": alphas}, X, y, weight)
    scaled = scores(Lasso(), {"alpha": 1e3 * alphas}, X, 1e3 * y, 50 * weight)
    assert_allclose(scaled + np.log(1e3), plain, rtol=1e-6)


def test_class_weight_weights_the_criterion(make_data):
    X, y, _ = make_data("binary")
    assert_allclose(
        scores(LogisticRegression(class_weight={1: 4}), STRENGTHS, X, y),
        scores(LogisticRegression(), STRENGTHS, X, y, 1 + 3.0 * y),
    )


@pytest.mark.parametrize("estimator", [Ridge(), Lasso(), HuberRegressor()], ids=str)
def test_score_weight_on_y_prefers_the_informative_fit(make_data, estimator):
    X, y, _ = make_data("real", 400)
    grid, weight = {"alpha": [1e-3, 1e5]}, Above(2, factor=5)
    informative, flat = scores(estimator, grid, X, y, score_weight=weight)
    assert informative > flat


@pytest.mark.parametrize(
    ("estimator", "target", "invalid"),
    [
        (Ridge(), "real", {"alpha": -1}),
        (Ridge(), "real", {"alpha": "big"}),
        (Ridge(), "real", {"solver": "lbfgs"}),
        (ElasticNet(), "real", {"l1_ratio": 2}),
        (Lasso(), "real", {"alpha": np.nan}),
        (LogisticRegression(), "binary", {"C": 0}),
        (LogisticRegression(), "binary", {"l1_ratio": 1, "solver": "lbfgs"}),
        (LogisticRegression(), "binary", {"class_weight": {"absent": 2}}),
        (LogisticRegression(), "labels", {"solver": "liblinear"}),
        (TweedieRegressor(), "counts", {"power": 2}),
        (HuberRegressor(), "real", {"epsilon": 0.5}),
        (QuantileRegressor(), "real", {"solver": "guess"}),
    ],
    ids=str,
)
def test_invalid_candidate_fails_as_in_scikit_learn(
    make_data, estimator, target, invalid
):
    X, y, _ = make_data(target)
    error, valid = adapt(estimator).fit_path(X, y, [invalid, {}])
    with pytest.raises(ValueError) as expected:
        clone(estimator).set_params(**invalid).fit(X, y)
    assert (type(error), str(error)) == (expected.type, str(expected.value))
    assert np.isfinite(valid.edf)


def test_invalid_penalty_fails_alone(make_data):
    X, y, _ = make_data("real")
    with pytest.warns(FitFailedWarning):
        found = scores(Ridge(), {"alpha": [-1, 1, 10]}, X, y)
    assert_array_equal(np.isnan(found), [True, False, False])


@pytest.mark.parametrize(
    ("estimator", "target", "shape", "reason"),
    [
        (Lasso(), "real", (20, 21), "L1 penalty and 21 columns"),
        (Ridge(positive=True), "real", (20, 21), "positive=True"),
        (HuberRegressor(), "real", (20, 7), "fewer than 21 rows"),
        (HuberRegressor(epsilon=1), "real", (60, 6), "epsilon=1"),
        (QuantileRegressor(), "real", (20, 11), "QuantileRegressor"),
        (LogisticRegression(max_iter=1), "binary", (200, 3), "max_iter=1"),
        (LogisticRegression(class_weight={0: 0}), "binary", (20, 3), "class 0"),
        (Lasso(tol=0.1), "real", (20, 3), "lower tol"),
        (Lasso(precompute=np.eye(3)), "real", (20, 3), "precompute"),
        (TweedieRegressor(power=-1), "positive", (20, 3), "power=-1"),
        (TweedieRegressor(power=1, link="identity"), "counts", (20, 3), "identity"),
    ],
    ids=str,
)
def test_refusal_gives_its_reason(make_data, estimator, target, shape, reason):
    X, y, _ = make_data(target, *shape)
    with pytest.raises(CriterionUnavailableError, match=reason):
        scores(estimator, {}, X, y)


@pytest.mark.parametrize(("size", "reason"), [(5000, "factorized"), (2000, "sparse")])
def test_large_problem_is_refused(size, reason):
    X, y = sparse.eye_array(size, format="csr"), np.arange(size)
    with pytest.raises(CriterionUnavailableError, match=reason):
        scores(Ridge(), {}, X, y)


@pytest.mark.parametrize("estimator", [LogisticRegression(), L1], ids=str)
def test_separated_classes_get_finite_scores(estimator):
    X, y = [[-3], [-2], [-1], [1], [2], [3]], [0, 0, 0, 1, 1, 1]
    assert np.isfinite(scores(estimator, {"C": [1, 1e3, 1e6]}, X, y)).all()


def test_separated_fit_without_a_penalty_cannot_win():
    X, y = [[-3], [-2], [-1], [1], [2], [3]], [0, 0, 0, 1, 1, 1]
    with pytest.warns(FitFailedWarning, match="separated"):
        found = scores(LogisticRegression(), {"C": [1, np.inf]}, X, y)
    assert_array_equal(np.isnan(found), [False, True])


@pytest.mark.parametrize("intercept", [True, False])
def test_wide_data_without_variation(intercept):
    X, y = np.zeros((5, 9)), np.arange(5)
    assert np.isfinite(scores(Ridge(fit_intercept=intercept), ALPHAS, X, y)).all()


def test_several_targets_are_cross_validated(make_data):
    X, y, _ = make_data("real")
    with pytest.warns(CrossValidationFallbackWarning, match="several columns"):
        search = WeightedICSearchCV(Ridge(), ALPHAS).fit(X, np.column_stack([y, -y]))
    assert search.predict(X).shape == (len(X), 2)


def test_other_arguments_of_fit_lead_to_folds():
    X = np.random.default_rng(0).normal(size=(30, 2))
    search = WeightedICSearchCV(Lasso(), {"alpha": [0.1]})
    with pytest.warns(CrossValidationFallbackWarning, match="check_input"):
        search.fit(X, X[:, 0], check_input=True)
    with pytest.raises(TypeError, match="unexpected keyword argument 'check'"):
        search.fit(X, X[:, 0], check=True)


@pytest.mark.parametrize("model", [Ridge(), PoissonRegressor()])
def test_wide_sparse_data_with_an_offset_column_equals_dense(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 200)) * (rng.random((30, 200)) < 0.05)
    X[:, 0] = rng.normal(size=30)
    y, weight = rng.poisson(np.exp(X[:, 0])), rng.integers(0, 4, 30)
    expected = path_scores(model, {"alpha": [0.1]}, X, y, weight)
    X[:, 0] += 1e6
    found = path_scores(model, {"alpha": [0.1]}, sparse.csr_array(X), y, weight)
    assert found == pytest.approx(expected, rel=1e-6)
