"""Paths of linear quantile fits: over nested columns, and over an L1 penalty."""

from functools import cached_property

import numpy as np

from skwic._typing import FloatArray
from skwic.exceptions import CriterionUnavailableError
from skwic.quantile.fit import Finish, QuantileFit
from skwic.quantile.nested_basis import NestedBasis
from skwic.quantile.problem import CheckLossProblem, Solution
from skwic.quantile.sample import MAX_COLUMNS, QuantileSample
from skwic.quantile.vertex import Vertex


class QuantilePath:
    """Exact fits of one quantile, each of which starts from the one before."""

    def __init__(self, sample: QuantileSample) -> None:
        self.sample = sample
        self._last_nested: Solution | None = None
        self._last_lasso: Solution | None = None

    def nested(self, n_columns: int, finish: Finish) -> QuantileFit:
        """Fit the first `n_columns` of the nesting; ascending order is the fastest.

        ``finish(fit)`` returns the fitted estimator.
        """
        sample = self.sample
        if n_columns > sample.nesting.n_most:
            sample.widen(n_columns)
            self._last_nested = None
        problem = sample.plain
        solution = problem.solve(problem.design.size(n_columns), self._last_nested)
        self._last_nested = solution
        coef = np.zeros(sample.X.shape[1])
        coef[: len(solution.slopes)] = solution.slopes
        vertex = Vertex(sample, problem, solution, solution.intercept, coef)
        return QuantileFit(vertex, finish)

    def fit(self, alpha: float, finish: Finish) -> QuantileFit:
        """Minimize the weighted mean check loss plus ``alpha`` times Σ|slope|.

        Descending order is the fastest. ``finish(fit)`` returns the fitted estimator.
        """
        sample = self.sample
        if sample.X.shape[1] > MAX_COLUMNS:
            raise CriterionUnavailableError(
                f"X has more than {MAX_COLUMNS} columns, too many for a dense simplex"
            )
        if alpha == 0:
            return self.nested(sample.X.shape[1], finish)
        design, y, centre, mean, spread = self._augmented
        # Beyond twice the mean absolute deviation, a penalty surely zeroes its slope.
        # The floor keeps it above the solver's tie-break.
        with np.errstate(over="ignore"):
            penalty = np.clip(2 * alpha / spread, 1e-9, 4) * sample.fitted_weight.sum()
        quantile = np.full(len(y), 0.5)
        quantile[: len(sample.fitted_weight)] = sample.quantile
        weight = np.concatenate([sample.fitted_weight, penalty])
        problem = CheckLossProblem(design, y, weight, quantile)
        solution = self._last_lasso = problem.solve(design.rank, self._last_lasso)
        is_active = solution.residual[len(sample.fitted_weight) :] != 0
        coef = solution.slopes[sample.fit_intercept :] * is_active + 0.0
        intercept = centre + solution.slopes[: sample.fit_intercept].sum() - mean @ coef
        return QuantileFit(Vertex(sample, problem, solution, intercept, coef), finish)

    @cached_property
    def _augmented(
        self,
    ) -> tuple[NestedBasis, FloatArray, float, FloatArray, FloatArray]:
        """The penalty as one more row for each slope, whose target is zero.

        Returns the design, its y, what was subtracted from y and from X's columns, and
        the entry of each added row: the column's mean absolute deviation.
        """
        sample = self.sample
        X, y, weight = sample.fitted_X, sample.y[sample.rows], sample.fitted_weight
        (n_rows, n_features), first = X.shape, int(sample.fit_intercept)
        share = weight / weight.sum()
        centre, mean = first * float(np.median(y)), first * (share @ X)
        matrix = np.zeros((n_rows + n_features, first + n_features), order="F")
        matrix[:n_rows, :first] = 1
        centred = np.subtract(X, mean, out=matrix[:n_rows, first:])
        if sample.fit_intercept:
            # Centring leaves rounding error in a constant column.
            centred[:, np.ptp(X, axis=0) == 0] = 0
        spread = share @ abs(centred)
        spread[spread == 0] = 1
        np.fill_diagonal(matrix[n_rows:, first:], spread)
        weight = np.concatenate([weight, np.full(n_features, weight.sum() / 100)])
        design = NestedBasis(matrix, weight, np.arange(matrix.shape[1]), False)
        y = np.concatenate([y - centre, np.zeros(n_features)])
        return design, y, centre, mean, spread
