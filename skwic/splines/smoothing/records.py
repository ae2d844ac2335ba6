"""A block of series, and the curves that were chosen for them."""

from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray, IntArray
from skwic.families.base import Family
from skwic.families.gaussian import Gaussian
from skwic.splines.design import SplineDesign


class Series(NamedTuple):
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
    """

    unit: FloatArray
    weight: FloatArray
    y: FloatArray
    family: type[Family] = Gaussian
    offset: FloatArray | None = None
    row_weights: Any = None

    @property
    def is_shared(self) -> bool:
        """Whether all series have the same points and weights."""
        return self.unit.ndim == 1

    @property
    def n_samples(self) -> IntArray:
        """The number of points of positive weight, shape (m,)."""
        return np.full(len(self.y), np.count_nonzero(self.weight, axis=-1))

    def take(self, rows: IntArray | slice) -> "Series":
        """Return some of the series."""
        shared = {"family", "unit", "weight"} if self.is_shared else {"family"}
        own = {k: v for k, v in self._asdict().items() if k not in shared}
        return self._replace(**{k: v[rows] for k, v in own.items() if v is not None})


class Smooths(NamedTuple):
    """One curve for each of m series; arrays have shape (m,) unless stated.

    Attributes
    ----------
    alpha, n_basis, edf, ic : ndarray
        The choice, its degrees of freedom and its criterion.
    deviance, dispersion : ndarray
        The weighted mean deviance and Pearson's dispersion, kept above rounding error.
    coef : ndarray of shape (m, k)
        The B-spline coefficients, followed by zeros.
    predictor : ndarray of shape (m, n)
        The curve, plus any offset, at every point.
    """

    alpha: FloatArray
    n_basis: IntArray
    edf: FloatArray
    ic: FloatArray
    deviance: FloatArray
    dispersion: FloatArray
    coef: FloatArray
    predictor: FloatArray

    def adopt(self, rows: IntArray, other: "Smooths", chosen: Any) -> "Smooths":
        """Overwrite these rows with the `chosen` curves of `other`, of larger basis."""
        extra = other.coef.shape[1] - self.coef.shape[1]
        wider = self._replace(coef=np.pad(self.coef, ((0, 0), (0, extra))))
        for target, source in zip(wider, other, strict=True):
            target[rows] = source[chosen]
        return wider


def evaluate(design: SplineDesign, coef: FloatArray) -> FloatArray:
    """Return curves (m, n) from coefficients (m, k), on one design or a stack of m."""
    return design.predict(coef.T).T if design.cell.ndim == 1 else design.predict(coef)
