import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from skwic import feature_condition, weighted_kl
from skwic.weights import Above, Below, ClassWeight


def measures(g, f, weight):
    plain, weighted = weighted_kl(g, f, None), weighted_kl(g, f, weight)
    return plain, weighted, weighted_kl(g, f, weight, tilde=True)


@pytest.mark.parametrize("weight", [[1, 2], ClassWeight({1: 2}), lambda X, y: 1 + y])
@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (1, (0.08260774, 0.30143632, 0.15169782)),
        (-1, (0.03091479, -0.01279571, 0.05898134)),
    ],
)
def test_screening_example(x, expected, weight):
    g, f = special.expit([2 - x, x - 2]), special.expit([2, -2])
    assert_allclose(measures(g, f, weight), expected, atol=1e-8)
    assert feature_condition(g, f, weight) == (x > 0)
    if callable(weight):
        laws = stats.bernoulli(g[1]), stats.bernoulli(f[1])
        assert_allclose(measures(*laws, weight), expected, atol=1e-8)


@pytest.mark.parametrize(
    "weight", [Above(3) * Below(-3), lambda X, y: 1 + (abs(y) > 3)]
)
def test_exponential_power_example(weight):
    g, f = stats.gennorm(1, scale=0.5**0.5), stats.norm()
    assert_allclose(
        measures(g, f, weight), (0.07236494, 0.10758546, 0.09591566), atol=1e-8
    )
    assert feature_condition(g, f, weight)
    assert not feature_condition(f, g, weight)
    assert feature_condition(g, g, weight)


@pytest.mark.parametrize(
    ("g", "f", "weight", "expected"),
    [
        (stats.norm(1e6, 1e-2), stats.norm(1e6 + 1e-2, 1e-2), None, 0.5),
        (stats.norm(0, 1e9), stats.norm(1e9, 1e9), None, 0.5),
        (stats.norm(), stats.norm(100), None, 5000),
        (stats.norm(), stats.norm(1), lambda X, y: np.exp(y), -np.exp(0.5) / 2),
        (stats.gamma(0.3), stats.expon(), None, 0.3 - stats.gamma(0.3).entropy()),
        (
            stats.t(3),
            stats.norm(),
            None,
            1 + stats.norm.entropy() - stats.t(3).entropy(),
        ),
        (stats.poisson(3e4), stats.poisson(4e4), None, 3e4 * np.log(0.75) + 1e4),
        (stats.Normal(), stats.Normal(mu=1, sigma=1), None, 0.5),
        (stats.norm(), stats.expon(), None, np.inf),
        (stats.t(2), stats.norm(), None, np.inf),
        (stats.poisson(3), stats.binom(10, 0.3), None, np.inf),
        ([0.5, 0.5], [1, 0], None, np.inf),
        ([0.5, 0.5], [1, 0], [1, 0], -np.log(2) / 2),
        ([1, 0], [0.5, 0.5], [1, 9], np.log(2)),
    ],
)
def test_closed_forms(g, f, weight, expected):
    assert_allclose(weighted_kl(g, f, weight), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("g", "f", "weight", "message"),
    [
        ([0.5, 0.6], [0.5, 0.5], None, "sum to 1.1"),
        ([0.5, 0.5], [1.5, -0.5], None, "negative"),
        ([0.5, 0.5], [0.2, 0.3, 0.5], None, "same ones"),
        ([0.5, 0.5], [0.5, 0.5], [1, -1], "non-negative"),
        ([0.5, 0.5], [0.5, 0.5], [1, 2, 3], "per outcome"),
        (stats.norm(), stats.poisson(1), None, "cannot be compared"),
        (stats.norm(), stats.norm(0, -1), None, "invalid parameters"),
        (stats.norm(), stats.norm(), [1, 2], "callable"),
        (stats.norm(), stats.gamma, None, "gamma is a family"),
        ([0.5, 0.5], [0.2, 0.8], ClassWeight({"a": 2}), "label 'a'"),
    ],
)
def test_bad_input(g, f, weight, message):
    with pytest.raises(ValueError, match=message):
        weighted_kl(g, f, weight)
