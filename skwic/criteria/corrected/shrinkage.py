"""What the default criterion adds to the leave-out loss of a linear model.

Both charges are of the order of the leave-out loss's own sampling noise, and guard
against the two ways in which that noise misleads on real tables.
"""

from typing import Any, NamedTuple

import numpy as np

_UNEVEN_PRICE, _IMBALANCE_PRICE = 2.0, 3.0
# A leave-out loss on few residual degrees of freedom is noisy, and the luckiest
# candidate would win.
_FRAGILITY_PRICE = 8.0
# The number of rows at which small-sample terms have halved. By then any sensible
# choice is within about a thousandth of the best loss.
_FADING_SAMPLES = 4000


class LeaveOutSums(NamedTuple):
    """Sums over the rows, in effective observations; one number for each fit.

    Attributes
    ----------
    edf : float or ndarray
        The degrees of freedom that a penalty could remove.
    size : float or ndarray
        ``-Σ v g η``. At the minimum this is θ′ times the penalty's gradient.
    noise : float or ndarray
        The optimism ``Σ w g shift`` per degree of freedom; 1 under the model.
    variance : float or ndarray
        ``Σ w c shift²``: how far rows move their own predictions.
    unevenness : float or ndarray
        ``1 - mean(q)² / mean(q²)`` for the rows' influences q.
    """

    edf: Any
    size: Any
    noise: Any
    variance: Any
    unevenness: Any


def fading(n_samples: Any) -> Any:
    """Return the factor, from 1 down to 0, of a term that only small samples need."""
    return 1 / (1 + (n_samples / _FADING_SAMPLES) ** 3)


def unevenness(count: Any, total: Any, square: Any) -> Any:
    """Return `LeaveOutSums.unevenness` from the sums of 1, q and q²."""
    return 1 - total**2 / np.maximum(count * square, 1e-300)


def fixed_charge(n_dispersions: int, fragility: Any) -> Any:
    """Return the charge for a dispersion, and for few residual degrees of freedom."""
    return 2 * n_dispersions + _FRAGILITY_PRICE * fragility


def linear_charge(sums: LeaveOutSums, is_classifier: bool) -> Any:
    """Return the two charges, in effective observations.

    Where a few rows hold most of the influence, as under skewed columns and rare
    levels, new rows bring more extreme ones, so the fit's variance counts again.

    Where the marginal likelihood peaks, the penalty's size equals its degrees of
    freedom times their noise. That balance is far steadier than the leave-out loss,
    so a fit pays for its distance from it.
    """
    edf, noise = np.maximum(sums.edf, 1e-9), np.maximum(sums.noise, 1e-100)
    # Classes have no scale to estimate, but well separated ones have little to lose.
    scale, price = (1.0, np.minimum(noise, 1.0)) if is_classifier else (noise, 1.0)
    balance = np.maximum(sums.size / scale / edf, 1e-12)
    imbalance = scale * np.sqrt(edf) * (1 - np.minimum(balance, 1 / balance)) ** 2
    uneven = sums.unevenness * sums.variance
    return price * (_UNEVEN_PRICE * uneven + _IMBALANCE_PRICE * imbalance)
