"""The picture of one series of a batch."""

from typing import Any

import numpy as np

from skwic._axes import ACCENT, DATA, FIT, PLAIN, format_dates, get_axes
from skwic.splines.batch.chunk import STATUSES, smooth_chunk
from skwic.splines.batch.filling import fill
from skwic.splines.batch.intervals import limits
from skwic.splines.batch.points import Points
from skwic.splines.batch.settings import Settings
from skwic.splines.batch.sources import Chunk


def draw_series(
    chunk: Chunk, settings: Settings, level: float, name: str, ax: Any
) -> Any:
    """Smooth a chunk of one series, and draw it."""
    ax, points = get_axes(ax), Points.of(chunk, settings)
    (curve,), columns, curves = smooth_chunk(chunk, settings)
    is_chosen = settings.smoother.alphas is None
    (band,) = limits(curves, points, points.coordinates, level, is_chosen)
    x, (y,), is_seen = chunk.x.ravel(), chunk.y, points.weight.ravel() > 0
    (is_outlier,) = curves.factor(len(y)) == 0
    order = np.argsort(x)[: np.count_nonzero(np.isfinite(x))]
    ax.plot(
        x[is_seen & ~is_outlier],
        y[is_seen & ~is_outlier],
        ".",
        color=DATA,
        label="Observed",
    )
    if is_outlier.any():
        ax.plot(x[is_outlier], y[is_outlier], "x", color=DATA, label="Outlier")
    if not is_seen.all():
        filled = fill(curves, points)[0, ~is_seen]
        ax.plot(x[~is_seen], filled, ".", color=ACCENT, label="Filled", zorder=3)
    ax.plot(x[order], curve[order], color=FIT, label="Curve")
    # A band across a gap may be vast, and must not set the axis.
    ax.set_ylim(ax.get_ylim())
    label = f"{100 * level:g}% band"
    ax.fill_between(x[order], *band[order].T, color=FIT, alpha=0.2, lw=0, label=label)
    status, edf = STATUSES[columns["status"][0]], columns["edf"][0]
    summary = f"{edf:.1f} degrees of freedom" if status == "ok" else status
    ax.set_title(f"Series {name}: {summary}", **PLAIN)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    format_dates(ax, x)
    return ax
