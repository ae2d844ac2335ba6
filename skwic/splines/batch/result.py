"""What `smooth_batch` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skwic._typing import Data
from skwic._validation import check_option
from skwic.families.base import tail_probabilities
from skwic.splines.batch.drawing import draw_series
from skwic.splines.batch.fits import Fits
from skwic.splines.batch.layouts import Layout
from skwic.splines.batch.lazy import LazyFits


@dataclass(frozen=True, eq=False, repr=False)
class BatchResult:
    """The smoothed series of a batch, and what was chosen for each.

    Arrays have the axes of Y, and its labels if it came from pandas or xarray. Those of
    a Dask array are lazy, and each one that is computed alone smooths the batch anew.

    Attributes
    ----------
    fitted : array like Y, or list of ndarray
        The curves at x, on the scale of y. It is `out` where that was given.
    alpha, n_basis, edf, ic : array with one value for each series
        The penalty, basis size, effective degrees of freedom and criterion. Without a
        fit they are NaN, and `n_basis` is 0; a constant has an `edf` of 1. With a
        `season`, `edf` counts both curves, and the others are the trend's.
    autocorrelation : array with one value for each series
        That of the noise at neighbouring points.
    status : array with one str for each series
        ``"ok"``; ``"constant"``, for a series that comes back as its one value; or why
        the curve is NaN: ``"empty"``, ``"too_short"``, ``"infinite"`` or
        ``"outside_support"``. ``"not_converged"`` marks a curve that heads for
        infinity under too weak a penalty.

    Examples
    --------
    >>> import numpy as np
    >>> from skwic import smooth_batch
    >>> result = smooth_batch(range(5), [[0, 2, np.nan, 6, 8], [3, 3, 3, 3, 3]])
    >>> result
    <BatchResult of 2 series: 1 constant, 1 ok>
    >>> result.filled.round(3)
    array([[0., 2., 4., 6., 8.],
           [3., 3., 3., 3., 3.]])
    >>> result.predict([0.5, 2]).round(3)
    array([[1., 4.],
           [3., 3.]])
    """

    fitted: Any
    alpha: Any
    n_basis: Any
    edf: Any
    ic: Any
    autocorrelation: Any
    status: Any
    _fits: Fits | LazyFits
    _layout: Layout

    def __repr__(self) -> str:
        listed = "not computed yet"
        if isinstance(self._fits, Fits):
            counts = np.unique(np.asarray(self.status), return_counts=True)
            listed = ", ".join(
                f"{n} {status}" for status, n in zip(*counts, strict=True)
            )
        return f"<BatchResult of {self.status.size} series: {listed}>"

    @cached_property
    def filled(self) -> Any:
        """Y, with each gap replaced by the curve plus the noise that it shares."""
        return self._layout.per_point(self._fits.filled())

    @cached_property
    def outliers(self) -> Any:
        """Whether each point of Y was left out as an outlier."""
        return self._layout.per_point(self._fits.outliers())

    def predict(self, x_new: Data, derivative: int = 0) -> Any:
        """Evaluate every curve at new points.

        Parameters
        ----------
        x_new : array-like of shape (n_new,), or one such array per series
            Numbers or dates, as x was.
        derivative : {0, 1, 2}, default=0
            The order of the derivative, per unit of x or per day.

        Returns
        -------
        values : array like Y with the new points in place of its own, or list
            NaN for a series without a curve, and in gaps longer than `max_gap`.
        """
        check_option(derivative, "derivative", (0, 1, 2))
        return self._layout.per_point(
            self._fits.predict(x_new, derivative, True), x_new
        )

    def predict_trend(self, x_new: Data, derivative: int = 0) -> Any:
        """Return what `predict` gives without the `season`, which averages out."""
        check_option(derivative, "derivative", (0, 1, 2))
        return self._layout.per_point(
            self._fits.predict(x_new, derivative, False), x_new
        )

    def predict_interval(self, x_new: Data, level: float = 0.95) -> Any:
        """Return confidence limits for every curve, which allow for correlated noise.

        Parameters
        ----------
        x_new : array-like
            As for `predict`.
        level : float, default=0.95
            The coverage, on average along a curve.

        Returns
        -------
        limits : array or list
            As from `predict`, with the lower and the upper limit on a last axis.
        """
        tail_probabilities(level)
        return self._layout.per_point(self._fits.predict_interval(x_new, level), x_new)

    def plot(self, series: Any = 0, *, level: float = 0.95, ax: Any = None) -> Any:
        """Draw one series with its curve, confidence band, filled gaps and outliers.

        Parameters
        ----------
        series : int, tuple, label or dict, default=0
            Its position; its label in a frame; or ``{dimension: label}`` in xarray.
        level : float, default=0.95
            The band's coverage.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.

        Returns
        -------
        ax : matplotlib Axes
        """
        chunk, settings = self._fits.one(self._layout.locate(series))
        return draw_series(chunk, settings, level, str(series), ax)
