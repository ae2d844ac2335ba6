"""Equally spaced B-splines on the unit interval, with difference penalties."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from math import ceil, comb, factorial, log2
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from skwic._typing import BoolArray, FloatArray
from skwic._validation import check_integer, check_option
from skwic.splines.design import SplineDesign
from skwic.splines.warp import Warp

MAX_BASIS = 2000
MAX_DEGREE = 10
# The `Warp.length` that a first basis resolves.
_FIRST_LENGTH = 10.0
# The points that measure a tail, and how many of its scales a probe goes past the end.
_TAIL, _OVERSHOOT = 6, 1.5


class Probes(NamedTuple):
    """Design rows x at inputs where data is lacking: Σ mass x x′, and Σ mass."""

    gram: FloatArray
    mass: Any


@dataclass(frozen=True)
class BSplineBasis:
    """B-splines that sum to one on [0, 1], and the roughness of their coefficients.

    Parameters
    ----------
    n_basis : int
        The number of functions.
    degree : int, default=3
        The degree of their pieces.
    penalty_order : int, default=2
        The order of the differences of coefficients that are penalized.
    periodic : bool, default=False
        Whether the functions, and the differences, wrap around with period 1.
    extrapolation : {"linear", "constant", "auto"}, default="linear"
        How the functions continue outside [0, 1] if they do not wrap. Under "auto" they
        are linear, and `Bridges` take the place of their sum.
    warp : Warp, default=None
        The axis on which the knots are equally spaced, if that is not x itself. Methods
        take points on it; see `place`. The penalty leaves polynomials in x free.

    Examples
    --------
    >>> BSplineBasis(3, degree=1).design(np.array([0.25, 1.0])).matrix.toarray()
    array([[0.5, 0.5, 0. ],
           [0. , 0. , 1. ]])
    """

    n_basis: int
    degree: int = 3
    penalty_order: int = 2
    periodic: bool = False
    extrapolation: str = "linear"
    warp: Warp | None = None

    def __post_init__(self) -> None:
        degree = check_integer(self.degree, "degree")
        order = check_integer(self.penalty_order, "penalty_order", 1)
        check_integer(self.n_basis, "n_basis", max(degree, order) + 1)
        check_option(
            self.extrapolation, "extrapolation", ("auto", "linear", "constant")
        )
        if self.n_basis > MAX_BASIS:
            raise ValueError(
                f"n_basis={self.n_basis} is above the limit of {MAX_BASIS}; memory "
                "grows with its square. Use fewer, or smooth the range in pieces."
            )
        if degree > MAX_DEGREE:
            raise ValueError(f"degree must be at most {MAX_DEGREE}; got {degree}.")

    @property
    def n_cells(self) -> int:
        """The number of intervals between knots."""
        return self.n_basis if self.periodic else self.n_basis - self.degree

    @property
    def n_doublings(self) -> int:
        """How often a first basis should double, as far values leave knots idle."""
        return (
            0
            if self.warp is None
            else max(ceil(log2(self.warp.length / _FIRST_LENGTH)), 0)
        )

    @property
    def nullity(self) -> int:
        """The dimension of the curves that the penalty leaves free."""
        return 1 if self.periodic else self.penalty_order

    @property
    def penalty(self) -> FloatArray:
        """The read-only matrix D′D, where D takes differences of coefficients."""
        return _difference_penalty(self)

    @property
    def abscissae(self) -> FloatArray:
        """The coefficients of a line in x."""
        centres = (np.arange(self.n_basis) - (self.degree - 1) / 2) / self.n_cells
        return centres if self.warp is None else self.warp.inverse(centres)

    def place(self, unit: FloatArray) -> FloatArray:
        """Return where points of the unit scale lie on the knots' axis."""
        return unit if self.warp is None else self.warp(unit)

    def stretch(self, unit: FloatArray, derivative: int = 1) -> Any:
        """Return the first or second derivative of `place`."""
        return (
            2.0 - derivative if self.warp is None else self.warp.slope(unit, derivative)
        )

    def penalize(self, coef: FloatArray) -> FloatArray:
        """Return ``coef @ penalty``, by differences, which cancel exactly."""
        order = self.penalty_order
        if self.warp is not None:
            return coef @ _differences(self).T @ _differences(self)
        edges: Any = [(0, 0), (order, order)]
        if self.periodic:
            return (-1) ** order * np.diff(np.pad(coef, edges, "wrap"), 2 * order)
        padded = np.zeros((len(coef), self.n_basis + order))
        padded[:, order:-order] = np.diff(coef, order)
        return (-1) ** order * np.diff(padded, order)

    def design(self, unit: FloatArray, derivative: int = 0) -> SplineDesign:
        """Evaluate the functions, or a derivative, at points of shape (..., n)."""
        inside = unit % 1.0 if self.periodic else unit.clip(0.0, 1.0)
        position = inside * self.n_cells
        cell = np.minimum(position.astype(np.int32), self.n_cells - 1)
        position -= cell
        values = self._pieces(position, derivative)
        if not self.periodic and (outside := inside != unit).any():
            if derivative > (self.extrapolation != "constant"):
                values[outside] = 0.0
            elif derivative == 0 and self.extrapolation != "constant":
                beyond = unit[outside] - inside[outside]
                values[outside] += beyond[:, None] * self._pieces(position[outside], 1)
        return SplineDesign(cell, values, self.n_cells, self.n_basis)

    def probes(self, unit: FloatArray, present: BoolArray) -> Probes:
        """Return the places where new points could meet a curve that no point holds.

        They are the middles of wide gaps between the `present` points, and a typical
        overshoot past each end. Each stands for about one new point. Masses fade out
        as gaps narrow, so that rounding in x cannot switch a probe on or off.
        """
        position = unit % 1.0 if self.periodic else unit
        x = np.sort(np.where(present, position, np.inf))
        last = present.sum(axis=-1, keepdims=True) - 1
        lowest, highest = x[..., :1], np.take_along_axis(x, last, -1)
        if self.periodic:
            x = np.minimum(np.concatenate([x, lowest + 1], -1), lowest + 1)
            ends = x[..., :0]
        else:
            # A tail's scale is the mean excess of its outer points over the next one.
            x, inward = np.minimum(x, highest), np.minimum(np.arange(_TAIL + 1), last)
            tails = np.stack(
                [np.take_along_axis(x, i, -1) for i in (inward, last - inward)], -2
            )
            ends = tails[..., 0] + (tails - tails[..., -1:]).mean(axis=-1) * _OVERSHOOT
        width = np.diff(x)
        mass = (width * (2 * self.n_cells) - 1).clip(0.0, 1.0)
        middles, mass = _pack(mass > 0, x[..., 1:] - width / 2, mass)
        mass = np.concatenate([mass, np.ones_like(ends)], -1)
        # The fit is the same whatever is asked of its ends.
        linear = replace(self, extrapolation="linear")
        design = linear.design(np.concatenate([middles, ends], -1))
        return Probes(design.gram(mass), mass.sum(axis=-1))

    def _pieces(self, position: FloatArray, derivative: int) -> FloatArray:
        """Evaluate the functions that are alive in a cell, at positions within it."""
        pieces = _piece_coefficients(self.degree, derivative)
        powers = np.empty((len(pieces), position.size))
        powers[0] = float(self.n_cells) ** derivative
        for power in range(1, len(pieces)):
            np.multiply(powers[power - 1], position.ravel(), out=powers[power])
        return (powers.T @ pieces).reshape(*position.shape, self.degree + 1)


def _pack(keep: BoolArray, *arrays: FloatArray) -> FloatArray:
    """Move the kept entries to the front of the last axis, and pad with zeros."""
    counts = keep.sum(axis=-1, keepdims=True)
    front = np.arange(max(1, counts.max())) < counts
    packed = np.zeros((len(arrays), *front.shape))
    for target, array in zip(packed, arrays, strict=True):
        target[front] = array[keep]
    return packed


@cache
def _piece_coefficients(degree: int, derivative: int) -> FloatArray:
    """Return the polynomials, one per column, of the functions alive in a cell."""
    # A cardinal B-spline is a difference of truncated powers; this expands them.
    pieces = [
        [
            comb(degree, power)
            * sum(
                (-1) ** j * comb(degree + 1, j) * (start - j) ** (degree - power)
                for j in range(start + 1)
            )
            / factorial(degree)
            for start in range(degree, -1, -1)
        ]
        for power in range(degree + 1)
    ]
    return polynomial.polyder(np.array(pieces), derivative)


@lru_cache(maxsize=8)
def _differences(basis: BSplineBasis) -> FloatArray:
    size, order = basis.n_basis, basis.penalty_order
    rows = np.eye(size)[np.arange(size + order * basis.periodic) % size]
    if basis.warp is None:
        return np.diff(rows, order, axis=0)
    # Divided differences, each as large as a plain one, so that the penalty is as
    # strong from knot to knot where they are dense as where they are sparse.
    x = basis.abscissae
    for lag in range(1, order + 1):
        rows = np.diff(rows, axis=0) / (x[lag:] - x[:-lag])[:, None]
    return rows * np.sqrt(comb(2 * order, order) / np.vecdot(rows, rows))[:, None]


@lru_cache(maxsize=32)
def _difference_penalty(basis: BSplineBasis) -> FloatArray:
    penalty = _differences(basis).T @ _differences(basis)
    penalty.flags.writeable = False
    return penalty
