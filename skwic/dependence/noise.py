"""Stationary noise along a sequence."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.special import hyp2f1

from skwic._typing import BoolArray, FloatArray
from skwic._validation import check_number, is_auto


@dataclass(frozen=True, eq=False)
class SerialNoise:
    """White noise plus slow noise with a spectrum ∝ ``|1 - ρ exp(iω)|^(-2d)``.

    d = 1 is AR(1), and d = 2 is smoother.

    Attributes
    ----------
    parameters : ndarray of shape (..., 4)
        For each series: ρ, d, and the variances of the slow and the white part. These
        add up to 1, or to more where each place sums several rows that share noise.
    """

    parameters: FloatArray

    @classmethod
    def first_order(cls, correlation: Any) -> Self:
        """Return AR(1) noise with these correlations, shape (...,)."""
        return cls(
            np.multiply.outer(correlation, [1.0, 0, 0, 0]) + np.array([0, 1, 1, 0])
        )

    @property
    def is_white(self) -> BoolArray:
        """Whether a series' places are independent, shape (...,)."""
        return self.parameters[..., 0] == 0

    @property
    def correlation(self) -> FloatArray:
        """That of neighbouring places, shape (...,)."""
        pole, order, slow, white = np.moveaxis(self.parameters, -1, 0)
        lagged = order * pole * hyp2f1(order, order + 1, 2, pole**2)
        return slow / (slow + white) * lagged / hyp2f1(order, order, 1, pole**2)

    @property
    def memory(self) -> FloatArray:
        """About the sum of the slow part's correlations at all lags, shape (...,)."""
        pole, order = self.parameters[..., 0], self.parameters[..., 1]
        return order * (1 + pole) / (1 - pole)

    @property
    def roughness(self) -> FloatArray:
        """The variance of second differences, shape (...,)."""
        frequency = (np.arange(16) + 0.5) / 16
        return self.power(frequency) @ np.sin(np.pi / 2 * frequency) ** 4

    def power(self, frequency: FloatArray) -> FloatArray:
        """Return the spectrum at frequencies (..., k), as shares of the highest."""
        pole, order, slow, white = np.moveaxis(self.parameters, -1, 0)[..., None]
        gap = (1 - pole) ** 2 + 4 * pole * np.sin(np.pi / 2 * frequency) ** 2
        return white + slow / hyp2f1(order, order, 1, pole**2) * gap**-order

    def apply(self, values: FloatArray) -> FloatArray:
        """Multiply rows of values by one series' covariance matrix."""
        length = values.shape[-1]
        size = next_fast_len(2 * length, real=True)
        # At zero itself, noise near a random walk would count far beyond the series.
        power = self.power(2 * rfftfreq(size).clip(0.25 / size))
        return irfft(rfft(values, size) * power, size)[..., :length]


def check_autocorrelation(value: Any) -> float | None:
    """Return a stated correlation of neighbours, or None for "auto"."""
    if is_auto(value):
        return None
    return check_number(value, "autocorrelation, unless 'auto',", -1, 1, strict=True)
