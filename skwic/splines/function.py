"""A fitted sum of terms, with its uncertainty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

import numpy as np
from scipy import sparse

from skwic._blocks import blocks
from skwic._typing import FloatArray, IntArray
from skwic.families.links import LOG, Link
from skwic.solvers.low_rank import LowRank, Matrix, mapped, take_columns
from skwic.splines.additive_design import additive_design
from skwic.splines.bridges import Bridges, outline
from skwic.splines.coordinates import Coordinates
from skwic.splines.design import SplineDesign
from skwic.splines.terms import Term
from skwic.splines.terms.base import Curve

Columns = Sequence[np.ndarray]
# The columns of X that one reported term reads. Several `Term`s may share them.
Effect = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class AdditiveFunction:
    """``level + Σⱼ bⱼ(x)′ coefficientsⱼ``, with a basis bⱼ for each term.

    Attributes
    ----------
    terms : sequence of Term
    level : float
    coefficients, means : list of ndarray
        For each term; `means` holds its basis's weighted mean over the training rows.
    covariance : matrix of shape (K + 1, K + 1), or None
        That of the level and all K coefficients.
    seen : dict
        By the position of a curve: the places that outline its training rows.
    """

    terms: Sequence[Term]
    level: float
    coefficients: list[FloatArray]
    means: list[FloatArray]
    covariance: Matrix
    seen: dict[int, FloatArray]
    _built: dict[int, Bridges | None] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        coordinates: Coordinates,
        unknowns: FloatArray,
        covariance: Matrix = None,
        shift: float = 0.0,
    ) -> "AdditiveFunction":
        """Return the function of these unknowns, plus `shift`."""
        (level, *coefficients), seen = coordinates.split(unknowns), {}
        for position, term in enumerate(coordinates.terms):
            own = coefficients[position]
            if term.sign:
                # The solver leaves ties unequal by rounding.
                own[:] = term.sign * np.maximum.accumulate(term.sign * own)
            if curve := coordinates.curve(position):
                present = (coordinates.weight > 0) & ~np.isnan(curve.unit)
                seen[position] = outline(curve.basis, curve.unit[present])
        if covariance is not None:
            covariance = coordinates.coefficient_covariance(covariance)
        parts = level.item() + shift, coefficients, coordinates.means, covariance
        return cls(coordinates.terms, *parts, seen)

    def _bridges(self, position: int, columns: Columns) -> tuple[Bridges, Curve] | None:
        """Return what takes a curve's place away from the training rows, if needed."""
        if (seen := self.seen.get(position)) is None:
            return None
        curve = cast(Curve, self.terms[position].curve(*columns))
        if curve.basis.periodic:
            curve = curve._replace(unit=curve.unit % 1)
        if not (len(seen) or (np.abs(curve.unit - 0.5) > 0.5).any()):
            return None
        if position not in self._built:
            places = (
                seen
                if len(seen)
                else (np.arange(curve.basis.n_cells) + 0.5) / curve.basis.n_cells
            )
            arguments = places, places >= 0, not self.terms[position].sign
            self._built[position] = Bridges.of(
                curve.basis, self.coefficients[position][None], *arguments
            )
        return (bridges, curve) if (bridges := self._built[position]) else None

    @property
    def intercept(self) -> float:
        """The weighted mean of the function over the training rows."""
        return float(self.level + sum(map(np.dot, self.means, self.coefficients)))

    def members(self, effect: Effect) -> list[int]:
        """Return the positions of the terms that make up an effect."""
        return [j for j, term in enumerate(self.terms) if term.columns == effect]

    def span(self, position: int) -> IntArray:
        """Return where one term's coefficients lie in `covariance`."""
        start = 1 + sum(map(len, self.means[:position]))
        return np.arange(start, start + len(self.means[position]))

    def _mean(self, effect: Effect) -> float:
        return sum(
            float(self.means[j] @ self.coefficients[j]) for j in self.members(effect)
        )

    def centred(self, position: int) -> FloatArray:
        """Return a term's coefficients once its effect has a weighted mean of zero."""
        term, coefficients = self.terms[position], self.coefficients[position]
        return (
            coefficients
            - self._mean(term.columns) * term.constraints(len(coefficients))[0]
        )

    def value(self, table: Columns) -> FloatArray:
        """Return the function at each row."""
        parts = (self._term(j, term.select(table)) for j, term in enumerate(self.terms))
        return sum(parts, np.full(len(table[0]), self.level))

    def _term(self, position: int, columns: Columns) -> FloatArray:
        values = _evaluate(
            self.terms[position].design, self.coefficients[position], columns
        )
        if found := self._bridges(position, columns):
            found[0].amend(values, 0, found[1].unit)
        return values

    def _anchored(self, position: int, columns: Columns) -> tuple[SplineDesign, Any]:
        """Return the design whose variance a term has, and what it misses of that.

        That is the variance within a gap, or for a value that is new or missing.
        """
        if found := self._bridges(position, columns):
            bridges, curve = found
            unit, variance = bridges.anchor(curve.unit)
            design = curve.basis.design(np.nan_to_num(unit))
            design.values[np.isnan(unit)] = 0.0
        else:
            design, variance = self.terms[position].design(*columns), np.zeros(1)
        if len(columns) > 1 or (is_seen := design.values.any(axis=1)).all():
            return design, variance
        return design, variance + ~is_seen * self._variety(position)

    def _variety(self, position: int) -> float:
        """Return how much a term varies among values, unless missing ones were seen."""
        term, square = self.terms[position], self.coefficients[position] ** 2
        if term.levels is not None:
            return float(
                np.mean(square + self.covariance.diagonal()[self.span(position)])
            )
        return float(self.means[position] @ square) * (
            len(self.members(term.columns)) == 1 and not term.is_random
        )

    def _variance(
        self, positions: Sequence[int], own: Sequence[Columns], covariance: Matrix
    ) -> FloatArray:
        """Return that of a constant plus these terms, each at its `own` columns."""
        is_last = len(self.terms) - 1 in positions
        has_levels = is_last and isinstance(covariance, LowRank)
        result = np.empty(len(own[0][0]))
        for rows in blocks(len(result), 4):
            batches = ([column[rows] for column in columns] for columns in own)
            designs, added = zip(*map(self._anchored, positions, batches), strict=True)
            design = additive_design(designs, has_levels)
            result[rows] = design.quadratic(covariance).clip(0) + sum(added)
        return result

    def variance(self, table: Columns, covariance: Matrix = None) -> FloatArray:
        """Return the variance of `value`, under its own or another `covariance`."""
        own = [term.select(table) for term in self.terms]
        covariance = self.covariance if covariance is None else covariance
        return self._variance(range(len(own)), own, covariance)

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

    def effect(self, effect: Effect, columns: Columns) -> FloatArray:
        """Return one centred effect at each row of its own columns."""
        parts = (self._term(j, columns) for j in self.members(effect))
        return sum(parts, np.full(len(columns[0]), -self._mean(effect)))

    def effect_variance(self, effect: Effect, columns: Columns) -> FloatArray:
        """Return the variance of one centred effect plus the intercept."""
        return self._centred_variance(self.members(effect), effect, columns)

    def joint(self, effect: Effect, columns: Columns) -> tuple[FloatArray, FloatArray]:
        """Return an effect plus its columns' own, and the variance as for one."""
        members = [j for j, t in enumerate(self.terms) if {*t.columns} <= {*effect}]
        given = dict(zip(effect, columns, strict=True))
        parts = dict.fromkeys(self.terms[j].columns for j in members)
        values = (self.effect(own, [given[k] for k in own]) for own in parts)
        value = sum(values, np.zeros(len(columns[0])))
        return value, self._centred_variance(members, effect, columns)

    def _centred_variance(
        self, members: list[int], effect: Effect, columns: Columns
    ) -> FloatArray:
        others = np.concatenate([[1.0], *self.means])
        if not members:
            return np.full(len(columns[0]), others @ self.covariance @ others)
        kept = np.concatenate([self.span(j) for j in members])
        others[kept] = 0.0
        rows = sparse.vstack(
            [others[None], sparse.eye_array(len(others)).tocsr()[kept]]
        )
        own = [
            [columns[effect.index(k)] for k in self.terms[j].columns] for j in members
        ]
        return self._variance(members, own, mapped(rows, self.covariance))

    def contrasts(self, position: int) -> tuple[FloatArray, FloatArray]:
        """Return a term's later coefficients less its first, and their variances."""
        span, coefficients = self.span(position), self.coefficients[position]
        with_first = take_columns(self.covariance, span[:1])[span, 0]
        variance = self.covariance.diagonal()[span] - 2 * with_first + with_first[0]
        return coefficients[1:] - coefficients[0], variance[1:].clip(0)

    def combination(self, position: int, factors: FloatArray) -> tuple[float, float]:
        """Return a sum of multiples of a term's coefficients, and its variance."""
        covariance = take_columns(self.covariance, span := self.span(position))[span]
        value, variance = (
            factors @ self.coefficients[position],
            factors @ covariance @ factors,
        )
        return float(value), max(float(variance), 0.0)

    def slope(self, column: int, table: Columns) -> FloatArray:
        """Return the derivative along a column, per unit of it or per day."""
        total = np.zeros(len(table[0]))
        for position, term in enumerate(self.terms):
            if column in term.columns:
                design, own = (
                    partial(term.slope, term.columns.index(column)),
                    term.select(table),
                )
                slope = _evaluate(design, self.coefficients[position], own)
                if found := self._bridges(position, own):
                    bridges, curve = found
                    bridges.amend(slope, 0, curve.unit, 1, curve.span)
                total += slope
        return total


def _evaluate(
    design: Callable[..., SplineDesign], coefficients: FloatArray, columns: Columns
) -> FloatArray:
    result = np.empty(len(columns[0]))
    for rows in blocks(len(result), 4):
        # For one product, looking the coefficients up beats building a sparse matrix.
        block = design(*(column[rows] for column in columns))
        alive = coefficients[block.columns].take(block.cell, axis=0)
        result[rows] = np.einsum("ip,ip->i", block.values, alive)
    return result
