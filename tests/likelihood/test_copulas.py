import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import validate_data

from skwic import BivariateCopula, WeightedICSearchCV, information_criterion
from skwic.fit.row_weight import bind_weight
from skwic.likelihood.copulas import FAMILIES, Rotated
from skwic.weights import Above, JointTail

PARAMETRIC = ["gaussian", "student", "clayton", "gumbel", "frank", "joe"]


def draw(family, *parameters, n=300, seed=0, rotation=0):
    copula = Rotated(FAMILIES[family], rotation)
    return copula.sample(n, np.random.RandomState(seed), parameters).T


U = draw("student", 0.6, 4.0)
WEIGHT = np.random.default_rng(0).integers(0, 4, size=len(U))


def values(copula):
    return list(copula.params_.values())


class AnyColumns(BivariateCopula):
    def _check_pairs(self, X, *, reset):
        X = validate_data(self, X, dtype=float, reset=reset)
        return 0.5 + np.arctan(X[:, [0, -1]].T) / np.pi


@parametrize_with_checks([AnyColumns()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weight", [None, WEIGHT + 0.5], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("family", "rotation"),
    [
        *((family, 0) for family in PARAMETRIC),
        ("clayton", 90),
        ("gumbel", 180),
        ("joe", 270),
    ],
)
def test_fit_equals_pyvinecopulib(family, rotation, weight):
    pv = pytest.importorskip("pyvinecopulib")
    truth = FAMILIES[family].guess(0.4)
    X = draw(family, *truth, rotation=rotation)
    peer = pv.Bicop(family=getattr(pv.BicopFamily, family), rotation=rotation)
    peer.fit(
        X,
        controls=pv.FitControlsBicop(
            weights=np.array([] if weight is None else weight)
        ),
    )
    copula = BivariateCopula(family, rotation=rotation).fit(X, sample_weight=weight)
    assert_allclose(values(copula), peer.parameters.ravel(), rtol=1e-4)
    assert_allclose(copula.kendall_tau_, peer.tau, rtol=1e-4)
    assert_allclose(copula.score_samples(X), np.log(peer.pdf(X)), atol=1e-3)


@pytest.mark.parametrize("family", ["clayton", "joe"])
def test_a_wrong_family_reaches_its_maximum_far_from_the_sample_tau(family):
    copula = Rotated(FAMILIES[family], 0)
    expected = optimize.minimize_scalar(
        lambda theta: -copula.log_density(U.T, [theta]).sum(), bounds=(1, 3)
    )
    assert_allclose(values(BivariateCopula(family).fit(U)), expected.x, rtol=1e-5)


@pytest.mark.parametrize("family", PARAMETRIC)
def test_weights_are_repeated_rows_in_any_order_and_scale(family):
    repeated = np.random.default_rng(0).permutation(np.repeat(U, WEIGHT, axis=0))
    weighted = BivariateCopula(family).fit(U, sample_weight=WEIGHT * 1e-6)
    assert_allclose(
        values(weighted), values(BivariateCopula(family).fit(repeated)), 1e-6
    )


@pytest.mark.parametrize("family", ["student", "clayton", "gumbel"])
def test_one_step_is_close_to_refitting_without_each_row(family):
    X = U[:60]
    copula = BivariateCopula(family).fit(X)
    left_out = [
        BivariateCopula(family).fit(np.delete(X, i, 0)).score(X[[i]]) for i in range(60)
    ]
    found = information_criterion(copula, X)
    assert_allclose(found.fit, -2 * copula.score_samples(X).sum())
    assert_allclose(found.penalty, -2 * sum(left_out) - found.fit, rtol=0.15)


def test_published_trace_against_analytic_derivatives():
    weight = JointTail(0.2, 5)
    copula = BivariateCopula().fit(U)
    rho, (x, y) = copula.params_["rho"], special.ndtri(U.T)
    rest, squares = 1 - rho**2, x**2 + y**2
    numerator = rho * rest + (1 + rho**2) * x * y - rho * squares
    slope = 1 - 3 * rho**2 + 2 * rho * x * y - squares
    score, bend = numerator / rest**2, slope / rest**2 + 4 * rho * numerator / rest**3
    found = information_criterion(copula, U, criterion="ic", score_weight=weight)
    assert_allclose(found.penalty, -2 * (weight(U) @ score**2) / bend.sum(), rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_lower_tail_score_weight_misleads_only_the_published_criterion(seed):
    X, grid = draw("gumbel", 1.67, n=2000, seed=seed), {"family": PARAMETRIC}
    search = WeightedICSearchCV(BivariateCopula(), grid, score_weight=JointTail(0.1, 8))
    assert search.fit(X).best_params_ == {"family": "gumbel"}
    assert search.set_params(criterion="ic").fit(X).best_params_ != {"family": "gumbel"}


@pytest.mark.parametrize(
    ("weight", "tolerance"),
    [
        (JointTail(0.123, 8) * Above(0.777, 3, column="b"), 0.03),
        (lambda X, y: 1 + 7.0 * (X["a"] < 0.123) * (X["b"] < 0.0456), 0.01),
        (lambda X, y: 1 + X["a"] * X["b"], 0.003),
        (lambda X, y: 1.0 + (X["a"] + X["b"] < 0.5), 0.005),
    ],
)
def test_expected_weight_is_the_mean_over_samples(weight, tolerance):
    frame = pd.DataFrame(U, columns=["a", "b"])
    (fit,) = BivariateCopula("clayton", rotation=180).fit_path(frame, None, [{}])
    sample = pd.DataFrame(fit.to_estimator().sample(200_000, 0), columns=["a", "b"])
    found = fit.expected_weight(bind_weight(weight, frame, None))
    assert_allclose(found, np.mean(weight(sample, None)), atol=tolerance)


def test_expected_weight_of_a_rectangle_is_exact():
    (fit,) = BivariateCopula("student").fit_path(U, None, [{}])
    weight = bind_weight(lambda X, y: 1 + 7.0 * np.all(X < [0.123, 0.0456], 1), U, None)
    expected = 1 + 7 * fit.to_estimator().cdf([[0.123, 0.0456]])[0]
    assert_allclose(fit.expected_weight(weight), expected, rtol=1e-8)


def test_a_parameter_on_its_bound_gives_no_negative_penalty():
    on_bound = 0
    for seed in range(25):
        X = draw("student", 0.59, 8.0, n=100, seed=seed)
        copula = BivariateCopula("student").fit(X)
        on_bound += copula.edf_ == 1 and copula.params_["df"] in (2, 50)
        for criterion in ("ic", "ic_corrected"):
            assert (
                0.5 < information_criterion(copula, X, criterion=criterion).penalty < 15
            )
    assert on_bound > 0


def test_reflecting_a_column():
    mirrored = np.column_stack([1 - U[:, 0], U[:, 1]])
    for family, rotation, sign in [
        ("gaussian", 0, -1),
        ("frank", 0, -1),
        ("clayton", 90, 1),
    ]:
        plain = BivariateCopula(family).fit(U)
        other = BivariateCopula(family, rotation=rotation).fit(mirrored)
        assert_allclose(values(other), sign * np.array(values(plain)), rtol=1e-6)
        assert_allclose(other.score(mirrored), plain.score(U))
        assert_allclose(other.kendall_tau_, -plain.kendall_tau_, rtol=1e-6)
    for family in ("clayton", "gumbel", "joe"):
        unrotated = BivariateCopula(family).fit(mirrored)
        assert_allclose(
            [unrotated.kendall_tau_, unrotated.score(mirrored)], 0, atol=1e-6
        )


@pytest.mark.parametrize("family", PARAMETRIC)
def test_an_exact_one_moves_in_by_half_a_rank(family):
    ranks = stats.rankdata(U, axis=0)
    copula = BivariateCopula(family).fit(ranks / 300)
    inner = BivariateCopula(family).fit(np.minimum(ranks, 299.5) / 300)
    assert_allclose(values(copula), values(inner), rtol=1e-6)
    assert np.isfinite(copula.score_samples([[0, 0], [0, 1], [1, 1]])).all()
    assert_array_equal(copula.cdf([[0, 0.3], [1, 0.3], [1, 1]]), [0, 0.3, 1])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("X", [U[:, [0, 0]], U[:2], np.full((5, 2), 0.5)])
def test_degenerate_samples_have_a_finite_fit(family, X):
    assert np.isfinite(BivariateCopula(family).fit(X).score(X))


def test_known_parameters():
    copula = BivariateCopula.from_params("gumbel", rotation=180, theta=2)
    assert_allclose(copula.tail_dependence_, (2 - np.sqrt(2), 0))
    assert_array_equal(copula.sample(300, 0), draw("gumbel", 2, rotation=180))
    with pytest.raises(ValueError, match=r"df must be a number in \[2, 50\]"):
        BivariateCopula.from_params("student", rho=0.5, df=1)
    with pytest.raises(ValueError, match="theta"):
        BivariateCopula.from_params("frank", rho=0.5)


def test_rank_margins():
    raw = np.round(stats.t(3).ppf(U) * [0.01, 1e4] + [0, 1e9], 3)
    pseudo = stats.rankdata(raw, axis=0) / 301
    weight = JointTail(0.1)
    ranked = BivariateCopula("joe", margins="ranks", weight_function=weight).fit(raw)
    plain = BivariateCopula("joe", weight_function=weight).fit(pseudo)
    assert_allclose(values(ranked), values(plain))
    assert_allclose(ranked.score_samples(raw[:5]), plain.score_samples(pseudo[:5]))
    assert_allclose(ranked.cdf(raw), plain.cdf(pseudo))
    assert 0.03 < weight.contains(*ranked.weight_arguments(raw)).mean() < 0.07
    assert_allclose(ranked.pseudo_observations([[-9, 9e9]]), [[1 / 301, 300 / 301]])
    middle = np.median(ranked.sample(4000, np.random.default_rng(0)), axis=0)
    assert_allclose(ranked.pseudo_observations([middle]), 0.5, atol=0.03)


def test_rows_of_no_weight_are_not_ranked():
    X, weight = np.vstack([U, U - 50]), np.repeat([1, 0], len(U))
    model, grid = BivariateCopula(margins="ranks"), {"family": PARAMETRIC}
    search = WeightedICSearchCV(model, grid, score_weight=JointTail(0.1, 4))
    padded = search.fit(X, sample_weight=weight).cv_results_["ic"]
    assert_allclose(padded, search.fit(U).cv_results_["ic"])


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.tolist(),
        lambda X: X.astype(np.float32),
        lambda X: np.broadcast_to(X, X.shape),
        lambda X: pd.DataFrame(X, index=np.arange(300)[::-1]).convert_dtypes(),
        lambda X: pl.DataFrame(X, orient="row"),
    ],
)
def test_containers(convert):
    X = U.astype(np.float32).astype(float)
    model = BivariateCopula(weight_function=JointTail(0.2))
    search = WeightedICSearchCV(model, {"family": ["joe"]}, criterion="ic_tilde")
    assert_allclose(search.fit(convert(X)).best_ic_, search.fit(X).best_ic_)


def test_a_refit_replaces_everything_and_a_pickle_holds_no_rows():
    copula = BivariateCopula("student", margins="ranks").fit(U)
    copula.set_params(family="independence", margins="uniform").fit(U)
    copula = pickle.loads(stored := pickle.dumps(copula))
    assert len(stored) < U.nbytes / 4
    assert (copula.params_, copula.kendall_tau_, copula.edf_) == ({}, 0, 0)
    assert copula.tail_dependence_ == (0, 0)
    assert information_criterion(copula, U).value == 0


@pytest.mark.parametrize(
    ("parameters", "X", "weight", "message"),
    [
        ({}, U * 1.2, None, 'margins="ranks"'),
        ({}, U[:, [0, 1, 0]], None, "two columns"),
        ({}, U[:1], None, "two or more"),
        ({}, U * [1, np.nan], None, "NaN"),
        ({"margins": "ranks"}, U * [1, 0], None, "constant"),
        ({"margins": "rank"}, U, None, "margins must be"),
        ({"family": "t"}, U, None, "'student'"),
        ({"rotation": 45}, U, None, "rotation must be"),
        ({"weight_function": Above(0.5)}, U, None, "reads y"),
        ({}, U, WEIGHT[1:], "one weight per row"),
        ({}, U, -WEIGHT, "negative"),
        ({}, U, 0 * WEIGHT, "zero"),
    ],
)
def test_bad_input(parameters, X, weight, message):
    with pytest.raises(ValueError, match=message):
        BivariateCopula(**parameters).fit(X, sample_weight=weight)


def test_zeros_of_a_sample_weight_function_are_absent_in_a_fit_and_a_search():
    def lower_half(U, y):
        return U[:, 0] < 0.5

    model, tail = BivariateCopula("clayton", 0, "ranks"), JointTail(0.2)
    kept = U[U[:, 0] < np.median(U[:, 0])]
    search = WeightedICSearchCV(model, {}, score_weight=tail)
    expected = search.fit(kept).best_ic_, *values(search.best_estimator_)
    search.fit(U, sample_weight=lower_half)
    assert_allclose([search.best_ic_, *values(search.best_estimator_)], expected, 1e-6)
    assert_allclose(values(model.fit(U, sample_weight=lower_half)), expected[1], 1e-6)


def test_rows_without_weight_may_lie_outside_the_square():
    X, weight = np.r_[U, [[500, -3]]], np.r_[np.ones(len(U)), 0]
    search = WeightedICSearchCV(BivariateCopula(), {"family": PARAMETRIC})
    expected = search.fit(U).cv_results_["ic"]
    assert_allclose(search.fit(X, sample_weight=weight).cv_results_["ic"], expected)


def test_score_of_an_average_shows_a_weight_function_the_fitted_ranks():
    raw, tail = 5 * stats.norm.ppf(U), JointTail(0.2, factor=5)
    model, grid = BivariateCopula(margins="ranks"), {"family": PARAMETRIC}
    search = WeightedICSearchCV(model, grid, model_averaging=True).fit(raw)
    weight = tail(search.best_estimator_.pseudo_observations(raw[:50]), None)
    expected = np.average(search.score_samples(raw[:50]), weights=weight)
    assert_allclose(search.score(raw[:50], sample_weight=tail), expected)


def test_score_weight_that_knows_only_the_observed_rows_is_refused_by_cause():
    with pytest.raises(ValueError, match="as an array"):
        information_criterion(
            BivariateCopula().fit(U), U, score_weight=lambda X, y: WEIGHT
        )
