"""The corrected criterion of least-squares fits, as a formula on arrays.

Per unit of weight, and apart from ``log 2π + 1``, it is::

    (1 - t) [log s² + p] + t [log s̃² + p̃ + log(1 + D / e)] + log(1 + U / (e + D))

s² is the weighted mean squared residual and p a small-sample form of the published
penalty. s̃² and p̃ are those of the reference fit, whose error on new rows is
``e = s̃² exp(p̃)``. D is the weighted mean squared distance from the reference at the
rows, and U the further distance between and beyond them. The trust t falls to zero as
n grows, which leaves the published criterion.
"""

from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray
from skwic.linear.correction import fading
from skwic.solvers.least_squares import Product, crossed, paired
from skwic.splines.risk.colour import Colour
from skwic.splines.risk.problem import SmoothingProblem
from skwic.splines.risk.reference import Reference, find_reference

# The reference fit's share of the say; without it regret is a quarter higher.
_TRUST = 0.8
LOG_NORMAL_CONSTANT = np.log(2 * np.pi) + 1


class Risk(NamedTuple):
    """The criterion per unit of weight, and the s² of the same fits."""

    value: FloatArray
    square: FloatArray


class _Weighting(NamedTuple):
    """Means under a criterion's weights w, in the problem's directions Z = XU.

    Attributes
    ----------
    metric : ndarray of shape (k, k), or None where w is v and it is diagonal
        The mean of w z z′.
    moment, square : ndarray
        The means of w z y and w y².
    equal, precise : ndarray
        Times a gain, these give the weighted degrees of freedom under equal noise and
        under precision weights.
    overlap : ndarray
        The mean of w v.
    """

    metric: FloatArray | None
    moment: FloatArray
    square: FloatArray
    equal: FloatArray
    precise: FloatArray
    overlap: Any

    @classmethod
    def of(cls, problem: SmoothingProblem, weight: FloatArray | None) -> "_Weighting":
        v, n = problem.weight, problem.n_samples
        if weight is None:
            sums = problem.moment, problem.square, problem.noise, problem.data
            return cls(None, *sums, np.vecdot(v, v)[..., None, None] / n)
        w = weight / weight.sum() * n.item()
        weighted, overlap = w * problem.y, w @ v / n
        # Rows outside the fit have no leverage, and are taken to have the usual noise.
        variance = (w / np.where(v > 0, v, 1.0)).sum() / n
        return cls(
            problem.spectrum.rotate(problem.gram(w)),
            problem.correlate(weighted),
            weighted @ problem.y.T / n,
            problem.spectrum.diagonal(problem.gram(w * v)),
            problem.spectrum.diagonal(problem.gram(w * (v > 0))) / variance,
            overlap,
        )


class SquaredRisk:
    """The criterion of every penalty for a problem's series.

    Parameters
    ----------
    problem : SmoothingProblem
        The series.
    colour : Colour
        Their noise.
    weight : ndarray of shape (n_rows,), default=None
        The criterion's weights for a single series. None means those of the fit.
    reference : Reference, default=None
        The problem's reference fit, if it is known.
    """

    def __init__(
        self,
        problem: SmoothingProblem,
        colour: Colour,
        weight: FloatArray | None = None,
        reference: Reference | None = None,
    ) -> None:
        self._problem = problem
        self._means = means = _Weighting.of(problem, weight)
        reference = reference or find_reference(problem, colour)
        rotated, gain, excess_noise, plain_edf, equal_noise = reference
        leverage = means.precise + equal_noise * (means.equal - means.precise)
        self._leverage = excess_noise * colour.power * leverage
        bent = rotated * problem.data if weight is None else rotated @ means.metric
        unseen = rotated * problem.unseen
        # Each distance is quadratic in the gain; these are its other two coefficients.
        self._distance = paired(rotated, bent), 2 * problem.moment * bent
        self._off_rows = paired(rotated, unseen), 2 * problem.moment * unseen
        square = means.square + paired(rotated, bent - 2 * means.moment)
        self.reference_square = np.maximum(square, problem.floor)
        size, edf = paired(self._leverage, gain), paired(problem.data, gain)
        penalty = self._penalty(size + plain_edf, edf + plain_edf)
        self._reference_value = np.log(self.reference_square) + penalty
        self._error = self.reference_square * np.exp(np.minimum(penalty, 5.0))
        self.trust = _TRUST * fading(
            problem.n_samples / np.atleast_1d(colour.power)[..., :1]
        )

    def evaluate(self, gain: FloatArray, dot: Product = crossed) -> Risk:
        """Score the series at these gains, which `dot` matches with them."""
        problem, means = self._problem, self._means
        power, squared_gain = problem.moment**2, gain**2
        if means.metric is None:
            energy = dot(power * problem.data, squared_gain)
        else:
            rotated = gain * problem.moment
            energy = np.vecdot(rotated, rotated @ means.metric)
        square = means.square - dot(2 * problem.moment * means.moment, gain) + energy
        square = np.maximum(square, problem.floor)
        distance = self._distance[0] - dot(self._distance[1], gain) + energy
        off_rows = self._off_rows[0] - dot(self._off_rows[1], gain)
        off_rows += dot(power * problem.unseen, squared_gain)
        error = self._error + distance.clip(0.0)
        edf = dot(problem.data, gain)
        own = np.log(square) + self._penalty(dot(self._leverage, gain), edf)
        relative = self._reference_value + np.log(error / self._error)
        value = (
            own + self.trust * (relative - own) + np.log(1 + off_rows.clip(0.0) / error)
        )
        return Risk(value + LOG_NORMAL_CONSTANT, square)

    def _penalty(self, size: FloatArray, edf: FloatArray) -> FloatArray:
        """Return ``2 (d + 1) / (n - d - 2)``, generalized to the weighted d, `size`.

        The geometric mean keeps one heavy row from using up all n, and a tangent
        continues the curve past its pole, so that tiny samples still have a ranking.
        """
        room = self._problem.n_samples - np.sqrt(np.abs(size * edf)) - 2
        reciprocal = 1 / room.clip(0.5) + (2 - 4 * room).clip(0.0)
        return 2 * (size + self._means.overlap) * reciprocal
