"""The noise about one curve."""

from dataclasses import replace

import numpy as np

from skwic._blocks import blocks
from skwic._typing import BoolArray, FloatArray
from skwic.dependence import find_noise, looks_serial
from skwic.splines.basis import BSplineBasis
from skwic.splines.smoothing.records import Series, Smooths, evaluate


def may_be_serial(series: Series, smooths: Smooths) -> BoolArray:
    """Return whether neighbouring residuals are alike enough for a closer look."""
    if not series.is_even:
        return looks_serial(standardize(series, smooths)[0], series.places, smooths.edf)
    # A block at a time, so that the residuals stay in the cache.
    return np.concatenate(
        [
            looks_serial(
                series.y[s] - smooths.predictor[s], series.places, smooths.edf[s]
            )
            for s in blocks(*series.y.shape)
        ]
    )


def noise_about(series: Series, smooths: Smooths, basis: BSplineBasis) -> FloatArray:
    """Return the parameters of each series' noise."""
    if series.is_even:
        return find_noise(series.y, series.places).parameters
    residual, scale = standardize(series, smooths)
    places, (low, high) = series.places, series.extent
    # Uneven steps would make a steep curve look rough.
    steps = np.arange(places.length.max()) / (places.length[..., None] - 1).clip(1)
    unit, trend = low + (high - low) * steps, np.empty((len(residual), steps.shape[-1]))
    for size in np.unique(smooths.n_basis).tolist():
        rows = smooths.n_basis == size
        design = replace(basis, n_basis=size).design(
            unit if series.is_shared else unit[rows]
        )
        trend[rows] = evaluate(design, smooths.coef[rows, :size])
    return find_noise(residual, places, scale * trend).parameters


def standardize(series: Series, smooths: Smooths) -> tuple[FloatArray, FloatArray]:
    """Return Pearson's residuals, and how far they move with the predictor."""
    if series.family.is_quadratic:
        return series.y - smooths.predictor, np.ones(1)
    return series.family(series.y).pearson_residuals(
        smooths.predictor, series.weight > 0
    )
