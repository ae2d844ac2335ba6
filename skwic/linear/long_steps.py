"""Leave-out steps that are too long for one Newton step to judge.

A step can pass a kink: without its only row, a level's coefficient just falls to zero.
And the other rows' loss can flatten along it: without its only event, a level's
log-odds fall far further than their curvature suggests.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skwic._blocks import blocks
from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.families.links import IDENTITY
from skwic.families.softmax import SoftmaxCurvature
from skwic.solvers.glm import Point, Problem
from skwic.solvers.hessian import FactorizedHessian
from skwic.solvers.least_squares import paired
from skwic.solvers.newton import Secant, quasi_newton_step

# Under a log or logit link, a shorter move than this meets nearly constant curvature.
_SHORT_MOVE = 0.5
# A coefficient's kink stops a step of which it takes this share. Among many small
# shares, coefficients that leave are balanced by others that enter.
_LARGE_SHARE = 0.25
# Further steps move a unit's own predictor by at most the first, and end at the second.
_MAX_STEPS, _LONGEST_MOVE, _LAST_MOVE = 8, 2.0, 0.05


class Kinks(NamedTuple):
    """The penalty ``l1 |θ|`` on some coefficients, which may have to be `positive`."""

    has_kink: BoolArray
    l1: float
    positive: bool

    @property
    def most_force(self) -> float:
        """How hard a kink pushes back before it gives way."""
        return np.inf if self.positive else 2 * self.l1


class _Units(NamedTuple):
    """Some rows, unit by unit, with the weight that leaves with them."""

    rows: IntArray
    unit: IntArray
    weight: FloatArray

    def take(self, kept: BoolArray) -> "_Units":
        rows = kept[self.unit]
        return _Units(
            self.rows[rows], (kept.cumsum() - 1)[self.unit[rows]], self.weight[rows]
        )

    @property
    def starts(self) -> IntArray:
        return np.flatnonzero(np.diff(self.unit, prepend=-1))


@dataclass(frozen=True, eq=False)
class LongSteps:
    """The objective without a unit, away from the solution with it."""

    problem: Problem
    point: Point
    hessian: FactorizedHessian
    kinks: Kinks | None = None

    def amend(
        self,
        shift: FloatArray,
        weight: FloatArray,
        groups: IntArray | None,
        refine: bool,
    ) -> FloatArray:
        """Stop steps at kinks and, if asked to `refine` them, go on from long ones."""
        refine = refine and self.problem.family.link is not IDENTITY
        if not (self.kinks or (refine and np.abs(shift).max() > _SHORT_MOVE)):
            return shift
        moved, (_, gradient, curvature) = (
            shift.reshape(len(shift), -1),
            self.point.terms,
        )
        is_softmax = isinstance(curvature, SoftmaxCurvature)
        bent = curvature.bend(moved) if is_softmax else curvature[:, None] * moved
        gradient = gradient.reshape(moved.shape)
        urgency = (np.abs(moved).max(axis=1) - _SHORT_MOVE).clip(0) * refine
        if self.kinks:
            # For one row this holds when the leverage is above a half.
            urgency += np.vecdot(bent, bent) > np.vecdot(gradient, gradient)
        units = self._choose(urgency * (weight > 0), weight, groups)
        if not len(rows := units.rows):
            return shift
        columns = self.problem.design.rows(rows)
        pull, push = (units.weight[:, None] * g[rows] for g in (gradient, bent))
        force = (columns[:, :, None] * (pull + push)[:, None]).reshape(len(rows), -1)
        force = np.add.reduceat(force, units.starts)
        change = force @ self.hessian.inverse
        if self.kinks:
            energy = np.bincount(units.unit, np.vecdot(pull, moved[rows])) + 1e-300
            length = self._length_to_kink(self.kinks, change, force, energy)
            change *= length[:, None]
            moved[rows] *= length[units.unit, None]
        if refine:
            for block in blocks(len(change), moved.size):
                kept = np.zeros(len(change), bool)
                kept[block] = True
                some = units.take(kept)
                moved[some.rows] = self._go_on(some, change[kept], moved[some.rows])
        return moved.reshape(shift.shape)

    def _choose(
        self, urgency: FloatArray, weight: FloatArray, groups: IntArray | None
    ) -> _Units:
        by_unit = urgency if groups is None else np.bincount(groups, urgency)
        (chosen,) = np.nonzero(by_unit)
        # Each unit costs passes over the rows; a few per column cost about a Hessian.
        n_columns, n_outputs = (
            self.problem.design.shape[1],
            self.point.predictor[0].size,
        )
        if len(chosen) > (most := 3 * n_columns * (n_outputs <= n_columns)):
            chosen = np.sort(chosen[np.argsort(-by_unit[chosen])[:most]])
        if groups is None:
            return _Units(chosen, np.arange(len(chosen)), weight[chosen])
        (rows,) = np.nonzero(np.isin(groups, chosen))
        rows = rows[np.argsort(groups[rows], kind="stable")]
        return _Units(rows, np.searchsorted(chosen, groups[rows]), weight[rows])

    def _length_to_kink(
        self, kinks: Kinks, change: FloatArray, force: FloatArray, energy: FloatArray
    ) -> FloatArray:
        """Return the best share of each step Δ; `energy` is Δ′HΔ without the unit."""
        start, variance = (
            self.point.coefficients.ravel(),
            self.hessian.inverse.diagonal(),
        )
        is_large = (
            change**2 > _LARGE_SHARE * variance * np.vecdot(force, change)[:, None]
        )
        crosses = is_large & kinks.has_kink & (start * change < 0)
        length = np.divide(-start, change, np.full_like(change, np.inf), where=crosses)
        order = length.argsort(axis=1)
        held = np.where(crosses, kinks.most_force * (np.abs(change) + 1e-300), 0.0)
        beyond = 1 - np.take_along_axis(held, order, 1).cumsum(axis=1) / energy[:, None]
        stops = np.maximum(np.take_along_axis(length, order, 1), beyond)
        return stops.min(axis=1, initial=1.0)

    def _go_on(
        self, units: _Units, change: FloatArray, moved: FloatArray
    ) -> FloatArray:
        """Return the units' own moves after quasi-Newton steps from `change`."""
        design, inverse = self.problem.design, self.hessian.inverse
        columns, shape = design.rows(units.rows), (len(units.rows), design.shape[1], -1)
        step, place = change, np.arange(len(moved))
        slope = self._slope(units, np.zeros_like(change))
        secants: list[Secant] = []
        for _ in range(_MAX_STEPS):
            slope, last = self._slope(units, change), slope
            secants.append(Secant.of(step, slope - last, paired))
            step = -quasi_newton_step(
                lambda rows: rows @ inverse, secants, slope, paired
            )
            own = np.einsum("ij,ijk->ik", columns, step[units.unit].reshape(shape))
            size = np.maximum.reduceat(np.abs(own).max(axis=1), units.starts)
            share = _LONGEST_MOVE / np.maximum(size, _LONGEST_MOVE)[:, None]
            step *= share
            moved[place] += np.nan_to_num(own * share[units.unit])
            if not (is_open := size > _LAST_MOVE).any():
                break
            place, columns = place[is_open[units.unit]], columns[is_open[units.unit]]
            change, step, slope = (
                (change + step)[is_open],
                step[is_open],
                slope[is_open],
            )
            secants = [Secant(*(part[is_open] for part in s)) for s in secants]
            units, shape = units.take(is_open), (len(place), *shape[1:])
        return moved

    def _slope(self, units: _Units, change: FloatArray) -> FloatArray:
        """Return each unit's gradient of the objective without it, after its change."""
        problem, point, hessian = self.problem, self.point, self.hessian
        n_rows, n_columns = problem.design.shape
        if change.any():
            moves = problem.design.predict(change.T.reshape(n_columns, -1))
            moves = np.moveaxis(moves.reshape(*point.predictor.shape, -1), -1, 0)
            gradient = problem.family.gradient(point.predictor + moves)
        else:
            gradient = np.array([point.terms.gradient] * len(change))
        gradient = gradient.reshape(len(change), n_rows, -1)
        force = gradient * problem.weight[:, None]
        own = units.unit, units.rows
        force[own] -= units.weight[:, None] * gradient[own]
        slope = problem.design.adjoint(force.transpose(1, 2, 0).reshape(n_rows, -1))
        slope = slope.reshape(-1, len(change)).T - point.gradient.ravel()
        slope += hessian.apply_penalty(change)
        if self.kinks:
            # A kink is softened to a spring that is as stiff as its coefficient.
            start = point.coefficients.ravel()
            sign, variance = (
                np.sign(start) * self.kinks.has_kink,
                hessian.inverse.diagonal(),
            )
            spring = (-sign * (start + change)).clip(0) / (variance + 1e-300)
            slope -= sign * np.minimum(spring, self.kinks.most_force)
        return slope
