"""Warn when the best value of a parameter seems to lie beyond the grid."""

from collections.abc import Mapping
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray
from skwic._warn import warn
from skwic.exceptions import GridEdgeWarning

# A fall in deviance below this would hardly change the predictions.
_MATERIAL_FALL = 2.0
_NOISE = 1e-9

_FALLING = (
    "The best {name}, {value:g}, is at the {side} edge of the grid, and the criterion "
    "is still falling there"
)
_SMOTHERED = (
    "Every {name} in the grid, even that at its {side} edge, penalizes so much that "
    "the fits hardly differ"
)


class _Line(NamedTuple):
    """Candidates that differ in one parameter, from one edge inward."""

    values: FloatArray
    deviance: FloatArray
    edf: FloatArray
    ic: FloatArray
    fit: FloatArray

    def reverse(self) -> "_Line":
        return _Line(*(column[::-1] for column in self))


def warn_at_edges(
    results: dict[str, Any], deviance: FloatArray, best: int, orders: Mapping[str, str]
) -> None:
    """Warn for each numeric parameter whose range should be extended.

    `orders` holds the winner's ``path_parameters``, which run from simple to flexible.
    """
    for name, value in results["params"][best].items():
        if not _is_number(value) or name.endswith("random_state"):
            continue
        values, rows = _line_through(results["params"], best, name)
        if len(rows) < 2 or values[0] < value < values[-1]:
            continue
        columns = (results[key][rows] for key in ("edf", "ic", "ic_fit"))
        line = _Line(np.array(values, float), deviance[rows], *columns)
        ends = {"lower": line, "upper": line.reverse()}
        side = "lower" if value == values[0] else "upper"
        order = orders.get(name.rpartition("__")[2])
        flexible = "lower" if order == "descending" else "upper"
        is_penalty = order == "descending" or not _are_counts(values)
        if not _is_natural_end(name, value, order) and _is_falling(ends[side]):
            _warn(name, side, _FALLING.format(name=name, value=value, side=side))
        elif order and is_penalty and _is_smothered(ends[flexible]):
            _warn(name, flexible, _SMOTHERED.format(name=name, side=flexible))


def _warn(name: str, side: str, finding: str) -> None:
    remedy = f"Add {'smaller' if side == 'lower' else 'larger'} values of {name}."
    warn(f"{finding}. {remedy}", GridEdgeWarning)


def _is_number(value: Any) -> bool:
    return isinstance(value, float | int | np.number) and not isinstance(value, bool)


def _are_counts(values: list[Any]) -> bool:
    return all(isinstance(value, int | np.integer) for value in values)


def _is_natural_end(name: str, value: float, order: str | None) -> bool:
    """Return whether the parameter is unlikely to have values beyond this one."""
    is_least_count = not isinstance(value, float) and value <= 2 and order is None
    is_whole_share = value == 1 and name.endswith("ratio")
    return value in (0, inf) or is_least_count or is_whole_share


def _line_through(
    candidates: list[dict[str, Any]], best: int, name: str
) -> tuple[list[Any], list[int]]:
    """Return the sorted values of `name`, and their rows, all else as at `best`."""
    others = [item for item in candidates[best].items() if item[0] != name]
    rows = {
        value: row
        for row, candidate in enumerate(candidates)
        if isinstance(value := candidate.get(name), float | int | np.number)
        and (not others or all(_is_same(candidate.get(k), v) for k, v in others))
    }
    values = sorted(value for value in rows if value == value)
    return values, [rows[value] for value in values]


def _is_same(first: Any, other: Any) -> bool:
    are_scalars = np.isscalar(first) and np.isscalar(other)
    return first == other if are_scalars else first is other


def _is_falling(line: _Line) -> bool:
    """Return whether the criterion would fall materially beyond the line's start."""
    step = max(len(line.values) // 10, 1)
    edge, inner, *further = line.deviance[::step][:3].tolist()
    fall, extra_edf = inner - edge, line.edf[0] - line.edf[step]
    # Values that leave the edf alone, such as rotations, are labels with no beyond.
    if not (isfinite(fall) and fall > _NOISE * abs(edge) and abs(extra_edf) > _NOISE):
        return False
    gained, fallen = (column[step] - column[0] for column in (line.fit, line.ic))
    if extra_edf > 0 and gained < fallen / 10:
        # More freedom no longer changes the fit, only the criterion's charges.
        return False
    if not (further and isfinite(earlier := further[0] - inner)):
        return fall > _MATERIAL_FALL
    if fall > 1.2 * earlier and extra_edf > 0:
        # Leaving a plateau, the fall starts small but speeds up.
        return fall > min(2 * extra_edf, _MATERIAL_FALL / 2)
    if extra_edf < 0 and _fall_to_minimum(line, step) < _MATERIAL_FALL / 2:
        return False
    # Otherwise later falls are taken to shrink geometrically.
    ratio = min(fall / earlier, 0.75) if earlier > 0 else 0.5
    return fall * ratio / (1 - ratio) > _MATERIAL_FALL


def _fall_to_minimum(line: _Line, step: int) -> float:
    """Return the fall beyond the line's simple start, along a parabola in the edf.

    Shrinking lowers the penalty linearly and raises the loss quadratically.
    """
    edf, deviance = line.edf[::step][:3], line.deviance[::step][:3]
    if not (np.diff(edf) > _NOISE).all():
        return inf
    near, far = np.diff(deviance) / np.diff(edf)
    bend = (far - near) / (edf[2] - edf[0])
    slope = near - bend * (edf[1] - edf[0])
    return max(slope, 0) ** 2 / (4 * bend) if bend > 0 else inf


def _is_smothered(line: _Line) -> bool:
    """Return whether the penalty dominates even at the line's flexible start.

    A wiggly signal then goes unseen: the criterion rises at first, and falls only far
    beyond the grid.
    """
    values, edf = line.values, line.edf
    if not (np.ptp(edf) < 1 and ((values > 0) & (values < inf)).all()):
        return False
    if edf.max() <= 1 + _NOISE:
        return bool(edf.min() >= 1 - _NOISE)
    # Against a penalty's logarithm the edf is S-shaped, and convex on its strong side.
    slope = -np.diff(edf[:3]) / np.abs(np.diff(np.log(values[:3])))
    if len(slope) == 2:
        return slope[0] > max(1.2 * slope[1], 0)
    # Two fits show no bend, but either end of the S is a whole number of coefficients:
    # the strong end is approached from above, and the weak end from below.
    return bool(0 < edf[1] % 1 < edf[0] % 1 < 0.1)
