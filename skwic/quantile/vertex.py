"""A solution of a quantile problem, as its criteria read it."""

from functools import cached_property

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.quantile.leave_out import leave_out_residuals
from skwic.quantile.loss import check_loss
from skwic.quantile.nested_basis import NestedBasis
from skwic.quantile.problem import CheckLossProblem, Solution
from skwic.quantile.sample import QuantileSample


class Vertex:
    """A linear fit that minimizes a weighted check loss, perhaps with an L1 penalty.

    The design X below holds the intercept and the columns in use: under a penalty,
    those whose coefficients are not zero. G is ``Σ vᵢ xᵢxᵢ′``, with fit weights v.

    Attributes
    ----------
    coef : ndarray of shape (n_features,)
        A slope for every column; zero for those that are not in use.
    size : int
        The number of coefficients in use.
    target, residual, loss : ndarray of shape (n_samples,)
        y; y minus the fit, exactly zero where it passes through a row; the check loss.
    rows : ndarray of shape (n_fitted,) or slice
        The rows with positive fit weight. `weight`, `dual` and `influence` cover these.
    """

    def __init__(
        self,
        sample: QuantileSample,
        problem: CheckLossProblem,
        solution: Solution,
        intercept: float,
        coef: FloatArray,
    ) -> None:
        self.sample, self._problem, self.solution = sample, problem, solution
        self.intercept, self.coef = float(intercept), coef
        self.quantile, self.target = sample.quantile, sample.y
        self.rows, self.weight = sample.rows, sample.fitted_weight
        self.residual = fitted = solution.residual[: len(self.weight)]
        if len(fitted) < len(sample.y):
            with np.errstate(over="ignore", invalid="ignore"):
                self.residual = sample.y - intercept - sample.X @ coef
            self.residual[self.rows] = fitted
        self.loss = check_loss(self.residual, self.quantile)
        self._is_penalized = len(problem.y) > len(self.weight)
        self.size = len(solution.basis)
        if self._is_penalized:
            self.size = sample.fit_intercept + int(np.count_nonzero(coef))

    @property
    def predictor(self) -> FloatArray:
        """The fitted quantile of each row, shape (n_samples,)."""
        return self.target - self.residual

    @cached_property
    def dual(self) -> FloatArray:
        """ψᵢ: τ above the fit and τ - 1 below; rows on it share what balances these."""
        residual, weight = self.residual[self.rows], self.weight
        dual = self.quantile - (residual < 0)
        if len(on_fit := (residual == 0).nonzero()[0]):
            excess = weight @ dual / weight[on_fit].sum()
            dual[on_fit] -= min(max(excess, 0.0), 1.0)
        return dual

    @property
    def squared_dual(self) -> FloatArray:
        """ψᵢ², where a row on the fit counts as partly above and partly below it."""
        return self.quantile * (1 - self.quantile) + (2 * self.quantile - 1) * self.dual

    @cached_property
    def influence(self) -> FloatArray:
        """xᵢ′ G⁻¹ xᵢ."""
        design, size = self._design
        return design.squared_norms(size) / design.total_weight

    def group_response(self, force: FloatArray, groups: IntArray) -> FloatArray:
        """Return xᵢ′ G⁻¹ Σⱼ xⱼ forceⱼ over the rows j of i's group; all (n_fitted,)."""
        design, size = self._design
        return design.within_groups(force, groups, size) / design.total_weight

    def leave_out(self, groups: IntArray | None = None) -> FloatArray:
        """Return each row's residual from a fit without it, or without its group.

        A row with no fit weight keeps that of the whole fit.
        """
        units = np.arange(len(self.target)) if groups is None else groups
        residual = self.residual.copy()
        if len(self.solution.basis):
            residual[self.rows] = leave_out_residuals(
                self._problem, self.solution, units[self.rows]
            )
        return residual

    @cached_property
    def _design(self) -> tuple[NestedBasis, int]:
        if not self._is_penalized:
            return self._problem.design, self.size
        design = self.sample.basis_of(np.flatnonzero(self.coef))
        return design, design.rank
