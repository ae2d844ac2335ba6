"""A block of series, and the curves that were chosen for them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.dependence import Places, SerialNoise
from skwic.families.base import Family
from skwic.families.gaussian import Gaussian
from skwic.splines.design import SplineDesign
from skwic.splines.risk.colour import Colour


@dataclass(frozen=True, eq=False)
class Series:
    """m series of n points. A gap is a point of zero weight with any valid y.

    Attributes
    ----------
    unit, weight : ndarray of shape (n,), or both of shape (m, n)
        x on the unit scale of each series' own points, and the weights.
    y : ndarray of shape (m, n)
    family : subclass of Family
    offset : ndarray of shape (m, n) or None
        Added to the predictor.
    row_weights : ndarray of shape (m,) of RowWeight, or None
        The weights with their functions, for a criterion that varies y.
    noise : ndarray of shape (m, 4), or None
        The parameters of each series' `SerialNoise`. None means white noise.
    most_functions : float
        The size that no basis grows past.
    """

    unit: FloatArray
    weight: FloatArray
    y: FloatArray
    family: type[Family] = Gaussian
    offset: FloatArray | None = None
    row_weights: Any = None
    noise: FloatArray | None = None
    most_functions: float = np.inf

    @property
    def is_shared(self) -> bool:
        """Whether all series have the same points and weights."""
        return self.unit.ndim == 1

    @cached_property
    def is_even(self) -> bool:
        """Whether all series are Gaussian, and complete at equal steps."""
        is_plain = self.is_shared and self.family.is_quadratic and self.weight.all()
        return bool(is_plain and np.ptp(np.diff(self.unit)) < 1e-12)

    @cached_property
    def n_samples(self) -> IntArray:
        """The number of points of positive weight, shape (m,)."""
        return np.full(len(self.y), np.count_nonzero(self.weight, axis=-1))

    @cached_property
    def places(self) -> Places:
        """The order of the points."""
        return Places.of(self.unit, self.weight > 0)

    @cached_property
    def extent(self) -> tuple[FloatArray, FloatArray]:
        """The least and the greatest `unit` of a point with weight, shape (..., 1)."""
        present = self.weight > 0
        return (
            self.unit.min(axis=-1, keepdims=True, where=present, initial=np.inf),
            self.unit.max(axis=-1, keepdims=True, where=present, initial=-np.inf),
        )

    def gradient(self, predictor: FloatArray) -> FloatArray:
        """Return that of each point's loss."""
        if self.family.is_quadratic:
            return predictor - self.y
        return self.family(self.y).gradient(predictor)

    @property
    def noise_or_white(self) -> FloatArray:
        """A new array of `noise`."""
        white = SerialNoise.first_order(np.zeros(len(self.y))).parameters
        return white if self.noise is None else self.noise.copy()

    def colour(self, size: int) -> Colour:
        """Return the noise in the `size` smoothest directions of a curve."""
        if self.noise is None:
            return Colour()
        noise, n_rows = SerialNoise(self.noise), self.n_samples[:, None]
        return Colour.along_curve(noise, self.frequency_step, n_rows, size)

    @property
    def frequency_step(self) -> FloatArray:
        """How much faster each of a curve's waves is than the last, shape (..., 1)."""
        # A periodic curve's waves are faster by the number of its periods.
        low, high = self.extent
        return np.maximum(high - low, 1) / self.places.length[..., None]

    def reweighted(self, factor: FloatArray | float) -> "Series":
        """Return the series with points of their own, and weights times `factor`."""
        unit, weight, _ = np.broadcast_arrays(self.unit, self.weight * factor, self.y)
        return replace(self, unit=unit, weight=weight)

    def take(self, rows: Any) -> "Series":
        """Return some of the series."""
        shared = {"family", "most_functions", *["unit", "weight"] * self.is_shared}
        own = {
            f.name: getattr(self, f.name) for f in fields(self) if f.name not in shared
        }
        return replace(self, **{k: v[rows] for k, v in own.items() if v is not None})


class Smooths(NamedTuple):
    """One curve for each of m series; arrays have shape (m,) unless stated.

    Attributes
    ----------
    alpha, n_basis, edf, ic : ndarray
        The choice, its degrees of freedom and its criterion.
    deviance : ndarray
        The weighted mean deviance, kept above rounding error.
    coef : ndarray of shape (m, k)
        The B-spline coefficients, followed by zeros.
    predictor : ndarray of shape (m, n)
        The curve, plus any offset, at every point.
    noise : ndarray of shape (m, 4)
        The parameters of the `SerialNoise` that the choice allowed for.
    """

    alpha: FloatArray
    n_basis: IntArray
    edf: FloatArray
    ic: FloatArray
    deviance: FloatArray
    coef: FloatArray
    predictor: FloatArray
    noise: FloatArray

    def take(self, rows: Any) -> "Smooths":
        """Return some of the curves."""
        return Smooths(*(values[rows] for values in self))

    def adopt(self, rows: IntArray, other: "Smooths", chosen: Any) -> "Smooths":
        """Overwrite these rows with the `chosen` curves of `other`.

        Only a larger basis makes a new record.
        """
        width = max(self.coef.shape[1], other.coef.shape[1])
        wider, source = self._widen(width), other.take(chosen)._widen(width)
        for target, values in zip(wider, source, strict=True):
            target[rows] = values
        return wider

    def _widen(self, width: int) -> "Smooths":
        if not (extra := width - self.coef.shape[1]):
            return self
        return self._replace(coef=np.pad(self.coef, ((0, 0), (0, extra))))


def evaluate(design: SplineDesign, coef: FloatArray) -> FloatArray:
    """Return curves (m, n) from coefficients (m, k), on one design or a stack of m."""
    return design.predict(coef.T).T if design.cell.ndim == 1 else design.predict(coef)


def accumulate(design: SplineDesign, values: FloatArray) -> FloatArray:
    """Return B′ values (m, k) for values (m, n): the adjoint of `evaluate`."""
    is_shared = design.cell.ndim == 1
    return design.adjoint(values.T).T if is_shared else design.adjoint(values)
