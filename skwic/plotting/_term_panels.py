"""Draw one term of an additive model. Each returns its lines, bands and regions."""

from math import ceil
from typing import Any

import numpy as np

from skwic import _axes
from skwic._axes import ACCENT, DATA, FIT, PLAIN
from skwic._typing import BoolArray
from skwic.plotting._terms import Axis, TermCurve, TermSurface

_MAX_POINTS = 2000
# More lines than colours get no bands and no legend, and more levels are sorted.
_MAX_LINES, _MAX_LEVELS = 10, 30

Artists = tuple[Any, Any, list[Any]]


def draw_curve(
    ax: Any, curve: TermCurve, favoured: BoolArray, style: dict[str, Any]
) -> Artists:
    """Draw lines or levels with their bands, and the rows."""
    if len(curve.axis.labels or ()) > _MAX_LEVELS:
        curve = _in_order_of_size(curve)
    axis, shape = curve.axis, (len(curve.value), -1)
    values, margins = curve.value.reshape(shape).T, curve.margin.reshape(shape).T
    lines, bands, is_crowded = [], [], len(values) > _MAX_LINES
    for k, (value, margin) in enumerate(zip(values, margins, strict=True)):
        x, color = axis.shown, FIT if is_crowded else f"C{k}"
        if axis.labels is None:
            (line,) = ax.plot(x, value, c=color, alpha=0.3 if is_crowded else 1)
        else:
            x = x + (k - (len(values) - 1) / 2) * 0.5 / len(values)
            size = 6 if len(x) <= _MAX_LEVELS else 2
            (line,) = ax.plot(x, value, "o", c=color, markersize=size)
        line.set(**style)
        lines.append(line)
        if not is_crowded:
            bands.append(_draw_band(ax, axis, x, value, margin, line.get_color()))
    if is_crowded:
        ax.set_title(
            f"{len(values)} lines, one for each {curve.legend[0] or 'output'}",
            fontsize="small",
            **PLAIN,
        )
    elif curve.legend:
        _axes.add_legend(ax, lines, curve.legend[1:], curve.legend[0])
    regions = _draw_rows(ax, curve, favoured)
    _label(ax, "x", axis)
    _limit_height(ax, curve)
    if curve.missing is not None:
        _draw_missing(ax, curve.missing, lines)
    is_joint = bool(curve.legend and curve.legend[0])
    ax.set_ylabel("Joint term" if is_joint else f"Term ({abs(curve.edf):.1f} edf)")
    return (lines, bands, regions) if curve.legend else (lines[0], bands[0], regions)


def _draw_band(ax: Any, axis: Axis, x: Any, value: Any, margin: Any, color: Any) -> Any:
    if axis.labels is None:
        return ax.fill_between(
            x, value - margin, value + margin, color=color, alpha=0.25, lw=0
        )
    alpha = 1 if len(x) <= _MAX_LEVELS else 0.25
    return ax.vlines(x, value - margin, value + margin, color=color, alpha=alpha)


def _in_order_of_size(curve: TermCurve) -> TermCurve:
    order = np.argsort(curve.value.reshape(len(curve.value), -1).mean(axis=1))
    name = f"{curve.name} ({len(order)} levels, sorted)"
    axis = curve.axis._replace(name=name, x=curve.axis.x * np.nan, labels=[])
    return curve._replace(
        axis=axis, value=curve.value[order], margin=curve.margin[order]
    )


def _draw_missing(ax: Any, missing: Any, lines: list[Any]) -> None:
    """Mark the level of missing values, just right of the panel."""
    place = {"transform": ax.get_yaxis_transform(), "clip_on": False}
    for value, margin, line in zip(*missing, lines, strict=True):
        ends = np.clip([value - margin, value, value + margin], *ax.get_ylim())
        ax.plot([1.05] * 3, ends, "-o", c=line.get_color(), markevery=[1], **place)
    ax.text(1.05, 1.01, "NaN", transform=ax.transAxes, ha="center", va="bottom")


def _limit_height(ax: Any, curve: TermCurve) -> None:
    """Fit the axis to where the rows are, since a band can be vast between them."""
    axis = curve.axis
    near = slice(None)
    if axis.labels is None and len(x := axis.x[np.isfinite(axis.x)]):
        near = np.searchsorted(axis.shown, x).clip(max=len(axis.shown) - 1)  # type: ignore[assignment]
    value, margin = curve.value[near], curve.margin[near]
    heights = [curve.value, value - margin, value + margin]
    if curve.residual is not None and axis.labels != []:
        heights.append(curve.residual)
    if curve.missing is not None:
        heights.append(curve.missing[0])
    low, high = min(map(np.min, heights)), max(map(np.max, heights))
    pad = 0.05 * (high - low) or 0.5
    ax.set_ylim(low - pad, high + pad)


def _draw_rows(ax: Any, curve: TermCurve, favoured: BoolArray) -> list[Any]:
    x, ranges = curve.axis.x, []
    if curve.axis.labels is None:
        is_known = np.isfinite(x)
        ranges = _ranges(x[is_known], favoured[is_known])
    else:
        # Multiples of the golden ratio spread the rows evenly across their level.
        x = x + (np.arange(len(x)) * 0.618 % 1 - 0.5) / 2
    height, style = curve.residual, {"marker": ".", "markersize": 3, "alpha": 0.7}
    if height is None:
        height = np.full(len(x), 0.02)
        style = {"marker": "|", "alpha": 0.4, "transform": ax.get_xaxis_transform()}
    _scatter(ax, x, height, favoured, zorder=0.5, **style)
    shade = {"color": ACCENT, "alpha": 0.12, "linewidth": 0, "zorder": 0}
    return [ax.axvspan(*ends, **shade) for ends in ranges]


def _scatter(
    ax: Any, x: np.ndarray, y: np.ndarray, favoured: BoolArray, **style: Any
) -> None:
    is_shown = np.arange(len(x)) % ceil(len(x) / _MAX_POINTS) == 0
    for rows, color, label in [
        (is_shown & ~favoured, DATA, None),
        (is_shown & favoured, ACCENT, "Weighted up"),
    ]:
        ax.plot(x[rows], y[rows], ls="", c=color, label=label, **style)


def draw_surface(
    ax: Any, surface: TermSurface, favoured: BoolArray, style: dict[str, Any]
) -> Artists:
    """Draw colours and contours, and the rows on them."""
    across, up, title, value = surface
    reach = np.abs(value).max() or 1.0
    colours = ax.pcolormesh(
        across.shown,
        up.shown,
        value,
        cmap="RdBu_r",
        vmin=-reach,
        vmax=reach,
        shading="gouraud",
    )
    contours = ax.contour(across.shown, up.shown, value, colors="0.2", linewidths=0.5)
    _scatter(ax, across.x, up.x, favoured, marker=".", markersize=1.5)
    ax.figure.colorbar(colours, ax=ax).set_label(title, **PLAIN)
    _label(ax, "x", across)
    _label(ax, "y", up)
    return contours, colours, []


def _label(ax: Any, side: str, axis: Axis) -> None:
    own = getattr(ax, f"{side}axis")
    own.set_label_text(axis.name, **PLAIN)
    if axis.labels is not None:
        _axes.label_ticks(own, axis.labels) if axis.labels else own.set_ticks([])
        ax.set_xlim(-0.5, len(axis.grid) - 0.5)
    elif axis.warp is not None:
        getattr(ax, f"set_{side}scale")("function", functions=axis.warp)
        ticks = _round_ticks(axis)
        own.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.set(**{f"{side}lim": axis.shown[[0, -1]]})
    elif side == "x":
        _axes.format_dates(ax, axis.shown)


def _round_ticks(axis: Axis) -> np.ndarray:
    """Return round numbers that are about evenly spaced on a warped axis."""
    places = axis.shown[np.linspace(0, len(axis.shown) - 1, 11).astype(int)]
    digits = 10 ** np.floor(np.log10(places[2::2] - places[:-2:2] + 1e-300) - 0.1)
    return np.unique((places[1::2] / digits).round() * digits) + 0.0


def _ranges(x: np.ndarray, favoured: BoolArray) -> list[tuple[Any, Any]]:
    """Return the few ranges of x that hold all favoured rows and no others, if any."""
    if np.isin(x[favoured], x[~favoured]).any():
        return []
    order = np.argsort(x)
    edges = np.flatnonzero(np.diff(favoured[order], prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    # Any set of rows is a union of short ranges.
    if len(starts) > max(favoured.sum() // 5, 1):
        return []
    return list(zip(x[order[starts]], x[order[stops - 1]], strict=True))
