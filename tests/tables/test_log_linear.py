import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skwic import LogLinear, hierarchical_terms, phi_divergence

BERKELEY = pd.MultiIndex.from_product(
    [["yes", "no"], ["men", "women"], list("ABCDEF")], names=["admit", "gender", "dept"]
).to_frame(index=False)
COUNTS = np.ravel(
    [
        [512, 353, 120, 138, 53, 22],
        [89, 17, 202, 131, 94, 24],
        [313, 207, 205, 279, 138, 351],
        [19, 8, 391, 244, 299, 317],
    ]
)
CONDITIONAL = [("admit", "dept"), ("gender", "dept")]
TWO_WAY = [(0, 1), (0, 2), (1, 2)]


@pytest.mark.parametrize(
    ("terms", "ratio", "pearson", "edf"),
    [(CONDITIONAL, 21.73551, 19.93841, 17), (TWO_WAY, 20.20428, 18.82428, 18)],
)
def test_berkeley_equals_loglin(terms, ratio, pearson, edf):
    model = LogLinear(terms).fit(BERKELEY, COUNTS)
    expected = model.predict(BERKELEY)
    assert phi_divergence(COUNTS, expected) == pytest.approx(ratio, abs=1e-5)
    assert phi_divergence(COUNTS, expected, 1) == pytest.approx(pearson, abs=1e-5)
    assert model.edf_ == edf


def test_default_is_independence_and_no_terms_is_uniform():
    table = COUNTS.reshape(2, 2, 6)
    independent = LogLinear().fit(BERKELEY, COUNTS).predict(BERKELEY)
    assert_allclose(independent, stats.contingency.expected_freq(table).ravel())
    uniform = LogLinear([], power=1).fit(BERKELEY, COUNTS)
    assert_allclose(uniform.predict(BERKELEY), COUNTS.mean())
    assert uniform.edf_ == 0
    assert uniform.score(BERKELEY, COUNTS) == pytest.approx(-np.log(24))


def test_spellings_of_terms_agree():
    expected = LogLinear(CONDITIONAL).fit(BERKELEY, COUNTS).predict(BERKELEY)
    for terms in [[(2, 0), [1, -1]], ["dept", *CONDITIONAL, ("admit",), (0, "dept")]]:
        assert_allclose(
            LogLinear(terms).fit(BERKELEY, COUNTS).predict(BERKELEY), expected
        )


def test_each_power_is_best_by_its_own_divergence():
    powers = [-2, -0.5, 0, 2 / 3, 2]
    fits = [
        LogLinear(TWO_WAY, p).fit(BERKELEY, COUNTS).predict(BERKELEY) for p in powers
    ]
    for position, power in enumerate(powers):
        assert (
            np.argmin([phi_divergence(COUNTS, fit, power) for fit in fits]) == position
        )


def test_own_phi_equals_its_power():
    counts = np.where(COUNTS < 10, 0, COUNTS)
    own = LogLinear(TWO_WAY, phi=lambda x: 1 - np.sqrt(x)).fit(BERKELEY, counts)
    power = LogLinear(TWO_WAY, -0.5).fit(BERKELEY, counts)
    assert_allclose(own.probabilities_, power.probabilities_, rtol=1e-7)


@pytest.mark.parametrize("power", [-0.5, 0, 1])
def test_an_empty_margin_is_fitted_as_zero(power):
    is_empty = (BERKELEY["gender"] == "women") & (BERKELEY["dept"] == "B")
    model = LogLinear(TWO_WAY, power).fit(BERKELEY[~is_empty], COUNTS[~is_empty])
    assert ((model.predict(BERKELEY) == 0) == is_empty).all()
    assert model.edf_ == 18


def test_path_equals_separate_fits():
    candidates = [{"terms": terms} for terms in hierarchical_terms(BERKELEY.columns)]
    candidates[1:1] = [{"power": 1}, {"terms": ["age"]}]
    fits = list(LogLinear().fit_path(BERKELEY, COUNTS, candidates))
    assert isinstance(fits.pop(2), ValueError)
    del candidates[2]
    for candidate, fit in zip(candidates, fits, strict=True):
        alone = LogLinear(**candidate).fit(BERKELEY, COUNTS)
        assert_allclose(fit.to_estimator().probabilities_, alone.probabilities_)
        assert fit.loss.sum() == pytest.approx(-4526 * alone.score(BERKELEY, COUNTS))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.to_numpy().tolist(),
        lambda X: X.astype("category").set_axis(range(24, 0, -1)),
        lambda X: X.astype("string").assign(
            admit=(X["admit"] == "yes").astype("boolean")
        ),
        lambda X: pl.DataFrame(X.to_dict("list")),
        lambda X: np.indices((2, 2, 6), dtype=np.float32).reshape(3, -1).T / 3,
    ],
)
def test_containers_and_labels(convert):
    expected = LogLinear(TWO_WAY).fit(BERKELEY, COUNTS).predict(BERKELEY)
    model = LogLinear(TWO_WAY).fit(convert(BERKELEY), pd.Series(COUNTS, dtype="Int64"))
    assert_allclose(model.predict(convert(BERKELEY)), expected)


def test_one_row_per_observation_is_not_kept():
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(24), COUNTS))
    model = LogLinear(TWO_WAY).fit(BERKELEY.iloc[rows], np.ones(len(rows)))
    cells = LogLinear(TWO_WAY).fit(BERKELEY, COUNTS)
    assert_allclose(model.probabilities_, cells.probabilities_)
    assert len(pickle.dumps(model)) < len(rows)


def test_refit_replaces_everything():
    model = LogLinear(CONDITIONAL).fit(BERKELEY, COUNTS)
    model.set_params(terms=[0]).fit([[0], [1]], [1, 3])
    assert (model.edf_, model.total_count_) == (1, 4)
    assert_allclose(model.probabilities_, [0.25, 0.75])
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"terms": "dept"}, "sequence of tuples"),
        ({"terms": [("dept", "age")]}, "no column 'age'"),
        ({"terms": [(0, 3)]}, "no column 3"),
        ({"power": "pearson"}, "power must be a number"),
        ({"power": -1}, "empty cell"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        LogLinear(**parameters).fit(BERKELEY[1:], COUNTS[1:])


def test_too_many_cells():
    with pytest.raises(ValueError, match="more than 5,000,000 cells"):
        LogLinear().fit(np.random.default_rng(0).random((100, 12)), np.ones(100))


def test_hierarchical_terms():
    # The numbers of antichains that cover a set.
    counts = [len(set(hierarchical_terms(range(n)))) for n in range(1, 6)]
    assert counts == [1, 2, 9, 114, 6894]
    assert len(hierarchical_terms("abcd", max_order=2)) == 2**6
    assert (("c",), ("a", "b")) in hierarchical_terms("abc")
    with pytest.raises(ValueError, match="too many models"):
        hierarchical_terms(range(6))
