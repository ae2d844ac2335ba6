"""Maps between the scale of the data and the unit square. Arrays have shape (2, n)."""

from abc import ABC, abstractmethod

import numpy as np

from skwic._typing import FloatArray


class Margins(ABC):
    """The two marginal distributions, learned from training values."""

    domain = -np.inf, np.inf

    @abstractmethod
    def __init__(self, values: FloatArray) -> None: ...

    @abstractmethod
    def cdf(self, values: FloatArray) -> FloatArray:
        """Return the marginal distribution functions, in [0, 1]."""

    def to_unit(self, values: FloatArray) -> FloatArray:
        """Return pseudo-observations, which are never 0 or 1."""
        return self.cdf(values)

    @abstractmethod
    def from_unit(self, unit: FloatArray) -> FloatArray:
        """Return the marginal quantiles."""


class UniformMargins(Margins):
    """Values that are in [0, 1] already."""

    domain = 0.0, 1.0

    def __init__(self, values: FloatArray) -> None:
        # Most densities are zero or infinite on the border, and a value a hair inside
        # it would outweigh the sample. Ranks over n move in by half a rank.
        distance = np.minimum(values, 1 - values)
        self.gap = max(np.min(distance, where=distance > 0, initial=0.5) / 2, 1e-15)

    def cdf(self, values: FloatArray) -> FloatArray:
        if values.min() < 0 or values.max() > 1:
            raise ValueError(
                f"X ranges from {values.min():g} to {values.max():g}, but uniform "
                'margins lie in [0, 1]. For raw data use margins="ranks".'
            )
        return values

    def to_unit(self, values: FloatArray) -> FloatArray:
        return self.cdf(values) + self.gap * (values == 0) - self.gap * (values == 1)

    def from_unit(self, unit: FloatArray) -> FloatArray:
        return unit


class RankMargins(Margins):
    """Rank / (n + 1), with mean ranks for ties and straight lines between values."""

    def __init__(self, values: FloatArray) -> None:
        self.tables = []
        for column in values:
            distinct, counts = np.unique(column, return_counts=True)
            if len(distinct) < 2:
                raise ValueError(
                    f"A column of X is constant over n_samples={len(column)}, so it "
                    "has no ranks. Choose a column that varies."
                )
            ranks = np.cumsum(counts) - (counts - 1) / 2
            self.tables.append((distinct, ranks / (len(column) + 1)))

    def cdf(self, values: FloatArray) -> FloatArray:
        return np.array([_look_up(values[k], *self.tables[k]) for k in range(2)])

    def from_unit(self, unit: FloatArray) -> FloatArray:
        return np.array([_look_up(unit[k], *self.tables[k][::-1]) for k in range(2)])


def _look_up(points: FloatArray, keys: FloatArray, entries: FloatArray) -> FloatArray:
    """Interpolate in sorted order, which is several times faster for long tables."""
    order, found = np.argsort(points), np.empty_like(points)
    found[order] = np.interp(points[order], keys, entries)
    return found
