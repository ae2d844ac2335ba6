"""Which rows are outliers: those that a mixture of residuals assigns to its broad part.

A flexible curve would follow a run of outliers and hide them. So the fit starts stiff,
and is freed only as the rows that it cannot reach lose their weight.
"""

from typing import Any, Protocol

import numpy as np

from skwic._typing import BoolArray, FloatArray
from skwic.families import Family

SIDES = {"low": -1, "both": 0, "high": 1}
# Each stage's degrees of freedom per term, with None for a free choice, and its refits.
_STAGES = [(2, 2), (6, 1), (None, 3), (None, 3)]
_LEAST_SHARE = 0.005
# The bounds, in standard deviations, on how far outliers are taken to spread.
_NEAREST, _FARTHEST = 8.0, 30.0


class Refittable(Protocol):
    """A model of m series, each of n rows; `trust` (m, n) multiplies their weights."""

    def choose(self, trust: FloatArray, edf: int | None) -> None:
        """Set the smoothness to about `edf`, or else to the criterion's choice."""

    def residual(self, trust: FloatArray) -> FloatArray:
        """Refit at that smoothness, and return `deviance_residual`."""


def check_side(outliers: Any, family: type[Family]) -> int | None:
    """Return the sign of the outliers to resist: 0 for both, and None for neither."""
    if outliers is None:
        return None
    if not (isinstance(outliers, str) and outliers in SIDES):
        raise ValueError(
            f"outliers must be None, 'both', 'low' or 'high'; got {outliers!r}."
        )
    if not family.supports(np.array([2.0])).all():
        raise ValueError("An outcome of 0 or 1 has no outliers. Leave outliers=None.")
    return SIDES[outliers]


def deviance_residual(family: Family, predictor: FloatArray) -> FloatArray:
    """Return residuals that are nearly normal in any family."""
    if family.is_quadratic:
        return family.y - predictor
    terms = family.terms(predictor)
    return np.copysign(np.sqrt(2 * np.abs(terms.value)), -terms.gradient)


def least_scale(family: Family, present: BoolArray) -> FloatArray:
    """Return the least standard deviation that `deviance_residual` can have."""
    least = family.resolution(1.0 * present) if family.has_dispersion else 1.0
    return np.sqrt(np.reshape(least, (-1, 1)))


def find_inliers(
    model: Refittable, present: BoolArray, side: int, least: FloatArray
) -> BoolArray:
    """Return which `present` rows (m, n) are no outliers on that `side`.

    The noise is taken to have a standard deviation of at `least`.
    """
    trust = present.astype(float)
    for edf, n_refits in _STAGES:
        model.choose(trust, edf)
        for _ in range(n_refits):
            trust = _trust(model.residual(trust), trust, present, side, least)
    return trust > 0.5


def _trust(
    residual: FloatArray, trust: FloatArray, present: BoolArray, side: int, least: Any
) -> FloatArray:
    """Return each row's chance of being normal noise, after one step of EM."""
    score = residual * side if side else np.abs(residual)
    # The other side is clean, and for both sides the median is.
    is_clean = present & (score <= 0) if side else present
    ordered = np.sort(np.where(is_clean, np.abs(score), np.inf))
    count = np.count_nonzero(is_clean, axis=-1, keepdims=True)
    median = np.take_along_axis(ordered, np.maximum(count - 1, 0) // 2, -1)
    score /= np.maximum(np.where(count > 0, median, 0.0) / 0.6745, least)
    score.clip(0, _FARTHEST, out=score)
    doubt: FloatArray = present - trust
    n_outliers = doubt.sum(axis=-1, keepdims=True) + 1e-9
    share = (n_outliers / present.sum(axis=-1, keepdims=True)).clip(_LEAST_SHARE, 0.5)
    # Outliers are spread evenly, as far again as their mean.
    reach = np.maximum(2 * np.vecdot(doubt, score)[:, None] / n_outliers, _NEAREST)
    odds = share / (1 - share) * np.sqrt(2 * np.pi) / (reach * (1 if side else 2))
    return present / (1 + odds * np.exp(score * score / 2))
