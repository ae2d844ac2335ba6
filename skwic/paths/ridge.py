"""The `Fit` of ridge regression, which touches the rows only when it is asked to."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.criteria.focus import CriterionValue, Focus
from skwic.fit import Expansion, Fit, LossKey
from skwic.losses.gaussian import GaussianLoss
from skwic.paths.glm import GLMDispersion
from skwic.paths.ridge_scores import fragility, score_grid
from skwic.row_weight import RowWeight
from skwic.solvers.newton import Problem
from skwic.solvers.ridge import RidgeGrid

# Entries of predictors, and of influences, that one pass over the rows computes.
_BATCH_SIZE = 2**22


class RidgeRows:
    """What the fits of a grid share."""

    def __init__(self, grid: RidgeGrid, y: FloatArray, weight: FloatArray) -> None:
        self.grid = grid
        self.problem = Problem(grid.design, GaussianLoss(y), weight)
        self._size = max(1, _BATCH_SIZE // len(y), grid.gain.shape[1] // 16)
        self._batch: dict[int, FloatArray] = {}
        self.edf = grid.share.sum(axis=1).tolist()
        self.scores: dict[Focus, list[CriterionValue]] = {}

    def at(self, position: int) -> FloatArray:
        """Return one penalty's predictors and x′H⁻¹x, shape (2, n_samples).

        The pass over the rows serves the next penalties too.
        """
        if position not in self._batch:
            self._batch.clear()
            grid, chosen = self.grid, slice(position, position + self._size)
            batch = np.empty((len(grid.gain[chosen]), 2, grid.design.shape[0]))
            for rows in grid.design.batches():
                block = grid.rows(rows).T
                batch[:, 0, rows] = grid.rotated[chosen] @ block + grid.offset
                batch[:, 1, rows] = grid.gain[chosen] @ block**2
            self._batch.update(enumerate(batch, position))
        return self._batch[position].copy()


class _Variance(GLMDispersion):
    """The dispersion from the deviances alone, sparing a `Point`'s gradient."""

    def __init__(self, problem: Problem, deviance: FloatArray) -> None:
        self._problem, self.deviance = problem, deviance
        self.mean = float(problem.weight @ deviance) / problem.total_weight


class RidgeExpansion(Expansion):
    """The expansion of a quadratic loss, so its leave-out step is exact."""

    dispersion: GLMDispersion

    def __init__(self, rows: RidgeRows, position: int) -> None:
        self._grid, problem = rows.grid, rows.problem
        self.predictor, influence = rows.at(position)
        terms = problem.loss.terms(self.predictor)
        self.dispersion = _Variance(problem, terms.value)
        self.variance = variance = float(self.dispersion.scale(self.dispersion.mean))
        self.gradient = terms.gradient / variance
        self.curvature = terms.curvature / variance
        self.influence = influence * variance
        self._gain = self._grid.gain[position] * variance

    def loss_at(self, predictor: FloatArray) -> FloatArray:
        deviance = self.dispersion.deviance_at(predictor)
        return self.dispersion.loss(deviance, self.dispersion.mean)

    def whitened(self, rows: IntArray | slice) -> FloatArray:
        return self._grid.rows(rows) * np.sqrt(self._gain)

    def response(self, force: FloatArray) -> FloatArray:
        return self._grid.smooth(force, self._gain)


class RidgeFit(Fit):
    """The solution at one `position` of a grid; ``finish(fit)`` gives the estimator."""

    key = LossKey("continuous")
    n_dispersions, is_linear = 1, True

    def __init__(
        self, rows: RidgeRows, position: int, finish: Callable[["RidgeFit"], Any]
    ) -> None:
        self._rows, self._position, self._finish = rows, position, finish
        self.problem, self.weight = rows.problem, rows.problem.weight
        self.edf = rows.edf[position]

    def fragility(self, n_samples: float) -> float:
        return float(fragility(self._rows.grid.share[self._position], n_samples))

    def score_default(self, focus: Focus) -> CriterionValue | None:
        if focus.groups is not None or focus.is_proper_in_y:
            return None
        scores = self._rows.scores
        if focus not in scores:
            scores[focus] = score_grid(self._rows.grid, self.problem, focus)
        return scores[focus][self._position]

    @cached_property
    def expansion(self) -> RidgeExpansion:  # type: ignore[override]
        return RidgeExpansion(self._rows, self._position)

    @property
    def predictor(self) -> FloatArray:
        """The fitted values."""
        return self.expansion.predictor

    @cached_property
    def loss(self) -> FloatArray:  # type: ignore[override]
        dispersion = self.expansion.dispersion
        return dispersion.loss(dispersion.deviance, dispersion.mean)

    def coefficients(self) -> tuple[float, FloatArray]:
        """Return the intercept and the slopes."""
        return self._rows.grid.split(self._position)

    def to_estimator(self) -> Any:
        return self._finish(self)

    def expected_weight(
        self, weight: RowWeight, predictor: FloatArray | None = None
    ) -> FloatArray:
        if predictor is None:
            predictor = self.expansion.predictor
        loss = self._rows.problem.loss
        return loss.expected_weight(weight, predictor, self.expansion.variance)

    def respond(self, method: str, predictor: FloatArray) -> np.ndarray:
        return predictor if method == "predict" else super().respond(method, predictor)
