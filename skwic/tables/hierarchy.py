"""The design matrix of a hierarchical log-linear model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from skwic._typing import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Hierarchy:
    """The design X of a hierarchical model, applied without being formed.

    With level 0 as the reference, a column of X is named by a cell: it marks the cells
    that agree with that one wherever its level is not 0. So products with X and X′
    are partial sums along each axis, and every entry of X′WX is an entry of such sums.
    Vectors over cells are flat, and X has no intercept.

    Attributes
    ----------
    shape : tuple of int
        The number of levels of each axis.
    terms : sequence of tuples of int
        The axes of each highest-order term.
    """

    shape: tuple[int, ...]
    terms: Sequence[tuple[int, ...]]

    @cached_property
    def columns(self) -> IntArray:
        """The cells that name the columns of X."""
        is_column = np.zeros(self.shape, dtype=bool)
        axes = range(len(self.shape))
        for term in self.terms:
            is_column[tuple(slice(None) if axis in term else 0 for axis in axes)] = True
        return np.flatnonzero(is_column)[1:]

    def predict(self, coefficients: FloatArray) -> FloatArray:
        """Return Xβ, for one vector β or for each row of a matrix."""
        values = np.zeros((prod(self.shape), *coefficients.shape[:-1]))
        values[self.columns] = coefficients.T
        for n_levels in self.shape:
            # Each pass moves its axis to the back, so that sums run over whole blocks.
            block = values.reshape(n_levels, -1)
            block[1:] += block[0]
            values = block.T
        return values.reshape(*coefficients.shape[:-1], prod(self.shape))

    def partial_sums(self, values: FloatArray) -> FloatArray:
        """Return each cell's sum over the cells that its column would mark."""
        values = values.copy()
        for n_levels in self.shape:
            block = values.reshape(n_levels, -1)
            block[0] = block.sum(axis=0)
            values = block.T
        return values.ravel()

    def gram(self, partial_sums: FloatArray) -> FloatArray:
        """Return X′WX from the partial sums of W's diagonal."""
        cell, overlaps = self._pairs
        return partial_sums[cell] * overlaps

    @cached_property
    def _pairs(self) -> tuple[IntArray, BoolArray]:
        """The cell that names the product of two columns, and whether it is not 0."""
        cell = np.zeros((len(self.columns),) * 2, dtype=np.intp)
        overlaps = np.ones(cell.shape, dtype=bool)
        all_levels = np.unravel_index(self.columns, self.shape)
        for n_levels, levels in zip(self.shape, all_levels, strict=True):
            cell = cell * n_levels + np.maximum.outer(levels, levels)
            overlaps &= np.equal.outer(levels, levels) | (np.outer(levels, levels) == 0)
        return cell, overlaps
