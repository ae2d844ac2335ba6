import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import Pipeline

from skwic import (
    CellProbabilityModel,
    LogLinear,
    PhiIC,
    WeightedICSearchCV,
    hierarchical_terms,
    information_criterion,
    phi_divergence,
)
from skwic.criteria import Focus
from skwic.fit.row_weight import bind_weight
from skwic.tables import bias
from skwic.weights import Above

SQUARE = np.indices((2, 2)).reshape(2, -1).T
TRUTH = np.outer([0.4, 0.6], [0.35, 0.65]).ravel()
CUBE = np.indices((2, 2, 3)).reshape(3, -1).T
COUNTS = np.array([30, 12, 9, 14, 6, 3, 11, 17, 28, 19, 35, 60])
GRID = {"terms": hierarchical_terms(range(3))}
CORRECTIONS = [None, "second_order", "saturated", "bootstrap"]


def evaluate(criterion, model, X, y, score_weight=None):
    (fit,) = model.fit_path(X, y, [{}])
    return criterion(fit, Focus.of(fit, None, bind_weight(score_weight, X, y)))


def independent(theta, X):
    return special.softmax(X @ theta)


def exact_bias(n, power, weight=1):
    """Return the bias of the independence model, over every 2 x 2 table of total n."""
    heads = np.indices((n + 1,) * 3).reshape(3, -1).T
    counts = np.column_stack([heads, n - heads.sum(axis=1)])[heads.sum(axis=1) <= n]
    mass = stats.multinomial.pmf(counts, n, TRUTH)
    square = counts.reshape(-1, 2, 2)
    expected = (square.sum(2)[:, :, None] * square.sum(1)[:, None, :] / n).reshape(
        -1, 4
    )
    # Tables with an empty margin have a probability below 1e-9.
    counts, mass, expected = (a[expected.all(axis=1)] for a in (counts, mass, expected))
    linear = counts - mass @ counts
    if power == 0:
        return 2 * np.sum(weight * (mass @ (linear * np.log(expected))))
    moment = counts ** (power + 1.0)
    change = (mass @ moment - moment) / expected**power
    return 2 * np.sum(weight * (mass @ change)) / (power * (power + 1))


@pytest.mark.parametrize("power", [0, 2 / 3, 1, -0.5, 2])
def test_second_order_agrees_with_exact_enumeration(power):
    small, large = (n * (exact_bias(n, power) - 4) for n in (50, 100))
    value = evaluate(PhiIC(power, "second_order"), LogLinear(), SQUARE, 100 * TRUTH)
    # Richardson's extrapolation removes the next order.
    assert 100 * (value.penalty - 4) == pytest.approx(2 * large - small, rel=0.03)


@pytest.mark.parametrize(
    ("power", "c"), [(0, 7.3333), (2 / 3, 13.2593), (1, 18), (-0.5, 6), (2, 39.3333)]
)
def test_saturated_model_has_its_known_correction(power, c):
    X, y = [[0], [1], [2]], [20, 30, 50]
    for correction in ["saturated", "second_order"]:
        value = evaluate(PhiIC(power, correction), LogLinear(power=1), X, y)
        assert 100 * (value.penalty - 4) == pytest.approx(c, abs=1e-4)


def test_second_order_with_a_stratum_adds_up():
    # At power 0, a model within each stratum adds the biases of its parts.
    X, y = CUBE[CUBE[:, 2] < 2], np.repeat(TRUTH, 2) * np.tile([300, 700], 4)
    criterion = PhiIC(correction="second_order")
    parts = [evaluate(criterion, LogLinear(), SQUARE, n * TRUTH) for n in (300, 700)]
    parts.append(evaluate(criterion, LogLinear(), [[0], [1]], [300, 700]))
    whole = evaluate(criterion, LogLinear([(0, 2), (1, 2)]), X, y)
    # The size m of a stratum is random too, which adds q Var(m) / m² with q = 2.
    sizes = 2 * 210 * (1 / 300**2 + 1 / 700**2)
    assert whole.penalty == pytest.approx(sum(part.penalty for part in parts) + sizes)


def test_saturated_correction_is_scaled_by_the_squared_share_of_parameters():
    value = evaluate(PhiIC(0, "saturated"), LogLinear(), SQUARE, 100 * TRUTH)
    assert value.penalty == pytest.approx(
        4 + (2 / 3) ** 2 * (np.sum(1 / TRUTH) - 4) / 100
    )


@pytest.mark.parametrize(("power", "weight"), [(0, None), (1, None), (1, [5, 1, 0, 2])])
def test_bootstrap_agrees_with_exact_enumeration(power, weight):
    criterion = PhiIC(power, "bootstrap", n_resamples=2000, random_state=0)
    value = evaluate(criterion, LogLinear(), SQUARE, 50 * TRUTH, weight)
    exact = exact_bias(50, power, np.array(weight or 1))
    first = evaluate(PhiIC(power), LogLinear(), SQUARE, 50 * TRUTH, weight).penalty
    assert abs(value.penalty - exact) < abs(first - exact) / 2


def test_weighted_penalty_is_the_limit_of_the_bias():
    weight = np.array([5, 1, 0, 2])
    value = evaluate(PhiIC(), LogLinear(), SQUARE, 100 * TRUTH, weight)
    small, large = (exact_bias(n, 0, weight) for n in (50, 100))
    assert value.penalty == pytest.approx(2 * large - small, rel=2e-3)


@pytest.mark.parametrize(
    ("correction", "counts"),
    [
        ("bootstrap", [12, 30, 21, 19]),
        ("bootstrap", [1, 0, 21, 19]),
        ("saturated", [0, 0, 21, 19]),
    ],
)
def test_both_models_give_the_same_correction(correction, counts):
    criterion = PhiIC(2 / 3, correction, n_resamples=10, random_state=0)
    models = [LogLinear(power=1), CellProbabilityModel(independent, [0, 0], 1)]
    first, second = (evaluate(criterion, m, SQUARE, counts) for m in models)
    assert first.value == pytest.approx(second.value, rel=1e-4)


def test_averaged_search_scores_its_average():
    search = WeightedICSearchCV(LogLinear(), GRID, model_averaging=True).fit(
        CUBE, COUNTS
    )
    score = np.average(np.log(search.predict(CUBE) / COUNTS.sum()), weights=COUNTS)
    assert search.score(CUBE, COUNTS) == pytest.approx(score, rel=1e-12)


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_own_phi_equals_its_power(correction):
    options = {"correction": correction, "n_resamples": 10, "random_state": 0}
    criteria = [PhiIC(1, **options), PhiIC(phi=lambda x: 3 * (x - 1) ** 2, **options)]
    first, second = (evaluate(c, LogLinear(), CUBE, COUNTS) for c in criteria)
    assert first.value == pytest.approx(second.value)


@pytest.mark.parametrize("power", [-0.5, 0, 1])
@pytest.mark.parametrize("correction", CORRECTIONS)
def test_empty_cells_and_margins_give_finite_values(power, correction):
    counts = np.array([3, 0, 0, 1, 0, 2, 4, 0, 1, 0, 0, 5])
    criterion = PhiIC(power, correction, n_resamples=10, random_state=0)
    for terms in GRID["terms"]:
        value = evaluate(criterion, LogLinear(terms), CUBE, counts)
        assert np.isfinite([value.value, value.standard_error]).all()


def test_search_ranks_by_divergence_plus_twice_the_parameters():
    grid = GRID | {"power": [0, 1]}
    search = WeightedICSearchCV(LogLinear(), grid, criterion=PhiIC(2 / 3)).fit(
        CUBE, COUNTS
    )
    models = [LogLinear(**p).fit(CUBE, COUNTS) for p in search.cv_results_["params"]]
    values = [
        phi_divergence(COUNTS, m.predict(CUBE), 2 / 3) + 2 * m.edf_ for m in models
    ]
    assert_allclose(search.cv_results_["ic"], values)
    assert_allclose(search.cv_results_["delta_ic"], values - np.min(values), atol=1e-9)
    assert search.best_score_ == pytest.approx(-min(values) / (2 * COUNTS.sum()))
    assert_allclose(search.predict(CUBE), models[np.argmin(values)].predict(CUBE))


@pytest.mark.parametrize(
    ("name", "price"), [("auto", 2), ("aic", 2), ("bic", np.log(COUNTS.sum()))]
)
def test_named_criteria_count_observations_not_rows(name, price):
    model = LogLinear().fit(CUBE, COUNTS)
    result = information_criterion(model, CUBE, COUNTS, criterion=name)
    assert result.fit == pytest.approx(phi_divergence(COUNTS, model.predict(CUBE)))
    assert result.penalty == pytest.approx(4 * price)


@pytest.mark.parametrize(
    "criterion", ["bootstrap", PhiIC(1, "bootstrap", n_resamples=9)]
)
def test_search_seeds_the_bootstrap(criterion):
    def value(seed):
        search = WeightedICSearchCV(
            LogLinear(), {}, criterion=criterion, random_state=seed
        )
        return search.fit(CUBE, COUNTS).best_ic_

    assert value(0) == value(0) != value(1)


def test_score_weight_picks_the_model_for_its_cells():
    # The first two columns are associated only where the third is 2.
    counts = np.array([40, 40, 70, 40, 40, 10, 40, 40, 10, 40, 40, 70])
    grid = {"terms": [[(0, 2), (1, 2)], [(0, 1, 2)]]}

    def pick(score_weight):
        search = WeightedICSearchCV(LogLinear(), grid, score_weight=score_weight)
        return search.fit(CUBE, counts).best_index_

    assert [pick(None), pick(Above(2, factor=0, column=2))] == [1, 0]


def test_scale_of_score_weight_changes_no_score():
    weight = 1.0 + CUBE[:, 0]
    plain, scaled = (
        evaluate(PhiIC(), LogLinear(), CUBE, COUNTS, weight * s) for s in (1, 9)
    )
    assert_allclose([plain.score, plain.deviance], [scaled.score, scaled.deviance])


def test_search_compares_both_kinds_of_model_only_on_the_same_cells():
    def uniform(theta, X):
        return special.softmax(np.zeros(len(X)))

    grid = {"model": [LogLinear([]), CellProbabilityModel(uniform, [])]}
    search = WeightedICSearchCV(Pipeline([("model", LogLinear())]), grid)
    assert_allclose(*search.fit(CUBE[1:], COUNTS[1:]).cv_results_["ic"])
    grid["model"][1].set_params(probabilities=lambda theta, X: np.full(11, 1 / 11))
    with pytest.raises(ValueError, match="cannot be compared"):
        search.fit(CUBE[1:], COUNTS[1:])


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"criterion": "loo"}, {}, "rows of a table are its cells"),
        ({"criterion": "cv"}, {}, "cannot be cross-validated"),
        ({"cv": TimeSeriesSplit(2)}, {}, "cannot be cross-validated"),
        ({"scoring": "r2"}, {}, "cannot be cross-validated"),
        ({}, {"groups": CUBE[:, 0]}, "Leave out groups"),
        ({}, {"sample_weight": COUNTS}, "takes no sample_weight"),
        ({"score_weight": Above(20)}, {}, "reads y"),
        ({"score_weight": COUNTS, "criterion": "bic"}, {}, "weighted cells"),
        (
            {"score_weight": COUNTS, "criterion": PhiIC(0, "saturated")},
            {},
            "weighted cells",
        ),
        (
            {"score_weight": COUNTS[1:]},
            {"X": CUBE[1:], "y": COUNTS[1:]},
            "List each cell",
        ),
        ({"criterion": PhiIC(-1)}, {"X": CUBE[1:], "y": COUNTS[1:]}, "empty cell"),
        ({"criterion": PhiIC(), "estimator": Ridge()}, {}, "contingency table"),
        (
            {"criterion": PhiIC(0, "second_order"), "estimator": LogLinear(power=1)},
            {},
            "Use correction='bootstrap'",
        ),
    ],
)
def test_refusals(options, arguments, message):
    search = WeightedICSearchCV(LogLinear(), {}).set_params(**options)
    with pytest.raises(ValueError, match=message):
        search.fit(**{"X": CUBE, "y": COUNTS} | arguments)


@pytest.mark.parametrize("limit", ["MAX_JACOBIAN_SIZE", "MAX_SECOND_ORDER_CELLS"])
def test_size_limits(monkeypatch, limit):
    monkeypatch.setattr(bias, limit, 10)
    with pytest.raises(ValueError, match="correction='saturated'"):
        evaluate(PhiIC(0, "second_order"), LogLinear(), CUBE, COUNTS)


@pytest.mark.parametrize(
    "options", [{"power": "1"}, {"correction": 2}, {"n_resamples": 1}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        PhiIC(**options)


def test_bootstrap_leaves_out_refits_that_do_not_converge(monkeypatch):
    model = CellProbabilityModel(independent, [0, 0])
    (fit,) = model.fit_path(SQUARE, [12, 9, 8, 11], [{}])
    criterion = PhiIC(correction="bootstrap", n_resamples=10, random_state=0)
    refit, kept = fit.table.refit, []

    def flaky(counts):
        kept.append(len(kept) % 4 > 0)
        return refit(counts) if kept[-1] else None

    with monkeypatch.context() as patch:
        patch.setattr(fit.table, "refit", flaky)
        assert criterion(fit, Focus.of(fit)).penalty == pytest.approx(4, abs=1.5)
    assert sum(kept) == 10 < len(kept)
    monkeypatch.setattr("skwic.solvers.bounded._MAX_ITER", 1)
    with pytest.raises(ValueError, match="did not converge on most"):
        criterion(fit, Focus.of(fit))
