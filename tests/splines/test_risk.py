"""The corrected criterion of Gaussian fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from skwic import PSplineRegressor, WeightedICSearchCV, information_criterion
from skwic.splines.risk import reference
from skwic.weights import Above

ALPHAS = np.logspace(-8, 2, 21)
GRID = np.linspace(0, 1, 200)[:, None]
WEIGHTINGS = [
    ({}, {}),
    ({"weight_function": Above(0.5, 5, column=0)}, {}),
    ({"weight_function": Above(0.5, 3)}, {}),
    ({}, {"score_weight": Above(0.5, 5, column=0)}),
]

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")


def truth(X):
    return np.sin(2 * np.pi * X[:, 0])


def draw(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 1))
    return X, rng.normal(truth(X), 0.3)


def search(X, y, model=(), options=(), alphas=ALPHAS, **arguments):
    estimator = PSplineRegressor(**{"n_basis": 20, **dict(model)})
    return WeightedICSearchCV(estimator, {"alpha": alphas}, **dict(options)).fit(
        X, y, **arguments
    )


@pytest.mark.parametrize(("model", "options"), WEIGHTINGS)
def test_fit_term_and_standard_error_equal_those_from_rows(model, options):
    X, y = draw(150)
    ours = search(X, y, model, options).cv_results_
    published = search(X, y, model, options | {"criterion": "ic"}).cv_results_
    for column in ("ic_fit", "std_test_score", "edf"):
        assert_allclose(ours[column], published[column], rtol=1e-7)


@pytest.mark.parametrize(("model", "options"), WEIGHTINGS[:2] + WEIGHTINGS[3:])
def test_agrees_with_the_published_criterion_at_large_n(model, options):
    X, y = draw(30_000)
    ours = search(X, y, model, options, ALPHAS[:10]).cv_results_
    published = search(
        X, y, model, options | {"criterion": "ic"}, ALPHAS[:10]
    ).cv_results_
    assert_allclose(ours["ic_penalty"], published["ic_penalty"], rtol=0.1)


@pytest.mark.parametrize("score_weight", [None, Above(0.5, 4, column=0), Above(0.5, 4)])
def test_tracks_the_loss_of_new_rows(score_weight):
    X_new, y_new = draw(20_000, seed=99)
    weight = np.ones(20_000) if score_weight is None else score_weight(X_new, y_new)
    errors = []
    for seed in range(30):
        X, y = draw(300, seed)
        model = PSplineRegressor(alpha=1e-4).fit(X, y)
        mean, scale = model.predict(X_new), np.std(y - model.predict(X))
        loss = -np.average(norm.logpdf(y_new, mean, scale), weights=weight)
        if score_weight is not None and score_weight.column is None:
            loss += np.mean(1 + 3 * norm.sf(0.5, mean, scale)) / weight.mean() - 1
        total = 300 if score_weight is None else score_weight(X, y).sum()
        value = information_criterion(model, X, y, score_weight=score_weight).value
        errors.append(value / (2 * total) - loss)
    # The training loss is too low by about 0.06.
    assert abs(np.mean(errors)) < 0.025


def test_the_true_model_wins_under_a_score_weight_on_y():
    X, y = draw(2000)
    weight = Above(0.8, 8)
    grid = {"weight_function": [weight, Above(0.8, 3), None]}
    found = WeightedICSearchCV(
        PSplineRegressor(alpha=1e-3), grid, score_weight=weight
    ).fit(X, y)
    assert found.best_params_ == {"weight_function": None}


@pytest.mark.parametrize(("model", "options"), WEIGHTINGS[:2] + WEIGHTINGS[3:])
def test_order_units_weight_scale_and_absent_rows_change_nothing(model, options):
    X, y = draw(80)
    X, weight = X**2, np.random.default_rng(1).lognormal(size=80)
    expected = search(X, y, model, options, sample_weight=weight).cv_results_[
        "delta_ic"
    ]
    X, y = np.r_[X[::-1], [[500.0]]], np.r_[1e6 * y[::-1] - 1e9, 1e30]
    changed = search(X, y, model, options, sample_weight=np.r_[7 * weight[::-1], 0])
    assert_allclose(changed.cv_results_["delta_ic"], 7 * expected, rtol=1e-6, atol=1e-6)


def test_a_candidate_scores_the_same_alone_as_on_its_path():
    X, y = draw(100)
    found = search(X, y, *WEIGHTINGS[1])
    assert_allclose(
        information_criterion(found.best_estimator_, X, y).value, found.best_ic_
    )


@pytest.mark.parametrize("n", [3, 5, 50])
@pytest.mark.parametrize(("level", "slope"), [(0, 0), (1e9, 0), (-1, 3)])
def test_constant_and_noise_free_targets_have_finite_scores(n, level, slope):
    X = draw(n)[0]
    found = search(X, level + slope * X[:, 0])
    assert np.isfinite(found.cv_results_["ic"]).all()
    assert found.best_estimator_.edf_ < 2.5


def test_no_pick_comes_near_interpolation():
    for seed in range(200):
        found = search(
            *draw(40, seed), {"n_basis": 45}, {"refit": False}, np.logspace(-12, 2, 8)
        )
        assert found.cv_results_["edf"][found.best_index_] < 20


def test_a_noisy_sparse_tail_is_not_followed():
    edf = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(0, 0.6, 150)
        edf.append(search(x[:, None], rng.normal(x, 0.2 * x)).best_estimator_.edf_)
    assert np.mean(edf) < 3


@pytest.mark.parametrize("is_precision", [False, True])
def test_chooses_better_than_leave_one_out_under_either_kind_of_weight(is_precision):
    errors = {"ic_corrected": 0.0, "loo": 0.0}
    for seed in range(30):
        X, y = draw(100, seed)
        weight = np.random.default_rng([seed, 1]).lognormal(0, 1.5, 100)
        y = truth(X) + (y - truth(X)) / weight ** (is_precision / 2)
        for name in errors:
            found = search(
                X, y, (), {"criterion": name}, ALPHAS[::2], sample_weight=weight
            )
            errors[name] += np.mean((found.predict(GRID) - truth(GRID)) ** 2)
    assert errors["ic_corrected"] < 0.95 * errors["loo"]


def test_a_quiet_sparse_region_is_not_smoothed_away(monkeypatch):
    def error():
        total = 0.0
        for seed in range(20):
            rng = np.random.default_rng(seed)
            x = np.r_[rng.uniform(0.2, 0.3, 80), rng.random(60)]
            noise = np.where(np.abs(x - 0.25) < 0.05, 1.0, 0.05)
            y = rng.normal(np.sin(20 * x), noise)
            model = PSplineRegressor(n_basis=30).fit(x[:, None], y)
            total += np.mean((model.predict(GRID) - np.sin(20 * GRID[:, 0])) ** 2)
        return total

    aware = error()
    monkeypatch.setattr(reference, "excess_noise", lambda problem: 1.0)
    assert aware < 0.8 * error()
