"""Confidence limits for the curves of a chunk, as each series has them alone."""

from collections import defaultdict

import numpy as np

from skwic._threads import one_thread_pool
from skwic._typing import FloatArray
from skwic.splines.batch.curves import CurveGroup, Curves
from skwic.splines.batch.points import Points
from skwic.splines.model_noise import along
from skwic.splines.path import SplineData, SplinePath
from skwic.splines.scale import UnitScale
from skwic.splines.terms import SmoothTerm
from skwic.splines.uncertainty import estimate


@one_thread_pool()
def limits(
    curves: Curves, points: Points, x_new: np.ndarray, level: float, is_chosen: bool
) -> FloatArray:
    """Return the lower and upper limits (m, n, 2) at points (n,) or (m, n)."""
    shape = len(points.y), x_new.shape[-1]
    if not curves.groups and np.isnan(curves.constant).all():
        return np.full((*shape, 2), np.nan)
    parts: dict[int, list[tuple[CurveGroup, int]]] = defaultdict(list)
    for group in curves.groups:
        for position, member in enumerate(group.members.tolist()):
            parts[member].append((group, position))
    distance = curves.distance(x_new)
    bounds = np.stack([curves.predictor(distance)] * 2, axis=-1)
    factors = curves.factor(points.y.shape[1])
    weights = points.weight * factors
    x, new = np.broadcast_to(points.x, weights.shape), np.broadcast_to(distance, shape)
    for s, own in parts.items():
        terms = [
            SmoothTerm((0,), _scale(*part), x.shape[1], part[0].basis) for part in own
        ]
        data = SplineData(
            [x[s]],
            curves.family(points.y[s]),
            weights[s],
            time=x[s],
            marks=factors[s] > 1 if (factors[s] > 1).any() else None,
        )
        path = SplinePath(terms, data)
        path.dependence = along(path, curves.noise[s])
        alpha = np.array([group.alpha[position] for group, position in own])
        result = estimate(path, alpha, path.fit(alpha), 0 if is_chosen else len(alpha))
        function, noise = result.function(path), result.noise
        found = function.limits(
            [new[s]], noise.standard_limits(level), curves.family.link
        )
        # A season and a trend were fitted in turn, so the centre is their own.
        bounds[s] += found - function.value([new[s]])[:, None]
    return curves.blank(curves.family.link.mean(bounds), distance, curves.constant)


def _scale(group: CurveGroup, position: int) -> UnitScale:
    low, span = (a[position] if a.ndim == 2 else a for a in (group.low, group.span))
    return UnitScale(low[0], span[0])
