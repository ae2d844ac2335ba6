"""The noise model against its textbook forms, and the order of rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz
from statsmodels.tsa.arima_process import arma_acf

from skwic.dependence import Places, SerialNoise


@pytest.mark.parametrize(
    ("parameters", "polynomial"),
    [
        ([0.7, 1, 1, 0], [1, -0.7]),
        ([-0.4, 1, 1, 0], [1, 0.4]),
        ([0.5, 2, 0.6, 0.4], [1, -1, 0.25]),
    ],
)
def test_covariance_is_that_of_the_autoregression(parameters, polynomial):
    noise = SerialNoise(np.array(parameters))
    expected = parameters[2] * arma_acf(polynomial, [1], 200)
    expected[0] = 1
    assert noise.correlation == pytest.approx(expected[1])
    assert_allclose(noise.apply(np.eye(200)), toeplitz(expected), atol=1e-4)
    bend = np.array([1, -2, 1])
    assert noise.roughness == pytest.approx(bend @ toeplitz(expected[:3]) @ bend, 1e-3)


def test_tied_rows_share_a_place_and_absent_rows_have_none():
    x, values = np.array([3.0, 1, 3, 9, 2]), np.array([1.0, 2, 4, 8, 16])
    places = Places.of(x, np.array([True, True, True, False, True]))
    assert places.length == 3
    assert_array_equal(places.total(values), [2, 16, 5])
    gather = places.gather(np.eye(5))
    assert_allclose(gather.T @ gather, np.eye(3))
    assert_allclose(places.scatter(np.eye(3)), gather.T)


def test_a_stack_ranks_each_series_as_it_would_alone():
    rng = np.random.default_rng(0)
    x, present, values = (
        rng.integers(9, size=(4, 12)),
        rng.random((4, 12)) < 0.7,
        rng.random((4, 12)),
    )
    stacked = Places.of(x, present).gather(values)
    for own, keep, row, found in zip(x, present, values, stacked, strict=True):
        alone = Places.of(own[keep], keep[keep]).gather(row[keep])
        assert_allclose(found, np.pad(alone, (0, len(found) - len(alone))))
