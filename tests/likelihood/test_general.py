from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from skwic import (
    DistributionModel,
    LikelihoodModel,
    WeightedICSearchCV,
    WeightedLogistic,
    information_criterion,
)
from skwic.exceptions import CriterionUnavailableError, CrossValidationFallbackWarning
from skwic.fit.row_weight import bind_weight
from skwic.weights import Above, ClassWeight

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
LABELS = RNG.binomial(1, special.expit(X @ [1, -1, 0]))
RESPONSE = 2 + X[:, 0] + RNG.normal(size=120)


def logistic(theta, X, y):
    return special.log_expit((2 * y - 1) * (theta[0] + X @ theta[1:]))


def normal(theta, X, y):
    residual = (y - theta[0] - theta[1] * X[:, 0]) / theta[2]
    return -(residual**2) / 2 - np.log(theta[2] * np.sqrt(2 * np.pi))


def poisson(theta, X, y):
    predictor = theta[0] + theta[1] * X[:, 0]
    return y * predictor - np.exp(predictor) - special.gammaln(y + 1)


@dataclass(frozen=True)
class Location:
    """A class, so that test names hold no memory address."""

    def __call__(self, theta, X, y):
        return -((X[:, 0] - theta[0]) ** 2) / 2


def slopes(theta):
    return theta[1:] @ theta[1:]


@parametrize_with_checks([LikelihoodModel(Location(), (0.0,))])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("criterion", "tolerance"),
    # A linear model's long steps are refined, and its default has charges of its own.
    [
        ("ic", 1e-5),
        ("ic_tilde", 1e-5),
        ("aic", 1e-5),
        ("bic", 1e-5),
        ("loo", 5e-3),
        ("ic_corrected", 0.06),
    ],
)
@pytest.mark.parametrize(
    ("own", "score_weight", "groups"),
    [
        (ClassWeight({1: 4}), None, None),
        (None, ClassWeight({1: 4}), None),
        (Above(0, column=0), None, np.arange(120) // 3),
    ],
    ids=["fit weight", "score weight", "groups"],
)
def test_a_logistic_likelihood_gives_the_criteria_of_weighted_logistic(
    criterion, tolerance, own, score_weight, groups
):
    general = LikelihoodModel(
        logistic, np.zeros(4), penalty=slopes, weight_function=own
    )
    options = {"criterion": criterion, "score_weight": score_weight}
    found, expected = (
        WeightedICSearchCV(model, {"alpha": [0, 0.01, 10]}, **options).fit(
            X, LABELS, groups=groups
        )
        for model in (general, WeightedLogistic(weight_function=own))
    )
    for column, rtol in [("ic", tolerance), ("ic_fit", 1e-5), ("edf", 1e-5)]:
        assert_allclose(found.cv_results_[column], expected.cv_results_[column], rtol)


def test_heart_reference_values(heart):
    model = LikelihoodModel(logistic, np.zeros(5), weight_function=ClassWeight({1: 4}))
    expected = [-2.812598, 0.082141, 0.163704, 0.800165, 0.045572]
    assert_allclose(model.fit(*heart).params_, expected, atol=1e-6)
    for criterion, value in {
        "ic": 981.32358,
        "ic_tilde": 3581.08635,
        "loo": 981.87458,
    }.items():
        found = information_criterion(model, *heart, criterion=criterion)
        assert_allclose(found.value, value, atol=1e-4)


def test_many_badly_scaled_rows_give_the_same_criterion():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(3000, 3))
    y = rng.binomial(1, special.expit(X[:, 0]))
    expected = information_criterion(
        WeightedLogistic(alpha=0).fit(X, y), X, y, criterion="loo"
    )
    X = X * [1e7, 1e-7, 1] + [0, 0, 1e4]
    found = information_criterion(
        LikelihoodModel(logistic, np.zeros(4)).fit(X, y), X, y, criterion="loo"
    )
    assert_allclose([found.fit, found.penalty], [expected.fit, expected.penalty], 1e-4)


def test_a_function_that_reads_all_rows_is_not_called_on_one():
    def centred(theta, X, y):
        return normal(theta, X - X.mean(axis=0), y)

    def closed(theta, _, y):
        return normal(theta, X, RESPONSE)

    plain, *others = (
        information_criterion(
            LikelihoodModel(f, [0, 0, 1]).fit(X, RESPONSE), X, RESPONSE
        )
        for f in (normal, centred, closed)
    )
    assert_allclose([other.penalty for other in others], plain.penalty, rtol=0.02)


def test_a_parameter_on_a_bound_is_as_good_as_fixed():
    free = (None, None)
    bounded, fixed = (
        LikelihoodModel(normal, [0, 0.5, 1], bounds=bounds).fit(X, RESPONSE)
        for bounds in (
            optimize.Bounds([-9, 0, 0], [9, 0.5, 9]),
            [free, (0.5, 0.5), free],
        )
    )
    rest = RESPONSE - 0.5 * X[:, 0]
    expected = information_criterion(
        DistributionModel().fit(rest), rest, criterion="ic"
    )
    for model in (bounded, fixed):
        assert_allclose(model.params_, [rest.mean(), 0.5, rest.std()], rtol=1e-6)
        assert model.edf_ == 2
        found = information_criterion(model, X, RESPONSE, criterion="ic")
        assert_allclose(found.value, expected.value)


def test_a_separated_fit_warns_and_cannot_win():
    x = np.array([[-3.0], [-2], [-1], [1], [2], [3]])
    model, y = LikelihoodModel(logistic, [0, 0], penalty=slopes), [0, 0, 0, 1, 1, 1]
    with pytest.warns(ConvergenceWarning, match="bounds or a penalty"):
        model.fit(x, y)
    with pytest.warns(Warning) as caught:
        search = WeightedICSearchCV(model, {"alpha": [0, 1]}).fit(x, y)
    assert search.best_params_ == {"alpha": 1}
    assert any("did not converge" in str(warning.message) for warning in caught)


def test_path_equals_single_fits_and_weights_equal_repeats():
    weight = np.arange(120) % 3
    model = LikelihoodModel(logistic, np.zeros(4), penalty=slopes)
    candidates = [{"alpha": alpha} for alpha in (1e9, 1, 1e-9)]
    path = list(model.fit_path(X, LABELS, candidates, weight * 50.0))
    rows = np.repeat(np.arange(120), weight)[::-1]
    for fit, candidate in zip(path, candidates, strict=True):
        single = model.set_params(**candidate).fit(X[rows], LABELS[rows])
        assert_allclose(fit.to_estimator().params_, single.params_, atol=1e-7)
        assert_allclose(fit.edf, single.edf_, rtol=1e-5)


def expected_weight(function, start, weight, X, y):
    (fit,) = LikelihoodModel(function, start).fit_path(X, y, [{}])
    return fit.to_estimator().params_, fit.expected_weight(bind_weight(weight, X, y))


def test_expected_weight_of_continuous_counted_and_unsupervised_outcomes():
    (a, b, scale), found = expected_weight(normal, [0, 0, 1], Above(3), X, RESPONSE)
    assert_allclose(found, 1 + stats.norm.sf(3, a + b * X[:, 0], scale), atol=1e-4)
    counts = np.random.default_rng(0).poisson(np.exp(1 + X[:, 0] / 2))
    (a, b), found = expected_weight(poisson, [0, 0], Above(3), X, counts)
    assert_allclose(found, 1 + stats.poisson.sf(2, np.exp(a + b * X[:, 0])), atol=1e-6)

    def exponential(theta, X, y):
        return np.log(theta[0]) - theta[0] * X[:, 0]

    weight = Above(1.234, column=0)
    (rate,), found = expected_weight(exponential, [1], weight, np.abs(X[:, :1]), None)
    assert_allclose(found, 1 + np.exp(-1.234 * rate), atol=1e-4)


def test_a_density_without_its_constant_has_no_expected_weight():
    with pytest.raises(CriterionUnavailableError, match="integrated to 1"):
        expected_weight(Location(), [0], Above(0, column=0), X[:, :1], None)


def test_too_many_per_row_hessians_fall_back_to_folds(monkeypatch):
    monkeypatch.setattr("skwic.likelihood.fit.MAX_CURVATURE_SIZE", 100)
    search = WeightedICSearchCV(LikelihoodModel(normal, [0, 0, 1]), {})
    with pytest.warns(CrossValidationFallbackWarning, match="limit of 100"):
        assert search.fit(X, RESPONSE).criterion_ == "cv"


def test_frames_and_string_labels():
    def named(theta, X, y):
        return logistic(theta, X, y == "ill")

    frame = pd.DataFrame(X, columns=list("abc")).convert_dtypes()
    labels = pd.Series(np.where(LABELS, "ill", "well"), dtype="category")
    model = LikelihoodModel(named, np.zeros(4)).fit(frame, labels)
    found = information_criterion(
        model, frame, labels, score_weight=ClassWeight({"ill": 3})
    )
    model.set_params(log_density=logistic).fit(X, LABELS)
    expected = information_criterion(model, X, LABELS, score_weight=ClassWeight({1: 3}))
    assert_allclose(found.value, expected.value)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"log_density": lambda *a: normal(*a).sum()}, "not their sum"),
        ({"log_density": lambda *a: normal(*a)[:, None]}, r"shape \(120, 1\)"),
        ({"log_density": lambda t, X, y: np.subtract(y, t[0], out=y)}, "read-only"),
        ({"log_density": "normal"}, "must be a function"),
        ({"start": [0, 0, -1]}, "not finite at start"),
        ({"start": [0, np.nan, 1]}, "finite numbers"),
        ({"start": np.ones(301)}, "limit of 300"),
        ({"bounds": [(0, 1)]}, "each of the 3"),
        ({"bounds": [(0, 1), (2, 3), (0, 1)]}, r"positions \[1\]"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": 1}, "needs a penalty"),
        ({"alpha": 1, "penalty": np.square}, r"penalty\(start\) must be a number"),
        ({"weight_function": lambda X, y: -(y**2)}, "negative"),
    ],
)
def test_bad_input(parameters, message):
    model = LikelihoodModel(normal, [0, 0, 1]).set_params(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X, RESPONSE)
    assert not hasattr(model, "n_features_in_")


def poisson_kernel(theta, X, y):
    return -y * np.log(1 / theta[0]) - theta[0]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float32])
def test_narrow_targets_do_not_wrap_around(dtype):
    model = LikelihoodModel(poisson_kernel, [1], None, 0, [(0, None)])
    model.fit(np.zeros((3, 1)), np.array([1, 2, 6], dtype))
    assert_allclose(model.params_, 3, rtol=1e-6)
