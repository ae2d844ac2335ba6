"""A least-squares problem, with what a smoother's criterion reads of it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.solvers.least_squares import LeastSquares
from skwic.splines.basis import Probes


def spread_penalties(
    frequency: FloatArray, counts: BoolArray, nodes: FloatArray
) -> FloatArray:
    """Map [-1, 1] onto every α that matters; shape (..., a) from (..., a) or (a,).

    `frequency` (..., 1, k) is each direction's roughness per unit of information, where
    it `counts`. The map is slow where fits change, and fast where they level off.
    """
    level = np.log(frequency)
    counts = counts | ~counts.any(axis=-1, keepdims=True)
    stiff = 2 - level.min(axis=-1, where=counts, initial=np.inf)
    loose = -5 - (level * counts).sum(axis=-1) / counts.sum(axis=-1)
    middle = (stiff + loose) / 2 + (stiff - loose) / 2 * nodes
    return np.exp(middle + (10 - 4 * nodes) * nodes * np.square(np.square(nodes**2)))


class SmoothingProblem(LeastSquares):
    """`LeastSquares` with `probes`: where the fit could go astray between the rows."""

    def __init__(self, probes: Callable[[], Probes | None], *arguments: Any) -> None:
        super().__init__(*arguments)
        self.probes = probes

    @cached_property
    def is_weighted(self) -> bool:
        """Whether some positive weights differ."""
        return bool((self.weight != np.sign(self.weight)).any())

    @cached_property
    def unpenalized(self) -> FloatArray:
        """The gain at α = 0, shape (..., 1, k)."""
        return self.spectrum.gain(np.zeros(1))

    @cached_property
    def is_penalized(self) -> BoolArray:
        """Whether α has an effect on a direction's coefficient, shape (..., 1, k)."""
        return (self.data > 0) & (self.spectrum.roughness[..., None, :] > 0)

    @cached_property
    def noise(self) -> FloatArray:
        """The variance of `moment` if all rows have variance n, shape (..., 1, k)."""
        if not self.is_weighted:
            return self.data
        return self.spectrum.diagonal(self.gram(self.weight**2))

    @cached_property
    def unseen(self) -> FloatArray:
        """What new inputs add to a direction's mean square, shape (..., 1, k)."""
        if (probes := self.probes()) is None:
            return np.zeros_like(self.data)
        mass = np.asarray(probes.mass)[..., None, None] / self.n_samples
        probed = self.spectrum.diagonal(probes.gram) / self.n_samples
        return (probed - mass * self.data).clip(0.0) * self.is_penalized

    @cached_property
    def frequency(self) -> FloatArray:
        """Roughness per mean square, or 1 where α has no effect; shape (..., 1, k)."""
        roughness, energy = (
            self.spectrum.roughness[..., None, :],
            self.data + self.unseen,
        )
        return np.divide(
            roughness, energy, np.ones_like(energy), where=self.is_penalized
        )

    def alpha_at(self, nodes: FloatArray) -> FloatArray:
        """Return `spread_penalties` for this problem."""
        return spread_penalties(self.frequency, self.is_penalized, nodes)

    def rotate(self, coef: FloatArray) -> FloatArray:
        """Return c with ``X U c = X coef`` at the weighted rows, for (..., m, k)."""
        return coef @ self.mean_gram @ self.spectrum.directions * self.unpenalized

    def unweighted(self) -> "SmoothingProblem":
        """Return the same problem with all positive weights made equal."""
        data = self.design, self.y, np.sign(self.weight)
        return SmoothingProblem(
            self.probes, *data, self.penalty, self.offset, self.pivot
        )

    def leverage(self, gain: FloatArray) -> FloatArray:
        """Return the rows' leverages: shape (..., 1, n_rows) from (..., 1, k)."""
        directions = self.spectrum.directions
        variance = self.design.quadratic(directions * gain @ directions.mT)
        return (self.weight * variance)[..., None, :] / self.n_samples
