"""What the displays share: matplotlib, colours and labels."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

# Names come from the user's data, where "$" is a currency and not mathematics.
PLAIN = {"parse_math": False, "usetex": False}

FIT, ACCENT, DATA = "C0", "C1", "0.6"
WINNER = {
    "marker": "*",
    "markersize": 15,
    "markeredgecolor": "white",
    "color": ACCENT,
    "linestyle": "none",
    "clip_on": False,
}


def pyplot() -> ModuleType:
    """Return matplotlib's pyplot, which is imported only when something is drawn."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib. Install it with skwic's extra: "
            "pip install 'skwic[plot]'."
        ) from error
    return plt


def get_axes(ax: Any) -> Any:
    """Return `ax`, or new axes if it is None."""
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def label_ticks(axis: Any, values: Sequence[Any], max_ticks: int = 30) -> None:
    """Label the positions 0, 1, ... of an axis with some or all of `values`."""
    positions = range(0, len(values), -(-len(values) // max_ticks))
    labels = [_format(values[position]) for position in positions]
    is_crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 45
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(positions, labels, **PLAIN, **(slant if is_crowded else {}))


def add_legend(ax: Any, lines: list[Any], labels: Sequence[str], title: str) -> None:
    """Show users' labels as they are, even those that start with an underscore."""
    legend = ax.legend(lines, ["-"] * len(lines), title=title, fontsize="small")
    legend.get_title().set(**PLAIN)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)


def format_dates(ax: Any, x: np.ndarray) -> None:
    """Give a horizontal axis of dates short labels that do not overlap."""
    if x.dtype.kind == "M":
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        locator = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(
            major_locator=locator, major_formatter=ConciseDateFormatter(locator)
        )


def _format(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.3g}"
    text = " ".join(str(value).split())
    return text if len(text) <= 60 else text[:59] + "…"
