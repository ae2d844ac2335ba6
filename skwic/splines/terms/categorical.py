"""The term of a column of labels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skwic._dates import common_type
from skwic._typing import FloatArray
from skwic.splines.design import SplineDesign
from skwic.splines.labels import as_text, is_missing
from skwic.splines.terms.base import Modes, Term


@dataclass(frozen=True, eq=False)
class CategoricalTerm(Term):
    """A coefficient for each of the sorted `levels` of the column called `name`.

    A value that is not among them gets the average.
    """

    columns: tuple[int, ...]
    name: str
    levels: np.ndarray
    is_random: bool = True
    is_constant: bool = False

    @classmethod
    def of(
        cls, columns: tuple[int, ...], name: str, labels: np.ndarray, is_random: bool
    ) -> "CategoricalTerm":
        """Return the term for these labels of the training rows."""
        levels = np.unique(labels)
        # Where no label repeats, as with names, levels cannot be told from noise.
        is_useless = len(levels) == 1 or (is_random and len(levels) == len(labels))
        return cls(
            columns, name, levels[:1] if is_useless else levels, is_random, is_useless
        )

    @property
    def n_values(self) -> int:  # type: ignore[override]
        return len(self.levels)

    def design(self, *columns: np.ndarray) -> SplineDesign:
        column, size = self._comparable(*columns), len(self.levels)
        cell = np.searchsorted(self.levels, column).clip(max=size - 1)
        is_seen = self.levels[cell] == column
        if not is_seen.all():
            is_seen |= is_missing(column) & is_missing(self.levels)[cell]
        return SplineDesign(cell, 1.0 * is_seen[:, None], size, size)

    def _comparable(self, column: np.ndarray) -> np.ndarray:
        """Return the column in the type of the levels."""
        own, given = (a.dtype.kind.translate(_NUMBERS) for a in (self.levels, column))
        if own == given:
            is_dated = own in "mM"
            return (
                column.astype(common_type([self.levels, column]))
                if is_dated
                else column
            )
        text, is_blank = as_text(column), is_missing(column)
        if own == "U" and (
            is_blank.all() or np.isin(text[~is_blank], self.levels).any()
        ):
            return text
        if is_blank.all():
            return np.full(
                len(column),
                "NaT" if own in "mM" else np.nan,
                self.levels.dtype if own in "mM" else float,
            )
        raise ValueError(
            f"{self.name} holds labels such as {column[~is_blank][:1].tolist()[0]!r}, "
            f"but the fit saw labels such as {self.levels[:1].tolist()[0]!r}. Give it "
            "the same type as in the fit."
        )

    def modes(self, mean: FloatArray) -> Modes:
        """Return each level, or else the others' departures from the commonest."""
        size = len(mean) * (not self.is_constant)
        if self.is_random:
            directions = sparse.eye_array(len(mean), size)
            return Modes(directions, np.empty((0, size)), [np.ones(size)])
        directions = np.delete(np.eye(len(mean)), mean.argmax(), axis=1)
        return Modes(directions, np.empty((0, len(mean) - 1)))

    def slope(self, along: int, *columns: np.ndarray) -> SplineDesign:
        raise ValueError(
            f"{self.name} is categorical, so it has no derivative. Compare its levels "
            "with predict_terms."
        )


_NUMBERS = str.maketrans("iu", "ff")
