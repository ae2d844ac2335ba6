import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skwic import WeightedICSearchCV, WeightedLogistic, information_criterion
from skwic.exceptions import CrossValidationFallbackWarning
from skwic.solvers import hessian
from skwic.weights import Above, ClassWeight

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")
ALPHAS = np.logspace(-4, 1, 11)


def make_data(n=120, p=5, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    logits = X[:, :3] @ rng.normal(size=(3, n_classes)) + rng.gumbel(
        size=(n, n_classes)
    )
    return X, logits.argmax(axis=1), rng.uniform(0.2, 3, n)


def peer(strength, **parameters):
    model = LogisticRegression(solver="newton-cg", tol=1e-12, **parameters)
    if "alpha" in model.get_params():
        return model.set_params(alpha=strength)
    return model.set_params(C=1 / strength)


def search(model, X, y, **arguments):
    return WeightedICSearchCV(model, {"alpha": ALPHAS}).fit(X, y, **arguments)


@parametrize_with_checks([WeightedLogistic()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:.*[lL]ine.[sS]earch")
@pytest.mark.parametrize(("n", "p"), [(120, 5), (30, 80), (3000, 40)])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_equals_scikit_learn(n, p, n_classes, container, intercept):
    X, y, weight = make_data(n, p, n_classes)
    X += 0.5
    model = WeightedLogistic(0.01, class_weight={1: 3}, fit_intercept=intercept)
    model.fit(container(X), y, weight)
    total = weight @ np.where(y == 1, 3, 1)
    expected = peer(0.01 * total, class_weight={1: 3}, fit_intercept=intercept)
    expected.fit(X, y, weight)
    assert_allclose(model.coef_, expected.coef_, atol=3e-6)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-5)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)


def test_balanced_classes_equal_scikit_learn():
    X, y, weight = make_data(n_classes=3)
    model = WeightedLogistic(0.1, class_weight="balanced").fit(X, y, weight)
    expected = peer(0.1 * weight.sum(), class_weight="balanced").fit(X, y, weight)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)


def test_heart_coefficients(heart):
    model = WeightedLogistic(0, weight_function=ClassWeight({1: 4})).fit(*heart)
    expected = [-2.812598, 0.082141, 0.163704, 0.800165, 0.045572]
    assert_allclose(np.r_[model.intercept_, model.coef_[0]], expected, atol=1e-6)
    assert model.edf_ == pytest.approx(5)


@pytest.mark.parametrize(
    ("n", "p", "n_classes"), [(60, 30, 2), (40, 70, 3), (3000, 40, 2)]
)
@pytest.mark.parametrize("shuffle", [False, True])
def test_path_equals_separate_fits(n, p, n_classes, shuffle):
    X, y, weight = make_data(n, p, n_classes)
    alphas = np.random.default_rng(0).permutation(ALPHAS) if shuffle else ALPHAS[::-1]
    fits = WeightedLogistic().fit_path(X, y, [{"alpha": a} for a in alphas], weight)
    for alpha, fit in zip(alphas, list(fits), strict=True):
        on_path, alone = fit.to_estimator(), WeightedLogistic(alpha).fit(X, y, weight)
        assert on_path.get_params() == alone.get_params()
        assert_allclose(on_path.coef_, alone.coef_, atol=2e-6)
        assert on_path.edf_ == pytest.approx(alone.edf_, rel=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_too_many_coefficients_to_factorize(n_classes, monkeypatch):
    X, y, _ = make_data(400, 150, n_classes)
    exact = WeightedLogistic(0.05).fit(X, y)
    monkeypatch.setattr(hessian, "MAX_COEFFICIENTS", 100)
    model = WeightedLogistic(0.05).fit(X, y)
    assert_allclose(model.coef_, exact.coef_, atol=1e-6)
    assert model.edf_ == pytest.approx(exact.edf_, rel=0.1)
    with pytest.warns(CrossValidationFallbackWarning, match="too many to factorize"):
        assert WeightedICSearchCV(model, {"alpha": [1]}).fit(X, y).criterion_ == "cv"


def test_weights_equal_repeated_rows_and_zero_is_absent():
    X, y, _ = make_data()
    counts = np.random.default_rng(1).integers(4, size=len(y))
    X[counts == 0] *= 1e12
    weighted = WeightedLogistic(0.01).fit(X, y, counts)
    repeated = WeightedLogistic(0.01).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-7)
    kept = counts > 0
    with_zeros = search(WeightedLogistic(), X, y, sample_weight=counts)
    without = search(WeightedLogistic(), X[kept], y[kept], sample_weight=counts[kept])
    assert_allclose(with_zeros.cv_results_["ic"], without.cv_results_["ic"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({0: 1, 1: 3}, {0: 1000, 1: 3000}),
        (None, {0: 7, 1: 7}),
        (None, {0: 1e-9, 1: 1e-9}),
    ],
)
def test_the_scale_of_the_weights_does_not_matter(first, second):
    X, y, _ = make_data(60, 20)
    a, b = (search(WeightedLogistic(class_weight=c), X, y) for c in (first, second))
    for key in ("mean_test_score", "std_test_score", "akaike_weight"):
        assert_allclose(a.cv_results_[key], b.cv_results_[key], rtol=1e-5)
    assert_allclose(a.predict_proba(X), b.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("n", [120, 6000])
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1e8,
        lambda X: X * np.logspace(-8, 8, X.shape[1]),
        lambda X: np.c_[X, X[:, 0], X[:, 1] - 3 * X[:, 2]],
        lambda X: np.c_[np.full(len(X), 0.1), X, np.zeros(len(X))],
        lambda X: sparse.csr_array(np.c_[np.full(len(X), 0.1), X + 1e6]),
        lambda X: np.c_[X[:, 0] + 1e-4 * X[:, 1], X[:, :1], X[:, 2:]],
    ],
    ids=["offset", "units", "collinear", "constant", "sparse", "nearly collinear"],
)
def test_an_unpenalized_fit_depends_on_the_span_alone(change, n):
    X, y, _ = make_data(n, 5 if n < 1000 else 30)
    plain, changed = (WeightedLogistic(0).fit(Z, y) for Z in (X, change(X)))
    assert_allclose(changed.predict_proba(change(X)), plain.predict_proba(X), atol=1e-5)
    expected = information_criterion(plain, X, y)
    record = information_criterion(changed, change(X), y)
    assert_allclose([record.value, record.edf], [expected.value, expected.edf], 1e-5)


def test_extreme_penalties():
    X, y, _ = make_data()
    flat = WeightedLogistic(1e200).fit(X, y)
    assert_allclose(flat.predict_proba(X)[:, 1], y.mean())
    free, nearly = WeightedLogistic(0).fit(X, y), WeightedLogistic(1e-300).fit(X, y)
    assert_allclose(nearly.coef_, free.coef_)


@pytest.mark.parametrize("x", [[-3, -2, -1, 1, 2, 3], [-2, -1, 0, 0, 1, 2]])
def test_a_separated_fit_is_reported_and_cannot_win(x):
    X, y = np.c_[x], [0, 0, 0, 1, 1, 1]
    with pytest.warns(ConvergenceWarning, match="separated"):
        WeightedLogistic(0).fit(X, y)
    with pytest.warns(FitFailedWarning, match="separated"):
        found = WeightedICSearchCV(WeightedLogistic(), {"alpha": [0, 1e-8, 1]}).fit(
            X, y
        )
    assert found.cv_results_["rank_test_score"][0] == 3
    assert np.isfinite(found.cv_results_["ic"][1:]).all()
    assert_allclose(found.predict_proba([[0]]), 0.5)


@pytest.mark.parametrize(("untilt", "expected"), [(False, 0.5), (True, 0.2)])
@pytest.mark.parametrize(
    "weights",
    [
        {"class_weight": {1: 4}},
        {"class_weight": "balanced"},
        {"weight_function": ClassWeight({1: 4}) * Above(0, column=0)},
    ],
)
def test_untilt(untilt, expected, weights):
    X, y = np.c_[[-1] * 10 + [1] * 10], ([1, 1] + [0] * 8) * 2
    model = make_pipeline(
        StandardScaler(), WeightedLogistic(0, untilt=untilt, **weights)
    )
    model = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert_allclose(model.predict_proba(X)[:, 1], expected)


def test_untilt_with_three_classes_keeps_the_ranking():
    X, y, _ = make_data(n_classes=3)
    model = WeightedLogistic(class_weight={2: 5})
    tilted, level = (
        search(model, X, y),
        search(clone(model).set_params(untilt=True), X, y),
    )
    assert_array_equal(tilted.cv_results_["ic"], level.cv_results_["ic"])
    expected = tilted.predict_proba(X) / [1, 1, 5]
    assert_allclose(level.predict_proba(X), expected / expected.sum(1, keepdims=True))


def test_columns():
    X, y, _ = make_data()
    table = pd.DataFrame(X, columns=list("abcde"))
    model = WeightedLogistic(columns=["d", 0]).fit(table, y)
    expected = WeightedLogistic().fit(X[:, [3, 0]], y).decision_function(X[:, [3, 0]])
    assert_allclose(model.decision_function(table), expected)
    empty = WeightedLogistic(columns=()).fit(X, y)
    assert_allclose(empty.predict_proba(X)[:, 1], y.mean())


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "hold",
    [
        lambda X, y: (X.tolist(), y.tolist()),
        lambda X, y: (X.astype("float32"), y.astype(float)),
        lambda X, y: (read_only(X), read_only(y.astype(bool))),
        lambda X, y: (pl.DataFrame(X), pl.Series(y)),
        lambda X, y: (
            pd.DataFrame(X, index=np.arange(len(y))[::-1]).astype("Float64"),
            pd.Series(y).astype("Int64"),
        ),
        lambda X, y: (pd.DataFrame(X), pd.Series(y).astype("category")),
        lambda X, y: (pd.DataFrame(X), pd.Series(y).astype("boolean")),
    ],
)
def test_data_as_users_hold_it(hold):
    X, y, _ = make_data()
    X = np.round(8 * X) / 8
    model = WeightedLogistic(weight_function=ClassWeight({1: 4}) * Above(0, column=1))
    assert_allclose(clone(model).fit(*hold(X, y)).coef_, model.fit(X, y).coef_)


def test_weight_functions_see_names_and_labels():
    X, y, _ = make_data()
    table, labels = pd.DataFrame(X, columns=list("abcde")), np.array(["no", "yes"])[y]
    model = WeightedLogistic(weight_function=lambda X, y: np.exp(X["a"]) + (y == "yes"))
    expected = WeightedLogistic().fit(X, y, np.exp(X[:, 0]) + y)
    assert_allclose(model.fit(table, labels).coef_, expected.coef_)
    assert_array_equal(model.predict(table) == "yes", expected.predict(X))


def test_a_refit_replaces_everything_and_a_failed_one_nothing():
    X, y, _ = make_data()
    model = WeightedLogistic().fit(pd.DataFrame(X, columns=list("abcde")), y)
    other = make_data(p=4, n_classes=3)[:2]
    model.set_params(alpha=1.0).fit(*other)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X, np.ones(len(X)))
    np.testing.assert_equal(vars(model), vars(WeightedLogistic(1.0).fit(*other)))


def test_a_pickle_holds_no_rows():
    assert len(pickle.dumps(WeightedLogistic().fit(*make_data(5000)[:2]))) < 2000


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"untilt": "yes"}, "untilt must be"),
        ({"class_weight": "auto"}, "class_weight must be"),
        ({"class_weight": {7: 2}}, "not in y"),
        ({"class_weight": {1: 0}}, "zero weight"),
        ({"weight_function": [1, 2]}, "weight_function must be"),
        ({"columns": "a"}, "must be a sequence"),
        ({"columns": [0, 0]}, "repeats"),
        ({"columns": [9]}, "no column 9"),
        ({"columns": [True, False]}, "positions or names"),
        ({"columns": [], "fit_intercept": False}, "empty"),
        (
            {"untilt": True, "weight_function": lambda X, y: 1 + y * X[:, 0] ** 2},
            "same",
        ),
    ],
)
def test_impossible_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        WeightedLogistic(**parameters).fit(*make_data()[:2])
