"""Any smooth model for the cell probabilities of a contingency table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import isclose, prod
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from skwic._typing import Data, FloatArray, IntArray, Parameters, Weight
from skwic.likelihood.general import check_bounds, check_start
from skwic.tables.cell_solver import CellModel
from skwic.tables.divergence import Divergence, Phi, make_divergence
from skwic.tables.estimator import MAX_CELLS, TableModel
from skwic.tables.fit import TableFit
from skwic.tables.table import Table

# How far the sum of the probabilities may be from one.
_TOLERANCE = 1e-6
_FAILURE = (
    "The fit did not converge. Try another start, or give bounds that keep the "
    "probabilities from turning negative."
)


class CellProbabilityModel(TableModel):
    """A user's model for a table's probabilities, fitted by minimum φ-divergence.

    The fit is the local minimum of ``phi_divergence(counts, probabilities(θ, X))``
    that is reached from `start`. No derivatives are needed.

    Rows of X that name the same cell add up, and any other combination of its levels
    has a count of zero. Only if the function gives no distribution over all those
    combinations, but does over the distinct rows of X, are these the whole table.

    Parameters
    ----------
    probabilities : callable
        ``probabilities(theta, X)`` gives the probability of each row of X, shape
        (n_cells,). X is an array or a data frame, and always holds all the cells.
    start : array-like of shape (n_parameters,)
        A θ at which every observed cell has a positive probability. It is empty for a
        model without parameters.
    power : float, default=0
        Cressie and Read's λ: 0 is maximum likelihood and 1 minimum chi-square. Empty
        cells need λ > -1.
    phi : callable, default=None
        A convex function of an array, smooth and 0 at 1, in place of `power`.
    bounds : sequence of (low, high) or None, default=None
        One pair for each parameter; None leaves a side open.

    Attributes
    ----------
    theta_ : ndarray of shape (n_parameters,)
        The fitted parameters.
    categories_ : list of ndarray
        The sorted levels of each column.
    probabilities_ : ndarray of shape (n_cells,)
        The fitted probabilities, in the order in which the function saw the cells.
    total_count_ : float
        The number of observations.
    edf_ : int
        The number of parameters, less those that are redundant.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Defined only when X has column names that are all strings.

    Examples
    --------
    Hardy-Weinberg equilibrium, for the number of copies of an allele:

    >>> from scipy.stats import binom
    >>> def equilibrium(theta, X):
    ...     return binom.pmf(X[:, 0], 2, theta)
    >>> model = CellProbabilityModel(equilibrium, start=[0.5])
    >>> model.fit([[0], [1], [2]], [50, 40, 10]).theta_.round(6)
    array([0.3])
    >>> model.predict([[2]]).round(4)
    array([9.])
    """

    path_parameters: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ["probabilities", "start", "power", "phi", "bounds"], "ascending"
    )

    def __init__(
        self,
        probabilities: Callable[[FloatArray, Data], ArrayLike],
        start: ArrayLike,
        power: float = 0,
        *,
        phi: Phi | None = None,
        bounds: Sequence[tuple[float | None, float | None]] | None = None,
    ) -> None:
        self.probabilities = probabilities
        self.start = start
        self.power = power
        self.phi = phi
        self.bounds = bounds

    def _open(
        self, X: Data, y: Data, expected: Sequence[Parameters], sample_weight: Weight
    ) -> Callable[[Self], TableFit]:
        codes, row_counts = self._read_table(X, y, sample_weight)
        rows = np.sort(np.unique(codes, axis=0, return_index=True)[1])
        listed = _safe_indexing(X if hasattr(X, "columns") else np.asarray(X), rows)

        return lambda model: model._fit_cells(listed, codes[rows], codes, row_counts)

    def _fit_cells(
        self,
        listed: Data,
        listed_codes: IntArray,
        codes: IntArray,
        row_counts: FloatArray,
    ) -> TableFit:
        divergence = make_divergence(self.power, self.phi)
        start = check_start(self.start)
        bounds = check_bounds(self.bounds, start)
        cells, self._cell_codes = self._all_cells(listed, listed_codes, start)
        cell_of_row = self._find_cells(codes)
        counts = np.bincount(cell_of_row, row_counts, len(cells)).astype(float)
        divergence.check_empty(counts)
        model = CellModel(partial(self._evaluate, cells), *bounds)
        _check_probabilities(model.probabilities(start), counts, "start")
        theta, steps, n_iter, converged = model.minimize(counts, divergence, start)
        fitted = _check_probabilities(model.probabilities(theta), counts, "the fit")
        table = _CellTable(counts, fitted, cell_of_row, model, divergence, theta)
        # A parameter that ends on its bound still counts, as it is free at the start.
        edf = max(model.jacobian(start).shape[1], steps.shape[1])
        self.theta_ = theta
        self._store(fitted, edf, n_iter)
        return TableFit(table, row_counts, self, None if converged else _FAILURE)

    def _evaluate(self, cells: Data, theta: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            values = np.asarray(self.probabilities(theta.copy(), cells), dtype=float)
        if values.shape != (len(cells),):
            raise ValueError(
                f"probabilities returned shape {values.shape} for {len(cells)} cells. "
                "Return one number per row of X, and give each cell a distinct row, "
                "an empty one with a count of 0."
            )
        return values

    def _all_cells(
        self, listed: Data, codes: IntArray, start: FloatArray
    ) -> tuple[Data, IntArray]:
        """Return the table's cells as the function takes them, and their codes."""
        if not callable(self.probabilities):
            raise ValueError(
                "probabilities must be a function of (theta, X); got "
                f"{self.probabilities!r}."
            )
        shape = tuple(map(len, self.categories_))
        if not len(codes) < prod(shape) <= MAX_CELLS:
            return listed, codes
        every = np.indices(shape).reshape(len(shape), -1).T
        cells = _decode(every, listed, codes)
        if not self._sums_to_one(cells, start) and self._sums_to_one(listed, start):
            return listed, codes
        return cells, every

    def _sums_to_one(self, cells: Data, theta: FloatArray) -> bool:
        try:
            return isclose(self._evaluate(cells, theta).sum(), 1, abs_tol=_TOLERANCE)
        except (LookupError, ValueError):
            # The function was not written for these cells.
            return False

    def _find_cells(self, codes: IntArray) -> IntArray:
        n_cells = len(self._cell_codes)
        both = np.vstack([self._cell_codes, codes])
        _, first, inverse = np.unique(
            both, axis=0, return_index=True, return_inverse=True
        )
        cells = first[inverse.ravel()[n_cells:]]
        if (cells >= n_cells).any():
            raise ValueError(
                f"Row {np.argmax(cells >= n_cells)} of X is not a cell of the fitted "
                "table. List it when fitting, with a count of 0."
            )
        return cells


def _decode(wanted: IntArray, X: Data, codes: IntArray) -> Data:
    """Return the cells with the `wanted` codes, in the container and types of X."""
    rows = [
        np.unique(column, return_index=True)[1][levels]
        for column, levels in zip(codes.T, wanted.T, strict=True)
    ]
    if not hasattr(X, "columns"):
        return np.take_along_axis(X, np.transpose(rows), axis=0)
    # A pandas column's array is the column without its index.
    columns = {name: getattr(X[name], "array", X[name]) for name in X.columns}
    pairs = zip(columns.items(), rows, strict=True)
    return type(X)({name: column[chosen] for (name, column), chosen in pairs})


def _check_probabilities(
    values: FloatArray, counts: FloatArray, where: str
) -> FloatArray:
    if not ((values >= 0).all() and (values[counts > 0] > 0).all()):
        raise ValueError(
            f"At {where}, probabilities gives a cell NaN or a negative value, or an "
            "observed cell zero. Choose a start inside the model's range."
        )
    if not isclose(values.sum(), 1, abs_tol=_TOLERANCE):
        raise ValueError(
            f"At {where}, the probabilities sum to {values.sum():.7g}, not to one. "
            "Divide them by their sum, or list the missing cells with a count of 0."
        )
    return values / values.sum()


@dataclass(eq=False)
class _CellTable(Table):
    counts: FloatArray
    probabilities: FloatArray
    cell_of_row: IntArray
    model: CellModel
    divergence: Divergence
    theta: FloatArray

    def jacobian(self) -> FloatArray:
        return self.model.jacobian(self.theta)

    def refit(self, counts: FloatArray) -> FloatArray | None:
        self.divergence.check_empty(counts)
        minimum = self.model.minimize(counts, self.divergence, self.theta)
        return self.model.probabilities(minimum.point) if minimum.converged else None
