"""P-spline fits at given penalties, their predictions and their criteria."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from scipy.linalg import block_diag
from scipy.special import expit, logit
from simulation import Simulation, make_model, predict_mean
from sklearn.base import clone
from sklearn.linear_model import PoissonRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from skwic import (
    PSplineClassifier,
    PSplineQuantileRegressor,
    PSplineRegressor,
    WeightedICSearchCV,
    information_criterion,
)
from skwic.weights import Above

FAMILIES = {
    "gaussian": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "binomial": sm.families.Binomial(),
}
each_family = pytest.mark.parametrize("family", FAMILIES)
each_shape = pytest.mark.parametrize("shapes", ["sine", "sine growth"])


def simulate(family, shapes="sine growth", n_samples=120, seed=0):
    noise = 0.0 if family == "poisson" else 0.2
    simulation = Simulation(family, n_samples, shapes, 0.5, noise=noise)
    return simulation.split(np.random.default_rng(seed), 0)[:2]


def dense_fit(family, X, y, weight, alphas, n_basis):
    """Return the fitted means and the edf, by plain reweighted least squares."""
    knots = np.arange(-3, n_basis + 1) / (n_basis - 3)
    unit = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    design = np.hstack([BSpline(knots, np.eye(n_basis), 3)(x) for x in unit.T])
    differences = np.diff(np.eye(n_basis), 2, axis=0)
    penalty = weight.sum() * block_diag(
        *(a * differences.T @ differences for a in alphas)
    )
    family, mean = FAMILIES[family], np.full(len(y), y.mean())
    for _ in range(60):
        weighted = design.T * weight * family.weights(mean)
        hat = design @ np.linalg.pinv(weighted @ design + penalty, 1e-13) @ weighted
        mean = family.fitted(
            hat @ (family.link(mean) + (y - mean) * family.link.deriv(mean))
        )
    return mean, np.trace(hat)


@each_family
@pytest.mark.parametrize(
    ("shapes", "alphas", "n_samples"),
    [("sine", [0.01], 120), ("sine growth", [0.003, 2.0], 120)],
)
def test_fit_equals_a_dense_solve(family, shapes, alphas, n_samples):
    X, y = simulate(family, shapes, n_samples)
    weight = np.random.default_rng(1).lognormal(size=len(y))
    model = make_model(family, alpha=alphas, n_basis=9).fit(X, y, weight)
    mean, edf = dense_fit(family, X, y, weight, alphas, 9)
    assert_allclose(predict_mean(model, X), mean, rtol=1e-7, atol=1e-9)
    # The gamma's edf comes from the observed curvature, not the expected.
    assert model.edf_ == pytest.approx(edf, rel=0.05 if family == "gamma" else 1e-6)
    assert model.edf_ == pytest.approx(1 + model.term_edf_.sum())


@each_family
def test_linear_and_categorical_terms_equal_a_glm(family):
    X, y = simulate(family)
    X[:, 1] = np.floor(3 * X[:, 1])
    model = make_model(family, linear_features=[0, 1], categorical_features=[-1]).fit(
        X, y
    )
    design = np.column_stack([X[:, 0], X[:, 1:] == np.arange(3)])
    reference = sm.GLM(y, design, FAMILIES[family]).fit(tol=1e-13)
    assert_allclose(predict_mean(model, X), reference.fittedvalues, rtol=1e-6)
    assert model.edf_ == pytest.approx(4)
    assert model.alpha_.shape == model.n_basis_.shape == (0,)


@each_family
@each_shape
def test_path_equals_separate_fits(family, shapes):
    X, y = simulate(family, shapes)
    alphas = [10.0, 1e-3, -1.0, [0.1] * X.shape[1], "auto", 0.1]
    model = make_model(family, weight_function=Above(0.5, 3, column=0))
    fits = model.fit_path(X, y, [{"alpha": alpha} for alpha in alphas])
    for alpha, fit in zip(alphas, list(fits), strict=True):
        if alpha == -1:
            assert isinstance(fit, ValueError)
            continue
        alone = clone(model).set_params(alpha=alpha).fit(X, y)
        along = fit.to_estimator()
        assert_allclose(along.predict_interval(X), alone.predict_interval(X), atol=1e-4)
        assert fit.edf == pytest.approx(alone.edf_, rel=1e-4)


@each_family
@each_shape
def test_integer_weights_equal_repeated_rows(family, shapes):
    X, y = simulate(family, shapes)
    counts = np.random.default_rng(2).integers(0, 4, len(y))
    weighted = make_model(family, alpha=0.01).fit(X, y, counts)
    repeated = make_model(family, alpha=0.01).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_allclose(predict_mean(weighted, X), predict_mean(repeated, X), rtol=1e-7)


@each_family
@each_shape
@pytest.mark.parametrize("alpha", [1e10, 1e25])
def test_huge_penalty_leaves_straight_lines(family, shapes, alpha):
    X, y = simulate(family, shapes)
    stiff = make_model(family, alpha=alpha).fit(X, y)
    lines = make_model(family, linear_features=range(X.shape[1])).fit(X, y)
    assert_allclose(stiff.predict_interval(X), lines.predict_interval(X), atol=1e-5)


@each_family
def test_terms_add_up_and_derivatives_match_differences(family):
    X, y = simulate(family, "sine growth line")
    X *= [3, 50, 0.1]
    weight = 1 + X[:, 0]
    model = make_model(
        family, alpha=0.01, linear_features=[2], periodic_features={0: 3}
    )
    model.fit(X, y, weight)
    terms = model.predict_terms(X)
    assert_allclose(weight @ terms, 0, atol=1e-9)
    link = FAMILIES[family].link(predict_mean(model, X))
    assert_allclose(model.intercept_ + terms.sum(axis=1), link, atol=1e-9)
    points = 1.3 * X[:40] - 0.1
    for column, step in enumerate(1e-6 * np.eye(3)):
        change = predict_mean(model, points + step) - predict_mean(model, points - step)
        slope = model.predict_derivative(points, column)
        assert_allclose(slope, change / 2e-6, rtol=1e-5, atol=1e-7)


def test_periodic_term_repeats():
    rng = np.random.default_rng(0)
    hours = rng.uniform(0, 200, (300, 1))
    truth = np.cos(2 * np.pi * hours[:, 0] / 24)
    model = PSplineRegressor(periodic_features={0: 24})
    model.fit(hours, truth + rng.normal(0, 0.1, 300))
    assert_allclose(model.predict(hours - 24 * 50), model.predict(hours), atol=1e-9)
    assert_allclose(model.predict(hours), truth, atol=0.07)


@pytest.mark.parametrize("alpha", ["auto", 1.0])
@pytest.mark.parametrize(("mode", "ends"), [("linear", [-4, 5]), ("constant", [-1, 2])])
def test_extrapolation_of_a_line(alpha, mode, ends):
    x = np.linspace(0, 1, 30)
    model = PSplineRegressor(alpha, extrapolation=mode).fit(x[:, None], 3 * x - 1)
    assert_allclose(model.predict([[-1], [2]]), ends, atol=1e-6)


def test_repeated_x_equals_the_fit_to_the_means():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 12)[:, None]
    y = np.sin(5 * x) + rng.normal(0, 0.2, (12, 3))
    rows, order = x.repeat(3, 0), rng.permutation(36)
    means = PSplineRegressor(0.01).fit(x, y.mean(axis=1)).predict(x)
    assert_allclose(PSplineRegressor(0.01).fit(rows, y.ravel()).predict(x), means)
    shuffled = PSplineRegressor().fit(rows[order], y.ravel()[order]).predict(x)
    assert_allclose(shuffled, PSplineRegressor().fit(rows, y.ravel()).predict(x))


@pytest.mark.parametrize("alpha", ["auto", 1e-10, 0])
def test_fewer_x_values_than_basis_functions(alpha):
    x = np.repeat([0.0, 0.3, 1.0], 10)[:, None]
    y = np.repeat([1.0, 5.0, 2.0], 10) + np.random.default_rng(0).normal(0, 0.1, 30)
    model = PSplineRegressor(alpha, n_basis=20).fit(x, y)
    assert model.edf_ <= 3 + 1e-6
    tolerance = 0.02 if alpha == "auto" else 1e-6
    assert_allclose(
        model.predict(x[::10]), y.reshape(3, 10).mean(axis=1), atol=tolerance
    )


@pytest.mark.parametrize("alpha", ["auto", 1.0])
def test_exposure_gives_rates(alpha):
    model = PSplineRegressor(alpha, family="poisson")
    model.fit([[0], [0], [1], [1]], [1, 5, 10, 14], exposure=[1, 2, 1.5, 2.5])
    assert_allclose(model.predict([[0], [1]]), [2, 6], rtol=1e-6)
    assert_allclose(model.predict([[0], [1]], exposure=[0, 3]), [0, 18], rtol=1e-6)


def test_exposure_equals_weighted_rates():
    X, y = simulate("poisson")
    exposure = np.random.default_rng(1).uniform(0.5, 3, len(y))
    model = PSplineRegressor(family="poisson", linear_features=[0, 1])
    model.fit(X, y, exposure=exposure)
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(X, y / exposure, exposure)
    assert_allclose(model.predict(X), peer.predict(X), rtol=1e-6)
    score = peer.score(X, y / exposure, exposure)
    assert model.score(X, y, exposure=exposure) == pytest.approx(score)


def test_untilt_undoes_the_class_weight():
    X, y = simulate("binomial")
    labels = np.where(y, "yes", "no")
    tilted = PSplineClassifier(0.1, class_weight={"yes": 4}).fit(X, labels)
    untilted = pickle.loads(
        pickle.dumps(clone(tilted).set_params(untilt=True).fit(X, labels))
    )
    expected = expit(logit(tilted.predict_proba(X)[:, 1]) - np.log(4))
    assert_allclose(untilted.predict_proba(X)[:, 1], expected)
    assert_allclose(expit(logit(untilted.predict_interval(X)).mean(axis=1)), expected)


@each_family
@each_shape
def test_criteria_agree_in_a_large_sample(family, shapes):
    X, y = simulate(family, shapes, 12_000)
    model = make_model(family, alpha=1e-3).fit(X, y)
    for name in ["ic_corrected", "ic", "loo"]:
        record = information_criterion(model, X, y, criterion=name)
        aic = information_criterion(model, X, y, criterion="aic")
        assert record.fit == pytest.approx(aic.fit)
        assert record.penalty == pytest.approx(aic.penalty, rel=0.2)


@each_family
@pytest.mark.parametrize(
    "criterion", ["ic_corrected", "ic", "ic_tilde", "loo", "aic", "bic", "bootstrap"]
)
def test_every_criterion_finds_the_curve(family, criterion):
    X, y = simulate(family, "waves", 600)
    model = make_model(family, n_basis=12, weight_function=Above(0.5, 3, column=0))
    grid = {"alpha": [1e4, 1e-4, 1e2]}
    search = WeightedICSearchCV(model, grid, criterion=criterion, random_state=0)
    with pytest.warns(UserWarning, match="alpha"):
        search.fit(X, y)
    assert search.best_index_ == 1
    assert np.isfinite(search.cv_results_["ic"]).all()


@each_family
def test_leave_out_is_close_to_refits(family):
    X, y = simulate(family, n_samples=40)
    model = make_model(family, alpha=1.0, n_basis=6)
    (fit,) = model.fit_path(X, y, [{}])
    inner = (X.min(axis=0) < X).all(axis=1) & (X.max(axis=0) > X).all(axis=1)
    for row in np.flatnonzero(inner)[:3]:
        weight = np.arange(40) != row
        refit = clone(model).set_params(alpha=40 / 39).fit(X, y, weight)
        part = fit.expansion
        shift = part.influence * part.gradient / (1 - part.influence * part.curvature)
        exact = FAMILIES[family].link(predict_mean(refit, X))[row] - part.predictor[row]
        assert shift[row] == pytest.approx(exact, rel=0.1)


def test_pickle_holds_no_rows():
    sizes = [
        len(
            pickle.dumps(
                PSplineRegressor(n_basis=10).fit(*simulate("gaussian", n_samples=n))
            )
        )
        for n in (100, 5000)
    ]
    assert sizes[1] < 1.5 * sizes[0]


def test_refit_replaces_everything():
    model = PSplineRegressor(0.1, n_basis=8).fit(*simulate("gaussian"))
    X, y = simulate("poisson", "humps")
    model.set_params(family="poisson", alpha="auto", n_basis=12).fit(X, y)
    assert pickle.dumps(vars(model)["function_"]) == pickle.dumps(
        clone(model).fit(X, y).function_
    )
    assert (model.n_features_in_, model.n_basis_.tolist()) == (1, [12])


@parametrize_with_checks(
    [
        PSplineRegressor(),
        PSplineClassifier(),
        PSplineRegressor(0.01, n_basis=6),
        PSplineRegressor(0.01, n_basis=6, family="poisson"),
        PSplineClassifier(0.01, n_basis=6),
        PSplineQuantileRegressor(),
    ],
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("family", "level"), [("poisson", 0), ("gamma", 2)])
def test_score_of_a_constant_target(family, level):
    X, y = np.linspace(0, 1, 30)[:, None], np.full(30, level)
    assert PSplineRegressor(1.0, family=family).fit(X, y + 1).score(X, y) == 0
    assert PSplineRegressor(1.0, family=family).fit(X, y + 1).score(X, y + 1) == 1


def test_score_ignores_rows_of_zero_weight():
    X, y = np.linspace(0, 1, 30)[:, None], 1.0 + np.arange(30) % 7
    model, weight = PSplineRegressor(1.0, family="gamma").fit(X, y), np.arange(30) > 0
    assert_allclose(model.score(X, y * weight, weight), model.score(X[1:], y[1:]))
