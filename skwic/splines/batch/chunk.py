"""Smooth one chunk: set the bad series aside, and fit the rest in blocks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skwic._threads import one_thread_pool
from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.splines.batch.curves import CurveGroup, Curves
from skwic.splines.batch.gaps import Gaps
from skwic.splines.batch.points import Points
from skwic.splines.batch.settings import Settings
from skwic.splines.batch.sources import Chunk
from skwic.splines.scale import as_length
from skwic.splines.smoothing import Series, Smooths, choose_smoothing

_FAULTS = ["empty", "infinite", "outside_support", "too_short", "constant"]
STATUSES = np.array(["ok", *_FAULTS, "not_converged"])
_OK, _CONSTANT, _NOT_CONVERGED = 0, len(_FAULTS), len(_FAULTS) + 1
# A sum of squares above this could overflow on the way, so it counts as infinite.
_LARGEST_ENERGY = 1e280
# The number of series with the same weights from which one decomposition pays.
_SHARED_FROM = 8


class ChunkResult(NamedTuple):
    """A chunk's curves at its own points, and what was chosen for each series."""

    fitted: FloatArray
    columns: dict[str, np.ndarray]
    curves: Curves


def blank_columns(n_series: int) -> dict[str, np.ndarray]:
    """Return the per-series results of series that have no fit."""
    numbers = {name: np.full(n_series, np.nan) for name in ("alpha", "edf", "ic")}
    return numbers | {name: np.zeros(n_series, int) for name in ("n_basis", "status")}


@one_thread_pool()
def smooth_chunk(chunk: Chunk, settings: Settings) -> ChunkResult:
    """Smooth every series of a chunk."""
    points, columns = Points.of(chunk, settings.functions), blank_columns(len(chunk.y))
    columns["status"], constant = _triage(points, settings)
    columns["edf"][columns["status"] == _CONSTANT] = 1.0
    fitted = np.empty(chunk.y.shape)
    groups: list[CurveGroup] = []
    for members, weight in _blocks(points, np.flatnonzero(columns["status"] == _OK)):
        low, span, smooths = _smooth_block(points, members, weight, chunk, settings)
        means = settings.family.link.mean(smooths.predictor)
        if len(members) == len(fitted):  # Spares the commonest case a copy.
            fitted = means
        else:
            fitted[members] = means
        for name in ("alpha", "n_basis", "edf", "ic"):
            columns[name][members] = getattr(smooths, name)
        groups += _by_size(members, low, span, smooths, settings)
    unfitted = columns["status"] != _OK
    fitted[unfitted] = constant[unfitted, None]
    columns["status"][columns["ic"] == np.inf] = _NOT_CONVERGED
    gaps = None
    if settings.max_gap is not None and fitted.size:
        limit = as_length(settings.max_gap, chunk.x, "max_gap")
        gaps = _leave_gaps(fitted, points, limit)
    if chunk.x.ndim == 2:
        fitted[~np.isfinite(chunk.x)] = np.nan
    curves = Curves(chunk.rows, points.origin, settings.family, constant, groups, gaps)
    return ChunkResult(fitted, columns, curves)


def _triage(points: Points, settings: Settings) -> tuple[IntArray, FloatArray]:
    """Return each series' position in `STATUSES`, and its value if it is constant."""
    present = points.weight > 0
    count = np.broadcast_to(present.sum(axis=-1), len(points.y))
    first, last = _extent(points.x, present)
    constant = _constant_value(points.y, present)
    with np.errstate(over="ignore"):
        energy = np.vecdot(points.y, points.y)
    faults = [
        count == 0,
        energy > _LARGEST_ENERGY,
        settings.has_outside(points.y),
        (count <= settings.basis.nullity + 1) | (first == last),
        ~np.isnan(constant),
    ]
    status = np.select(faults, list(range(1, _NOT_CONVERGED)), _OK)
    return status, np.where(status == _CONSTANT, constant, np.nan)


def _constant_value(y: FloatArray, present: BoolArray) -> FloatArray:
    """Return each series' one value, or NaN if it has several."""
    if not y.size:
        return np.full(len(y), np.nan)
    value = y[np.arange(len(y)), present.argmax(axis=-1)]
    differs = y != value[:, None]
    return np.where((differs & present).any(axis=-1), np.nan, value)


def _extent(x: FloatArray, present: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return the least and greatest present x, along the last axis."""
    masked = np.where(present, x, np.nan)
    low = np.fmin.reduce(masked, axis=-1, initial=np.inf)
    return low, np.fmax.reduce(masked, axis=-1, initial=-np.inf)


def _blocks(points: Points, members: IntArray) -> Iterator[tuple[IntArray, FloatArray]]:
    """Yield series with their weights: (n,) where they share them and x, or (g, n)."""
    if not len(members):
        return
    if points.weight.ndim == 1:
        yield members, points.weight
        return
    if points.x.ndim == 1:
        patterns = defaultdict(list)
        for member in members.tolist():
            patterns[points.weight[member].tobytes()].append(member)
        for alike in patterns.values():
            if len(alike) >= _SHARED_FROM:
                yield np.array(alike), points.weight[alike[0]]
                members = np.setdiff1d(members, alike, assume_unique=True)
    if len(members):
        yield members, points.weight[members]


def _smooth_block(
    points: Points,
    members: IntArray,
    weight: FloatArray,
    chunk: Chunk,
    settings: Settings,
) -> tuple[FloatArray, FloatArray, Smooths]:
    """Return the start and length of each series' unit interval, and its curve."""
    rows: Any = slice(None) if len(members) == len(points.y) else members
    x = points.x if points.x.ndim == 1 else points.x[rows]
    low, high = (end[..., None] for end in _extent(x, weight > 0))
    span = high - low
    if settings.period is not None:
        span[:] = as_length(settings.period, chunk.x, "period")
    series = Series((x - low) / span, weight, points.y[rows], settings.family)
    if settings.criterion == "ic_tilde":
        series = series._replace(
            row_weights=points.row_weights(members, settings.functions)
        )
    basis, sizes, alphas = settings.basis, settings.sizes, settings.alphas
    return low, span, choose_smoothing(series, basis, sizes, alphas, settings.criterion)


def _by_size(
    members: IntArray,
    low: FloatArray,
    span: FloatArray,
    smooths: Smooths,
    settings: Settings,
) -> Iterator[CurveGroup]:
    for size in np.unique(smooths.n_basis).tolist():
        chosen = smooths.n_basis == size
        own: Any = chosen if low.ndim == 2 else slice(None)
        basis, coef = replace(settings.basis, n_basis=size), smooths.coef[chosen, :size]
        yield CurveGroup(members[chosen], basis, low[own], span[own], coef)


def _leave_gaps(fitted: FloatArray, points: Points, limit: float) -> Gaps:
    """Blank the points that lie in gaps longer than `limit`, and return those gaps."""
    present = np.broadcast_to(points.weight > 0, fitted.shape)
    gaps = Gaps.longer_than(limit, points.x, present)
    series, point = np.nonzero(~present)
    inside = gaps.cover(series, np.broadcast_to(points.x, fitted.shape)[series, point])
    fitted[series[inside], point[inside]] = np.nan
    return gaps
