"""The sampling error of a score, and of the difference between two."""

from functools import lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np

from skwic._typing import FloatArray

# A sketch of this length gives a standard error to within about 6%.
_SKETCH_SIZE = 128


class Spread(NamedTuple):
    """The sampling error of a mean over independent units.

    Attributes
    ----------
    standard_error : float
    sketch : ndarray or None
        Sums of the units' terms under `random_signs`, over runs of units. The distance
        between two scores' sketches is the standard error of their difference, so no
        candidate's row losses need be kept.
    """

    standard_error: float
    sketch: FloatArray | None = None

    @classmethod
    def of(cls, terms: FloatArray) -> "Spread":
        """Return it from each unit's centred term of the mean, under its sign."""
        return cls(sqrt(terms @ terms), sketch(terms))


def run_length(n_units: int) -> int:
    """Return how many neighbouring units share an entry of a sketch."""
    return -(-n_units // _SKETCH_SIZE)


def sketch(terms: FloatArray) -> FloatArray:
    """Add up each run of terms."""
    return np.add.reduceat(terms, np.arange(0, len(terms), run_length(len(terms))))


@lru_cache(maxsize=1)
def random_signs(n_units: int) -> np.ndarray:
    """Return the fixed signs that keep neighbouring terms from adding up."""
    return 2 * np.random.default_rng(0).integers(2, size=n_units, dtype=np.int8) - 1
