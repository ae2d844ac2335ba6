"""The `Fit` of penalized least squares, which touches the rows only when asked to."""

from functools import cached_property

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.fit import CriterionValue, Expansion, Focus
from skwic.fit.row_weight import RowWeight
from skwic.linear.fit import FamilyDispersion, Finish, LinearFit
from skwic.linear.lone_rows import settle_lone_rows
from skwic.linear.ridge import RidgeGrid, TallRidge
from skwic.linear.ridge_scores import score_grid


class GaussianExpansion(Expansion):
    """The expansion of a quadratic loss, so its leave-out step is exact."""

    dispersion: FamilyDispersion

    def __init__(self, grid: RidgeGrid, position: int) -> None:
        self._grid, problem = grid, grid.problem
        self.predictor, influence = grid.at(position)
        terms = problem.family.terms(self.predictor)
        self.dispersion = FamilyDispersion(problem, terms.value)
        self.variance = variance = float(self.dispersion.scale(self.dispersion.mean))
        self.gradient = terms.gradient / variance
        self.curvature = terms.curvature / variance
        self.influence = influence * variance
        self._gain, self._rotated = (
            grid.gain[position] * variance,
            grid.rotated[position],
        )

    def amend(
        self,
        shift: FloatArray,
        weight: FloatArray,
        groups: IntArray | None,
        refine: bool,
    ) -> FloatArray:
        if groups is not None or not isinstance(self._grid, TallRidge):
            return shift
        directions = self._grid.directions
        return settle_lone_rows(
            shift,
            weight * self.curvature * self.influence,
            self._grid.problem.design,
            directions @ self._rotated,
            lambda rows: rows @ directions * self._gain @ directions.T,
        )

    def loss_at(self, predictor: FloatArray) -> FloatArray:
        deviance = self.dispersion.deviance_at(predictor)
        return self.dispersion.loss(deviance, self.dispersion.mean)

    def whitened(self, rows: IntArray | slice) -> FloatArray:
        return self._grid.rows(rows) * np.sqrt(self._gain)

    def response(self, force: FloatArray) -> FloatArray:
        return self._grid.smooth(force, self._gain)


class GaussianFit(LinearFit):
    """The solution at one `position` of a grid; see `LinearFit` for the rest."""

    def __init__(
        self,
        grid: RidgeGrid,
        position: int,
        finish: Finish,
        own_weight: RowWeight | None = None,
    ) -> None:
        super().__init__(grid.problem, finish, own_weight)
        self.grid, self.position = grid, position
        self.edf = float(grid.share[position].sum())

    @cached_property
    def expansion(self) -> GaussianExpansion:
        return GaussianExpansion(self.grid, self.position)

    @cached_property
    def scale(self) -> float:  # type: ignore[override]
        return self.expansion.variance

    @cached_property
    def loss(self) -> FloatArray:  # type: ignore[override]
        dispersion = self.expansion.dispersion
        return dispersion.loss(dispersion.deviance, dispersion.mean)

    @cached_property
    def predictor(self) -> FloatArray:
        # Unlike the expansion, this needs no pass for the leverages.
        grid = self.grid
        coefficients = grid.directions @ grid.rotated[self.position]
        return grid.problem.design.predict(coefficients) + grid.offset

    def ordered_residual(self) -> FloatArray | None:
        return self.problem.family.y - self.predictor

    def corrected(self, focus: Focus) -> CriterionValue:
        if focus not in self.grid.scores:
            self.grid.scores[focus] = self._score_grid(focus)
        scores = self.grid.scores[focus]
        return super().corrected(focus) if scores is None else scores[self.position]

    def _score_grid(self, focus: Focus) -> list[CriterionValue] | None:
        """Return the default criterion of all the grid's fits, where that is faster."""
        is_plain = focus.groups is None and not focus.is_proper_in_y
        return score_grid(self.grid, focus) if is_plain else None

    def _hat_traces(self) -> tuple[float, float]:
        share = self.grid.share[self.position]
        return self.edf, float(share @ share)

    def _penalty_size(self) -> float:
        return float(self.grid.penalty[self.position])
