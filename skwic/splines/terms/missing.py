"""The level that a column of numbers or dates has where it is missing."""

from dataclasses import dataclass

import numpy as np

from skwic._typing import FloatArray
from skwic.splines.design import SplineDesign
from skwic.splines.terms.base import Modes, Term


@dataclass(frozen=True)
class MissingTerm(Term):
    """One coefficient: the departure of those rows from the column's average term.

    It is shrunk if it `is_penalized`.
    """

    columns: tuple[int, ...]
    is_penalized: bool = True
    is_random = True

    def design(self, *columns: np.ndarray) -> SplineDesign:
        return SplineDesign.dense(1.0 * ~np.isfinite(columns[0])[:, None])

    def slope(self, along: int, *columns: np.ndarray) -> SplineDesign:
        return SplineDesign.dense(np.zeros((len(columns[0]), 1)))

    def modes(self, mean: FloatArray) -> Modes:
        return Modes(
            np.ones((1, 1)), np.empty((0, 1)), [np.ones(1)] * self.is_penalized
        )
