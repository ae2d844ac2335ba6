import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import validate_data

from skwic import DistributionModel, WeightedICSearchCV, information_criterion
from skwic.fit.row_weight import bind_weight
from skwic.weights import Above, Below

GAMMA = stats.gamma(3, scale=2).rvs((200, 1), random_state=0)
COUNTS = stats.nbinom(3, 0.4).rvs((200, 1), random_state=0)
WEIGHT = np.random.default_rng(0).integers(0, 4, size=200)


class AnyColumns(DistributionModel):
    def _check_column(self, X, *, reset):
        return validate_data(self, X, dtype=float, reset=reset)[:, 0]


@parametrize_with_checks([AnyColumns()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("law", "fixed"),
    [
        (stats.norm(5, 2), {}),
        (stats.t(4, 5, 2), {}),
        (stats.laplace(5, 2), {}),
        (stats.gamma(3, 5, 2), {}),
        (stats.gamma(0.4), {"loc": 0}),
        (stats.lognorm(0.6, -3), {}),
        (stats.weibull_min(1.7), {"loc": 0}),
        (stats.expon(5, 2), {}),
        (stats.uniform(5, 2), {}),
        (stats.uniform(0, 2), {"loc": 0}),
        (stats.pareto(3, 0, 1e-3), {"loc": 0}),
        (stats.beta(2, 5), {"loc": 0, "scale": 1}),
        (stats.genextreme(-0.2, 30, 8), {}),
        (stats.genpareto(0.2), {"loc": 0}),
        (stats.skewnorm(-4), {}),
    ],
    ids=lambda value: value.dist.name if hasattr(value, "dist") else "-".join(value),
)
def test_fit_equals_scipy(law, fixed):
    x = law.rvs(300, random_state=0)
    model = DistributionModel(law.dist, fixed).fit(x)
    held = {f"f{name}": value for name, value in fixed.items()}
    with np.errstate(all="ignore"):
        expected = law.dist.fit(x, *law.args[: law.dist.numargs], **held)
    assert_allclose(model.score(x), law.dist.logpdf(x, *expected).mean(), atol=1e-6)
    assert_allclose(list(model.params_.values()), expected, rtol=2e-3)
    # A well-specified model is flattered by about two for each parameter.
    assert model.edf_ == len(expected) - len(fixed)
    assert_allclose(information_criterion(model, x).penalty, 2 * model.edf_, rtol=0.4)


def test_discrete_families():
    mean = COUNTS.mean()
    assert DistributionModel("poisson").fit(COUNTS).params_ == pytest.approx(
        {"mu": mean, "loc": 0}
    )
    assert_allclose(
        DistributionModel("geom", {"loc": -1}).fit(COUNTS).params_["p"], 1 / (1 + mean)
    )
    assert_allclose(
        DistributionModel("binom", {"n": 40}).fit(COUNTS).params_["p"], mean / 40
    )
    grid = {"distribution": [stats.poisson, stats.nbinom]}
    best = WeightedICSearchCV(DistributionModel(), grid).fit(COUNTS).best_estimator_
    assert_allclose(best.distribution_.mean(), mean, rtol=1e-6)
    assert best.distribution_.var() > 2 * mean


def test_a_skew_normal_gains_nothing_on_symmetric_data():
    X = stats.norm.ppf(np.linspace(0.01, 0.99, 50))
    models = (DistributionModel(family).fit(X) for family in ("skewnorm", "norm"))
    skewed, normal = (information_criterion(model, X) for model in models)
    assert_allclose(skewed.fit, normal.fit, atol=0.02)
    assert 0.95 < skewed.penalty / normal.penalty < 2


@pytest.mark.parametrize(
    ("family", "limit", "X"),
    [
        ("t", "norm", np.linspace(0, 1, 50)),
        ("gamma", "norm", stats.norm.ppf(np.linspace(0.01, 0.99, 50))),
        ("nbinom", "poisson", [2, 3, 3, 4] * 12),
    ],
)
def test_a_family_that_tends_to_another_ends_on_a_bound(family, limit, X):
    model, simpler = DistributionModel(family).fit(X), DistributionModel(limit).fit(X)
    assert model.edf_ == simpler.edf_
    found, expected = information_criterion(model, X), information_criterion(simpler, X)
    assert_allclose(found.fit, expected.fit, atol=0.02)
    assert_allclose(found.penalty, expected.penalty, rtol=0.05)


def test_an_infinite_density_at_the_end_of_the_support_is_kept_off_the_data():
    x = np.sort(stats.gamma(0.5, 7).rvs(100, random_state=0))
    model = DistributionModel("gamma").fit(x)
    assert_allclose(x[0] - model.params_["loc"], x[1] - x[0])
    assert_allclose(model.params_["a"], 0.5, atol=0.15)


def test_an_unbounded_likelihood_warns_and_cannot_win():
    x = stats.beta(3, 0.4).rvs(40, random_state=0)
    with pytest.warns(ConvergenceWarning, match="genextreme"):
        DistributionModel("genextreme").fit(x)
    search = WeightedICSearchCV(
        DistributionModel(), {"distribution": ["genextreme", "norm"]}
    )
    with pytest.warns(Warning) as caught:
        assert search.fit(x).best_params_ == {"distribution": "norm"}
    assert any("did not converge" in str(warning.message) for warning in caught)


def test_a_spike_on_tied_values_warns():
    with pytest.warns(ConvergenceWarning):
        DistributionModel("t").fit(np.r_[np.zeros(60), GAMMA[:40, 0] - 6])


@pytest.mark.parametrize("seed", range(3))
def test_leaving_out_large_groups_follows_a_curved_ridge(seed):
    x, groups = stats.gamma(6).rvs(200, random_state=seed), np.arange(200) % 5
    model = DistributionModel("lognorm")
    held_out = [model.fit(x[groups != k]).score(x[groups == k]) for k in range(5)]
    search = WeightedICSearchCV(model, {}).fit(x, groups=groups)
    expected = -400 * np.mean(held_out) - search.cv_results_["ic_fit"]
    assert_allclose(search.cv_results_["ic_penalty"], expected, rtol=0.1)


def test_a_steep_tail_that_rests_on_one_row_cannot_win():
    x = np.abs(stats.norm.ppf(np.linspace(0.51, 0.99, 30)))
    search = WeightedICSearchCV(
        DistributionModel(), {"distribution": ["norm", "skewnorm"]}
    )
    plain, skewed = search.fit(x).cv_results_["ic_fit"]
    assert skewed < plain - 5
    assert search.best_params_ == {"distribution": "norm"}


def test_trace_of_a_normal_is_its_kurtosis():
    found = information_criterion(DistributionModel().fit(GAMMA), GAMMA, criterion="ic")
    assert_allclose(found.penalty, 1 + stats.kurtosis(GAMMA, fisher=False), rtol=1e-5)


def test_no_penalty_is_negative_where_the_hessian_is_nearly_singular():
    for seed in range(12):
        x = stats.t(5).rvs(60, random_state=seed)
        assert (
            information_criterion(DistributionModel("skewnorm").fit(x), x).penalty > 2
        )


@pytest.mark.parametrize("family", ["norm", "gamma", "lognorm", "genextreme"])
def test_weights_row_order_and_units(family):
    X = np.where(WEIGHT[:, None] > 0, GAMMA, -1e6)
    weighted = DistributionModel(family).fit(X, sample_weight=WEIGHT * 1e3)
    repeated = np.repeat(GAMMA, WEIGHT, axis=0)[::-1]
    moved = DistributionModel(family).fit(repeated * 1e-4 + 1e3)
    assert_allclose(moved.cdf(repeated * 1e-4 + 1e3), weighted.cdf(repeated), atol=1e-5)
    kept = WEIGHT > 0
    assert_allclose(
        information_criterion(weighted, X, sample_weight=WEIGHT).value,
        information_criterion(weighted, X[kept], sample_weight=WEIGHT[kept]).value,
    )


def test_a_long_sample_reaches_the_maximum_of_all_rows():
    x = stats.lognorm(0.8).rvs(12_000, random_state=0)
    model = DistributionModel("lognorm", {"loc": 0}).fit(x)
    assert_allclose(model.params_["s"], np.log(x).std(), rtol=1e-7)


@pytest.mark.parametrize(
    "weight", [Above(9, 5), Above(9, 5, column=0), lambda X, y: 1 + 4 * (y >= 9)]
)
@pytest.mark.parametrize(("family", "X"), [("gamma", GAMMA), ("nbinom", COUNTS)])
def test_expected_weight(family, X, weight):
    model = DistributionModel(family)
    (fit,) = model.fit_path(X, None, [{}])
    found = fit.expected_weight(bind_weight(weight, *model.weight_arguments(X)))
    assert_allclose(found, 1 + 4 * fit.to_estimator().distribution_.sf(9 - 1e-12))


def test_the_true_family_wins_under_a_tail_score_weight():
    x = stats.gamma(2).rvs(2000, random_state=0)
    grid = {"distribution": ["gamma", "lognorm", "expon"], "fixed": [{"loc": 0}]}
    search = WeightedICSearchCV(DistributionModel(), grid, score_weight=Below(0.4, 8))
    assert search.fit(x).best_params_["distribution"] == "gamma"
    assert (
        search.set_params(criterion="ic").fit(x).best_params_["distribution"] != "gamma"
    )


@pytest.mark.parametrize("criterion", ["auto", "cv"])
def test_discrete_and_continuous_are_not_compared(criterion):
    grid = {"distribution": ["norm", "poisson"]}
    with pytest.raises(ValueError, match="discrete"):
        WeightedICSearchCV(DistributionModel(), grid, criterion=criterion).fit(COUNTS)


@pytest.mark.parametrize(
    "X",
    [
        COUNTS.tolist(),
        COUNTS.astype(np.float32),
        pd.Series(COUNTS[:, 0], dtype="Int64"),
        pd.DataFrame(COUNTS, columns=["count"]),
        pl.DataFrame(COUNTS, orient="row"),
        pl.Series(COUNTS[:, 0]),
    ],
)
def test_containers(X):
    model = DistributionModel(weight_function=Above(5, 3)).fit(X)
    expected = np.average(COUNTS, weights=1 + 2 * (COUNTS >= 5))
    assert_allclose(model.params_["loc"], expected)


def test_refit_pickle_and_sample():
    model = DistributionModel("gamma").fit(GAMMA)
    model = pickle.loads(
        pickle.dumps(model.set_params(distribution="poisson").fit(COUNTS))
    )
    assert list(model.params_) == ["mu", "loc"]
    assert model.sample(3000, 0).shape == (3000, 1)
    assert_allclose(model.sample(3000, 0).mean(), COUNTS.mean(), rtol=0.03)


@pytest.mark.parametrize(
    ("family", "fixed", "X", "message"),
    [
        ("gamma", {"loc": 0}, GAMMA - 3, "support of gamma"),
        ("beta", {"loc": 0, "scale": 1}, GAMMA, "support of beta"),
        ("poisson", None, GAMMA, "fractions"),
        ("poisson", None, COUNTS - 1, "support of poisson"),
        ("binom", None, COUNTS, "is an integer"),
        ("gamma", {"floc": 0}, GAMMA, r"\['a', 'loc', 'scale'\]"),
        ("gamma", {"a": -1}, GAMMA, "no valid shapes"),
        ("norm", {"scale": 0}, GAMMA, "must be a number"),
        (stats.norm(), None, GAMMA, "Do not call it"),
        ("normal", None, GAMMA, "scipy.stats family"),
        ("norm", None, np.ones(9), "one distinct value"),
        ("norm", None, np.ones((9, 2)), "one column"),
        ("norm", None, [1, np.nan], "NaN"),
    ],
)
def test_bad_input(family, fixed, X, message):
    with pytest.raises(ValueError, match=message):
        DistributionModel(family, fixed).fit(X)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("absurd", [1e20, 1e100, 1e300])
def test_absurd_value_without_weight_changes_no_score(absurd):
    grid = {"distribution": ["gamma", "lognorm", "expon", "norm"]}
    search = WeightedICSearchCV(DistributionModel(fixed={"loc": 0}), grid)
    expected = search.fit(GAMMA).cv_results_["ic"]
    search.fit(np.r_[GAMMA, [[absurd]]], sample_weight=np.r_[np.ones(200), 0])
    assert_allclose(search.cv_results_["ic"], expected, rtol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_support_that_moves_with_the_shapes_is_stretched_over_the_data():
    X = stats.loguniform(0.01, 1.25).rvs(90, random_state=3)
    assert np.isfinite(DistributionModel(stats.loguniform).fit(X).score(X))


@pytest.mark.filterwarnings("error")
def test_outcomes_that_a_score_weight_was_not_written_for_have_no_weight():
    model = DistributionModel(stats.norm).fit(GAMMA)
    found, expected = (
        information_criterion(model, GAMMA, score_weight=weight).value
        for weight in (lambda X, y: np.sqrt(y), lambda X, y: np.sqrt(y.clip(0)))
    )
    assert_allclose(found, expected)


def test_summary_names_the_families():
    search = WeightedICSearchCV(DistributionModel(), {"distribution": [stats.norm]})
    assert search.fit(GAMMA).summary().endswith("distribution=norm")


@pytest.mark.parametrize(("n", "charge"), [(15, 4), (195, 0.25)])
def test_default_charges_a_density_for_complexity_in_small_samples(n, charge):
    model = DistributionModel("gamma", {"loc": 0}).fit(GAMMA[:n])
    default, loo = (
        information_criterion(model, GAMMA[:n], criterion=criterion).value
        for criterion in ("auto", "loo")
    )
    assert_allclose(default - loo, charge)
