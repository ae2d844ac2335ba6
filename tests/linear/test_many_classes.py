"""Three or more classes: separation, and matrices that are too large to hold."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from skwic import WeightedICSearchCV, WeightedLogistic, _blocks
from skwic.exceptions import CriterionUnavailableError
from skwic.families.classes import Multinomial
from skwic.fit import leave_out
from skwic.fit.focus import Focus
from skwic.linear import glm, newton_path
from skwic.solvers import hessian

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")
LASSO = LogisticRegression(l1_ratio=1, solver="saga")


def make_data(n, p, n_classes, seed=0, signal=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    logits = signal * X @ rng.normal(size=(p, n_classes))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    y[: 3 * n_classes] = np.arange(3 * n_classes) % n_classes
    return X, y, rng.uniform(0.2, 3, n)


def peak_memory(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


# Separation


def cut_from_one_column():
    X = np.random.default_rng(0).normal(size=(60, 2))
    return X, np.digitize(X[:, 0], [-0.5, 0.5])


def scaled_wine():
    X, y = load_wine(return_X_y=True)
    return scale(X), y


def iris():
    return load_iris(return_X_y=True)


@pytest.mark.parametrize("data", [cut_from_one_column, scaled_wine, iris])
@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (WeightedLogistic(), {"alpha": [0.1, 0, 1e-3]}),
        (LogisticRegression(), {"C": [0.1, np.inf, 10]}),
        (
            LogisticRegression(l1_ratio=0.5, solver="saga", max_iter=10**5, tol=1e-6),
            {"C": [0.1, np.inf, 10]},
        ),
    ],
)
def test_a_separated_fit_is_reported_and_cannot_win(data, model, grid):
    X, y = data()
    with pytest.warns(FitFailedWarning, match="separated"):
        search = WeightedICSearchCV(model, grid, refit=False).fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [0, 1, 0]


def has_minimum(X, y):
    """By Stiemke's lemma: positive weights can balance the gradients of all margins."""
    unit = np.eye(y.max() + 1)
    margins = [
        np.kron(unit[own] - unit[rival], np.r_[1, x])
        for x, own in zip(X, y, strict=True)
        for rival in range(len(unit))
        if rival != own
    ]
    zeros = np.zeros(len(margins)), np.zeros(len(margins[0]))
    balance = {"A_eq": np.transpose(margins), "b_eq": zeros[1]}
    return linprog(zeros[0], **balance, bounds=(1, None)).success


def draw(rng):
    n, p, n_classes = rng.choice([20, 60]), rng.integers(1, 4), rng.integers(2, 6)
    X = [rng.normal, rng.standard_cauchy][rng.integers(2)](size=(n, p))
    logits = rng.choice([0.3, 1, 8]) * X @ rng.normal(size=(p, n_classes))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    match rng.integers(5):
        case 0:
            y[X[:, 0] > 1] = n_classes
        case 1:
            X = np.c_[X, rng.random(n) < 0.15]
        case 2:
            X = X.round()
    y[:2] = 0, 1
    _, first, y = np.unique(y, return_index=True, return_inverse=True)
    weight = rng.exponential(size=n) * (rng.random(n) < 0.9)
    weight[first] = 1.0
    return X, y, weight


def test_exactly_the_fits_without_a_minimum_fail():
    n_finite = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X, y, weight = draw(rng)
        is_finite = has_minimum(X[weight > 0], y[weight > 0])
        n_finite += is_finite
        X = (X + rng.choice([0, 100])) * 10.0 ** rng.integers(-3, 4, X.shape[1])
        grid = [{"alpha": alpha} for alpha in rng.permutation([0, 1e-12, 1e-2])]
        fits = WeightedLogistic().fit_path(X, y, grid, weight)
        for candidate, fit in zip(grid, fits, strict=True):
            assert (fit.failure is None) == (is_finite or candidate["alpha"] > 0), seed
    assert 50 < n_finite < 150


@pytest.mark.parametrize("outlier", [1e4, 1e6])
def test_a_far_row_on_the_right_side_is_not_separation(outlier):
    X, y, _ = make_data(100, 1, 3)
    near = WeightedLogistic(0).fit(X, y)
    far = np.r_[X, [[outlier]]]
    model = WeightedLogistic(0).fit(far, np.r_[y, near.predict(far[-1:])])
    assert_allclose(model.coef_, near.coef_, atol=1e-4)


def test_one_separated_class_is_found_without_factorizing(monkeypatch):
    monkeypatch.setattr(hessian, "MAX_COEFFICIENTS", 0)
    with pytest.warns(ConvergenceWarning, match="separated"):
        WeightedLogistic(0).fit(*iris())


def test_the_terms_keep_their_digits_in_the_tails():
    loss = Multinomial(np.array([0]), np.arange(3), np.eye(3))
    value, gradient, curvature = loss.terms(np.array([[50.0, 0, 0]]))
    tiny = np.exp(-50)
    assert_allclose(value, 2 * tiny)
    assert_allclose(gradient[0] / tiny, [-2, 1, 1])
    expected = [[2, -1, -1], [-1, 1, 0], [-1, 0, 1]]
    assert_allclose(curvature.toarray()[0] / tiny, expected, atol=1e-12)


# Blocks of rows


@pytest.fixture
def small_blocks(monkeypatch):
    def shrink():
        for module in glm, _blocks:
            monkeypatch.setattr(module, "BLOCK_SIZE", 200)

    return shrink


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [3, 7])
@pytest.mark.parametrize("n_groups", [None, 4, 40])
def test_blocks_equal_the_dense_formulas(container, n_classes, n_groups, small_blocks):
    small_blocks()
    X, y, weight = make_data(90, 4, n_classes)
    X *= np.random.default_rng(1).random(X.shape) < 0.18
    weight[-5:] = 0
    units = np.arange(90) if n_groups is None else np.arange(90) % n_groups
    (fit,) = WeightedLogistic(0.01).fit_path(container(X), y, [{}], weight)

    contrasts, size = fit.problem.family.contrasts, n_classes - 1
    p = fit.to_estimator().predict_proba(X)
    jacobian = np.array([np.kron(np.r_[1, x], contrasts.T) for x in X])
    covariance = p[:, :, None] * (np.eye(n_classes) - p[:, None])
    force = np.einsum("i,ik,ikp->ip", weight, p - np.eye(n_classes)[y], jacobian)
    grams = weight[:, None, None] * jacobian.mT @ covariance @ jacobian
    ridge = 0.01 * weight.sum() * np.diag(np.arange(5 * size) >= size)
    whole = grams.sum(axis=0) + ridge
    forces = np.array([force[units == unit].sum(axis=0) for unit in units])
    others = np.array([whole - grams[units == unit].sum(axis=0) for unit in units])
    steps = np.linalg.solve(others, forces[..., None])
    shift = (contrasts @ jacobian @ steps)[..., 0]
    mean_shift = (contrasts @ np.average(jacobian, 0, weight) @ steps)[..., 0]
    excess = forces - force.sum(axis=0) / len(np.unique(units[weight > 0]))

    focus = Focus.of(fit, groups=None if n_groups is None else units)
    arguments = fit.expansion, weight, focus.groups
    assert_allclose(leave_out.shift(*arguments), shift, atol=1e-5)
    assert_allclose(leave_out.shift_of_mean(*arguments, shift), mean_shift, atol=1e-5)
    expected = np.vdot(force, excess @ np.linalg.inv(whole))
    assert fit.optimism(focus) == pytest.approx(expected, rel=1e-5)
    assert fit.edf == pytest.approx(np.trace(np.linalg.solve(whole, whole - ridge)))
    # A user's own criterion may still ask for the matrices.
    curvature = contrasts @ covariance @ contrasts.T
    influence = contrasts @ jacobian @ np.linalg.solve(whole, (contrasts @ jacobian).mT)
    assert_allclose(fit.expansion.curvature, curvature, atol=1e-6)
    assert_allclose(fit.expansion.influence, influence, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "p"), [(LogisticRegression(), 3), (LogisticRegression(), 90), (LASSO, 8)]
)
@pytest.mark.parametrize("groups", [None, np.arange(80) // 2])
def test_scores_do_not_depend_on_the_blocks(model, p, groups, small_blocks):
    # An even number of classes has many L1 minima, among which rounding chooses.
    X, y, _ = make_data(80, p, 7)
    search = WeightedICSearchCV(model, {"C": [0.1, 1, 100]}, refit=False)
    whole = search.fit(X, y, groups=groups).cv_results_["ic"]
    small_blocks()
    assert_allclose(search.fit(X, y, groups=groups).cv_results_["ic"], whole, 1e-6)


@pytest.mark.parametrize(
    ("model", "options", "group_size"),
    [
        (LogisticRegression(), {}, None),
        (LogisticRegression(), {}, 2),
        (LogisticRegression(), {"criterion": "loo"}, 1000),
        (LogisticRegression(), {"criterion": "ic"}, None),
        (LogisticRegression(), {"criterion": "ic"}, 1000),
        (LogisticRegression(), {"scoring": "roc_auc_ovr"}, None),
        (LASSO, {}, None),
    ],
)
def test_a_search_holds_no_matrix_for_each_row(model, options, group_size):
    X, y, _ = make_data(2000, 1, 60, signal=0.3)
    groups = group_size and np.arange(2000) // group_size
    search = WeightedICSearchCV(model, {"C": [1]}, refit=False, **options)
    assert peak_memory(lambda: search.fit(X, y, groups=groups)) < 8 * 2000 * 60**2 / 2
    assert search.criterion_ != "cv"


def test_very_many_classes_are_fitted_in_little_memory():
    X, y, _ = make_data(1000, 5, 250, signal=0.3)
    model = WeightedLogistic(0.01)
    assert peak_memory(lambda: model.fit(X, y)) < 20 * 8 * 1000 * 250
    residual = model.predict_proba(X) - np.eye(250)[y]
    assert_allclose(residual.T @ X / 1000, -0.01 * model.coef_, atol=1e-8)
    assert_allclose(residual.mean(axis=0), 0, atol=1e-8)


@pytest.mark.parametrize(
    ("model", "grid"),
    [(WeightedLogistic(), {"alpha": [0.1, 1]}), (LogisticRegression(), {"C": [1, 10]})],
)
def test_very_many_classes_are_refused_before_any_fit(model, grid, monkeypatch):
    monkeypatch.delattr(newton_path, "minimize")
    X, y, _ = make_data(1000, 5, 250)
    with pytest.raises(CriterionUnavailableError, match="so many classes"):
        WeightedICSearchCV(model, grid, criterion="loo").fit(X, y)
