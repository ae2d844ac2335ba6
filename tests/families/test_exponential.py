import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import expit

from skwic.families.classes import Binomial, Multinomial
from skwic.families.gamma import Gamma
from skwic.families.gaussian import Gaussian
from skwic.families.poisson import Poisson
from skwic.fit.row_weight import bind_weight
from skwic.weights import Above

PREDICTOR = np.linspace(-1, 2, 30)
FAMILIES = [
    (Gaussian, 0.3, stats.norm(PREDICTOR, np.sqrt(0.3))),
    (Gamma, 0.3, stats.gamma(1 / 0.3, scale=0.3 * np.exp(PREDICTOR))),
    (Gamma, 1e-6, stats.gamma(1e6, scale=1e-6 * np.exp(PREDICTOR))),
    (Poisson, 1.0, stats.poisson(np.exp(PREDICTOR))),
    (Binomial, 1.0, stats.bernoulli(expit(PREDICTOR))),
]
families = pytest.mark.parametrize(("family", "dispersion", "law"), FAMILIES)


@families
def test_likelihood_and_expected_weight_equal_scipy(family, dispersion, law):
    y = law.rvs(random_state=0)
    loss = family(y)
    log_density = law.logpdf if hasattr(law, "logpdf") else law.logpmf
    computed = loss.negative_log_likelihood(loss.value(PREDICTOR), dispersion)
    assert_allclose(computed, -log_density(y), rtol=1e-7)
    weight = bind_weight(Above(0.9, 4), y, y)
    expected = loss.expected_weight(weight, PREDICTOR, dispersion)
    assert_allclose(expected, 1 + 3 * law.sf(0.9))


@families
def test_derivatives(family, dispersion, law):
    loss = family(law.rvs(random_state=0))
    low, at, high = (loss.terms(PREDICTOR + h) for h in (-1e-5, 0, 1e-5))
    assert_allclose(at.gradient, (high.value - low.value) / 2e-5, atol=1e-7)
    assert_allclose(at.curvature, (high.gradient - low.gradient) / 2e-5, atol=1e-7)
    assert np.isfinite(
        [loss.terms(PREDICTOR * 1e9), loss.terms(PREDICTOR * -1e9)]
    ).all()


def test_multinomial_derivatives():
    rng = np.random.default_rng(0)
    loss = Multinomial(rng.integers(4, size=20), np.arange(4))
    predictor = rng.normal(size=(20, 3))
    at = loss.terms(predictor)
    for k, step in enumerate(1e-5 * np.eye(3)):
        low, high = loss.terms(predictor - step), loss.terms(predictor + step)
        assert_allclose(at.gradient[:, k], (high.value - low.value) / 2e-5, atol=1e-8)
        slope = (high.gradient - low.gradient) / 2e-5
        assert_allclose(at.curvature.toarray()[:, k], slope, atol=1e-8)


@pytest.mark.parametrize("shape", [0.1, 1, 30, 1e6])
def test_gamma_dispersion_is_the_likeliest(shape):
    y = stats.gamma(shape, scale=1 / shape).rvs(200, random_state=0)
    loss = Gamma(y)
    best = minimize_scalar(
        lambda t: -stats.gamma.logpdf(y, np.exp(-t), scale=np.exp(t)).sum(),
        bounds=(-16, 4),
    )
    mean = loss.value(np.zeros(200)).mean()
    assert loss.dispersion(mean) == pytest.approx(np.exp(best.x), rel=1e-3)
