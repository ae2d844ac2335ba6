"""The term of a column of labels."""

from dataclasses import dataclass

import numpy as np

from skwic._dates import common_type
from skwic._typing import FloatArray
from skwic.splines.design import SplineDesign
from skwic.splines.terms.base import Modes, Term


@dataclass(frozen=True, eq=False)
class CategoricalTerm(Term):
    """One free level for each of the sorted `levels` of the column called `name`."""

    columns: tuple[int, ...]
    name: str
    levels: np.ndarray

    def design(self, *columns: np.ndarray) -> SplineDesign:
        (column,), size = columns, len(self.levels)
        if self.levels.dtype.kind == column.dtype.kind == "M":
            column = column.astype(common_type([self.levels, column]))
        try:
            cell = np.searchsorted(self.levels, column).clip(max=size - 1)
            unseen = column[self.levels[cell] != column]
        except TypeError:
            unseen = column
        if len(unseen):
            raise ValueError(
                f"{self.name} holds the category {unseen[:1].tolist()[0]!r}, which the "
                "fit did not see. Merge rare categories before fitting, as "
                "OrdinalEncoder(min_frequency=...) does."
            )
        return SplineDesign(cell, np.ones((len(cell), 1)), size, size)

    def modes(self, mean: FloatArray) -> Modes:
        """Return the departures of the other levels from the commonest."""
        directions = np.delete(np.eye(len(mean)), mean.argmax(), axis=1)
        return Modes(directions, np.empty((0, len(mean) - 1)))

    def slope(self, along: int, *columns: np.ndarray) -> SplineDesign:
        raise ValueError(
            f"{self.name} is categorical, so it has no derivative. Compare its levels "
            "with predict_terms."
        )
