"""What passes for correlated noise, and what does not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulation import autoregression

from skwic.dependence import Places, find_noise

X = np.linspace(0, 1, 600)
PLACES = Places.of(X, np.ones(600, bool))
SIGNALS = {
    "none": 0 * X,
    "trend": 30 * X**2,
    "cycles": 3 * np.sin(75 * X),
    "season": 3 * np.exp(np.sin(60 * X)),
    "jumps": 6.0 * (X > 0.3) - 4.0 * (X > 0.8),
    "peaks": 9 * np.exp(-(((X - 0.4) * 200) ** 2))
    + 5 * np.exp(-(((X - 0.7) * 90) ** 2)),
}


@pytest.mark.parametrize("signal", SIGNALS)
def test_signal_in_white_noise_is_not_called_noise(signal):
    Y = SIGNALS[signal] + np.random.default_rng(0).normal(size=(60, 600))
    assert find_noise(Y, PLACES).correlation.mean() < 0.08


@pytest.mark.parametrize("kind", ["spikes", "changing"])
def test_uneven_white_noise_is_white(kind):
    rng = np.random.default_rng(0)
    Y = (
        rng.standard_t(2, (60, 600))
        if kind == "spikes"
        else rng.normal(0, 0.1 + X, (60, 600))
    )
    assert find_noise(Y, PLACES).is_white.mean() >= 0.9


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize("correlation", [0.5, 0.8])
def test_the_correlation_is_found_under_any_signal(signal, correlation):
    Y = SIGNALS[signal] + autoregression(
        np.random.default_rng(0), correlation, (30, 600)
    )
    found = np.median(find_noise(Y, PLACES).correlation)
    assert found == pytest.approx(correlation, abs=0.12)


def test_units_and_slopes_change_nothing():
    Y = autoregression(np.random.default_rng(0), 0.6, (5, 600))
    found = find_noise(1e-9 * (Y + 1e5 * X - 7), PLACES).parameters
    assert_allclose(found, find_noise(Y, PLACES).parameters, atol=1e-6)
