"""The terms of a fitted additive model, evaluated for drawing."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_regressor

from skwic._dates import on_wall_clock
from skwic._summary import column_names
from skwic._typing import Data, FloatArray
from skwic._validation import column_position
from skwic.splines.columns import read_new_columns
from skwic.splines.labels import is_missing, name_levels
from skwic.splines.stack import FunctionStack
from skwic.splines.terms import LinearTerm

_CURVE_POINTS, _SURFACE_POINTS = 500, 50


class Axis(NamedTuple):
    """One column as it is drawn.

    Attributes
    ----------
    grid, shown : ndarray of shape (n_points,)
        Values of the column, and where they are drawn.
    x : ndarray of shape (n_samples,)
        Where each row is drawn; NaN or NaT if nowhere.
    labels : list of str or None
        The names of a categorical column's levels.
    warp : pair of callables, or None
        The map to an axis on which the values are spread evenly, and its inverse.
    """

    name: str
    grid: np.ndarray
    shown: np.ndarray
    x: np.ndarray
    labels: list[str] | None = None
    warp: Any = None


class TermCurve(NamedTuple):
    """One term of an additive model, as it is drawn.

    Attributes
    ----------
    edf : float
        The term's effective degrees of freedom.
    value, margin : ndarray of shape (n_points,) or (n_points, n_lines)
        The term on the `axis`, and half the width of its band.
    residual : ndarray of shape (n_samples,) or None
        Each row's term plus its residual.
    legend : list of str
        What the lines stand for, and then the name of each, if there are several.
    missing : ndarray of shape (2, n_lines) or None
        The value and the margin where the column is missing.
    """

    axis: Axis
    edf: float
    value: FloatArray
    margin: FloatArray
    residual: FloatArray | None = None
    legend: Sequence[str] = ()
    missing: FloatArray | None = None

    @property
    def name(self) -> str:
        """The column."""
        return self.axis.name

    @property
    def grid(self) -> np.ndarray:
        """The values of the column at which the term is drawn."""
        return self.axis.grid


class TermSurface(NamedTuple):
    """Two columns' terms and their interaction; `value` has a row for each `up`."""

    across: Axis
    up: Axis
    title: str
    value: FloatArray


def read_terms(
    model: Any, X: Data, y: Data, features: Sequence[Any] | None, level: float
) -> list[TermCurve | TermSurface]:
    """Return what each panel shows."""
    reader = _Reader(model, X, y, level)
    drawn = [effect for effect in model._effects if len(effect) <= 2]
    if features is None:
        return [panel for effect in drawn for panel in reader.panels(effect)]
    is_listed = np.iterable(features) and not isinstance(features, str)
    names, found = getattr(model, "feature_names_in_", None), []
    for feature in features if is_listed else ():
        own = feature if isinstance(feature, tuple | list) else [feature]
        wanted = {column_position(c, names, model.n_features_in_) for c in own}
        found.append(next((effect for effect in drawn if {*effect} == wanted), ()))
    if not (found and all(found)):
        raise ValueError(
            f"features must list some columns of X, or the model's interactions; got "
            f"{features!r}."
        )
    return [panel for effect in found for panel in reader.panels(effect)]


class _Reader:
    def __init__(self, model: Any, X: Data, y: Data, level: float) -> None:
        self._model, self._columns = model, read_new_columns(model, X)
        function, noise = model.function_, model.noise_
        is_stack = isinstance(function, FunctionStack)
        self._functions = function.functions if is_stack else [function]
        self._outputs = function.names if is_stack else []
        self._reach = (noise[0] if isinstance(noise, list) else noise).standard_limits(
            level
        )[1]
        is_plain = is_regressor(model) and not is_stack and model._ratio_name is None
        self._residual = None
        if y is not None and is_plain:
            self._residual = np.ravel(y).astype(float) - model.predict(X)

    def _evaluate(self, effect: tuple[int, ...], *columns: np.ndarray) -> FloatArray:
        """Return the values and the margins, shape (2, n_points, n_functions)."""
        pairs = [function.joint(effect, columns) for function in self._functions]
        value, variance = np.stack(pairs, axis=-1)
        return np.array([value, self._reach * np.sqrt(variance)])

    def panels(self, effect: tuple[int, ...]) -> Iterator[TermCurve | TermSurface]:
        model = self._model
        edf = float(np.mean(model.term_edf_[model._effects.index(effect)]))
        if len(effect) == 1:
            yield self._curve(effect, edf)
            return
        axes = [self._axis(j, 2 * _SURFACE_POINTS) for j in effect]
        if axes[0].labels is axes[1].labels is None:
            axes = [self._axis(j, _SURFACE_POINTS) for j in effect]
        mesh = np.meshgrid(axes[0].grid, axes[1].grid, indexing="ij")
        values = self._evaluate(effect, *map(np.ravel, mesh))
        values = values.reshape(2, *mesh[0].shape, -1)
        # Lines stand for levels, and for the fewer of them if both columns have some.
        if len(axes[0].labels or ()) and len(axes[0].grid) < len(
            axes[1].labels or range(10**9)
        ):
            axes, values = axes[::-1], values.swapaxes(1, 2)
        across, up = axes
        for k, output in enumerate([f", {name}" for name in self._outputs] or [""]):
            value, margin = values[..., k]
            if up.labels is None:
                yield TermSurface(across, up, f"Joint term{output}", value.T)
            else:
                yield TermCurve(
                    across, edf, value, margin, None, [up.name + output, *up.labels]
                )

    def _curve(self, effect: tuple[int, ...], edf: float) -> TermCurve:
        axis, column = self._axis(effect[0], _CURVE_POINTS), self._columns[effect[0]]
        values, residual, missing = self._evaluate(effect, axis.grid), None, None
        if self._residual is not None:
            residual = self._residual + self._functions[0].effect(effect, [column])
        if axis.labels is None and (is_blank := is_missing(column)).any():
            missing = self._evaluate(effect, column[is_blank][:1])[:, 0]
        value, margin = values if self._outputs else values[..., 0]
        legend = ["", *self._outputs] if self._outputs else []
        return TermCurve(axis, edf, value, margin, residual, legend, missing)

    def _axis(self, position: int, size: int) -> Axis:
        name, x = column_names(self._model)[position], self._columns[position]
        function = self._functions[0]
        term = next((function.terms[j] for j in function.members((position,))), None)
        if position in self._model._roles.categorical:
            if term is None:
                return Axis(name, x[:1], np.zeros(1), np.zeros(len(x)), ["(any)"])
            design = term.design(x)
            place = np.where(design.values[:, 0] > 0, design.cell, np.nan)
            return Axis(
                name,
                term.levels,
                np.arange(len(term.levels)),
                place,
                name_levels(term.levels),
            )
        known = x[np.isfinite(x)] if np.isfinite(x).any() else np.zeros(1, x.dtype)
        low, high = known.min(), known.max()
        if isinstance(term, LinearTerm) and term.basis.periodic:
            return _one_period(name, term, x, size)
        if (
            isinstance(term, LinearTerm)
            and term.basis.warp
            and x.dtype.kind not in "mM"
        ):
            forward, backward = warp = _warp_of(term)
            grid = backward(np.linspace(forward(1.0 * low), forward(1.0 * high), size))
            return Axis(name, grid, grid, x, warp=warp)
        return Axis(name, grid := _between(low, high, size), grid, x)


def _warp_of(term: LinearTerm) -> tuple[Any, Any]:
    warp, (origin, span, _) = term.basis.warp, term.scale
    assert warp is not None
    centre, width = origin + span * warp.centre, span * warp.width
    return (
        lambda x: np.arcsinh((x - centre) / width),
        lambda angle: centre + width * np.sinh(np.clip(angle, -100, 100)),
    )


def _one_period(name: str, term: LinearTerm, x: np.ndarray, size: int) -> Axis:
    """Return the first period, with all rows folded into it."""
    (origin, period, zone), phase = term.scale, term.scale(x) % 1
    if x.dtype.kind not in "mM":
        start = origin // period * period
        grid = np.linspace(start, start + period, size)
        return Axis(name, grid, grid, start + (x - start) % period)
    unit = np.timedelta64(round(period * 86_400e6), "us")
    shown = _between(origin, origin + unit, size)
    grid = shown - (on_wall_clock(shown, zone) - shown) if zone else shown
    return Axis(name, grid, shown, shown[0] + phase * unit)


def _between(low: Any, high: Any, size: int) -> np.ndarray:
    """Return evenly spaced points."""
    if low.dtype.kind not in "mM":
        return np.linspace(low, high, size)
    # Whole days would draw a staircase, and only Python's integers cannot overflow.
    dtype = np.result_type(low.dtype, high.dtype, f"{low.dtype.kind}8[s]")
    low, high = (int(end.astype(dtype).view(np.int64)) for end in (low, high))
    return np.array([low + (high - low) * k // (size - 1) for k in range(size)], dtype)
