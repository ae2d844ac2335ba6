"""Penalized least squares for whole grids of penalties and whole stacks of series."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from skwic._typing import FloatArray
from skwic.solvers.spectrum import decompose

Product = Callable[[FloatArray, FloatArray], FloatArray]


def crossed(vectors: FloatArray, gains: FloatArray) -> FloatArray:
    """Multiply each series' vector (..., m, k) by gains (..., a, k): (..., m, a)."""
    return vectors @ gains.mT


def paired(vectors: FloatArray, gains: FloatArray) -> FloatArray:
    """Multiply each series' vector (..., m, k) by its own gain: (..., m, 1)."""
    return np.vecdot(vectors, gains)[..., None]


class LeastSquares:
    """Minimize ``Σv(y - Xβ)² / Σv + α β′Pβ`` for m series and any α at once.

    Leading axes stack designs. Means are over the n rows of positive weight. At a
    penalty α the coefficients are ``U (gain * moment + base)``.

    Parameters
    ----------
    design : Design
        X, in double precision and with any intercept; or a stack with such products.
    y : ndarray of shape (..., m, n_rows)
        The targets, less `offset`.
    weight : ndarray of shape (..., n_rows)
        v, on any scale. The attribute has mean 1.
    penalty : ndarray of shape (k, k)
        P.
    offset : ndarray of shape (..., m, 1) or float
        What was subtracted to centre the targets.
    pivot : float, default=None
        An α near which results must be most accurate.

    Attributes
    ----------
    n_samples : ndarray of shape (..., 1, 1)
        n.
    mean_gram : ndarray of shape (..., k, k)
        X′VX / n.
    spectrum : Spectrum
        That of it and the penalty.
    base : ndarray of shape (..., m, k)
        Zero, or the unpenalized part of every fit, which `y` then no longer holds.
    moment : ndarray of shape (..., m, k)
        U′X′Vy / n.
    square, floor : ndarray of shape (..., m, 1)
        The mean of vy², and the mean square below which errors are rounding.
    """

    def __init__(
        self,
        design: Any,
        y: FloatArray,
        weight: FloatArray,
        penalty: FloatArray,
        offset: Any = 0.0,
        pivot: float | None = None,
    ) -> None:
        self.design, self.y, self.offset = design, y, offset
        self.penalty, self.pivot = penalty, pivot
        self.n_samples = 1.0 * np.count_nonzero(weight, axis=-1)[..., None, None]
        self.weight = weight / weight.max(axis=-1, keepdims=True)
        self.weight *= self.n_samples[..., 0] / self.weight.sum(axis=-1, keepdims=True)
        self.mean_gram = self.gram(self.weight)
        self.spectrum = decompose(self.mean_gram, penalty, pivot)
        self._project()
        self.floor = (1e-14 * offset) ** 2 + 1e-22 * self.square + 1e-200
        is_free = (self.spectrum.roughness[..., None, :] == 0) & (self.data > 0)
        free = self.moment * is_free / np.where(is_free, self.data, 1.0)
        # A steep line would leave the squares of the rest no digits.
        is_steep = paired(free, self.moment) > (1 - 1e-4) * self.square
        self.base = free * is_steep
        if is_steep.any():
            self.y = self.residual(self.base)
            self._project()
        self.floor += 1e-12 * self.square

    def _project(self) -> None:
        y, is_plain = self.y, (self.weight == 1).all()
        weighted = y if is_plain else y * self.weight[..., None, :]
        self.moment = self.correlate(weighted) * (self.data > 0)
        self.square = paired(weighted, y) / self.n_samples

    def residual(self, rotated: FloatArray) -> FloatArray:
        """Return ``y - X U c``: shape (..., m, n_rows) from (..., m, k)."""
        return self.y - self.design.predict(self.spectrum.directions @ rotated.mT).mT

    @cached_property
    def data(self) -> FloatArray:
        """Each direction's weighted mean square at the rows, shape (..., 1, k)."""
        return self.spectrum.data[..., None, :]

    def gram(self, weight: FloatArray) -> FloatArray:
        """Return X′ diag(weight) X / n, shape (..., k, k)."""
        return self.design.gram(weight) / self.n_samples

    def correlate(self, values: FloatArray) -> FloatArray:
        """Return U′X′ values / n: shape (..., m, k) from (..., m, n_rows)."""
        product = self.design.adjoint(values.mT).mT
        return product @ self.spectrum.directions / self.n_samples

    def coefficients(self, gain: FloatArray) -> FloatArray:
        """Return β, shape (..., m, k), for one gain per series."""
        return (gain * self.moment + self.base) @ self.spectrum.directions.mT

    def mean_square(self, gain: FloatArray, dot: Product = crossed) -> FloatArray:
        """Return the weighted mean squared residuals at these gains."""
        explained = dot(self.moment**2, gain * (2 - gain * self.data))
        return np.maximum(self.square - explained, self.floor)
