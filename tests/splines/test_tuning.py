"""Automatic penalties and basis sizes, and the intervals of P-spline models."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.stats import poisson
from simulation import Simulation, deviance, make_model, predict_mean

from skwic import PSplineClassifier, PSplineRegressor, WeightedICSearchCV

NOISE = {"gaussian": 0.2, "poisson": 0.0, "gamma": 0.2, "binomial": 0.0}
each_family = pytest.mark.parametrize("family", NOISE)
each_shape = pytest.mark.parametrize("shapes", ["waves", "waves line"])


def simulate(family, shapes, n_samples=300, seed=0):
    simulation = Simulation(family, n_samples, shapes, 0.5, 1.5, NOISE[family])
    return simulation.split(np.random.default_rng(seed), 0)[:2]


def criteria(model, X, y, alphas):
    search = WeightedICSearchCV(model, {"alpha": alphas}, refit=False)
    return search.fit(X, y).cv_results_["ic"]


@each_family
def test_one_penalty_is_the_minimum_of_a_fine_grid(family):
    X, y = simulate(family, "waves")
    model = make_model(family, n_basis=20)
    auto, *grid = criteria(model, X, y, ["auto", *np.logspace(-6, 1, 50)])
    assert auto < min(grid) + 0.3


@each_family
def test_each_term_gets_its_own_penalty(family):
    X, y = simulate(family, "waves line")
    model = make_model(family, n_basis=20).fit(X, y)
    assert model.term_edf_[0] > 6
    assert model.term_edf_[1] < 3.5
    factors = [[1, 1], [4, 1], [1 / 4, 1], [1, 4], [1, 1 / 4]]
    others = [*(model.alpha_ * factors).tolist(), *np.logspace(-5, 1, 13)]
    auto, *rest = criteria(model, X, y, others)
    # The marginal likelihood may hold the choice back a little.
    assert auto < min(rest) + 3


@each_family
@each_shape
def test_choice_ignores_row_order_and_the_scales_of_weights_and_x(family, shapes):
    X, y = simulate(family, shapes)
    rng = np.random.default_rng(1)
    weight, order = rng.uniform(1, 4, len(y)), rng.permutation(len(y))
    plain = make_model(family).fit(X, y, weight)
    moved = 1e6 - 50 * X
    other = make_model(family).fit(moved[order], y[order], 1e5 * weight[order])
    assert_allclose(
        other.predict_interval(moved), plain.predict_interval(X), 1e-4, 1e-4
    )


@each_shape
@pytest.mark.parametrize(
    ("family", "factor", "shift"),
    [("gaussian", 1e-9, 0), ("gaussian", 1e3, 1e10), ("gamma", 1e9, 0)],
)
def test_choice_ignores_the_unit_of_y(shapes, family, factor, shift):
    X, y = simulate(family, shapes)
    plain = make_model(family).fit(X, y).predict_interval(X)
    other = make_model(family).fit(X, factor * y + shift).predict_interval(X)
    assert_allclose((other - shift) / factor, plain, 1e-4, 1e-4)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("n_columns", [1, 2])
def test_basis_grows_to_follow_twenty_seasons(family, n_columns):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(460) / 23, rng.random(460)])[:, :n_columns]
    truth = 2 + np.sin(2 * np.pi * X[:, 0]) + X[:, 1:].sum(axis=1)
    y = rng.normal(truth, 0.3) if family == "gaussian" else rng.poisson(np.exp(truth))
    model = PSplineRegressor(family=family).fit(X, y)
    assert model.n_basis_[0] >= 80
    assert model.n_basis_[1:].tolist() == [20] * (n_columns - 1)
    fitted = model.intercept_ + model.predict_terms(X).sum(axis=1)
    assert np.std(fitted - truth) < 0.2
    assert (model.set_params(alpha=1.0).fit(X, y).n_basis_ == 20).all()


def test_fast_cycles_are_found_within_a_fixed_basis():
    rng = np.random.default_rng(0)
    X = rng.random((300, 2))
    truth = np.sin(2 * np.pi * 14 * X[:, 0]) + X[:, 1]
    model = PSplineRegressor(n_basis=[40, 10]).fit(X, rng.normal(truth, 0.3))
    assert np.std(model.predict(X) - truth) < 0.25


def test_no_pick_comes_near_interpolation():
    x = np.linspace(0, 1, 40)[:, None]
    grid = {"alpha": np.logspace(-12, 2, 29)}
    for seed in range(200):
        y = np.random.default_rng(seed).normal(np.sin(2 * np.pi * x[:, 0]), 0.3)
        search = WeightedICSearchCV(PSplineRegressor(n_basis=45), grid, refit=False)
        assert search.fit(x, y).cv_results_["edf"][search.best_index_] < 15


@pytest.mark.parametrize("family", ["poisson", "binomial"])
@pytest.mark.parametrize("shapes", ["peak", "peak line"])
def test_rare_events_never_explode(family, shapes):
    simulation = Simulation(family, 150, shapes, -3)
    grid = {"alpha": np.logspace(-10, 4, 15)}
    for seed in range(6):
        X, y, X_test, y_test = simulation.split(np.random.default_rng(seed), 1000)
        constant = deviance(family, y_test, y.mean()).mean()
        for model in make_model(family), WeightedICSearchCV(make_model(family), grid):
            mean = predict_mean(model.fit(X, y), X_test)
            assert deviance(family, y_test, mean).mean() < 1.6 * constant


@pytest.mark.parametrize("family", ["poisson", "binomial"])
@pytest.mark.parametrize(("n_events", "n_terms"), [(1, 2), (3, 2), (1, 4)])
def test_a_few_events_draw_no_spikes(family, n_events, n_terms):
    y = (np.arange(400) < n_events).astype(int)
    for seed in range(20, 25):
        X, X_new = np.random.default_rng(seed).random((2, 400, n_terms))
        model = make_model(family).fit(X, y)
        assert predict_mean(model, np.vstack([X, X_new])).max() < 0.25
        assert (model.n_basis_ == 20).all()


@pytest.mark.parametrize("alpha", ["auto", 0.1])
def test_separated_data_gives_a_finite_fit(alpha, recwarn):
    x = np.array([-3.0, -2, -1, 1, 2, 3])[:, None]
    model = PSplineClassifier(alpha).fit(x, x[:, 0] > 0)
    assert_allclose(model.predict_proba([[0]]), 0.5, atol=1e-4)
    assert 1 < model.decision_function([[3]])[0] < 30
    X, y = simulate("poisson", "sine flat")
    X[:, 1] = X[:, 1] > 0.9
    counts = PSplineRegressor(alpha, family="poisson", categorical_features=[1])
    rates = counts.fit(X, y * (1 - X[:, 1])).predict([[0.5, 0], [0.5, 1]])
    assert 1e-4 < rates[1] / rates[0] < 0.02
    assert not recwarn


@pytest.mark.parametrize("n_columns", [1, 2])
@pytest.mark.parametrize("n_samples", [1, 2, 3, 5, 50])
@pytest.mark.parametrize(
    ("family", "level"),
    [("gaussian", 0), ("gaussian", 7e9), ("poisson", 0), ("poisson", 3), ("gamma", 2)],
)
def test_constant_target_comes_back(n_columns, n_samples, family, level):
    X = np.random.default_rng(0).random((n_samples, n_columns))
    model = PSplineRegressor(family=family).fit(X, np.full(n_samples, level))
    assert_allclose(model.predict(X + 0.1), level, rtol=1e-6, atol=1e-6)
    for kind in ["confidence", "prediction"]:
        assert np.isfinite(model.predict_interval(X, kind=kind)).all()


def test_noise_free_terms_are_recovered():
    X = np.random.default_rng(0).random((200, 2))
    y = np.sin(4 * X[:, 0]) + X[:, 1] ** 2
    assert_allclose(PSplineRegressor().fit(X, y).predict(X), y, atol=1e-4)


def test_intervals_of_lines_equal_least_squares():
    X, y = simulate("gaussian", "line growth", 30)
    model = PSplineRegressor(linear_features=[0, 1]).fit(X, y)
    reference = sm.OLS(y, sm.add_constant(X)).fit().get_prediction()
    for kind, is_new in [("confidence", False), ("prediction", True)]:
        limits = reference.conf_int(obs=is_new, alpha=0.1)
        assert_allclose(model.predict_interval(X, 0.9, kind), limits)


@pytest.mark.parametrize("mean", [0.3, 2.0, 5.0, 40.0])
def test_limits_of_counts_just_reach_the_level(mean):
    model = PSplineRegressor(family="poisson").fit(
        np.zeros((100, 1)), np.full(100, 1e6)
    )
    ((low, high),) = model.predict_interval([[0]], 0.9, "prediction", mean / 1e6)
    mass = poisson.pmf(np.arange(low, high + 1), mean)
    assert mass.sum() - mass.min() < 0.9 <= mass.sum()


def test_term_error_is_that_of_the_prediction_for_one_term():
    X, y = simulate("poisson", "sine")
    model = PSplineRegressor(0.1, family="poisson").fit(X, y)
    _, error = model.predict_terms(X, return_std=True)
    width = np.diff(np.log(model.predict_interval(X)))
    assert_allclose(width / error, 2 * 1.96, rtol=0.01)


@pytest.mark.parametrize(
    ("simulation", "factor"),
    [
        (Simulation("gaussian", 200, "humps line", noise=0.3), 1),
        (Simulation("gaussian", 200, "humps", noise=0.3), 20),
        (Simulation("poisson", 200, "waves line", 2.5), 1),
        (Simulation("poisson", 300, "humps line", 2.5, noise=0.4), 1),
        (Simulation("gamma", 200, "humps line", noise=0.3), 5),
        (Simulation("binomial", 500, "humps arch", 0, 1.5), 1),
    ],
)
def test_intervals_cover(simulation, factor):
    covered = []
    for seed in range(20):
        X, y, X_test, y_test = simulation.split(np.random.default_rng(seed), 100)
        weight, share = (np.where(x[:, 0] > 0.5, factor, 1) for x in (X, X_test))
        model = make_model(simulation.family).fit(X, y, weight)
        for kind, truth in (
            ("confidence", simulation.mean(X_test)),
            ("prediction", y_test),
        ):
            low, high = model.predict_interval(X_test, kind=kind).T
            covered.append(np.average((low <= truth) & (truth <= high), weights=share))
    means, outcomes = np.reshape(covered, (-1, 2)).mean(axis=0)
    assert 0.92 < means < 0.98
    assert 0.92 < outcomes < (1.01 if simulation.family == "binomial" else 0.98)


def test_intervals_cover_a_curve_that_drowns_in_noise():
    simulation, covered = Simulation("gaussian", 40, "sine", noise=1), []
    for seed in range(150):
        X, y, X_test, _ = simulation.split(np.random.default_rng(seed), 100)
        limits = PSplineRegressor().fit(X, y).predict_interval(X_test)
        covered.append(np.prod(limits.T - simulation.mean(X_test), axis=0) < 0)
    assert 0.93 < np.mean(covered) < 0.98


@pytest.mark.parametrize("shapes", ["line", "line flat"])
def test_overdispersion_is_measured_and_not_chased(shapes):
    simulation = Simulation("poisson", 600, shapes, 3, noise=0.5)
    X, y, *_ = simulation.split(np.random.default_rng(0), 0)
    model = PSplineRegressor(family="poisson").fit(X, y)
    assert model.edf_ < 7
    variance = model.noise_.dispersion * 20 + model.noise_.excess * 20**2
    assert variance == pytest.approx(20 + 0.5 * 20**2, rel=0.2)


def test_class_weights_leave_the_error_of_a_rate_unchanged():
    y, X = np.arange(400) < 40, np.zeros((400, 1))
    plain = PSplineClassifier().fit(X, y)
    tilted = PSplineClassifier(class_weight={True: 9}, untilt=True).fit(X, y)
    assert_allclose(tilted.predict_interval(X), plain.predict_interval(X), rtol=1e-5)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_default_charges_rough_fits_but_does_not_prefer_a_wrong_line(family):
    X, y = simulate(family, "sine")
    model, alphas = make_model(family, n_basis=20), [1e-7, "auto", 1e6]
    rough, chosen, line = criteria(model, X, y, alphas)
    search = WeightedICSearchCV(model, {"alpha": alphas}, criterion="loo")
    plain_rough, plain_chosen, _ = search.fit(X, y).cv_results_["ic"]
    assert chosen == pytest.approx(plain_chosen, abs=2)
    assert plain_rough + 5 < rough < line


@pytest.mark.parametrize("kind", ["precision", "one heavy row"])
def test_uneven_weights_do_not_flatten_the_terms(kind):
    rng = np.random.default_rng(0)
    simulation = Simulation("gaussian", 300, "humps arch")
    X = rng.random((300, 2))
    weight, noise = 1 + 1e5 * (np.arange(300) == 0), 0.5
    if kind == "precision":
        weight = rng.lognormal(0, 2, 300)
        noise = 0.5 / np.sqrt(weight)
    model = PSplineRegressor().fit(X, rng.normal(simulation.mean(X), noise), weight)
    assert np.std(model.predict(X) - simulation.mean(X)) < 0.2


def test_negligible_rows_leave_the_limits_of_a_probability_alone():
    X, y = simulate("binomial", "line")
    weight = np.where(X[:, 0] < 0.5, 1 + 3 * y, 0.0)
    faint = np.maximum(weight, np.where(y, 1e-300, 1e-20))
    limits = [
        PSplineClassifier(linear_features=[0]).fit(X, y, w).predict_interval([[0.2]])
        for w in (weight, faint)
    ]
    assert_allclose(*limits, rtol=1e-4)


def test_minute_weights_do_not_flatten_the_terms():
    X, y = simulate("gaussian", "sine arch")
    plain, light = (PSplineRegressor().fit(X, y, np.full(300, w)) for w in (1, 1e-120))
    assert_allclose(light.edf_, plain.edf_, rtol=0.02)
