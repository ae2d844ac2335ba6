"""Cycles that wander in period and height, and so leave no line in the spectrum."""

import numpy as np

from skwic._typing import FloatArray
from skwic.splines.design import SplineDesign
from skwic.splines.smoothing.noise import standardize
from skwic.splines.smoothing.records import Series, Smooths, accumulate

# The least rise of the correlation from half a period to a whole: outright, and in
# standard errors.
_SWING, _ERRORS = 0.4, 3.5


def missed_cycles(series: Series, smooths: Smooths) -> FloatArray:
    """Return how many times a curve's residuals swing, as no noise does; or else 0."""
    residual, present = standardize(series, smooths)[0], 1.0 * (series.weight > 0)
    sizes, found = (
        2 ** np.frexp(series.n_samples)[1] // 2,
        np.zeros(len(residual)),
    )
    low, high = series.extent
    unit = (series.unit - low) / (high - low)
    for size in np.unique(sizes[sizes >= 32]).tolist():
        rows = sizes == size
        x, own = (a if series.is_shared else a[rows] for a in (unit, present))
        cell = (x * size).astype(np.int32).clip(0, size - 1)
        bins = SplineDesign(cell, np.ones((*cell.shape, 1)), size, size)
        sums = accumulate(bins, own * residual[rows])
        found[rows] = _swings(sums / bins.adjoint(own).clip(1), smooths.edf[rows])
    return found


def _swings(values: FloatArray, edf: FloatArray) -> FloatArray:
    size = values.shape[1]
    values = values - values.mean(axis=1, keepdims=True)
    covariance = np.fft.irfft(np.abs(np.fft.rfft(values, 2 * size)) ** 2)[
        :, : size // 3
    ]
    correlation, lag = covariance / (covariance[:, :1] + 1e-300), np.arange(size // 3)
    stretch = np.diff(correlation > 0, prepend=True).cumsum(axis=1)
    # There must be room for four periods.
    troughs = np.where((stretch == 1) & (lag <= size // 8), correlation, 1.0)
    half = troughs.argmin(axis=1).clip(1)
    is_whole = np.abs(lag - 2 * half[:, None]) <= (half[:, None] + 1) // 2
    swing = correlation.max(axis=1, where=is_whole, initial=-1) - troughs.min(axis=1)
    # Bartlett's variance, for noise with the first stretch of positive correlations.
    variance = 2 * (2 * np.sum(correlation**2, axis=1, where=stretch == 0) - 1) / size
    is_clear = swing > np.maximum(_SWING, _ERRORS * np.sqrt(variance.clip(0)))
    # Any residuals swing just beyond the waves that their curve has taken out.
    n_cycles = size / (2 * half)
    return n_cycles * (is_clear & (n_cycles > 1.5 * edf))
