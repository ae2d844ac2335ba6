"""A fitted sum of terms, with its uncertainty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from skwic._blocks import blocks
from skwic._typing import FloatArray
from skwic.families.links import LOG, Link
from skwic.splines.additive_design import AdditiveDesign
from skwic.splines.bridges import Bridges
from skwic.splines.design import SplineDesign
from skwic.splines.terms import Term
from skwic.splines.terms.base import Curve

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
    bridges : dict
        By the position of a term: what takes its place away from the training rows.
    """

    terms: Sequence[Term]
    level: float
    coefficients: list[FloatArray]
    means: list[FloatArray]
    covariance: FloatArray
    bridges: dict[int, Bridges]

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
        parts = (self._term(j, term.select(table)) for j, term in enumerate(self.terms))
        return sum(parts, np.full(len(table[0]), self.level))

    def _term(self, position: int, columns: Columns) -> FloatArray:
        values = _evaluate(
            self.terms[position].design, self.coefficients[position], columns
        )
        if bridges := self.bridges.get(position):
            bridges.amend(values, 0, self._curve(position, columns).unit)
        return values

    def _curve(self, position: int, columns: Columns) -> Curve:
        curve = cast(Curve, self.terms[position].curve(*columns))
        return curve._replace(unit=curve.unit % 1) if curve.basis.periodic else curve

    def _anchored(self, position: int, columns: Columns) -> tuple[SplineDesign, Any]:
        """Return the design whose variance a term has, and what a gap adds to that."""
        if not (bridges := self.bridges.get(position)):
            return self.terms[position].design(*columns), 0.0
        curve = self._curve(position, columns)
        unit, variance = bridges.anchor(curve.unit)
        return curve.basis.design(unit), variance

    def variance(self, table: Columns) -> FloatArray:
        """Return the variance of `value`."""

        def evaluate(*batch: np.ndarray) -> FloatArray:
            parts = [
                self._anchored(j, t.select(batch)) for j, t in enumerate(self.terms)
            ]
            blocks, added = zip(*parts, strict=True)
            return AdditiveDesign(blocks).quadratic(self.covariance).clip(0) + sum(
                added
            )

        return _in_batches(evaluate, table)

    def limits(self, table: Columns, standard: FloatArray, link: Link) -> FloatArray:
        """Return `value` plus the `standard` limits times its error, shape (n, 2)."""
        value, margins = (
            self.value(table),
            np.outer(np.sqrt(self.variance(table)), standard),
        )
        if link is LOG:
            # Over zero counts the error of a log mean is vast, but only downwards. Past
            # the function's top a limit grows as a score test's does, with the square.
            top = self.level + sum(map(np.max, self.coefficients))
            slowed = 2 + 2 * np.log(np.maximum(margins[:, 1] / 2, 1))
            margins[:, 1] = np.minimum(margins[:, 1], np.maximum(slowed, top - value))
        return value[:, None] + margins

    def term_value(self, position: int, columns: Columns) -> FloatArray:
        """Return one centred term at each row of its own columns."""
        mean = self.means[position] @ self.coefficients[position]
        return self._term(position, columns) - mean

    def term_variance(self, position: int, columns: Columns) -> FloatArray:
        """Return the variance of one centred term plus the intercept."""
        blocks = [np.outer(self._constant(position), mean) for mean in self.means]
        blocks[position] = np.eye(len(self.means[position]))
        covariance = (gather := np.hstack(blocks)) @ self.covariance @ gather.T

        def evaluate(*batch: np.ndarray) -> FloatArray:
            design, added = self._anchored(position, batch)
            return design.quadratic(covariance).clip(0) + added

        return _in_batches(evaluate, columns)

    def slope(self, column: int, table: Columns) -> FloatArray:
        """Return the derivative along a column, per unit of it or per day."""
        total = np.zeros(len(table[0]))
        for position, term in enumerate(self.terms):
            if column in term.columns:
                design, own = (
                    partial(term.slope, term.columns.index(column)),
                    term.select(table),
                )
                slope = _evaluate(design, self.centred(position), own)
                if bridges := self.bridges.get(position):
                    curve = self._curve(position, own)
                    bridges.amend(slope, 0, curve.unit, 1, curve.span)
                total += slope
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
