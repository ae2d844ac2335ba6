"""A fitted sum of terms, with its uncertainty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from skwic._blocks import blocks
from skwic._typing import FloatArray
from skwic.splines.additive_design import AdditiveDesign
from skwic.splines.design import SplineDesign
from skwic.splines.terms import Term

Columns = Sequence[np.ndarray]


@dataclass(frozen=True, eq=False)
class AdditiveFunction:
    """``level + Σⱼ bⱼ(x)′ coefficientsⱼ``, with a basis bⱼ for each term.

    Attributes
    ----------
    terms : sequence of Term
    level : float
        A constant without variance.
    coefficients, means : list of ndarray
        For each term; `means` holds its basis's weighted mean over the training rows.
    covariance : ndarray of shape (K, K)
        That of all K coefficients.
    """

    terms: Sequence[Term]
    level: float
    coefficients: list[FloatArray]
    means: list[FloatArray]
    covariance: FloatArray

    @property
    def intercept(self) -> float:
        """The weighted mean of the function over the training rows."""
        return float(self.level + sum(map(np.dot, self.means, self.coefficients)))

    def centred(self, position: int) -> FloatArray:
        """Return the coefficients that give one term a weighted mean of zero."""
        coefficients, mean = self.coefficients[position], self.means[position]
        return coefficients - self._constant(position) * (mean @ coefficients)

    def _constant(self, position: int) -> FloatArray:
        return self.terms[position].constraints(len(self.means[position]))[0]

    def value(self, table: Columns) -> FloatArray:
        """Return the function at each row."""
        parts = (
            _evaluate(term.design, coefficients, term.select(table))
            for term, coefficients in zip(self.terms, self.coefficients, strict=True)
        )
        return sum(parts, np.full(len(table[0]), self.level))

    def variance(self, table: Columns) -> FloatArray:
        """Return the variance of `value`."""

        def evaluate(*batch: np.ndarray) -> FloatArray:
            blocks = [term.design(*term.select(batch)) for term in self.terms]
            return AdditiveDesign(blocks).quadratic(self.covariance).clip(0)

        return _in_batches(evaluate, table)

    def term_value(self, position: int, columns: Columns) -> FloatArray:
        """Return one centred term at each row of its own columns."""
        return _evaluate(self.terms[position].design, self.centred(position), columns)

    def term_variance(self, position: int, columns: Columns) -> FloatArray:
        """Return the variance of one centred term plus the intercept."""
        blocks = [np.outer(self._constant(position), mean) for mean in self.means]
        blocks[position] = np.eye(len(self.means[position]))
        gather, design = np.hstack(blocks), self.terms[position].design
        covariance = gather @ self.covariance @ gather.T
        return _in_batches(lambda *x: design(*x).quadratic(covariance).clip(0), columns)

    def slope(self, column: int, table: Columns) -> FloatArray:
        """Return the derivative along a column, per unit of it or per day."""
        total = np.zeros(len(table[0]))
        for position, term in enumerate(self.terms):
            if column in term.columns:
                design = partial(term.slope, term.columns.index(column))
                total += _evaluate(design, self.centred(position), term.select(table))
        return total


def _evaluate(
    design: Callable[..., SplineDesign], coefficients: FloatArray, columns: Columns
) -> FloatArray:
    def evaluate(*batch: np.ndarray) -> FloatArray:
        # For one product, looking the coefficients up beats building a sparse matrix.
        block = design(*batch)
        alive = coefficients[block.columns].take(block.cell, axis=0)
        return np.einsum("ip,ip->i", block.values, alive)

    return _in_batches(evaluate, columns)


def _in_batches(function: Callable[..., FloatArray], columns: Columns) -> FloatArray:
    result = np.empty(len(columns[0]))
    for rows in blocks(len(result), 4):
        result[rows] = function(*(column[rows] for column in columns))
    return result
