import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from skwic import PSplineRegressor, information_criterion
from skwic.families.poisson import Poisson
from skwic.splines.basis import BSplineBasis
from skwic.splines.smoothing import Series, Smoother
from skwic.splines.smoothing.search import grid_minimum

BASIS = BSplineBasis(20)
UNIT, ONES = np.linspace(0, 1, 460), np.ones(460)


def waves(*cycles):
    return np.sin(2 * np.pi * np.array(cycles)[:, None] * UNIT)


@pytest.mark.parametrize("criterion", ["ic_corrected", "aic", "bic", "loo", "ic"])
def test_the_choice_is_the_minimum_of_the_criterion(criterion):
    rng = np.random.default_rng(0)
    y, weight = rng.normal(waves(2), 0.4), rng.uniform(1, 3, 460)
    best = Smoother(BASIS, [20], criterion=criterion)(Series(UNIT, weight, y))
    values = [
        information_criterion(
            PSplineRegressor(alpha=alpha).fit(UNIT[:, None], y[0], weight),
            UNIT[:, None],
            y[0],
            criterion=criterion,
            sample_weight=weight,
        ).value
        for alpha in best.alpha * [1, 0.01, 0.95, 1.05, 100]
    ]
    assert_allclose(best.ic, values[0])
    assert np.argmin(values) == 0


@pytest.mark.parametrize("noise", [0.1, 1.0])
def test_the_basis_grows_to_follow_many_cycles(noise):
    truth = waves(1, 20, 40)
    y = np.random.default_rng(0).normal(truth, noise)
    best = Smoother(BASIS)(Series(UNIT, ONES, y))
    assert best.n_basis.tolist() == [20, 80, 160]
    assert (np.mean((best.predictor - truth) ** 2, axis=1) < 0.4 * noise**2).all()


def test_the_basis_grows_for_counts_but_not_for_their_overdispersion():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(4, np.exp(2 + waves(1, 20)) / 4)).astype(float)
    best = Smoother(BASIS)(Series(UNIT, ONES, counts, Poisson))
    assert best.n_basis[0] == 20 and best.n_basis[1] >= 80
    assert best.edf[0] < 12


def test_the_basis_seldom_chases_correlated_noise():
    noise = lfilter([0.3], [1, -0.6], np.random.default_rng(0).normal(size=(40, 460)))
    best = Smoother(BASIS)(Series(UNIT, ONES, waves(1) + noise))
    assert np.mean(best.n_basis == 20) >= 0.75


def test_a_gaussian_offset_is_subtracted():
    y, offset = np.random.default_rng(0).normal(waves(1, 3), 0.3)[:, None]
    plain = Smoother(BASIS)(Series(UNIT, ONES, y))
    shifted = Smoother(BASIS)(Series(UNIT, ONES, y + offset, offset=offset))
    assert_allclose(shifted.predictor, plain.predictor + offset, atol=1e-9)


def test_grid_minimum_is_found_between_nodes_and_at_the_ends():
    minima = np.array([[0.4], [3.3], [7.75], [-2], [11]])
    found = grid_minimum(np.cosh((np.arange(9) - minima) / 3))
    assert_allclose(found, minima.clip(0, 8), atol=0.01)
    assert grid_minimum(np.array([np.inf, np.inf, 1, 0, np.inf])) == pytest.approx(
        3, abs=1
    )
