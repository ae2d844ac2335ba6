"""The criteria on a smooth likelihood, against refits and published values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from skwic import WeightedLogistic, information_criterion
from skwic.criteria import CRITERIA, Focus, ic_corrected
from skwic.families.classes import class_family
from skwic.families.gamma import Gamma
from skwic.families.gaussian import Gaussian
from skwic.families.poisson import Poisson
from skwic.fit.correction import smooth_margins
from skwic.fit.row_weight import bind_weight
from skwic.linear.glm import GLMFit
from skwic.linear.newton_path import NewtonPath
from skwic.weights import Above, ClassWeight

FAMILIES = ["binomial", "multinomial", "gaussian", "poisson", "gamma"]


def make_problem(family, n, p=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    predictor = 0.7 * X[:, 0] - 0.3 * X[:, 1]
    noisy = predictor + rng.logistic(size=n)
    loss = {
        "binomial": class_family((noisy > 0).astype(int), np.arange(2)),
        "multinomial": class_family(np.digitize(noisy, [-1, 1]), np.arange(3)),
        "gaussian": Gaussian(predictor + rng.normal(size=n)),
        "poisson": Poisson(rng.poisson(np.exp(predictor)).astype(float)),
        "gamma": Gamma(rng.gamma(3, np.exp(predictor))),
    }[family]
    return X, loss, rng.uniform(0.5, 2, n)


def solve(X, loss, weight, strength):
    path = NewtonPath(X, loss, weight, intercept=True)
    return GLMFit(path.problem, path.solve(strength), finish=None)


def make_groups(n, sizes):
    groups = np.arange(n).repeat(np.resize(sizes, n))[:n]
    return np.random.default_rng(0).permutation(groups)


@pytest.mark.parametrize(
    ("fit_weight", "score_weight", "expected"),
    [
        (ClassWeight({1: 4}), None, [962.06996, 981.32358, 3581.08635, 981.87458]),
        (None, ClassWeight({1: 4}), [1294.82606, 1320.55019, 3204.55019, 1321.13930]),
    ],
)
def test_heart_values(heart, fit_weight, score_weight, expected):
    model = WeightedLogistic(0, weight_function=fit_weight).fit(*heart)
    records = [
        information_criterion(model, *heart, criterion=name, score_weight=score_weight)
        for name in ("ic", "ic_tilde", "loo")
    ]
    values = [records[0].fit, *(record.value for record in records)]
    assert_allclose(values, expected, atol=1e-5, rtol=0)


def test_heart_without_weights(heart):
    from statsmodels.api import Logit, add_constant

    model = WeightedLogistic(0).fit(*heart)
    peer = Logit(heart[1], add_constant(heart[0])).fit(disp=False)
    for name, expected in [("ic", 495.06924), ("aic", peer.aic), ("bic", peer.bic)]:
        value = information_criterion(model, *heart, criterion=name).value
        assert value == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("sizes", [[1], [1, 2, 6]])
def test_trace_equals_numerical_influence(family, sizes):
    """Move mass from all units to one, refit, and see how that unit's loss falls."""
    X, loss, weight = make_problem(family, 30)
    units = make_groups(30, sizes)
    score = bind_weight(np.exp(X[:, 2]), X, None)
    n_units, expected = units.max() + 1, 0.0
    for unit in range(n_units):
        move = 1e-2 * ((units == unit) - 1 / n_units)
        less, more = (solve(X, loss, weight * (1 + s * move), 4.0) for s in (-1, 1))
        expected += (score.values * (less.loss - more.loss))[units == unit].sum() / 2e-2
    fit = solve(X, loss, weight, 4.0)
    focus = Focus.of(fit, None, score, units if sizes != [1] else None)
    assert fit.optimism(focus) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("sizes", [[1], [2, 3, 9]])
def test_one_step_is_close_to_refits(family, sizes):
    X, loss, weight = make_problem(family, 150)
    units = make_groups(150, sizes)
    fit = solve(X, loss, weight, 2.0)
    exact, exact_loss = np.empty_like(fit.expansion.predictor), np.empty(150)
    for unit in range(units.max() + 1):
        rows = units == unit
        refit = solve(X, loss, weight * ~rows, 2.0)
        exact[rows], exact_loss[rows] = (
            refit.expansion.predictor[rows],
            refit.loss[rows],
        )
    focus = Focus.of(fit, groups=units if sizes != [1] else None)
    error = np.linalg.norm(fit.leave_out(focus) - exact)
    share = 1e-9 if family == "gaussian" else 0.08
    assert error < share * np.linalg.norm(fit.expansion.predictor - exact)
    record = CRITERIA["loo"](fit, focus)
    assert record.penalty == pytest.approx(
        2 * weight @ exact_loss - record.fit, rel=0.06
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_default_agrees_with_the_published_criterion_at_large_n(family):
    X, loss, weight = make_problem(family, 20_000, 8)
    fit = solve(X, loss, np.ones(len(X)), 1.0)
    focus = Focus.of(fit, None, bind_weight(weight, X, None))
    expected = CRITERIA["ic"](fit, focus).penalty
    assert ic_corrected(fit, focus).penalty == pytest.approx(expected, rel=0.03)


def test_default_tracks_the_loss_of_new_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 20))
    y = (rng.random(len(X)) < expit(X[:, 0] - X[:, 1] - 1)).astype(int)
    weight, scores, losses = np.where(y, 3, 1), [], []
    for rows in np.arange(15_000).reshape(-1, 200):
        model = WeightedLogistic(0.03, class_weight={1: 3}).fit(X[rows], y[rows])
        scores.append(information_criterion(model, X[rows], y[rows]).score)
        loss = -model.predict_log_proba(X)[np.arange(len(y)), y]
        losses.append(np.average(loss, weights=weight))
    # Its charges make it err on the safe side, by less than its own spread.
    assert 0 < -np.mean(scores) - np.mean(losses) < np.std(scores)


def test_smoothed_losses_equal_their_mean_under_normal_noise():
    rng = np.random.default_rng(0)
    codes = np.arange(40) % 2
    margin = rng.normal(codes - 2.0, 1 + codes)
    focus = Focus(bind_weight(None, margin, None))
    # With edf = n / 5, the share is 0.4 / 1.4.
    smoothed = smooth_margins(
        np.logaddexp(0, margin),
        codes,
        focus.weight,
        8.0 * focus.unit / focus.total_weight,
    )
    for own, computed in ((margin[codes == k], smoothed[codes == k]) for k in (0, 1)):
        noise = np.sqrt(2 / 7) * own.std() * rng.normal(size=(100_000, 1))
        noisy = own.mean() + np.sqrt(5 / 7) * (own - own.mean()) + noise
        assert_allclose(computed, np.logaddexp(0, noisy).mean(axis=0), atol=0.02)


@pytest.mark.parametrize("weight", [Above(1, 8), lambda X, y: 1 + 7 * y])
def test_a_score_weight_on_y_does_not_reward_a_tilt(weight):
    X, loss, _ = make_problem("binomial", 2000)
    true = solve(X, loss, np.ones(2000), 0.0)
    tilted = solve(X, loss, 1.0 + 3 * loss.y, 0.0)
    focus = Focus.of(true, None, bind_weight(weight, X, loss.y))
    assert ic_corrected(true, focus).value < ic_corrected(tilted, focus).value
    assert CRITERIA["ic"](true, focus).value > CRITERIA["ic"](tilted, focus).value


def test_pooled_ranks_survive_a_huge_penalty():
    X, loss, _ = make_problem("binomial", 300)
    fit = solve(X, loss, np.ones(300), 1e9)
    naive, ranked = (
        roc_auc_score(loss.y, fit.leave_out(Focus.of(fit), ranking=ranking))
        for ranking in (False, True)
    )
    assert naive == 0
    assert 0 < roc_auc_score(loss.y, fit.expansion.predictor) - ranked < 0.03


@pytest.mark.parametrize("name", ["ic", "loo", "aic", "ic_corrected"])
@pytest.mark.parametrize("family", [Gaussian, Gamma])
def test_a_constant_target_scores_finitely(name, family):
    X, _, weight = make_problem("gaussian", 20)
    fit = solve(X, family(np.full(20, 3.0)), weight, 1.0)
    assert np.isfinite(CRITERIA[name](fit, Focus.of(fit)).value)
