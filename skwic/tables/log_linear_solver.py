"""Minimum φ-divergence fits of hierarchical log-linear models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from skwic._typing import FloatArray
from skwic.solvers.newton import Newton
from skwic.tables.divergence import Divergence, PowerDivergence
from skwic.tables.hierarchy import Hierarchy

MAX_NEWTON_PARAMETERS = 5000

_MAX_SWEEPS = 1000
_MAXIMUM_LIKELIHOOD = PowerDivergence(0)


class Solution(NamedTuple):
    """Each cell's probability, which is 0 where the minimum lies at infinity."""

    probabilities: FloatArray
    n_iter: int
    converged: bool


def minimize(design: Hierarchy, counts: FloatArray, divergence: Divergence) -> Solution:
    """Minimize the divergence of the model from `counts`, shape (n_cells,).

    Any divergence but the likelihood ratio starts from the maximum-likelihood fit.
    """
    observed = counts / counts.sum()
    if len(design.columns) == len(counts) - 1:
        return Solution(observed, 1, True)
    if divergence == _MAXIMUM_LIKELIHOOD:
        return _maximize_likelihood(design, observed)
    if len(design.columns) > MAX_NEWTON_PARAMETERS:
        raise ValueError(
            f"The model has {len(design.columns):,} parameters; a power other than 0 "
            f"takes up to {MAX_NEWTON_PARAMETERS:,}. Use power=0 or fewer terms."
        )
    return _newton(design, observed, divergence, _maximize_likelihood(design, observed))


def _maximize_likelihood(design: Hierarchy, observed: FloatArray) -> Solution:
    """Fit the margins in turn, and go on by Newton's method if that is slow."""
    table = observed.reshape(design.shape)
    n_parameters = len(design.columns)
    if n_parameters > MAX_NEWTON_PARAMETERS:
        return _fit_margins(table, design.terms, _MAX_SWEEPS)
    # The sweeps get about the time that Newton's method would take, counted in passes
    # over the table with an overhead of 1000 cells each.
    n_passes = 6 * table.ndim + 10 * n_parameters**2 // (table.size + 1000)
    n_sweeps = min(n_passes // max(len(design.terms), 1), _MAX_SWEEPS)
    if (start := _fit_margins(table, design.terms, n_sweeps)).converged:
        return start
    return _newton(design, observed, _MAXIMUM_LIKELIHOOD, start)


def _margin(table: FloatArray, term: tuple[int, ...]) -> FloatArray:
    others = tuple(axis for axis in range(table.ndim) if axis not in term)
    return table.sum(others, keepdims=True)


def _fit_margins(
    table: FloatArray, terms: Sequence[tuple[int, ...]], n_sweeps: int
) -> Solution:
    """Scale a uniform table to each term's margin in turn."""
    fitted = np.full(table.shape, 1 / table.size)
    margins = {term: _margin(table, term) for term in terms if n_sweeps}
    for sweep in range(1, n_sweeps + 1):
        previous = fitted.copy()
        for term, margin in margins.items():
            fitted *= margin / np.maximum(_margin(fitted, term), 1e-300)
        if (np.abs(fitted - previous) <= 1e-11 * fitted).all():
            return Solution(fitted.ravel(), sweep, True)
    return Solution(fitted.ravel(), n_sweeps, False)


@np.errstate(all="ignore")
def _newton(
    design: Hierarchy, observed: FloatArray, divergence: Divergence, start: Solution
) -> Solution:
    steps = _LogLinearNewton(design, observed, divergence, start.probabilities)
    fitted, n_iter = steps.descend(start.probabilities)
    return Solution(fitted, start.n_iter + max(n_iter, 1), steps.is_close)


class _LogLinearNewton(Newton[FloatArray]):
    """Steps in log π."""

    max_halvings = 40

    def __init__(
        self,
        design: Hierarchy,
        observed: FloatArray,
        divergence: Divergence,
        start: FloatArray,
    ) -> None:
        self._design, self._observed, self._divergence = design, observed, divergence
        self._value = divergence.terms(observed, start).sum()
        self._smallest = observed[observed > 0].min()
        self.is_close = self._is_last = False

    def propose(self, point: FloatArray) -> FloatArray | None:
        design, observed = self._design, self._observed
        if self._is_last:
            return None
        gradient, hessian = _derivatives(design, observed, self._divergence, point)
        if not np.isfinite(hessian).all():
            self.is_close = False
            return None
        step = _descent_step(gradient, hessian)
        change = np.where(point > 0, design.predict(step), 0)
        change -= point @ change
        promise = -(gradient @ step) / (1 + self._value)
        self._is_last = (
            np.abs(change).max() < 1e-6 or promise < 1e-12 * self._smallest + 1e-20
        )
        self.is_close = bool(self._is_last or promise < 1e-10)
        # Under a negative power, an observed cell thrown near zero feels no pull back.
        reach = np.max(np.abs(change) / np.where(observed > 0, 2, 20), initial=1)
        if promise < 1e-7 * self._smallest:
            # An empty cell that keeps shrinking at no gain is on its way to zero.
            change[(observed == 0) & (change < -0.5)] = -np.inf
        return change / reach

    def attempt(self, point: FloatArray, step: FloatArray) -> FloatArray | None:
        trial = point * np.exp(step)
        trial /= trial.sum()
        value = self._divergence.terms(self._observed, trial).sum()
        if not value <= self._value + 1e-13 * (1 + self._value):
            return None
        self._value = value
        return trial


def _derivatives(
    design: Hierarchy, observed: FloatArray, divergence: Divergence, fitted: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the gradient and Hessian of Σ π φ(p/π) in β, where π = softmax(Xβ)."""
    slope, bend = divergence.derivatives(np.where(fitted > 0, observed / fitted, 0))
    pull = fitted * (slope - fitted @ slope)
    sums = design.partial_sums(pull + fitted * bend)
    mean = design.partial_sums(fitted)[design.columns]
    # These two outer products centre the columns of X under π.
    cross = np.outer(mean, sums[design.columns] - sums[0] * mean / 2)
    return design.partial_sums(pull)[design.columns], design.gram(
        sums
    ) - cross - cross.T


def _descent_step(gradient: FloatArray, hessian: FloatArray) -> FloatArray:
    """Return Newton's step, with any negative curvature reversed."""
    if not len(gradient):
        return gradient
    # Empty cells leave some parameters undetermined; the ridge holds them still.
    diagonal = np.abs(np.diag(hessian))
    ridge = 1e-13 * diagonal + 1e-15 * diagonal.max() + 1e-300
    _, step, failed = dposv(hessian + np.diag(ridge), -gradient)
    if not failed:
        return step
    values, vectors = np.linalg.eigh(hessian)
    return -vectors @ (gradient @ vectors / (np.abs(values) + ridge.max()))
