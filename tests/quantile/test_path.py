import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

from skwic import make_lags
from skwic.exceptions import CriterionUnavailableError
from skwic.quantile.loss import check_loss
from skwic.quantile.path import QuantilePath
from skwic.quantile.sample import Nesting, QuantileSample

SERIES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "binary": lambda rng, n: rng.integers(2, size=n),
    "mostly zero": lambda rng, n: rng.poisson(0.3, n),
    "seasonal": lambda rng, n: rng.gamma(2, 1.1 + np.sin(np.arange(n))),
    "periodic": lambda rng, n: np.resize([0, 2, 1], n),
    "constant": lambda rng, n: np.full(n, 0.1),
}


def draw(kind, n, max_lag=5):
    rng = np.random.default_rng(n)
    X, y = make_lags(SERIES[kind](rng, n + max_lag), max_lag)
    return X, y, rng.lognormal(size=n)


def least_loss(X, y, weight, quantile, alpha=0, intercept=True):
    """Solve the dual linear program, whose constraints are |X′d| <= penalty."""
    design = sparse.csr_array(np.column_stack([np.full(len(y), intercept), X]).T)
    limit = np.r_[0, np.full(X.shape[1], alpha * weight.sum())]
    bounds = np.outer(weight, [quantile - 1, quantile])
    return -linprog(
        -y, sparse.vstack([design, -design]), np.tile(limit, 2), bounds=bounds
    ).fun


def open_path(*data, **options):
    return QuantilePath(QuantileSample(*data, **options))


def loss_at(fit, predictor):
    return check_loss(fit.vertex.target - predictor, fit.vertex.quantile)


def loss_of(fit, X):
    return fit.weight @ loss_at(fit, fit.vertex.intercept + X @ fit.vertex.coef)


# The largest size is solved on samples of the rows.
@pytest.mark.parametrize(("n", "quantile"), [(4, 0.5), (60, 0.05), (2000, 0.7)])
@pytest.mark.parametrize("kind", SERIES)
def test_nested_fits_equal_a_linear_program(kind, n, quantile):
    X, y, weight = draw(kind, n)
    path = open_path(X, y, weight, quantile, nesting=Nesting(np.arange(5), 0, 5))
    for n_lags in [0, 1, 5, 3]:
        fit = path.nested(n_lags, None)
        expected = least_loss(X[:, :n_lags], y, weight, quantile)
        assert fit.failure is None
        assert_allclose([loss_of(fit, X), weight @ fit.loss], expected, 1e-8, 1e-9)
        assert fit.edf == np.linalg.matrix_rank(np.c_[np.ones(n), X[:, :n_lags]])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("kind", "n"), [("normal", 5), ("binary", 60), ("constant", 9), ("seasonal", 900)]
)
def test_lasso_fits_equal_a_linear_program(kind, n, intercept):
    X, y, weight = draw(kind, n, 8)
    path = open_path(X, y, weight, 0.8, fit_intercept=intercept)
    for alpha in [1e300, 0.05, 0.005, 1e-14, 0]:
        fit = path.fit(alpha, None)
        objective = loss_of(fit, X) + alpha * abs(fit.vertex.coef).sum() * weight.sum()
        expected = least_loss(X, y, weight, 0.8, min(alpha, 1e3), intercept)
        assert fit.failure is None
        assert_allclose(objective, expected, 1e-8, 1e-9)
        assert alpha < 1 or (not fit.vertex.coef.any() and fit.edf == intercept)


def test_influence_is_that_of_the_active_columns():
    X, y, weight = draw("seasonal", 200, 8)
    fit = open_path(X, y, weight, 0.8).fit(0.05, None)
    active = np.column_stack([np.ones(200), X[:, fit.vertex.coef != 0]])
    assert 1 < fit.edf == active.shape[1] < 9
    hat = active @ np.linalg.solve(active.T * weight @ active, active.T)
    assert_allclose(fit.vertex.influence, hat.diagonal())
    groups = np.arange(200) // 7
    expected = (hat * (groups == groups[:, None])) @ y
    assert_allclose(fit.vertex.group_response(y, groups), expected)


def test_residuals_far_below_the_spread_of_y_are_resolved():
    X, noise, weight = draw("normal", 300)
    small = open_path(X, X[:, 0] + 1e-9 * noise, weight, 0.3).nested(5, None)
    large = open_path(X, noise, weight, 0.3).nested(5, None)
    assert_allclose(weight @ small.loss, 1e-9 * weight @ large.loss, rtol=1e-4)


def refit_without(X, y, weight, groups):
    predicted = np.empty(len(y))
    for group in np.unique(groups):
        left = groups == group
        fit = open_path(X, y, weight * ~left, 0.8).nested(X.shape[1], None)
        predicted[left] = fit.vertex.predictor[left]
    return predicted


@pytest.mark.parametrize("size", [1, 6])
def test_leave_out_equals_refits(size):
    X, y, weight = draw("seasonal", 60)
    groups = np.arange(60) // size
    # Nothing but the first group says anything about the last column.
    X[:, -1] = groups == 0
    weight[-6:] = 0
    vertex = open_path(X, y, weight, 0.8).nested(5, None).vertex
    predicted = y - vertex.leave_out(groups if size > 1 else None)
    assert_allclose(predicted, refit_without(X, y, weight, groups), atol=1e-6)


@pytest.mark.parametrize(("n", "size"), [(400, 1), (900, 3), (3000, 500)])
def test_leave_out_of_many_rows_has_the_optimism_of_refits(n, size):
    X, y, weight = draw("seasonal", n)
    groups = np.arange(n) // size
    fit = open_path(X, y, weight, 0.8).nested(5, None)
    quick, exact = (
        weight @ (loss_at(fit, predicted) - fit.loss)
        for predicted in (
            y - fit.vertex.leave_out(groups),
            refit_without(X, y, weight, groups),
        )
    )
    assert_allclose(quick, exact, rtol=0.05)


def test_too_many_columns_are_refused():
    path = open_path(np.zeros((3, 1001)), np.zeros(3), np.ones(3), 0.5)
    with pytest.raises(CriterionUnavailableError, match="1000 columns"):
        path.fit(1, None)
