"""The choice of solver for a smooth loss under an elastic-net penalty."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from skwic._typing import FloatArray
from skwic.families import Family
from skwic.fit.row_weight import RowWeight
from skwic.linear.active_set import ElasticNetPath
from skwic.linear.fit import Finish, LinearFit
from skwic.linear.gaussian import GaussianFit
from skwic.linear.glm import GLMFit
from skwic.linear.lasso import LassoFit
from skwic.linear.limits import check_rows_per_column, check_size
from skwic.linear.newton_path import NewtonPath
from skwic.linear.ridge import RidgeGrid, TallRidge, WideRidge


class PenalizedPath:
    """Fits of ``Σ vᵢ lossᵢ + strength (r ‖slopes‖₁ + (1 - r) ‖slopes‖² / 2)``.

    Parameters
    ----------
    X, family, weight, intercept
        The data, and whether there is a free intercept.
    expected : sequence of float
        The strengths to prepare for. Others work too.
    l1_ratio : float, default=0
        r.
    positive : bool, default=False
        Whether slopes must not be negative.
    own_weight : RowWeight, default=None
        Passed on to the fits.
    cutoff : float, default=0
        For wide least squares, as in `WideRidge`.
    """

    def __init__(
        self,
        X: Any,
        family: Family,
        weight: FloatArray,
        intercept: bool,
        expected: Sequence[float] = (),
        *,
        l1_ratio: float = 0.0,
        positive: bool = False,
        own_weight: RowWeight | None = None,
        cutoff: float = 0.0,
    ) -> None:
        if l1_ratio or positive:
            name = "an L1 penalty" if l1_ratio else "positive=True"
            check_rows_per_column(X, weight, 1, name)
        check_size(X, prod(family.predictor_shape))
        self._data = X, family, weight, bool(intercept)
        self._l1_ratio, self._positive = float(l1_ratio), bool(positive)
        self._own_weight, self._cutoff = own_weight, cutoff
        self._expected = [strength for strength in expected if strength > 0]
        self._grids: dict[float, tuple[RidgeGrid, int]] = {}

    @cached_property
    def _smooth(self) -> NewtonPath:
        return NewtonPath(*self._data)

    @cached_property
    def _kinked(self) -> ElasticNetPath:
        return ElasticNetPath(*self._data, self._positive)

    def fit(self, strength: float, finish: Finish) -> LinearFit:
        """Return the fit at this strength; `finish` turns it into an estimator."""
        l1, l2 = strength * self._l1_ratio, strength * (1 - self._l1_ratio)
        if l1 or self._positive:
            return LassoFit(self._kinked, l1, l2, finish, self._own_weight)
        if self._data[1].is_quadratic:
            if l2 not in self._grids:
                self._decompose(self._expected if l2 in self._expected else [l2])
            return GaussianFit(*self._grids[l2], finish, self._own_weight)
        path = self._smooth
        return GLMFit(path.problem, path.solve(l2), finish, self._own_weight)

    def _decompose(self, strengths: list[float]) -> None:
        X, family, weight, intercept = self._data
        data = X, family.y, weight, intercept, np.array(strengths)
        is_wide = X.shape[0] <= X.shape[1]
        grid = WideRidge(*data, self._cutoff) if is_wide else TallRidge.of(*data)
        self._grids |= {strength: (grid, k) for k, strength in enumerate(strengths)}
