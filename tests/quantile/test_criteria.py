import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from skwic import QuantileAR, WeightedICSearchCV, information_criterion, make_lags
from skwic.fit.focus import Focus
from skwic.quantile.loss import check_loss, excess_check_loss
from skwic.quantile.published import density_at_zero
from skwic.weights import Above, Below

pytestmark = pytest.mark.filterwarnings("ignore::skwic.exceptions.GridEdgeWarning")


def draw(n, seed=0, max_lag=6, law=stats.norm):
    noise = law.rvs(size=n + max_lag + 50, random_state=seed)
    return make_lags(lfilter([1], [1, -0.5, -0.3], noise)[50:], max_lag)


def search(X, y, quantile=0.9, sample_weight=None, **options):
    grid = {"n_lags": range(X.shape[1] + 1)}
    search = WeightedICSearchCV(QuantileAR(quantile), grid, **options)
    return search.fit(X, y, sample_weight=sample_weight)


def test_adaptive_density_equals_quantreg():
    # akj(values, z = 0)$dens in R.
    values = np.array([-1.2, -0.3, 0, 0.1, 0.4, 0.9, 2.5, 4])
    assert_allclose(density_at_zero(values, np.ones(8)), 0.3130171, rtol=3e-3)


def test_excess_loss_equals_an_integral():
    law, quantile = stats.logistic(scale=2), 0.9
    best, miss = law.ppf(quantile), np.array([-8, -0.1, 5])
    y = law.ppf((np.arange(200_000) + 0.5) / 200_000)[:, None]
    excess = check_loss(y - best - miss, quantile) - check_loss(y - best, quantile)
    found = excess_check_loss(miss, quantile, 1 / law.pdf(best))
    assert_allclose(found, excess.mean(axis=0), rtol=1e-3)


@pytest.mark.parametrize("law", [stats.norm(), stats.t(3), stats.expon()])
def test_both_penalties_reach_the_asymptotic_one(law):
    X, y = draw(30_000, law=law)
    model = QuantileAR(0.8, 4).fit(X, y)
    expected = 2 * 5 * 0.8 * 0.2 / law.pdf(law.ppf(0.8))
    for criterion in ["ic", "ic_corrected"]:
        penalty = information_criterion(model, X, y, criterion=criterion).penalty
        assert_allclose(penalty, expected, rtol=0.12)


def test_the_published_trace_counts_a_repeated_row_once_per_group():
    X, y = draw(3000)
    model = QuantileAR(0.8, 2)
    single = information_criterion(model.fit(X, y), X, y, criterion="ic")
    tripled = WeightedICSearchCV(model, {"n_lags": [2]}, criterion="ic")
    tripled.fit(X.repeat(3, axis=0), y.repeat(3), groups=np.arange(9000) // 3)
    assert_allclose(tripled.cv_results_["ic_penalty"], 3 * single.penalty, rtol=0.1)


def test_tracks_the_loss_of_new_rows_and_chooses_well():
    X_new, y_new = draw(5000, 1000, 12)
    scores, risks = np.empty((2, 60, 13))
    for seed in range(60):
        orders = [{"n_lags": k} for k in range(13)]
        for k, fit in enumerate(QuantileAR(0.9).fit_path(*draw(120, seed, 12), orders)):
            scores[seed, k] = -fit.corrected(Focus.of(fit)).score
            residual = y_new - fit.vertex.intercept - X_new @ fit.vertex.coef
            risks[seed, k] = check_loss(residual, 0.9).mean()
    # Without lags the rows are far from independent, which no criterion allows for.
    assert_allclose(scores[:, 1:].mean(axis=0), risks[:, 1:].mean(axis=0), rtol=0.05)
    picked = risks[np.arange(60), scores.argmin(axis=1)]
    assert np.mean(picked / risks.min(axis=1)) < 1.035


@pytest.mark.parametrize("criterion", ["ic_corrected", "ic"])
@pytest.mark.parametrize("seed", range(3))
def test_order_units_and_absent_rows_change_nothing(seed, criterion):
    rng = np.random.default_rng(seed)
    X, y = draw(80, seed)
    X, y = (X.round(), y.round()) if seed else (X, y)
    weight, order = rng.lognormal(size=80), rng.permutation(90)
    expected = search(X, y, 0.75, weight, criterion=criterion).cv_results_
    X = np.r_[1000 * X + 1e6, np.full((10, 6), 1e200)][order]
    y = np.r_[1000 * y + 1e6, np.full(10, -1e200)][order]
    weight = np.r_[1e-5 * weight, np.zeros(10)][order]
    found = search(X, y, 0.75, weight, criterion=criterion).cv_results_
    assert_allclose(found["mean_test_score"], 1000 * expected["mean_test_score"], 1e-6)
    assert_allclose(found["akaike_weight"], expected["akaike_weight"], atol=1e-5)


def test_a_value_does_not_depend_on_the_rest_of_the_grid():
    X, y = draw(100)
    alone = information_criterion(QuantileAR(0.9, 2).fit(X, y), X, y)
    assert_allclose(search(X, y).cv_results_["ic"][2], alone.value)


@pytest.mark.parametrize(
    ("series", "n_lags"),
    [(np.zeros(60), 0), (np.full(60, 0.1), 0), (np.sin(np.arange(60)) + 1e6, 2)],
)
def test_the_smallest_model_without_error_wins(series, n_lags):
    fitted = search(*make_lags(series, 5))
    assert np.isfinite(fitted.cv_results_["ic"]).all()
    assert fitted.best_params_ == {"n_lags": n_lags}


def test_a_fit_through_every_row_cannot_win():
    fitted = search(*draw(6), 0.5)
    assert np.isinf(fitted.cv_results_["ic"][5:]).all()
    assert fitted.best_params_["n_lags"] < 4


def test_a_tail_pressed_against_zero_does_not_follow_the_season():
    shape = np.resize([0.5, 0.5, 0.5, 0.6, 0.7, 0.8, 0.8, 0.7, 0.6, 0.5, 0.5, 0.5], 400)
    scale = np.exp(1.5 * np.sin(np.arange(400) * np.pi / 6))
    X, y = make_lags(np.random.default_rng(0).gamma(shape, scale), 14)
    low, high = (next(QuantileAR(q).fit_path(X, y, [{}])) for q in (0.05, 0.95))
    assert low.vertex.sample.pilot.trust < 0.8 * high.vertex.sample.pilot.trust


@pytest.mark.parametrize(
    ("weight", "integral"),
    [
        (Above(1, 8), lambda y, x: y + 7 * np.maximum(y - 1, 0)),
        (Below(0, 0) * Above(2), lambda y, x: np.maximum(y, 0) + np.maximum(y - 2, 0)),
        (lambda X, y: 1 + 7 * (y > X[:, 0]), lambda y, x: y + 7 * np.maximum(y - x, 0)),
        (lambda X, y: np.exp(y), lambda y, x: np.exp(y)),
    ],
)
def test_the_proper_form_is_the_loss_of_the_integrated_weight(weight, integral):
    X, y = draw(200)
    model = QuantileAR(0.7, 2).fit(X, y)
    residual = integral(y, X[:, 0]) - integral(model.predict(X), X[:, 0])
    found = information_criterion(model, X, y, score_weight=weight)
    assert_allclose(found.fit, 2 * check_loss(residual, 0.7).sum(), rtol=1e-4)
    assert 0 < found.penalty < found.fit / 2


def test_a_weight_is_never_asked_about_values_outside_the_data():
    X, y = make_lags(np.exp(2 * draw(100)[1]), 4)
    fitted = search(X, y, 0.05, score_weight=lambda X, y: np.sqrt(y))
    assert np.isfinite(fitted.cv_results_["ic"]).all()


def test_the_true_order_wins_under_a_score_weight_on_y():
    picks = [
        search(*draw(2000, seed), 0.5, score_weight=Above(1.5, 8)).best_params_[
            "n_lags"
        ]
        for seed in range(7)
    ]
    assert min(picks) == np.median(picks) == 2


def test_groups_give_the_score_of_leaving_each_one_out():
    X, y = draw(150)
    groups = np.arange(150) // 10
    y = y + np.random.default_rng(0).normal(size=15)[groups]
    model = QuantileAR(0.8, 3)
    fitted = WeightedICSearchCV(model, {"n_lags": [3]}).fit(X, y, groups=groups)
    predicted = cross_val_predict(model, X, y, groups=groups, cv=LeaveOneGroupOut())
    assert_allclose(-fitted.best_score_, check_loss(y - predicted, 0.8).mean())
