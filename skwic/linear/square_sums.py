"""Weighted sums of many fits' squared errors, gathered a block of rows at a time."""

from math import sqrt

import numpy as np

from skwic._typing import FloatArray
from skwic.fit.focus import Focus
from skwic.fit.spread import Spread, run_length, sketch


class SquareSums:
    """What `Focus.total` and `Focus.spread` give, for fits with independent rows.

    `typical` is about the largest mean square. Errors are scaled by it first, so an
    extreme unit cannot overflow.
    """

    def __init__(self, focus: Focus, n_fits: int, typical: float) -> None:
        self._focus, self._typical = focus, typical
        self._share = focus.weight / focus.total_weight
        self._scale = (focus.weight > 0) / sqrt(typical)
        self._origin = sketch(focus.signed_share)
        self._sketches = np.zeros((n_fits, len(self._origin)))
        self._mean, self._second, self._fourth, self._heavy = np.zeros((4, n_fits))

    def add(self, rows: slice, errors: FloatArray) -> None:
        """Take in the errors (n_fits, m) of some rows, and overwrite them."""
        share, signed = self._share[rows], self._focus.signed_share[rows]
        errors *= self._scale[rows]
        errors *= errors
        self._mean += errors @ share
        self._heavy += errors @ (share * self._focus.observation_weight[rows])
        errors *= signed
        self._second += errors @ signed
        self._fourth += np.vecdot(errors, errors)
        length = run_length(len(self._share))
        first, offset = divmod(rows.start, length)
        runs = np.arange(-offset, len(share), length).clip(0)
        self._sketches[:, first : first + len(runs)] += np.add.reduceat(errors, runs, 1)

    @property
    def mean_square(self) -> FloatArray:
        """Each fit's weighted mean squared error."""
        return self._mean * self._typical

    @property
    def noise(self) -> FloatArray:
        """Each fit's `CriterionValue.noise`."""
        return self._heavy / (self._mean * self._focus.unit + 1e-300)

    def spreads(self, variance: FloatArray) -> list[Spread]:
        """Return the spread of each fit's normal loss, under these variances."""
        signed, mean = self._focus.signed_share, self._mean
        square = self._fourth - 2 * mean * self._second + mean**2 * (signed @ signed)
        factor = self._typical / (2 * variance)
        sketches = (self._sketches - np.outer(mean, self._origin)) * factor[:, None]
        return list(map(Spread, (np.sqrt(square.clip(0)) * factor).tolist(), sketches))
