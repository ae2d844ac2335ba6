"""A regression averaged over nested models, with a spread that follows its mean."""

import numpy as np

from skwic._typing import FloatArray
from skwic.quantile.nested_basis import NestedBasis

# The prior: all orders are equally likely, and effects up to the order have this many
# times the variance of an estimate.
_SIGNAL = 6.0
_LEAST_SCALE = 0.3
# An error's weight is halved at the root of this many times the mean absolute error.
_OUTLIER = 8


def fit_location_scale(
    design: NestedBasis, y: FloatArray, n_fixed: int, refine: bool
) -> tuple[FloatArray, FloatArray, float]:
    """Return each row's mean and relative scale, and the mean's degrees of freedom.

    y is centred and at most 1 in size. Every model holds the first `n_fixed` columns.
    `refine` adds a second pass that gives less weight to noisy rows and to outliers.
    """
    share = design.weight / design.total_weight
    n_effective = 1 / float(share @ share)
    mean, edf = _average_fits(design, y, n_effective, n_fixed)
    scale = _fit_scale(mean, y, share)
    if refine:
        size = abs(y - mean) / scale
        size /= share @ size + 1e-13
        weight = share / (scale**2 * (_OUTLIER + size**2))
        design = design.reweighted(weight, design.rank)
        mean, edf = _average_fits(design, y, n_effective, min(n_fixed, design.rank))
        scale = _fit_scale(mean, y, share)
    return mean, scale, edf


def _average_fits(
    design: NestedBasis, y: FloatArray, n_effective: float, n_fixed: int
) -> tuple[FloatArray, float]:
    """Return the posterior mean of the regression, and its degrees of freedom."""
    share = design.weight / design.total_weight
    coordinates = design.transpose_times(share * y, design.rank)
    squares = coordinates[n_fixed:] ** 2
    unexplained = share @ (y - design.times(coordinates)) ** 2 + 1e-24
    left = np.concatenate([[unexplained], squares[::-1]]).cumsum()[::-1]
    spare = np.maximum(n_effective - n_fixed - 1 - np.arange(len(squares)), 1)
    statistic = spare * np.log(left[:-1] / left[1:])

    # The prior widens for an effect beyond doubt, which is then hardly shrunk.
    signal = np.maximum(_SIGNAL, statistic / 2)
    evidence = np.append(
        0, np.cumsum(statistic * signal / (1 + signal) - np.log1p(signal))
    )
    posterior = np.exp((evidence - evidence.max()) / 2)
    is_in = posterior[::-1].cumsum()[-2::-1] / posterior.sum()
    # The logarithm understates a large statistic, which would shrink too much.
    signal = np.maximum(signal, spare * squares / left[1:] / 2)
    kept = is_in * signal / (1 + signal)
    coordinates[n_fixed:] *= kept
    return design.times(coordinates), n_fixed + float(kept.sum())


def _fit_scale(mean: FloatArray, y: FloatArray, share: FloatArray) -> FloatArray:
    """Regress the size of the errors on the mean; the result averages about 1."""
    size, level = abs(y - mean), mean - share @ mean
    typical, variance = share @ size, share @ level**2
    terms = share * level * (size - typical)
    covariance, noise = terms.sum(), terms @ terms
    if min(typical**2, variance) < 1e-22 or not noise:
        return np.ones(len(y))
    # The slope is shrunk by its own chi-squared statistic.
    slope = covariance**2 / (covariance**2 + 2 * noise) * covariance / variance
    return np.maximum(1 + slope / typical * level, _LEAST_SCALE)
