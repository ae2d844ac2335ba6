"""A steady first estimate of a conditional quantile, to judge exact fits against.

Least squares draws on every row, while a quantile fit rests on the signs of the
residuals. The pilot takes y to be ``mean(x) + scale(x) * error``, with a scale that is
linear in the mean. Where that is nearly so, it is much the better estimate of the two,
above all in the tails.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skwic._typing import FloatArray
from skwic.quantile.location_scale import fit_location_scale
from skwic.quantile.loss import (
    check_loss,
    coefficient_price,
    excess_check_loss,
    hall_sheather,
    normal_sparsity,
    weighted_quantile,
)
from skwic.quantile.nested_basis import NestedBasis

# The pilot's say fades to nothing at this many rows, where the default criterion
# becomes the published one with a steadier estimate of the density.
_LARGE_SAMPLE = 5000
# The normal law counts as this many rows in the estimate of the sparsity.
_PRIOR_ROWS = 15


class Pilot(NamedTuple):
    """A least-squares estimate of the quantile, from every column that X offers.

    It is the same for all fits to one data set, like the variance in Mallows's Cp.

    Attributes
    ----------
    residual : ndarray of shape (n_fitted,)
        y minus the estimate.
    sparsity : ndarray of shape (n_fitted,)
        One over the density of each row's y at the quantile.
    inflation : float
        The factor that takes the pilot's own optimism out of its loss.
    relative_sparsity : float
        The sparsity of the pooled residuals at zero, over their mean check loss.
    trust : float
        How much say, from 0 to 1, the estimate has in judging the fits.
    """

    residual: FloatArray
    sparsity: FloatArray
    inflation: float
    relative_sparsity: float
    trust: float


def fit_pilot(
    design: NestedBasis, y: FloatArray, quantile: float, n_fixed: int, is_ordered: bool
) -> Pilot:
    """Estimate the quantile from a design with an intercept.

    Its first `n_fixed` columns surely belong in the model. Unless the columns are in
    order of importance, least squares overfits and serves only for the sparsity.
    """
    share = design.weight / design.total_weight
    y = y - share @ y
    unit = float(abs(y).max()) or 1.0
    y /= unit
    # Least squares gains most on a quantile fit in the tails.
    trust = is_ordered * (0.8 - quantile * (1 - quantile))
    trust *= max(1 - (len(y) / _LARGE_SAMPLE) ** 2, 0)
    mean, scale, edf = fit_location_scale(design, y, n_fixed, refine=trust > 0)
    errors = (y - mean) / scale
    residual = scale * (errors - weighted_quantile(errors, share * scale, quantile))
    # y has unit range, so the floor stands for rounding error.
    loss = float(share @ check_loss(residual, quantile)) + 1e-13
    relative = _relative_sparsity(residual, share, quantile, loss)
    inflation = 1 + edf * float(share @ share)
    pilot = Pilot(
        residual, scale * relative * loss * inflation, inflation, relative, trust
    )
    if trust:
        trust *= _credibility(pilot, y, share, quantile, loss * inflation)
    return Pilot(unit * residual, unit * pilot.sparsity, inflation, relative, trust)


def _credibility(
    pilot: Pilot, y: FloatArray, share: FloatArray, quantile: float, risk: float
) -> float:
    """Return how much of the gain that the pilot claims over a constant is real.

    A tail that is pressed against a bound hardly follows the mean, and shows up here.
    """
    constant = y - weighted_quantile(y, share, quantile)
    price = coefficient_price(quantile, 1 / (share @ share), pilot.relative_sparsity)
    observed = share @ check_loss(constant, quantile) * (1 + price)
    excess = excess_check_loss(pilot.residual - constant, quantile, pilot.sparsity)
    # Gains of a few coefficients' optimism are noise, and prove nothing either way.
    gains = (np.array([observed, risk + share @ excess]) / risk) ** 2 - 1 + 6 * price
    return min(max(float(gains[0] / gains[1]), 0.0), 1.0)


def _relative_sparsity(
    residual: FloatArray, share: FloatArray, quantile: float, loss: float
) -> float:
    """Return a difference quotient with Hall and Sheather's bandwidth, over `loss`."""
    reference = normal_sparsity(quantile)
    n_effective = 1 / float(share @ share)
    width = hall_sheather(quantile, n_effective)
    levels = np.array([quantile - width, quantile + width])
    low, high = weighted_quantile(residual, share, levels)
    # Comparing with a normal law of equal loss takes out most of the quotient's bias.
    expected = (ndtri(levels[1]) - ndtri(levels[0])) * loss * sqrt(reference)
    ratio = min(max((high - low) / expected, 0.1), 10) if expected else 1.0
    n_rows = 2 * width * n_effective
    return reference * float(ratio ** (n_rows / (n_rows + _PRIOR_ROWS)))
