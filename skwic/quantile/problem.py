"""The exact minimizer of a weighted check loss.

Three devices surround the simplex method.

- Ties in y would make it cycle, so the residuals are perturbed. The basis that results
  is then checked against the data as given.
- Where several fits are optimal, a minute linear term picks one, so the answer depends
  on neither the order of the rows nor the starting point.
- On long data each round pivots on the rows near the fit and a weighted sample of the
  rest, under a linear term that makes the gradient exact. Rounds repeat until the
  gradient of all rows proves the optimum.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from skwic._typing import FloatArray, IntArray
from skwic.quantile.nested_basis import NestedBasis
from skwic.quantile.simplex import TOLERANCE, build_tableau, descend, edge_slopes

# Relative to the spread of y. A smaller one is tried if a larger one hid a residual.
_PERTURBATIONS = (1e-9, 1e-12, 1e-15)
_TIE_BREAK = 1e-10
_MAX_ROUNDS = 30


class Solution(NamedTuple):
    """A vertex of the check loss.

    Attributes
    ----------
    intercept : float
    slopes : ndarray
        As `NestedBasis.coefficients` gives them.
    residual : ndarray of shape (n_samples,)
        Exactly zero at every row that the fit passes through.
    perturbed : ndarray of shape (n_samples,)
        The residuals of the perturbed problem, which are zero on the basis alone.
    basis : ndarray of shape (size,)
        The rows that define the vertex. Until one is found, -1 holds a coordinate.
    n_pivots : int
    converged : bool
    """

    intercept: float
    slopes: FloatArray
    residual: FloatArray
    perturbed: FloatArray
    basis: IntArray
    n_pivots: int
    converged: bool


class CheckLossProblem:
    """Minimize ``Σ wᵢ ρ(yᵢ - zᵢ′θ)`` over the leading columns of a design.

    Parameters
    ----------
    design : NestedBasis
    y : ndarray of shape (n_samples,)
    weight : ndarray of shape (n_samples,)
        The weights w, on the scale of the design's.
    quantile : float or ndarray of shape (n_samples,)
        The τ of each row's check loss.
    """

    def __init__(
        self,
        design: NestedBasis,
        y: FloatArray,
        weight: FloatArray,
        quantile: float | FloatArray,
    ) -> None:
        self.design = design
        self.y = y
        self.quantile = quantile
        self.share = weight / design.total_weight
        self._centre, self._scale = _centre_and_scale(y)
        # Evenly spaced, so that no two rows are perturbed alike.
        self._noise = (np.random.default_rng(0).permutation(len(y)) + 0.4) / len(y)
        # 2ρ(r) = |r| + (2τ - 1)r: an absolute loss under a constant force.
        tilt = 2 * quantile - 1
        self._force = design.transpose_times(self.share * tilt, design.rank)
        # The tie-break is led by the intercept, so the lowest optimal fit wins.
        strength = min(_TIE_BREAK, (1 - np.max(abs(tilt))) / 1000)
        self._force -= strength * np.sinc(sqrt(2) * np.arange(design.rank))

    def solve(self, size: int, start: Solution | None = None) -> Solution:
        """Fit `size` columns. A `start` with no more than that saves pivots."""
        basis = np.full(size, -1)
        if start is None or len(start.basis) > size:
            residual = self.y - self.design.intercept * self._centre
            perturbed = self._perturb(residual, basis, _PERTURBATIONS[0])
        else:
            basis[: len(start.basis)] = start.basis
            perturbed = start.perturbed.copy()
        n_pivots = 0
        for level in (*_PERTURBATIONS[1:], None):
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                edges, steps, converged = self._optimize(perturbed, basis)
            n_pivots += steps
            intercept, slopes, residual = self._interpolate(basis, edges)
            on_same_side = (residual * np.sign(perturbed)).min() >= 0
            if level is None or (converged and on_same_side):
                break
            perturbed = self._perturb(residual, basis, level)
        return Solution(
            intercept, slopes, residual, perturbed, basis, n_pivots, converged
        )

    def pull(self, perturbed: FloatArray, inside: IntArray, size: int) -> FloatArray:
        """Return minus the gradient, without the kinks of the basis rows, `inside`."""
        signed = np.copysign(self.share, perturbed)
        signed[inside] = 0
        return self.design.transpose_times(signed, size) + self._force[:size]

    def edges(self, basis: IntArray) -> FloatArray:
        """Return the inverse of the basis rows, whose columns are the edges."""
        rows = self.design.rows(basis, len(basis))
        if len(held := (basis < 0).nonzero()[0]):
            rows[held] = 0
            rows[held, held] = 1
        # LAPACK directly: on a small basis, the checks of `inv` cost more than it does.
        return lapack.dgetri(*lapack.dgetrf(rows)[:2])[0] if len(rows) else rows

    def working_set(
        self, perturbed: FloatArray, inside: IntArray, size: int, growth: int = 1
    ) -> tuple[IntArray, FloatArray]:
        """Sample rows outside the basis, with weights that make up for the others."""
        n_samples = len(perturbed)
        # One more column moves the fit past about √n rows.
        n_near = int(growth * (2 * sqrt(n_samples) + 10 * size))
        if n_samples <= 4 * n_near:
            chosen = np.ones(n_samples, bool)
            chosen[inside] = False
            return chosen.nonzero()[0], self.share[chosen]
        # Beyond the nearest rows, the chance falls with the squared distance.
        chance = self.design.squared_norms(size) * self.design.weight
        chance /= np.square(perturbed / self._scale)
        step = n_near // 64 + 1
        chance /= np.partition(chance[::step], -n_near // step)[-n_near // step]
        np.maximum(chance, n_near / n_samples, out=chance)
        chance[inside] = 0
        index = (chance > self._noise[::-1]).nonzero()[0]
        return index, self.share[index] / np.minimum(chance[index], 1)

    def _perturb(
        self, residual: FloatArray, basis: IntArray, level: float
    ) -> FloatArray:
        perturbed = residual + level * self._scale * (self._noise - 0.5)
        perturbed[basis[basis >= 0]] = 0
        return perturbed

    def _optimize(
        self, perturbed: FloatArray, basis: IntArray
    ) -> tuple[FloatArray, int, bool]:
        """Move both arguments to the optimum; return its edges, pivots and success.

        The residuals are only ever updated, never recomputed, so rounding errors
        shrink with the steps and cannot undo the perturbation.
        """
        size, n_pivots, growth = len(basis), 0, 1
        edges, inside = self.edges(basis), basis[basis >= 0]
        for n_rounds in range(_MAX_ROUNDS):
            pull = self.pull(perturbed, inside, size)
            basis_weight = np.where(basis < 0, -_TIE_BREAK, self.share[basis])
            slopes = edge_slopes(abs(pull @ edges) - basis_weight, edges.T)
            if slopes.max(initial=0) <= 2 * TOLERANCE:
                return edges, n_pivots, True
            index, weight = self.working_set(perturbed, inside, size, growth)
            rows, near = self.design.rows(index, size), perturbed[index]
            force = pull - np.copysign(weight, near) @ rows
            tableau = build_tableau(edges, rows, near, force)
            exchanges, unbounded = descend(tableau, weight, basis_weight)
            for edge, row in exchanges:
                basis[edge], index[row] = index[row], basis[edge]
            n_pivots += len(exchanges)
            edges, inside = self.edges(basis), basis[basis >= 0]
            perturbed -= self.design.times(edges @ (perturbed[basis] * (basis >= 0)))
            perturbed[inside] = 0
            growth *= 2 if unbounded or n_rounds > 2 else 1
        return edges, n_pivots, False

    def _interpolate(
        self, basis: IntArray, edges: FloatArray
    ) -> tuple[float, FloatArray, FloatArray]:
        """Return the intercept, slopes and residuals of the fit through `basis`."""
        # Measured from a point on the fit, a constant fit has no rounding error.
        centre = self.y[basis[0]] if self.design.intercept else 0.0
        residual = self.y - centre
        coordinates = edges @ (residual[basis] * (basis >= 0))
        residual -= self.design.times(coordinates)
        residual[abs(residual) <= 1e-12 * self._scale + 1e-15 * abs(centre)] = 0
        residual[basis[basis >= 0]] = 0
        intercept, slopes = self.design.coefficients(coordinates)
        return intercept + centre, slopes, residual


def _centre_and_scale(y: FloatArray) -> tuple[float, float]:
    """Return the median of y, and the median distance of other values from it."""
    ordered = np.sort(y)
    centre = ordered.item(len(y) // 2)
    distance = abs(ordered[ordered != centre] - centre)
    if not len(distance):
        return centre, abs(centre) or 1.0
    return centre, np.partition(distance, len(distance) // 2).item(len(distance) // 2)
