"""Smooth one chunk: set the bad series aside, and fit the rest in blocks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skwic._threads import one_thread_pool
from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.dependence import SerialNoise
from skwic.splines.batch.block import by_warp, extent, smooth_block
from skwic.splines.batch.curves import Curves
from skwic.splines.batch.gaps import Gaps
from skwic.splines.batch.points import Points
from skwic.splines.batch.settings import Settings
from skwic.splines.batch.sources import Chunk
from skwic.splines.scale import as_length
from skwic.splines.smoothing import mark_weight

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
    numbers = {
        name: np.full(n_series, np.nan)
        for name in ("alpha", "edf", "ic", "autocorrelation")
    }
    return numbers | {name: np.zeros(n_series, int) for name in ("n_basis", "status")}


@one_thread_pool()
def smooth_chunk(chunk: Chunk, settings: Settings) -> ChunkResult:
    """Smooth every series of a chunk."""
    points, columns = Points.of(chunk, settings), blank_columns(len(chunk.y))
    columns["status"], constant = _triage(points, settings)
    columns["edf"][columns["status"] == _CONSTANT] = 1.0
    fitted, groups = np.empty(chunk.y.shape), []
    noise = SerialNoise.first_order(np.zeros(len(fitted))).parameters
    marks = np.zeros(fitted.shape, bool)
    stacks = _blocks(points, np.flatnonzero(columns["status"] == _OK))
    for members, weight, warp in (
        s for own in stacks for s in by_warp(points, *own, settings)
    ):
        block = smooth_block(points, members, weight, warp, settings)
        means = settings.family.link.mean(block.smooths.predictor)
        if len(members) == len(fitted):  # Spares the commonest case a copy.
            fitted = means
        else:
            fitted[members] = means
        for name in ("alpha", "n_basis", "edf", "ic"):
            columns[name][members] = getattr(block.smooths, name)
        noise[members] = block.smooths.noise
        columns["autocorrelation"][members] = SerialNoise(noise[members]).correlation
        if block.marks is not None:
            marks[members] = block.marks
        groups += block.groups
    unfitted = columns["status"] != _OK
    fitted[unfitted] = constant[unfitted, None]
    columns["status"][columns["ic"] == np.inf] = _NOT_CONVERGED
    gaps = None
    if settings.max_gap is not None and fitted.size:
        limit = as_length(settings.max_gap, chunk.x, "max_gap")
        gaps = _leave_gaps(fitted, points, limit)
    if chunk.x.ndim == 2:
        fitted[~np.isfinite(chunk.x)] = np.nan
    curves = Curves(
        chunk.rows,
        points.origin,
        settings.clock(chunk.x),
        settings.family,
        constant,
        groups,
        gaps,
        noise,
        np.packbits(marks, axis=1) if marks.any() else None,
        mark_weight(settings.outliers),
        points.checksum,
    )
    return ChunkResult(fitted, columns, curves)


def _triage(points: Points, settings: Settings) -> tuple[IntArray, FloatArray]:
    """Return each series' position in `STATUSES`, and its value if it is constant."""
    present = points.weight > 0
    count = np.broadcast_to(present.sum(axis=-1), len(points.y))
    first, last = extent(points.x, present)
    constant = _constant_value(points.y, present)
    least = 0.0
    if settings.season is not None and points.x.size:
        least = as_length(settings.season, points.coordinates, "season")
    faults = [
        count == 0,
        points.energy > _LARGEST_ENERGY,
        settings.has_outside(points.y),
        (count <= settings.smoother.basis.nullity + 1) | (last - first <= least),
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


def _leave_gaps(fitted: FloatArray, points: Points, limit: float) -> Gaps:
    """Blank the points that lie in gaps longer than `limit`, and return those gaps."""
    present = np.broadcast_to(points.weight > 0, fitted.shape)
    gaps = Gaps.longer_than(limit, points.x, present)
    series, point = np.nonzero(~present)
    inside = gaps.cover(series, np.broadcast_to(points.x, fitted.shape)[series, point])
    fitted[series[inside], point[inside]] = np.nan
    return gaps
