"""The fitted curves of one chunk, which can be evaluated anywhere."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from skwic._blocks import blocks
from skwic._dates import on_wall_clock
from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.families.base import Family
from skwic.splines.basis import BSplineBasis
from skwic.splines.batch.gaps import Gaps
from skwic.splines.bridges import Bridges
from skwic.splines.scale import elapsed
from skwic.splines.smoothing.records import evaluate


class CurveGroup(NamedTuple):
    """Some curves of a chunk that have the same basis.

    Attributes
    ----------
    members : ndarray of shape (g,)
        Their series' positions in the chunk.
    low, span : ndarray of shape (g, 1), or (1,) if all share them
        The range of x that each unit interval stands for.
    alpha : ndarray of shape (g,)
    coef : ndarray of shape (g, n_basis)
    is_season : bool
        Whether they add to a trend in another group.
    """

    members: IntArray
    basis: BSplineBasis
    low: FloatArray
    span: FloatArray
    alpha: FloatArray
    coef: FloatArray
    bridges: Bridges | None
    is_season: bool

    def predictor(self, x: FloatArray, block: slice, derivative: int = 0) -> FloatArray:
        """Evaluate a block of the curves at the chunk's x, of shape (n,) or (m, n)."""
        low, span = (a[block] if a.ndim == 2 else a for a in (self.low, self.span))
        unit = ((x[self.members[block]] if x.ndim == 2 else x) - low) / span
        basis, place = self.basis, self.basis.place(unit)
        values = self._along_knots(place, block, derivative)
        if not derivative:
            return values
        values *= basis.stretch(unit) ** derivative
        if derivative == 2 and basis.warp is not None:
            values += self._along_knots(place, block, 1) * basis.stretch(unit, 2)
        return values / span**derivative

    def _along_knots(
        self, place: FloatArray, block: slice, derivative: int
    ) -> FloatArray:
        values = evaluate(self.basis.design(place, derivative), self.coef[block])
        if self.bridges is not None:
            series = np.arange(len(self.members))[block, None]
            self.bridges.amend(
                values, series, place % 1 if self.basis.periodic else place, derivative
            )
        return values

    def slower_than(self, period: float) -> Iterator["CurveGroup"]:
        """Yield the nearest curves with at most one knot in each period.

        A trend also takes up the changes of a season, which are no part of it.
        """
        n_cells = np.broadcast_to(
            (self.span[..., 0] // period).clip(1), len(self.members)
        )
        n_cells = np.minimum(n_cells, self.basis.n_cells).astype(int)
        unit = np.linspace(0, 1, 4 * self.basis.n_basis)
        values = self._along_knots(self.basis.place(unit), slice(None), 0)
        for size in np.unique(n_cells).tolist():
            rows, basis = (
                n_cells == size,
                replace(self.basis, n_basis=size + self.basis.degree, warp=None),
            )
            coef = np.linalg.lstsq(
                basis.design(unit).rows(slice(None)), values[rows].T
            )[0].T
            low, span = (a[rows] if a.ndim == 2 else a for a in (self.low, self.span))
            ends = Bridges.of(basis, coef, unit, unit >= 0)
            yield CurveGroup(
                self.members[rows],
                basis,
                low,
                span,
                self.alpha[rows],
                coef,
                ends,
                False,
            )


class Curves(NamedTuple):
    """What a result keeps of one chunk.

    Attributes
    ----------
    rows : slice or ndarray of shape (m,)
        The chunk's positions in the batch.
    origin : ndarray of shape (1,) or (m, 1)
        The x from which distances are counted, on the clock of `zone`.
    constant : ndarray of shape (m,)
        The value of each constant series, and NaN for the others.
    noise : ndarray of shape (m, 4)
        The parameters of each `SerialNoise`.
    marks : ndarray or None
        A bit for each point whose weight was multiplied by `mark_weight`.
    checksum : float
        Of the values that were smoothed.
    """

    rows: slice | IntArray
    origin: np.ndarray
    zone: tzinfo | None
    family: type[Family]
    constant: FloatArray
    groups: list[CurveGroup]
    gaps: Gaps | None
    noise: FloatArray
    marks: np.ndarray | None
    mark_weight: float
    checksum: float

    @property
    def has_curve(self) -> BoolArray:
        """Whether each series was fitted."""
        has_curve = np.zeros(len(self.constant), bool)
        for group in self.groups:
            has_curve[group.members] = True
        return has_curve

    def distance(self, x: np.ndarray) -> FloatArray:
        """Return coordinates as distances from `origin`."""
        return elapsed(on_wall_clock(x, self.zone), self.origin)

    def factor(self, n_points: int) -> FloatArray:
        """Return what multiplied each weight, shape (m, n_points); 0 for outliers."""
        if self.marks is None:
            return np.ones((len(self.constant), n_points))
        marks = np.unpackbits(self.marks, axis=1, count=n_points)
        return np.where(marks, self.mark_weight, 1.0)

    def predictor(self, x: FloatArray, derivative: int = 0) -> FloatArray:
        """Return the sums of curves (m, n) at distances of shape (n,) or (m, n)."""
        total = np.zeros((len(self.constant), x.shape[-1]))
        for group in self.groups:
            for block in blocks(len(group.members), x.shape[-1]):
                total[group.members[block]] += group.predictor(x, block, derivative)
        return total

    def predict(self, x_new: np.ndarray, derivative: int = 0) -> FloatArray:
        """Return the means (m, n), or a derivative, at points (n,) or (m, n)."""
        if not self.groups and np.isnan(self.constant).all():
            return np.full((len(self.constant), x_new.shape[-1]), np.nan)
        x, link = self.distance(x_new), self.family.link
        values = link.derivative([self.predictor(x, k) for k in range(derivative + 1)])
        return self.blank(values, x, self.constant * (derivative == 0))

    def trends(self) -> "Curves":
        """Return the curves without their seasons, or anything as fast."""
        periods = [group.span.flat[0] for group in self.groups if group.is_season]
        if not periods:
            return self
        trends = (group for group in self.groups if not group.is_season)
        return self._replace(
            groups=[part for g in trends for part in g.slower_than(periods[0])]
        )

    def blank(self, values: FloatArray, x: FloatArray, level: FloatArray) -> FloatArray:
        """Give series without a curve their `level`, and long gaps NaN, in place."""
        is_flat = ~self.has_curve
        values.T[..., is_flat] = level[is_flat]
        if self.gaps is not None:
            values[self.gaps.cover(np.arange(len(values))[:, None], x)] = np.nan
        return values
