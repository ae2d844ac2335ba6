"""The share of a deviance that predictions explain."""

import numpy as np
from sklearn.metrics import d2_tweedie_score

from skwic._typing import FloatArray


def explained_deviance(
    y: FloatArray, mean: FloatArray, weight: FloatArray, power: float
) -> float:
    """Return D². A constant y gives 1 if it is predicted and 0 if not, as R² does."""
    y, mean, weight = (array[weight > 0] for array in (y, mean, weight))
    if np.ptp(y) <= 1e-12 * np.abs(y).max():
        return float(np.allclose(mean, y, atol=0 if y.any() else 1e-8))
    mean = mean.clip(1e-100) if power else mean
    return d2_tweedie_score(y, mean, sample_weight=weight, power=power)
