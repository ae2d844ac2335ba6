"""The independent units among a table's rows, for standard errors."""

from typing import NamedTuple

import numpy as np

from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.dependence.detection import find_noise, looks_serial
from skwic.dependence.places import Places

# A block is this many times as long as the noise remembers, unless too few are left.
SPANS, LEAST_BLOCKS = 5.0, 8


class Units(NamedTuple):
    """Each row's unit, or None if each is its own; and what that means, as a note."""

    codes: IntArray | None
    note: str

    @property
    def freedom(self) -> float:
        """The degrees of freedom of a variance that is taken between the units."""
        return np.inf if self.codes is None else float(self.codes.max())


def centred(residual: FloatArray, present: BoolArray) -> FloatArray:
    """Return residuals without their mean.

    Weights on y leave them one, which would pass for shared noise.
    """
    return residual - residual.mean(where=present)


def is_sorted(y: np.ndarray) -> bool:
    """Return whether rows were ordered by y, so neighbours say nothing of noise."""
    steps = np.diff(1.0 * y)
    if (steps >= 0).all() or (steps <= 0).all():
        return True
    # Classes may come in any order, one after the other.
    firsts = y[np.append(True, steps != 0)]
    return 5 * len(firsts) < len(y) and len(np.unique(firsts)) == len(firsts)


def find_units(
    groups: IntArray | None, y: np.ndarray, residual: FloatArray, present: BoolArray
) -> Units:
    """Return the groups, or else blocks of neighbours if their residuals are alike."""
    if groups is not None and groups.any():
        return Units(
            groups, f"Errors allow for dependence within {groups.max() + 1} groups."
        )
    places, residual = Places.of_rows([residual], present), centred(residual, present)
    if looks_serial(residual[None], places, 0.0, 3.0) and not is_sorted(y[present]):
        noise = find_noise(residual[None], places)
        if not noise.is_white:
            length = int(min(SPANS * noise.memory.item(), places.length / LEAST_BLOCKS))
            note = f"Neighbours share noise, so errors come from blocks of {length}."
            return Units(places.rank // length, note)
    return Units(None, "Errors take the rows to be independent.")
