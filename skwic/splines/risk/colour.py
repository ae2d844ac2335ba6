"""How correlated noise spreads over a smoother's directions."""

from typing import Any, NamedTuple, Self

import numpy as np

from skwic._typing import FloatArray
from skwic.dependence import SerialNoise


class Colour(NamedTuple):
    """Noise variances, over those of independent rows.

    Attributes
    ----------
    power : ndarray of shape (..., m, k), or 1
        In each direction, from smooth to rough.
    rest : ndarray of shape (..., m, 1), or 1
        In what no direction reaches.
    """

    power: Any = 1.0
    rest: Any = 1.0

    @classmethod
    def of(cls, power: FloatArray, n_rows: Any, noise: SerialNoise) -> Self:
        """Return it with the `rest` that makes the mean over the rows 1."""
        left = np.maximum(n_rows - power.shape[-1], 1)
        rest = (n_rows - power.sum(axis=-1, keepdims=True)) / left
        return cls(power, np.maximum(rest, noise.power(np.ones(1)).clip(max=1)))

    @classmethod
    def along_curve(cls, noise: SerialNoise, step: Any, n_rows: Any, size: int) -> Self:
        """Return it for one curve, whose directions are waves `step` apart."""
        frequency = (np.arange(size) + 0.5) * step
        power = np.where(frequency < 1, noise.power(frequency), 1.0)
        return cls.of(power, n_rows, noise)

    def tint(self, edf: Any) -> Any:
        """Return the mean power (m,) of one curve's `edf` degrees of freedom (m,)."""
        if not np.ndim(self.power):
            return np.ones_like(edf)
        # The share that a second-order penalty keeps of each wave.
        index = np.arange(self.power.shape[-1]) + 0.5
        share = 1 / (1 + (1.11 * index / np.maximum(edf, 1)[..., None]) ** 4)
        return np.vecdot(share, self.power) / share.sum(axis=-1)
