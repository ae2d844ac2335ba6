import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mean_tweedie_deviance

from skwic.families.tweedie import Tweedie

Y, PREDICTOR = np.array([0.3, 1.0, 4.0]), np.array([0.2, -0.5, 1.0])


@pytest.mark.parametrize("power", [0, 1.3, 2.5, 3])
def test_terms(power):
    loss = Tweedie(Y, power, np.ones(3))
    value, gradient, curvature = loss.terms(PREDICTOR)
    deviance = mean_tweedie_deviance(Y, np.exp(PREDICTOR), power=power)
    assert value.mean() == pytest.approx(deviance / 2)
    slope = (loss.value(PREDICTOR + 1e-6) - loss.value(PREDICTOR - 1e-6)) / 2e-6
    assert_allclose(gradient, slope, rtol=1e-6)
    if not 1 < power < 2:
        loss = Tweedie(np.exp(PREDICTOR), power, np.ones(3))
    high, low = (loss.terms(PREDICTOR + step).gradient for step in (1e-6, -1e-6))
    assert_allclose(curvature, (high - low) / 2e-6, rtol=1e-6)


def test_power_three_is_the_inverse_gaussian():
    loss = Tweedie(Y, 3, np.ones(3))
    density = stats.invgauss(np.exp(PREDICTOR) * 0.4, scale=1 / 0.4).logpdf(Y)
    assert_allclose(loss.negative_log_likelihood(loss.value(PREDICTOR), 0.4), -density)


def test_zero_has_the_probability_of_no_poisson_event():
    loss = Tweedie(np.zeros(3), 1.5, np.ones(3))
    rate = np.exp(PREDICTOR) ** 0.5 / (0.5 * 0.4)
    assert_allclose(loss.negative_log_likelihood(loss.value(PREDICTOR), 0.4), rate)
