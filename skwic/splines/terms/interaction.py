"""What two columns do together, beyond the sum of their own terms."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import sparse

from skwic._typing import FloatArray
from skwic.splines.design import SplineDesign
from skwic.splines.terms.base import Modes, Term
from skwic.splines.terms.categorical import CategoricalTerm
from skwic.splines.terms.numeric import LinearTerm, SmoothTerm

# The functions that curves per level have together, unless each would have too few.
_CURVE_BUDGET, _LEAST_PER_CURVE = 400, 6
# With more levels than this, each gets a line.
_MOST_CURVES = 250


@dataclass(frozen=True, eq=False)
class TensorTerm(Term):
    """The products of two terms' modes: a surface, or a curve for each level.

    Roughness along each smooth side has a penalty, and a further one shrinks the
    products of lines and levels. All levels share these.
    """

    left: Term
    right: Term

    @property
    def columns(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.left.columns + self.right.columns

    @property
    def is_random(self) -> bool:  # type: ignore[override]
        return self.left.is_random or self.right.is_random

    @property
    def is_constant(self) -> bool:  # type: ignore[override]
        return self.left.is_constant or self.right.is_constant

    def design(self, *columns: np.ndarray) -> SplineDesign:
        return self.left.design(columns[0]).times(self.right.design(columns[1]))

    def slope(self, along: int, *columns: np.ndarray) -> SplineDesign:
        left, right = (
            term.slope(0, column) if side == along else term.design(column)
            for side, (term, column) in enumerate(
                zip((self.left, self.right), columns, strict=True)
            )
        )
        return left.times(right)

    def modes(self, mean: FloatArray) -> Modes:
        mean = mean.reshape(_size(self.left), -1) / (mean.sum() or 1.0)
        (left, across), (right, along) = (
            _side(self.left, mean.sum(axis=1)),
            _side(self.right, mean.sum(axis=0)),
        )
        across, along = (a.ravel() for a in np.meshgrid(across, along, indexing="ij"))
        penalties = [across, along, 1.0 * (across + along == 0)]
        shrinkage = [penalty for penalty in penalties if penalty.any()]
        return Modes(np.kron(left, right), np.empty((0, len(along))), shrinkage)


def _size(term: Term) -> int:
    if isinstance(term, LinearTerm):
        return term.basis.n_basis
    return len(cast(CategoricalTerm, term).levels)


def _side(term: Term, mean: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a term's modes without the constant, and their roughness."""
    directions, roughness, _ = term.modes(mean)
    if sparse.issparse(directions):
        return directions.toarray(), roughness.sum(axis=0)
    return directions - mean @ directions, roughness.sum(axis=0)


@dataclass(frozen=True, eq=False)
class CellTerm(Term):
    """A shrunken level for each pair of two columns' levels that the fit saw."""

    product: TensorTerm
    cells: CategoricalTerm
    is_random = True

    @classmethod
    def of(cls, product: TensorTerm, *columns: np.ndarray) -> "CellTerm":
        """Return the term for these labels of the training rows."""
        codes = _cell_codes(product, columns)
        return cls(product, CategoricalTerm.of(product.columns, "", codes, True))

    @property
    def columns(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.product.columns

    @property
    def is_constant(self) -> bool:  # type: ignore[override]
        return self.product.is_constant or self.cells.is_constant

    def design(self, *columns: np.ndarray) -> SplineDesign:
        return self.cells.design(_cell_codes(self.product, columns))

    def slope(self, along: int, *columns: np.ndarray) -> SplineDesign:
        return self.product.slope(along, *columns)

    def modes(self, mean: FloatArray) -> Modes:
        return self.cells.modes(mean)


def _cell_codes(product: TensorTerm, columns: tuple[np.ndarray, ...]) -> np.ndarray:
    left, right = product.left.design(columns[0]), product.right.design(columns[1])
    is_seen = left.values[:, 0] * right.values[:, 0] > 0
    return np.where(is_seen, left.cell * right.n_cells + right.cell, -1)


def interaction(left: Term, right: Term, *columns: np.ndarray) -> Term:
    """Return the interaction of two columns' own terms, given the training rows."""
    counts = [len(t.levels) for t in (left, right) if t.levels is not None]
    # A surface with finer knots than this could not be told from noise.
    size = int(np.clip(1.8 * len(columns[0]) ** 0.25, 7, 14))
    if counts:
        size = int(np.clip(_CURVE_BUDGET // counts[0], _LEAST_PER_CURVE, 20))
        size *= counts[0] <= _MOST_CURVES
    product = TensorTerm(_coarse(left, size), _coarse(right, size))
    return CellTerm.of(product, *columns) if len(counts) == 2 else product


def _coarse(term: Term, n_basis: int) -> Term:
    """Return a term as one side of a product; no functions mean a line."""
    if isinstance(term, CategoricalTerm):
        return replace(term, is_random=True)
    if not isinstance(term, SmoothTerm):
        return term
    if not n_basis and not term.basis.periodic:
        return LinearTerm(term.columns, term.scale, term.n_values)
    if term.basis.extrapolation == "auto":
        # A product of two trends would run away.
        term = replace(term, basis=replace(term.basis, extrapolation="constant"))
    return term.shrunk().at_most(n_basis)
