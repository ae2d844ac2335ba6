"""What every term of an additive model provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space

from skwic._typing import BoolArray, FloatArray
from skwic.splines.basis import BSplineBasis, Probes
from skwic.splines.design import SplineDesign


class Modes(NamedTuple):
    """The ways in which a term can depart from a constant.

    Attributes
    ----------
    directions : ndarray of shape (n_basis, m)
        Coefficients in which every penalty is diagonal.
    roughness : ndarray of shape (n_penalties, m)
        The diagonals of those that ``alpha`` sets.
    shrinkage : sequence of ndarray of shape (m,)
        Those of further penalties, whose strengths are always chosen.
    """

    directions: Any
    roughness: FloatArray
    shrinkage: Sequence[FloatArray] = ()


class Curve(NamedTuple):
    """A term as one P-spline.

    Attributes
    ----------
    unit : ndarray of shape (n,)
        Each row's place on the basis's axis; NaN where it is missing.
    span : float or ndarray of shape (n,)
        The length of the column that a unit of that axis stands for there.
    """

    basis: BSplineBasis
    unit: FloatArray
    span: Any = 1.0


class Term(ABC):
    """Some functions of some columns, and the penalties on their coefficients.

    Only `columns` and `design` must be given. Methods receive the term's own columns,
    as arrays of numbers, dates or labels. Terms that share them are reported as one.

    Attributes
    ----------
    columns : tuple of int
        Positions in X.
    levels : ndarray or None
        The values of a term that is defined at these alone.
    n_values : int
        The number of distinct values in the training rows; 0 if it is not known.
    is_constant : bool
        Whether the training rows say nothing about the term, which then stays zero.
    is_random : bool
        Whether it holds the shrunken effects of levels, which need no centring.
    sign : int
        1 if its coefficients may only rise from each to the next, -1 if only fall.
    """

    columns: tuple[int, ...]
    levels: np.ndarray | None = None
    n_values: int = 0
    is_constant: bool = False
    is_random: bool = False
    sign: int = 0

    @abstractmethod
    def design(self, *columns: np.ndarray) -> SplineDesign:
        """Evaluate the functions. Some combination of them must be constant.

        A row of zeros gives the term's average.
        """

    def select(self, table: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return the term's own columns among all."""
        return [table[position] for position in self.columns]

    def penalties(self) -> list[FloatArray]:
        """Return matrices P that each get their own α in ``α β′Pβ / 2``.

        Several must commute, as those of a tensor product do.
        """
        return []

    def constraints(self, n_basis: int) -> FloatArray:
        """Return rows of coefficients whose functions other terms provide.

        The first must give the constant 1, which is the intercept's.
        """
        return np.ones((1, n_basis))

    def modes(self, mean: FloatArray) -> Modes:
        """Return the modes, given the weighted mean of the functions over the rows."""
        free = null_space(self.constraints(len(mean)))
        if not (penalties := [free.T @ p @ free for p in self.penalties()]):
            return Modes(free, np.empty((0, free.shape[1])))
        # An irrational mix has distinct eigenvalues wherever one of its parts has.
        mix = sum(p / np.abs(p).max() / np.pi**j for j, p in enumerate(penalties))
        axes = np.linalg.eigh(mix).eigenvectors
        rotated = axes.T @ np.array(penalties) @ axes
        rotated[
            np.abs(rotated) < 1e-10 * np.abs(rotated).max((1, 2), keepdims=True)
        ] = 0
        roughness = np.einsum("jii->ji", rotated)
        if np.count_nonzero(rotated) > np.count_nonzero(roughness):
            raise ValueError(f"The penalties of {type(self).__name__} do not commute.")
        return Modes(free @ axes, roughness)

    def slope(self, along: int, *columns: np.ndarray) -> SplineDesign:
        """Evaluate the functions' derivatives along one of the term's columns."""
        raise ValueError(f"A {type(self).__name__} has no derivative.")

    def probes(self, present: BoolArray, *columns: np.ndarray) -> Probes | None:
        """Return where new rows could meet the term away from the `present` ones."""
        return None

    def curve(self, *columns: np.ndarray) -> Curve | None:
        """Return the term as one P-spline, to be smoothed alone and `refined`."""
        return None

    def refined(self, n_basis: int) -> "Term":
        """Return the same `curve` on this many functions."""
        return self

    def shrunk(self) -> "Term":
        """Return the term as one of several whose penalties are all chosen."""
        return self
