import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skwic import phi_divergence
from skwic.tables.divergence import CustomDivergence, PowerDivergence

OBSERVED, EXPECTED = [0, 20, 30], [5, 20, 25]

# Each is a power divergence, up to a factor and a linear term.
OWN_PHIS = [
    (0, lambda x: x * np.log(x)),
    (1, lambda x: 7 * (x**2 - 1)),
    (-0.5, lambda x: 1 - np.sqrt(x)),
    (2, lambda x: x**3 - x),
]


@pytest.mark.parametrize(
    ("power", "value"),
    [(0, 10.939293), (2 / 3, 6.979135), (1, 6), (-0.5, 20.910977), (2, 4.4)],
)
def test_known_values_with_an_empty_cell(power, value):
    assert phi_divergence(OBSERVED, EXPECTED, power) == pytest.approx(value, abs=1e-6)
    assert phi_divergence(OBSERVED, [0.1, 0.4, 0.5], power) == pytest.approx(value)


@pytest.mark.parametrize("power", [-3, -2, -1, -0.7, -0.5, 0, 2 / 3, 1, 4])
def test_equals_scipy_on_a_table(power):
    observed = np.random.default_rng(0).integers(1, 40, (3, 4))
    expected = stats.contingency.expected_freq(observed)
    reference = stats.power_divergence(observed, expected, axis=None, lambda_=power)
    assert phi_divergence(observed, expected, power) == pytest.approx(reference[0])


@pytest.mark.parametrize("pole", [0, -1])
def test_is_continuous_where_the_formula_divides_by_zero(pole):
    values = [
        phi_divergence([3, 17, 30], EXPECTED, pole + d) for d in (-1e-13, 0, 1e-13)
    ]
    assert_allclose(values, values[1], rtol=1e-11)


def test_cells_that_are_not_expected():
    assert phi_divergence([0, *OBSERVED], [0, *EXPECTED], 1) == pytest.approx(6)
    assert phi_divergence(EXPECTED, OBSERVED) == np.inf
    # The power -1/2 is symmetric in its arguments.
    assert phi_divergence(EXPECTED, OBSERVED, -0.5) == pytest.approx(20.910977)


@pytest.mark.parametrize(("power", "phi"), OWN_PHIS)
def test_own_phi_equals_its_power(power, phi):
    for pair in [(OBSERVED, EXPECTED), (EXPECTED, OBSERVED)]:
        assert phi_divergence(*pair, phi=phi) == pytest.approx(
            phi_divergence(*pair, power)
        )
    own, exact = CustomDivergence(phi), PowerDivergence(power)
    assert_allclose([own.third, own.fourth], [exact.third, exact.fourth], atol=1e-6)
    ratios = np.array([0, 0.01, 0.9, 1, 30])
    assert_allclose(own.derivatives(ratios), exact.derivatives(ratios), 1e-7, 1e-8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observed": [-1, 21, 30]}, "observed holds negative"),
        ({"observed": [np.nan, 20, 30]}, "NaN"),
        ({"observed": [0, 0, 0]}, "zero in every cell"),
        ({"observed": ["a", "b", "c"]}, "must hold counts"),
        ({"expected": [0.2, 0.2, 0.2]}, "must sum to one"),
        ({"expected": [25, 25]}, "same cells"),
        ({"power": -1}, "empty cell.*above -1"),
        ({"phi": lambda x: -np.log(x)}, "empty cell"),
        ({"power": np.nan}, "power must be a number"),
        ({"power": np.log}, "phi="),
        ({"power": 1, "phi": np.log}, "one or the other"),
        ({"phi": np.log}, "convex"),
        ({"phi": lambda x: abs(x - 1)}, "smooth"),
        ({"phi": np.square}, r"phi\(1\) = 0"),
        ({"phi": np.sum}, "one value for each"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        phi_divergence(**{"observed": OBSERVED, "expected": EXPECTED} | arguments)
