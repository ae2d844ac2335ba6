"""What the default criterion adds to the leave-out loss of a linear predictor.

Each charge is of the order of the leave-out loss's own sampling noise, and guards
against one way in which that noise misleads on real tables. All work on arrays.
"""

from typing import Any, NamedTuple

import numpy as np

# The charges' prices, in effective observations. Without any one of them the
# benchmarks' regret rises.
_SCARCITY_PRICE, _UNEVEN_PRICE, _IMBALANCE_PRICE = 8.0, 2.0, 3.0
# The number of rows at which small-sample terms have halved. By then any sensible
# choice is within about a thousandth of the best loss.
_FADING_SAMPLES = 4000
FEW_EDF = 0.1


class LeaveOutSums(NamedTuple):
    """Sums over the rows, in effective observations; one number for each fit.

    Attributes
    ----------
    edf : float or ndarray
        The degrees of freedom that a penalty could remove.
    size : float or ndarray
        θ′ times the penalty's gradient.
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
    """Return the factor, from 1 down to 0, of a term that only small samples need.

    It ends at ten times the rows that halve it, so large samples can skip the work.
    """
    cube = (n_samples / _FADING_SAMPLES) ** 3
    return (cube < 1e3) * (1 - cube / 1e3) / (1 + cube)


def unevenness(count: Any, total: Any, square: Any) -> Any:
    """Return `LeaveOutSums.unevenness` from the sums of 1, q and q²."""
    return 1 - total**2 / np.maximum(count * square, 1e-300)


def scarcity_charge(n_values: float, edf: Any, square: Any) -> Any:
    """Return the charge for few residual degrees of freedom ν: a price on n/ν - 1.

    There the leave-out loss is noisy, and the luckiest candidate would win. ν is
    Satterthwaite's, for a hat matrix with the trace `edf` and the sum of squares
    `square`. Below `FEW_EDF` a row, that is too close to n - edf to be worth its cost.
    """
    square = edf + (square - edf) * np.minimum(
        np.maximum(edf / (FEW_EDF * n_values) - 1, 0), 1
    )
    trace = np.maximum(n_values - edf, 1e-9)
    residual_df = trace**2 / np.maximum(trace - edf + square, trace**2 / n_values)
    return _SCARCITY_PRICE * (n_values / np.maximum(residual_df, 1e-3) - 1)


def shrinkage_charge(sums: LeaveOutSums, is_classifier: bool) -> Any:
    """Return the charges for uneven influence, and for an unlikely penalty.

    Where a few rows hold most of the influence, as under skewed columns and rare
    levels, new rows bring more extreme ones, so the fit's variance counts again.

    Where the marginal likelihood peaks, the penalty's size equals its degrees of
    freedom times their noise. That balance is far steadier than the leave-out loss,
    so a fit pays for its distance from it.
    """
    edf, noise = np.maximum(sums.edf, 1e-9), np.maximum(sums.noise, 1e-100)
    # Classes have no scale to estimate.
    scale = 1.0 if is_classifier else noise
    balance = np.maximum(sums.size / scale / edf, 1e-12)
    imbalance = scale * np.sqrt(edf) * (1 - np.minimum(balance, 1 / balance)) ** 2
    uneven = sums.unevenness * sums.variance
    return _UNEVEN_PRICE * uneven + _IMBALANCE_PRICE * imbalance
