"""Minimum φ-divergence fits of a function that gives cell probabilities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skwic._typing import FloatArray
from skwic.solvers.bounded import Minimum, minimize
from skwic.solvers.differences import Objective, differentiate
from skwic.tables.divergence import Divergence, PowerDivergence

_BARRIERS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
# Lower barriers still improve the fit, but are too sharp for a test of convergence.
_RELIABLE_BARRIER = 1e-4


@dataclass(frozen=True, eq=False)
class CellModel:
    """A function from θ to the probabilities of all cells, and the bounds on θ."""

    probabilities: Callable[[FloatArray], FloatArray]
    lower: FloatArray
    upper: FloatArray

    @np.errstate(all="ignore")
    def minimize(
        self, counts: FloatArray, divergence: Divergence, start: FloatArray
    ) -> Minimum:
        """Find a local minimum of the divergence from `counts`."""
        observed = counts / counts.sum()
        objective = self._objective(observed, divergence)
        direct = minimize(objective, start)
        is_open = (counts == 0) & (self.probabilities(start) > 0)
        is_inside = (
            self.probabilities(direct.point)[is_open] > _RELIABLE_BARRIER
        ).all()
        if not is_open.any() or (direct.converged and is_inside):
            return direct
        # An empty cell's probability may reach zero at infinity, or at a wall that no
        # bound states. A vanishing count in such cells leads there from the inside.
        path = {}
        for barrier in _BARRIERS:
            shifted = self._objective(observed + barrier * is_open, divergence)
            path[barrier] = minimize(shifted, start)
            start = path[barrier].point
        verdict = direct if direct.converged else path[_RELIABLE_BARRIER]
        return verdict._replace(point=min(direct.point, start, key=objective))

    @np.errstate(all="ignore")
    def jacobian(self, point: FloatArray) -> FloatArray:
        """Return ∂ log π / ∂z, where z spans the directions in which θ changes π."""
        centre = self.probabilities(point)
        # The model fits its own probabilities at once, and finds those directions.
        steps = minimize(self._objective(centre, PowerDivergence(0)), point).steps
        slopes = differentiate(self.probabilities, point, steps, centre).gradient
        return slopes / np.where(centre > 0, centre, np.inf)[:, None]

    def _objective(self, observed: FloatArray, divergence: Divergence) -> Objective:
        def terms(point: FloatArray) -> FloatArray:
            fitted = self.probabilities(point)
            return np.where(fitted >= 0, divergence.terms(observed, fitted), np.nan)

        return Objective(terms, np.ones(len(observed)), self.lower, self.upper)
