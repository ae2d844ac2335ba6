"""Smooth the series of a chunk that can be stacked."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.families.links import LOG, Link
from skwic.splines.basis import BSplineBasis
from skwic.splines.batch.curves import CurveGroup
from skwic.splines.batch.points import Points
from skwic.splines.batch.settings import Settings
from skwic.splines.bridges import Bridges
from skwic.splines.scale import as_length
from skwic.splines.smoothing import (
    FIRST_SIZE,
    Component,
    Series,
    Smoother,
    Smooths,
    smooth_components,
)
from skwic.splines.smoothing.records import evaluate
from skwic.splines.warp import Warp, find_warp, may_need_warp


class Block(NamedTuple):
    """The trend's record with the sum's predictor and edf; all curves; any marks."""

    smooths: Smooths
    groups: list[CurveGroup]
    marks: BoolArray | None


def extent(x: FloatArray, present: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return the least and greatest present x, along the last axis."""
    masked = np.where(present, x, np.nan)
    low = np.fmin.reduce(masked, axis=-1, initial=np.inf)
    return low, np.fmax.reduce(masked, axis=-1, initial=-np.inf)


def _range(points: Points, members: IntArray, weight: FloatArray) -> list[FloatArray]:
    """Return these series' x, and its least and greatest present values."""
    x = (
        points.x
        if points.x.ndim == 1 or len(members) == len(points.y)
        else points.x[members]
    )
    return [x, *(end[..., None] for end in extent(x, weight > 0))]


def by_warp(
    points: Points, members: IntArray, weight: FloatArray, settings: Settings
) -> Iterator[tuple[IntArray, FloatArray, Warp | None]]:
    """Split series, whose weights have shape (n,) or (g, n), by their knots."""
    if settings.knots == "uniform" or settings.period is not None:
        yield members, weight, None
        return
    x, low, high = _range(points, members, weight)
    unit, present = np.atleast_2d((x - low) / (high - low), weight > 0)
    alike = defaultdict(list)
    for row in np.flatnonzero(may_need_warp(unit, present)).tolist():
        alike[find_warp(np.unique(unit[row, present[row]]))].append(row)
    alike.pop(None, None)
    if weight.ndim == 1 or not alike:
        yield members, weight, next(iter(alike), None)
        return
    even = np.setdiff1d(np.arange(len(members)), np.concatenate(list(alike.values())))
    for warp, rows in (alike | {None: even.tolist()}).items():
        if rows:
            yield members[rows], weight[rows], warp


def smooth_block(
    points: Points,
    members: IntArray,
    weight: FloatArray,
    warp: Warp | None,
    settings: Settings,
) -> Block:
    """Smooth these series, whose weights have shape (n,) or (g, n)."""
    rows: Any = slice(None) if len(members) == len(points.y) else members
    (x, low, high), smoother = _range(points, members, weight), settings.smoother
    spans = [high - low]
    smoothers = [replace(smoother, basis=replace(smoother.basis, warp=warp))]
    if settings.period is not None:
        spans[0][:] = as_length(settings.period, points.coordinates, "period")
    if settings.season is not None:
        spans.insert(
            0,
            np.full_like(low, as_length(settings.season, points.coordinates, "season")),
        )
        basis = replace(smoother.basis, n_basis=FIRST_SIZE, periodic=True)
        smoothers.insert(0, Smoother(basis, autocorrelation=smoother.autocorrelation))
    components = [
        Component(s, s.basis.place((x - low) / span))
        for s, span in zip(smoothers, spans, strict=True)
    ]
    series = Series(components[-1].unit, weight, points.y[rows], settings.family)
    if smoother.criterion == "ic_tilde":
        series = replace(
            series, row_weights=points.row_weights(members, settings.functions)
        )
    (*seasons, trend), marks = smooth_components(series, components, settings.outliers)
    for season in seasons:
        _move_level(season, trend, smoothers[0].basis, settings.family.link)
    kept, groups = weight > 0, []
    if marks is not None and settings.outliers is not None:
        kept = kept & ~marks
    for smooths, component, span in zip(
        [*seasons, trend], components, spans, strict=True
    ):
        kind, is_season = component.smoother.basis, smooths is not trend
        for own, basis, coef, bridges in _by_size(smooths, kind, component.unit, kept):
            start, length = (a[own] if a.ndim == 2 else a for a in (low, span))
            alpha = smooths.alpha[own]
            groups.append(
                CurveGroup(
                    members[own], basis, start, length, alpha, coef, bridges, is_season
                )
            )
    for season in seasons:
        predictor, edf = trend.predictor + season.predictor, trend.edf + season.edf - 1
        trend = trend._replace(predictor=predictor, edf=edf)
    return Block(trend, groups, marks)


def _move_level(
    season: Smooths, trend: Smooths, kind: BSplineBasis, link: Link
) -> None:
    """Make each season neutral, in place: under a log link, a factor with mean 1."""
    level = (season.coef.sum(axis=1) / season.n_basis)[:, None]
    for size in np.unique(season.n_basis).tolist() if link is LOG else []:
        rows, phases = season.n_basis == size, np.arange(4 * size) / (4 * size)
        curves = evaluate(
            replace(kind, n_basis=size).design(phases), season.coef[rows, :size]
        )
        level[rows] = link.predictor(link.mean(curves).mean(axis=1, keepdims=True))
    for smooths, change in (season, -level), (trend, level):
        smooths.coef[:] += change
        smooths.predictor[:] += change


def _by_size(
    smooths: Smooths, kind: BSplineBasis, unit: FloatArray, kept: BoolArray
) -> Iterator[tuple[IntArray, BSplineBasis, FloatArray, Bridges | None]]:
    """Yield the curves of each size with their bridges, and put those in `smooths`."""
    unit, kept = np.broadcast_arrays(unit, kept)
    for size in np.unique(smooths.n_basis).tolist():
        chosen, basis = (
            np.flatnonzero(smooths.n_basis == size),
            replace(kind, n_basis=size),
        )
        is_whole = kept.ndim == 1 or len(chosen) == len(kept)
        own, present = (unit, kept) if is_whole else (unit[chosen], kept[chosen])
        coef = smooths.coef[chosen, :size]
        if (bridges := Bridges.of(basis, coef, own, present)) is not None:
            series, point = np.nonzero(
                np.broadcast_to(~present, (len(chosen), kept.shape[-1]))
            )
            place = np.broadcast_to(own, (len(chosen), kept.shape[-1]))[series, point]
            values = smooths.predictor[chosen[series], point]
            bridges.amend(values, series, place % 1 if basis.periodic else place)
            smooths.predictor[chosen[series], point] = values
        yield chosen, basis, coef, bridges
