"""Stop a leave-out step where it would carry a coefficient through its kink.

A row that alone holds a level has a leverage near 1, so its step is huge. In truth the
level's coefficient only falls to zero, where the penalty holds it.
"""

from dataclasses import dataclass

import numpy as np

from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.criteria.leave_out import equal_groups
from skwic.losses.softmax import SoftmaxCurvature
from skwic.solvers.newton import Point, Problem

# A step through the kink is taken and undone, which must leave some digits.
_LEAST_SUPPORT = 1e-7


@dataclass(frozen=True, eq=False)
class Kinks:
    """A solution under ``l1 |θ|``, with R of ``RR′ = H⁻¹``.

    `positive` means that no coefficient with a kink may be negative.
    """

    problem: Problem
    point: Point
    root: FloatArray
    has_kink: BoolArray
    l1: float
    positive: bool

    def amend(
        self, shift: FloatArray, weight: FloatArray, groups: IntArray | None
    ) -> FloatArray:
        """Redo the steps of the units that hold most of some information."""
        moved, (_, gradient, curvature) = (
            shift.reshape(len(shift), -1),
            self.point.terms,
        )
        is_softmax = isinstance(curvature, SoftmaxCurvature)
        bent = curvature.bend(moved) if is_softmax else curvature[:, None] * moved
        gradient = gradient.reshape(moved.shape)
        # For one row this is positive when the leverage is above a half.
        excess = weight * (np.vecdot(bent, bent) - np.vecdot(gradient, gradient))
        units = np.arange(len(shift)) if groups is None else groups
        (chosen,) = np.nonzero(np.bincount(units, excess)[units] > 0)
        if len(chosen):
            for members in equal_groups(units[chosen], moved.shape[1] * len(self.root)):
                rows = chosen[members]
                is_held, held = self._shift(rows, weight[rows])
                moved[rows[is_held]] = held[is_held]
        return moved.reshape(shift.shape)

    def _shift(
        self, rows: IntArray, weight: FloatArray
    ) -> tuple[BoolArray, FloatArray]:
        """Return which of G units of m rows meet a kink, and the shifts (G, m, K)."""
        whitened, bent, push = self._expand(rows, weight)
        support = (1 + _LEAST_SUPPORT) * np.eye(whitened.shape[1]) - bent @ whitened.mT

        def respond(force: FloatArray) -> FloatArray:
            """Apply the whitened inverse Hessian of the other rows."""
            reaction = np.linalg.solve(support, bent @ force[..., None])
            return force + (whitened.mT @ reaction)[..., 0]

        step, root, start = respond(push), self.root, self.point.coefficients.ravel()
        sign, variance = np.sign(start) * self.has_kink, np.vecdot(root, root) + 1e-300
        may_cross = np.tile(sign != 0, (len(rows), 1))
        units, is_held = np.arange(len(rows)), np.zeros(len(rows), bool)
        while True:
            change = step @ root.T
            overshoot = -sign * (start + change) * may_cross
            worst = ((overshoot > 0) * change**2 / variance).argmax(axis=1)
            overshoot, direction = overshoot[units, worst], respond(root[worst])
            slack = np.vecdot(root[worst], direction)
            # Where other rows hold most of a coefficient, its kink hardly matters.
            meets = (overshoot > 0) & (slack > 2 * variance[worst])
            if not meets.any():
                break
            # The penalty pushes back by at most 2 l1, before it gives way.
            force = overshoot / np.where(meets, slack, np.inf)
            force = force if self.positive else np.minimum(force, 2 * self.l1)
            step += (sign[worst] * force)[:, None] * direction
            may_cross[units, worst] = False
            may_cross &= meets[:, None]
            is_held |= meets
        return is_held, (whitened @ step[..., None]).reshape(*rows.shape, -1)

    def _expand(self, rows: IntArray, weight: FloatArray) -> tuple[FloatArray, ...]:
        """Return each unit's Z = JR and VCZ, shape (G, mK, p), and Z′Vg."""
        _, gradient, curvature = self.point.terms
        flat, size = rows.ravel(), len(self.root)
        columns = self.problem.design.rows(flat)
        whitened = columns @ self.root.reshape(columns.shape[1], -1)
        whitened = whitened.reshape(len(flat), -1, size)
        if isinstance(curvature, SoftmaxCurvature):
            bent = curvature.take(flat).toarray() @ whitened
        else:
            bent = curvature[flat, None, None] * whitened
        force = weight.reshape(-1, 1) * gradient[flat].reshape(len(flat), -1)
        bent *= weight.reshape(-1, 1, 1)
        whitened, bent = (
            part.reshape(len(rows), -1, size) for part in (whitened, bent)
        )
        return whitened, bent, (force.reshape(len(rows), 1, -1) @ whitened)[:, 0]
