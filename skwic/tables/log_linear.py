"""Hierarchical log-linear models of a contingency table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import Any, ClassVar, Self

import numpy as np

from skwic._typing import Data, FloatArray, IntArray, Parameters, Weight
from skwic._validation import check_integer, column_position
from skwic.tables.divergence import Divergence, Phi, PowerDivergence, make_divergence
from skwic.tables.estimator import TableModel, table_shape
from skwic.tables.fit import TableFit
from skwic.tables.hierarchy import Hierarchy
from skwic.tables.log_linear_solver import minimize
from skwic.tables.table import Table

MAX_LISTED_COLUMNS = 5

_FAILURE = (
    "The fit did not converge. Use fewer terms or a power nearer 0, or merge sparse "
    "levels."
)


class LogLinear(TableModel):
    """A hierarchical log-linear model, fitted by minimum φ-divergence.

    The table has a cell for every combination of the levels in the columns of X. Rows
    that name the same cell add up, and a cell that no row names has a count of zero.
    log π is a sum of one effect per term, and the fit minimizes
    ``phi_divergence(counts, π, power)``.

    Parameters
    ----------
    terms : sequence or None, default=None
        The interactions, each a tuple of columns by name or position; a column alone
        is a main effect. Lower-order terms are implied, and the model is uniform over a
        column in no term. None is mutual independence.
    power : float, default=0
        Cressie and Read's λ: 0 is maximum likelihood and 1 minimum chi-square. Below 0,
        cells with outlying high counts pull less, and the minimum is the local one that
        is reached from the maximum-likelihood fit. Empty cells need λ > -1.
    phi : callable, default=None
        A convex function of an array, smooth and 0 at 1, in place of `power`.

    Attributes
    ----------
    categories_ : list of ndarray
        The sorted levels of each column.
    probabilities_ : ndarray of shape (n_levels_0, n_levels_1, ...)
        The fitted table, which sums to one.
    total_count_ : float
        The number of observations.
    edf_ : int
        The number of free parameters, those that empty cells send to infinity included.
    n_iter_ : int
        Sweeps of proportional fitting plus Newton steps.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Defined only when X has column names that are all strings.

    See Also
    --------
    hierarchical_terms : Lists the models of a table, as a grid for `terms`.
    PhiIC : The criterion that chooses among them.

    Examples
    --------
    >>> X = [["a", "no"], ["a", "yes"], ["b", "no"]]
    >>> model = LogLinear(terms=[0, 1]).fit(X, [20, 20, 10])
    >>> model.predict([["a", "no"], ["b", "yes"]])
    array([24.,  4.])
    """

    path_parameters: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ["terms", "power", "phi"], "ascending"
    )

    def __init__(
        self,
        terms: Sequence[Any] | None = None,
        power: float = 0,
        *,
        phi: Phi | None = None,
    ) -> None:
        self.terms = terms
        self.power = power
        self.phi = phi

    def _open(
        self, X: Data, y: Data, expected: Sequence[Parameters], sample_weight: Weight
    ) -> Callable[[Self], TableFit]:
        codes, row_counts = self._read_table(X, y, sample_weight)
        shape = table_shape(self.categories_)
        cells = self._find_cells(codes)
        counts = np.bincount(cells, row_counts, prod(shape)).astype(float)

        def fit_one(model: Self) -> TableFit:
            design = Hierarchy(shape, model._highest_terms())
            divergence = make_divergence(model.power, model.phi)
            divergence.check_empty(counts)
            probabilities, n_iter, converged = minimize(design, counts, divergence)
            table = _LogLinearTable(counts, probabilities, cells, design, divergence)
            model._store(probabilities.reshape(shape), len(design.columns), n_iter)
            return TableFit(table, row_counts, model, None if converged else _FAILURE)

        return fit_one

    def _highest_terms(self) -> list[tuple[int, ...]]:
        """Return the positions in each term that no other term contains."""
        terms = range(self.n_features_in_) if self.terms is None else self.terms
        if isinstance(terms, str) or not np.iterable(terms):
            raise ValueError(
                "terms must be a sequence of tuples of columns, such as "
                f"[(0, 1), (2,)]; got {terms!r}."
            )
        names = getattr(self, "feature_names_in_", None)
        found = []
        for term in terms:
            columns = [term] if isinstance(term, str) or not np.iterable(term) else term
            axes = {column_position(c, names, self.n_features_in_) for c in columns}
            found.append(tuple(sorted(axes)))
        return sorted(_highest(found))

    def _find_cells(self, codes: IntArray) -> IntArray:
        return np.ravel_multi_index(tuple(codes.T), table_shape(self.categories_))


@dataclass(eq=False)
class _LogLinearTable(Table):
    counts: FloatArray
    probabilities: FloatArray
    cell_of_row: IntArray
    design: Hierarchy
    divergence: Divergence

    def __post_init__(self) -> None:
        self.is_canonical = self.divergence == PowerDivergence(0)

    def jacobian(self) -> FloatArray:
        return self.design.predict(np.eye(len(self.design.columns))).T

    def refit(self, counts: FloatArray) -> FloatArray | None:
        self.divergence.check_empty(counts)
        solution = minimize(self.design, counts, self.divergence)
        return solution.probabilities if solution.converged else None


def hierarchical_terms(
    columns: Sequence[Any], max_order: int | None = None
) -> list[tuple[tuple[Any, ...], ...]]:
    """List every hierarchical model that has all main effects, as a grid for `terms`.

    Parameters
    ----------
    columns : sequence of str or int
        Up to five columns. Three have 9 models, four have 114 and five have 6,894.
    max_order : int, default=None
        The most columns in one term. None sets no limit.

    Returns
    -------
    models : list of tuples of tuples
        The highest-order terms of each model, starting with mutual independence.

    Examples
    --------
    >>> hierarchical_terms(["sex", "smokes"])
    [(('sex',), ('smokes',)), (('sex', 'smokes'),)]
    """
    columns = list(columns)
    if len(columns) > MAX_LISTED_COLUMNS:
        raise ValueError(
            f"{len(columns)} columns have too many models to list. Give at most "
            f"{MAX_LISTED_COLUMNS}, or write out the candidates that matter."
        )
    top = (
        len(columns) if max_order is None else check_integer(max_order, "max_order", 1)
    )
    models = [[(column,) for column in columns]]
    for order in range(2, top + 1):
        for term in combinations(columns, order):
            lower = set(combinations(term, order - 1))
            models += [[*model, term] for model in models if lower.issubset(model)]
    return [tuple(_highest(model)) for model in models]


def _highest(terms: Sequence[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Return the terms that no other term contains."""
    sets = {term: set(term) for term in terms}
    return [term for term in sets if not any(sets[term] < s for s in sets.values())]
