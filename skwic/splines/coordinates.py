"""The unknowns of an additive model: an intercept and the terms' centred modes.

Every penalty is diagonal in them, which keeps a Cholesky factor accurate at any
strength. Where the predictor has K entries, each unknown is K numbers in a row.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.solvers.design import Design
from skwic.solvers.hessian import max_coefficients
from skwic.solvers.low_rank import Matrix, mapped, product_diagonal
from skwic.splines.additive_design import additive_design
from skwic.splines.design import SplineDesign
from skwic.splines.terms import CategoricalTerm, CellTerm
from skwic.splines.terms.base import Curve, Modes, Term

# From this many on, the levels of the largest factor are eliminated before the rest.
_MANY_LEVELS = 100


def count_levels(term: Term) -> int:
    """Return the number of a term's shrunken levels, if they are many; else 0."""
    term = term.cells if isinstance(term, CellTerm) else term
    if not (isinstance(term, CategoricalTerm) and term.is_random):
        return 0
    return len(term.levels) * (len(term.levels) >= _MANY_LEVELS)


class Coordinates:
    """The terms at some rows. The one with the most `count_levels` should be last.

    Attributes
    ----------
    n_given : int
        The number of penalties that ``alpha`` sets. They come first.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        columns: Sequence[np.ndarray],
        weight: FloatArray,
        n_outputs: int,
    ) -> None:
        self.terms, self._columns, self.weight = terms, columns, weight
        self.total_weight, self.n_outputs = float(weight.sum()), n_outputs
        self.n_given = sum(len(term.penalties()) for term in terms)

    @cached_property
    def blocks(self) -> list[SplineDesign]:
        """Each term's functions at the rows."""
        blocks = [term.design(*term.select(self._columns)) for term in self.terms]
        if not self.has_room([block.n_basis for block in blocks]):
            raise ValueError(
                f"The terms have more than {max_coefficients(self.n_outputs)} "
                "coefficients, beside the levels of one shrunken category. Use a "
                "smaller n_basis or fewer interactions, list columns in "
                "linear_features, or merge categories."
            )
        return blocks

    def has_room(self, sizes: Sequence[int]) -> bool:
        """Return whether terms with these numbers of functions can be fitted."""
        total = sum(sizes) * self.n_outputs - self._n_levels
        return total <= max_coefficients(self.n_outputs)

    @property
    def _n_levels(self) -> int:
        return count_levels(self.terms[-1]) * (self.n_outputs == 1)

    @cached_property
    def has_levels(self) -> bool:
        """Whether the last term's levels are the bulk, and so are eliminated."""
        total = sum(block.n_basis for block in self.blocks)
        return 3 * self._n_levels > 2 * total or total > max_coefficients(1)

    def curve(self, position: int) -> Curve | None:
        """Return one term's `Term.curve`."""
        return self._curves[position]

    @cached_property
    def _curves(self) -> list[Curve | None]:
        return [term.curve(*term.select(self._columns)) for term in self.terms]

    @cached_property
    def means(self) -> list[FloatArray]:
        """The weighted mean of each term's basis."""
        share = self.weight / self.total_weight
        return [block.adjoint(share) for block in self.blocks]

    @cached_property
    def _modes(self) -> list[Modes]:
        return [t.modes(mean) for t, mean in zip(self.terms, self.means, strict=True)]

    def _centred(self, position: int) -> FloatArray:
        term, directions = self.terms[position], self._modes[position].directions
        if term.is_random:
            return directions.toarray() if sparse.issparse(directions) else directions
        mean = self.means[position]
        one = term.constraints(len(mean))[0]
        if abs(mean @ one - 1) > 1e-6 and not self._is_one_or_zero(position, one):
            raise ValueError(
                f"The functions of {type(term).__name__} do not add up to 1. Add a "
                "column of ones to its design, and name that in `constraints`."
            )
        return directions - np.outer(one, mean @ directions / (mean @ one or 1.0))

    def _is_one_or_zero(self, position: int, one: FloatArray) -> bool:
        """Return whether only rows with missing values lack the constant."""
        own = self.terms[position].select(self._columns)
        is_complete = np.all([column == column for column in own], axis=0)
        values = self.blocks[position].predict(one)[is_complete & (self.weight > 0)]
        return np.allclose(values, 1.0)

    @cached_property
    def transform(self) -> FloatArray:
        """The map from the unknowns to the intercept and the terms' coefficients."""
        kept = range(len(self.terms) - self.has_levels)
        return block_diag(1.0, *map(self._centred, kept))

    @cached_property
    def design(self) -> Design:
        """The unknowns' functions at the rows."""
        return additive_design(self.blocks, self.has_levels, self.transform)

    @cached_property
    def owner(self) -> IntArray:
        """The position of each unknown's term; -1 for the intercept."""
        sizes = [1] + [modes.directions.shape[1] for modes in self._modes]
        return np.repeat(
            np.arange(-1, len(self.terms)), np.multiply(sizes, self.n_outputs)
        )

    @cached_property
    def is_level(self) -> BoolArray:
        """Whether each unknown belongs to a term of shrunken levels."""
        return np.array([term.is_random for term in self.terms] + [False])[self.owner]

    @cached_property
    def mode_rank(self) -> IntArray:
        """How many modes of its term are smoother than each unknown; 0 for levels."""
        ranks = [np.zeros(1, int)]
        for modes in self._modes:
            rows = [*modes.roughness, *modes.shrinkage[:-1]]
            level = (
                np.sum(rows, axis=0) if rows else np.zeros(modes.directions.shape[1])
            )
            ranks.append(np.searchsorted(np.sort(level), level))
        return np.concatenate(ranks).repeat(self.n_outputs)

    @cached_property
    def _penalties(self) -> list[tuple[int, FloatArray]]:
        modes = list(enumerate(self._modes))
        given = [(j, row) for j, own in modes for row in own.roughness]
        return given + [(j, row) for j, own in modes for row in own.shrinkage]

    @cached_property
    def penalized_term(self) -> IntArray:
        """The position of each penalty's term."""
        return np.array([position for position, _ in self._penalties], int)

    @cached_property
    def roughness(self) -> FloatArray:
        """Each diagonal penalty on the total loss, as a row."""
        roughness = np.zeros((len(self._penalties), len(self.owner)))
        for row, (position, own) in zip(roughness, self._penalties, strict=True):
            row[self.owner == position] = own.repeat(self.n_outputs)
        return self.total_weight * roughness

    def split(self, unknowns: FloatArray) -> list[FloatArray]:
        """Return the intercept, and each term's coefficients."""
        head, levels = np.split(unknowns, [self.transform.shape[1]])
        ends = np.cumsum([1] + [block.n_basis for block in self.blocks])
        return np.split(np.concatenate([self.transform @ head, levels]), ends[:-1])

    def coefficient_covariance(self, covariance: Matrix) -> Matrix:
        """Return that of the intercept and the coefficients, from the unknowns'."""
        if not self.has_levels:
            return mapped(self.transform, covariance)
        levels = sparse.eye_array(self.blocks[-1].n_basis)
        return mapped(
            sparse.block_diag([sparse.csr_array(self.transform), levels], "csr"),
            covariance,
        )

    def term_edf(self, inverse: Matrix, gram: Matrix) -> FloatArray:
        """Return each term's share of the trace of ``inverse @ gram``."""
        diagonal = product_diagonal(inverse, gram)
        return np.bincount(self.owner + 1, diagonal, len(self.terms) + 1)[1:]
