"""Sharp peaks, which one penalty for a whole curve must clip.

Where a curve is rough for the sake of a few peaks, the criterion trades their height
against the noise everywhere else. The points of a peak that stays clipped get more
weight, which weakens the penalty there alone.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from skwic._typing import BoolArray, FloatArray
from skwic.dependence import SerialNoise
from skwic.splines.basis import BSplineBasis
from skwic.splines.smoothing.noise import standardize
from skwic.splines.smoothing.records import Series, Smooths
from skwic.splines.smoothing.sizes import larger_sizes
from skwic.splines.smoothing.stacked_problem import StackedProblem

PEAK_WEIGHT = 100.0
# A smoother curve than this many degrees of freedom per point is not chasing peaks.
_ROUGH = 0.08
# The standard deviations by which a peak's top is missed, and its shoulders stand out.
_FAR = 4.0
# How many times the usual bump a peak is.
_RARE = 12.0
# The points on each side of a top that belong to its peak.
_REACH = 5


def sharpen(
    series: Series, basis: BSplineBasis, best: Smooths
) -> tuple[Smooths, BoolArray | None]:
    """Return the curves with their peaks, and the points that got `PEAK_WEIGHT`."""
    is_rough = best.edf > np.maximum(_ROUGH * series.n_samples, 20)
    rows = np.flatnonzero(is_rough & SerialNoise(best.noise).is_white)
    if basis.periodic or not len(rows):
        return best, None
    marks = np.zeros(series.y.shape, bool)
    for row in rows[_clipped(series.take(rows), best.take(rows)).any(axis=1)]:
        one, curve = series.take([row]), best.take([row])
        sizes = [
            int(curve.n_basis[0]),
            *(k for k in larger_sizes(one) if k > curve.n_basis[0]),
        ]
        # Penalties that smooth alike, whatever the size and the weights.
        strength = (
            curve.alpha
            * one.weight.sum()
            / (sizes[0] - basis.degree) ** (2 * basis.penalty_order - 1)
        )
        for size in sizes:
            if not (found := _clipped(one, curve)).any():
                break
            marks[row] |= found[0]
            factor = np.where(marks[row], PEAK_WEIGHT, 1.0)
            own = replace(basis, n_basis=size)
            alpha = (
                strength
                * own.n_cells ** (2 * basis.penalty_order - 1)
                / np.sum(one.weight * factor)
            )
            curve = _refit(one, own, factor, alpha, curve)
        best = best.adopt(np.array([row]), curve, slice(None))
    return best, marks if marks.any() else None


def _refit(
    series: Series,
    basis: BSplineBasis,
    factor: FloatArray,
    alpha: FloatArray,
    last: Smooths,
) -> Smooths:
    problem = StackedProblem(series, basis)
    problem.reweigh(factor)
    start = np.full((1, basis.n_basis), last.coef[0, : last.n_basis[0]].mean())
    point = problem.at(problem.solve(alpha, start))
    return last._replace(
        alpha=alpha,
        n_basis=np.array([basis.n_basis]),
        edf=problem.leverage(point, alpha)[1],
        coef=point.coef,
        predictor=point.predictor,
    )


def _clipped(series: Series, smooths: Smooths) -> BoolArray:
    """Return the points (m, n) of clipped peaks. A lone spike has no shoulders."""
    places, (residual, scale) = series.places, standardize(series, smooths)
    count = places.count.clip(1)
    missed, value = (
        places.total(v) / count
        for v in (residual, residual + scale * smooths.predictor)
    )
    size = np.where(places.count > 0, np.abs(missed), np.nan)
    far = _FAR / 0.6745 * np.nanmedian(size, axis=1, keepdims=True)
    width = value.shape[1]
    wide = np.pad(value, ((0, 0), (_REACH, _REACH)))
    left, before, _, after, right = (
        wide[:, k : k + width] for k in _REACH + np.array([-_REACH, -1, 0, 1, _REACH])
    )
    shoulders = np.sign(missed) * (np.array([before, after]) - (left + right) / 2)
    is_inside = (np.arange(width) >= _REACH) & (
        np.arange(width) < places.length[..., None] - _REACH
    )
    is_top = (np.abs(missed) > far) & (shoulders.min(axis=0) > far) & is_inside
    # The tops of a cycle are no peaks.
    height = np.where(places.count > 0, np.abs(value - (left + right) / 2), np.nan)
    is_top &= height > _RARE * np.nanmedian(height, axis=1, keepdims=True)
    is_near = maximum_filter1d(is_top, 2 * _REACH + 1)
    rank = np.broadcast_to(places.rank, series.y.shape)
    return np.take_along_axis(is_near, rank, -1) & places.present
