import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skwic.exceptions import CriterionUnavailableError
from skwic.fit.row_weight import bind_weight
from skwic.weights import Above, Below, ClassWeight

X = np.arange(4.0)[:, None]
Y = pd.Series([0, 1, 2, 3], index=[7, 5, 6, 4])


def broken(X, y):
    raise KeyError("age")


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ([1, 2], "one weight per row"),
        (np.ones((4, 2)), "one weight per row"),
        ([1, -1, 1, 1], "negative"),
        ([1, np.nan, 1, 1], "NaN"),
        (pd.array([1, None, 1, 1], dtype="Int64"), "NaN|missing"),
        (list("abcd"), "must hold numbers"),
        ([0, 0, 0, 0], "weight is zero"),
        (broken, "KeyError: 'age'.*one number per row"),
        (lambda X, y: 1.0, "one weight per row"),
        (ClassWeight({9: 2}), "label 9.*not in y"),
    ],
)
def test_bad_weights(weight, message):
    with pytest.raises(ValueError, match=message):
        bind_weight(weight, X, Y)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda X, y: 1 + X[:, 0], False),
        (lambda X, y: 1 + y.abs(), True),
        (lambda X, y: 1.0 + (y == 3), True),
        (Above(1, column=0), False),
        (Above(1, column=0) * Below(1), True),
    ],
)
def test_dependence_on_y(function, expected):
    assert bind_weight(function, X, Y).depends_on_y is expected


def test_step_weights_count_the_mass_on_their_thresholds():
    law = stats.poisson([0.5, 1, 2, 4])
    weight = bind_weight(Above(2, 5) * Below(2, 3) * Above(2, column=0), X, Y)
    expected = sum(law.pmf(k) * weight.at(k) for k in range(60))
    assert_allclose(weight.mean_under(law.cdf, law.ppf), expected)


def test_quadrature_for_any_other_function():
    mean = np.array([0.0, 1, 2, 3])
    law = stats.norm(mean)
    weight = bind_weight(lambda X, y: y**2, X, Y)
    assert_allclose(weight.mean_under(law.cdf, law.ppf), mean**2 + 1, rtol=1e-3)


@pytest.mark.parametrize("function", [lambda X, y: np.sqrt(y), lambda X, y: y])
def test_outcomes_outside_a_functions_domain_have_no_weight(function):
    assert_allclose(bind_weight(function, X, Y).at([-1.0, 0, 1, -9]), [0, 0, 1, 0])


@pytest.mark.parametrize(
    ("y", "function"),
    [
        (Y.to_numpy(), lambda X, y: np.array([1, 2, 3, 4])[y]),
        (Y.to_numpy()[:, None], lambda X, y: 1 + y[:, 0]),
        (Y.astype("category"), lambda X, y: 1 + y.cat.codes),
        (Y.to_frame("count"), lambda X, y: 1 + y["count"]),
    ],
)
def test_other_outcomes_come_in_the_form_of_y(y, function):
    assert_allclose(bind_weight(function, X, y).at(2.0), 3)


def test_a_function_of_observed_outcomes_alone_asks_for_folds():
    weight = bind_weight(lambda X, y: [{0: 1, 1: 1, 2: 1, 3: 5}[k] for k in y], X, Y)
    with pytest.raises(CriterionUnavailableError, match="other values of y"):
        weight.at(0.5)
