"""The data of a quantile path, and what all its fits share."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.fit.row_weight import RowWeight
from skwic.quantile.nested_basis import NestedBasis
from skwic.quantile.pilot import Pilot, fit_pilot
from skwic.quantile.problem import CheckLossProblem

# The time of a fit grows with the cube of the number of columns.
MAX_COLUMNS = 1000


class Nesting(NamedTuple):
    """All columns in the order in which they enter, and how many a fit may take."""

    columns: IntArray
    n_least: int
    n_most: int


class QuantileSample:
    """Rows for which one quantile is fitted.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y, weight : ndarray of shape (n_samples,)
    quantile : float
    nesting : Nesting, optional
        By default the columns have no order of importance.
    fit_intercept : bool, default=True
    own_weight : RowWeight, optional
        Passed on to the fits.
    """

    def __init__(
        self,
        X: FloatArray,
        y: FloatArray,
        weight: FloatArray,
        quantile: float,
        *,
        nesting: Nesting | None = None,
        fit_intercept: bool = True,
        own_weight: RowWeight | None = None,
    ) -> None:
        self.X, self.y, self.weight, self.quantile = X, y, weight, quantile
        n_features = X.shape[1]
        self.nesting = nesting or Nesting(np.arange(n_features), n_features, n_features)
        self._is_ordered = nesting is not None
        self.fit_intercept = bool(fit_intercept)
        self.own_weight = own_weight
        self.rows = slice(None) if weight.all() else np.flatnonzero(weight)
        self.fitted_X, self.fitted_weight = X[self.rows], weight[self.rows]

    def widen(self, n_most: int) -> None:
        """Let fits take more columns than were expected."""
        self.nesting = self.nesting._replace(n_most=n_most)
        vars(self).pop("plain", None)

    def basis_of(self, columns: IntArray) -> NestedBasis:
        """Return orthonormal coordinates for these columns of the fitted rows."""
        return NestedBasis(
            self.fitted_X, self.fitted_weight, columns, self.fit_intercept
        )

    @cached_property
    def resolution(self) -> float:
        """A positive size below which a residual cannot be told from rounding."""
        y = self.y[self.rows]
        middle = np.partition(y, len(y) // 2)[len(y) // 2]
        return 1e-10 * float(abs(y - middle).mean()) + 1e-14 * abs(middle) or 1e-100

    @cached_property
    def pilot(self) -> Pilot:
        """The pilot, which does not depend on the candidates that are fitted."""
        columns, n_least, n_most = self.nesting
        # Least squares says little about the errors unless most rows are to spare.
        columns = columns[: min(len(self.fitted_weight) // 2, MAX_COLUMNS)]
        is_ordered = self._is_ordered
        if len(columns) < n_least:
            columns, is_ordered = columns[:0], False
        if len(columns) == n_most and is_ordered and self.fit_intercept:
            design = self.plain.design
        else:
            design = NestedBasis(self.fitted_X, self.fitted_weight, columns, True)
        y = self.y[self.rows]
        return fit_pilot(design, y, self.quantile, design.size(n_least), is_ordered)

    @cached_property
    def plain(self) -> CheckLossProblem:
        """The problem without a penalty, on as many columns as a fit may take."""
        design = self.basis_of(self.nesting.columns[: self.nesting.n_most])
        y = self.y[self.rows]
        return CheckLossProblem(design, y, self.fitted_weight, self.quantile)
