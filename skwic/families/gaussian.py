"""The squared error."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from skwic._typing import BoolArray, FloatArray
from skwic.families.base import Family, Noise, Terms
from skwic.families.links import IDENTITY
from skwic.fit.row_weight import RowWeight


class Gaussian(Family):
    """``(η - y)² / 2``; the dispersion is the variance."""

    link, deviance_power = IDENTITY, 0
    has_dispersion = is_quadratic = True

    @staticmethod
    def supports(y: np.ndarray) -> BoolArray:
        return np.broadcast_to(True, y.shape)

    def __init__(self, y: FloatArray) -> None:
        self.y = y

    def terms(self, predictor: FloatArray) -> Terms:
        error = predictor - self.y
        return Terms(error**2 / 2, error, np.ones_like(error))

    def resolution(self, weight: FloatArray) -> Any:
        total = weight.sum(axis=-1)
        mean = np.vecdot(self.y, weight) / total
        variance = np.vecdot((self.y.T - mean).T ** 2, weight) / total
        return 1e-20 * variance + 1e-26 * mean**2 + 1e-150

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray, dispersion: float
    ) -> FloatArray:
        scale = np.sqrt(dispersion)
        return weight.mean_under(
            lambda y: ndtr((y - predictor) / scale),
            lambda probability: predictor + scale * ndtri(probability),
        )

    @classmethod
    def prediction_limits(
        cls, mean: FloatArray, variance: FloatArray, noise: Noise, level: float
    ) -> FloatArray:
        return mean + np.sqrt(noise.dispersion + variance) * noise.standard_limits(
            level
        )
