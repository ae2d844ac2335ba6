"""The check loss of quantile regression, also called the pinball loss."""

from math import exp, log, log1p, pi

import numpy as np
from scipy.special import ndtri

from skwic._typing import FloatArray


def check_loss(residual: FloatArray, quantile: float) -> FloatArray:
    """Return ρ(r) = r (τ - 1[r < 0])."""
    return np.maximum(quantile * residual, (quantile - 1) * residual)


def weighted_quantile(
    values: FloatArray, weight: FloatArray, quantile: float | FloatArray
) -> FloatArray:
    """Return the lowest constant that minimizes the check loss at each `quantile`."""
    order = values.argsort()
    total = weight[order].cumsum()
    # Unlike `numpy.quantile`, never let rounding decide a level between two rows.
    return values[order[total.searchsorted(quantile * total[-1] * (1 - 1e-10))]]


def normal_sparsity(quantile: float) -> float:
    """Return 1/φ(z)²: a normal law's sparsity 1/f over its least mean check loss."""
    return 2 * pi * exp(min(ndtri(quantile) ** 2, 700))


def hall_sheather(quantile: float, n_effective: float) -> float:
    """Return how far on each side of a quantile to look for its density."""
    squared = ndtri(quantile) ** 2
    shape = 1.5 * exp(-squared) / (2 * pi) / (2 * squared + 1)
    width = (1.96**2 * shape / n_effective) ** (1 / 3)
    return min(width, 0.9 * quantile, 0.9 * (1 - quantile))


def coefficient_price(
    quantile: float, n_effective: float, relative_sparsity: float | None = None
) -> float:
    """Return one coefficient's optimism as a share of the loss; normal by default."""
    sparsity = relative_sparsity or normal_sparsity(quantile)
    return quantile * (1 - quantile) * sparsity / n_effective


def excess_check_loss(
    miss: FloatArray, quantile: float, sparsity: FloatArray
) -> FloatArray:
    """Return the expected extra loss of lying `miss` above the true quantile.

    y follows the logistic law with this sparsity 1/f at the quantile. The excess is
    ``f miss² / 2`` at first, and takes on the slopes of the check loss further out.
    """
    scale = quantile * (1 - quantile) * sparsity
    z = miss / scale
    return scale * (np.logaddexp(log1p(-quantile), log(quantile) + z) - quantile * z)
