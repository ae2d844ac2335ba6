"""The terms of an additive model, with their bands and the weighted region."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import check_consistent_length

from skwic import _axes
from skwic._axes import ACCENT, DATA, FIT, PLAIN
from skwic._typing import BoolArray, Data, FloatArray, Weight
from skwic._validation import check_integer, column_position, count_rows
from skwic.fit.row_weight import bind_weight
from skwic.plotting._reading import unwrap
from skwic.splines.columns import read_new_columns
from skwic.splines.estimator import PSplineModel
from skwic.weights import factors_of

_MAX_POINTS = 2000


class TermCurve(NamedTuple):
    """One term of an additive model, as it is drawn.

    Attributes
    ----------
    name : str
        The column.
    edf : float
        The term's effective degrees of freedom.
    is_categorical : bool
        Whether `grid` holds levels.
    grid, value, margin : ndarray of shape (n_points,)
        Values of the column, the term there, and half the width of its band.
    x : ndarray of shape (n_samples,)
        The column at each row.
    residual : ndarray of shape (n_samples,) or None
        Each row's term plus its residual.
    """

    name: str
    edf: float
    is_categorical: bool
    grid: np.ndarray
    value: FloatArray
    margin: FloatArray
    x: np.ndarray
    residual: FloatArray | None


class SplineTermsDisplay:
    """The terms of a P-spline model, on the scale of its linear predictor.

    Make one with `from_estimator`. The parameters are kept as attributes.

    Parameters
    ----------
    curves : sequence of TermCurve
        One for each panel.
    favoured : ndarray of shape (n_samples,)
        Whether each row has extra weight.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes, of shape (n_curves,)
    figure_ : matplotlib Figure
    lines_, bands_ : list of matplotlib artists, of length n_curves
    regions_ : list of lists of matplotlib artists
        Each panel's shaded ranges.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skwic import PSplineRegressor, SplineTermsDisplay
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = PSplineRegressor().fit(X[:, 2:4], y)
    >>> SplineTermsDisplay.from_estimator(model, X[:, 2:4], y).axes_.shape
    (2,)
    """

    def __init__(self, *, curves: Sequence[TermCurve], favoured: BoolArray) -> None:
        self.curves = curves
        self.favoured = favoured

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Data,
        y: Data = None,
        *,
        features: Sequence[int | str] | None = None,
        level: float = 0.95,
        sample_weight: Weight = None,
        ax: Any = None,
        n_cols: int = 3,
        **kwargs: Any,
    ) -> Self:
        """Plot a fitted model over the range of X.

        Rows that the model's ``weight_function``, the search's ``score_weight`` or
        `sample_weight` favours are coloured. Where they are ranges of one column,
        those are shaded.

        Parameters
        ----------
        estimator : fitted estimator
            A PSplineRegressor or PSplineClassifier, or a search or Pipeline around one.
            In a Pipeline the terms are those of the transformed columns.
        X : array-like of shape (n_samples, n_features)
            The rows to mark.
        y : array-like of shape (n_samples,), default=None
            Their targets, for weights on y and a Gaussian model's partial residuals.
        features : sequence of int or str, default=None
            The columns to draw; None draws all.
        level : float, default=0.95
            The coverage of the pointwise confidence bands.
        sample_weight : array-like of shape (n_samples,) or callable, default=None
            Further weights to show.
        ax, n_cols, **kwargs
            As for `plot`.

        Returns
        -------
        display : SplineTermsDisplay
        """
        steps, model = unwrap(estimator)
        if not isinstance(model, PSplineModel):
            raise TypeError(
                f"{type(model).__name__} has no spline terms. Use a P-spline model, "
                "or sklearn.inspection.PartialDependenceDisplay."
            )
        check_consistent_length(X, y)
        weight = bind_weight(sample_weight, X, y).values
        weight = weight * _evaluate(getattr(estimator, "score_weight", None), X, y)
        for step in steps:
            X = step.transform(X)
        weight *= _evaluate(model.get_params()["weight_function"], X, y)
        # A step weight favours all above its lowest step; a smooth one, its upper half.
        is_stepped = len(np.unique(weight)) <= 10
        favoured = weight > (weight.min() if is_stepped else np.median(weight))
        curves = _curves(model, X, y, features, level)
        return cls(curves=curves, favoured=favoured).plot(ax, n_cols=n_cols, **kwargs)

    def plot(self, ax: Any = None, *, n_cols: int = 3, **kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes or array-like of them, default=None
            One for each term, or one whose space they share. None makes a new figure.
        n_cols : int, default=3
            The most panels in a row, unless each has its `ax`.
        **kwargs
            Properties of the terms' lines.

        Returns
        -------
        self : SplineTermsDisplay
        """
        self.axes_ = _panels(ax, len(self.curves), check_integer(n_cols, "n_cols", 1))
        self.figure_ = self.axes_[0].figure
        self.lines_: list[Any] = []
        self.bands_: list[Any] = []
        self.regions_: list[list[Any]] = []
        for panel, curve in zip(self.axes_, self.curves, strict=True):
            self._draw_term(panel, curve, kwargs)
            self._draw_rows(panel, curve)
            panel.set_xlabel(curve.name, **PLAIN)
            panel.set_ylabel(f"Term ({curve.edf:.1f} edf)")
        if self.favoured.any():
            self.axes_[0].legend(markerscale=2, handletextpad=0)
        return self

    def _draw_term(self, ax: Any, curve: TermCurve, style: dict[str, Any]) -> None:
        low, high = curve.value - curve.margin, curve.value + curve.margin
        x = np.arange(len(curve.grid)) if curve.is_categorical else curve.grid
        (line,) = ax.plot(x, curve.value, "o" if curve.is_categorical else "-", c=FIT)
        line.set(**style)
        if curve.is_categorical:
            band = ax.vlines(x, low, high, color=line.get_color())
            levels = curve.grid
            if levels.dtype.kind == "M":
                levels = np.datetime_as_string(levels, "auto")
            _axes.label_ticks(ax.xaxis, levels.tolist())
            ax.set_xlim(-0.5, len(x) - 0.5)
        else:
            band = ax.fill_between(
                x, low, high, color=line.get_color(), alpha=0.25, lw=0
            )
            _axes.format_dates(ax, x)
        self.lines_.append(line)
        self.bands_.append(band)

    def _draw_rows(self, ax: Any, curve: TermCurve) -> None:
        x = curve.x
        if curve.is_categorical:
            # Multiples of the golden ratio spread the rows evenly across their level.
            x = (
                np.searchsorted(curve.grid, x)
                + (np.arange(len(x)) * 0.618 % 1 - 0.5) / 2
            )
        ranges = [] if curve.is_categorical else _ranges(x, self.favoured)
        shade = {"color": ACCENT, "alpha": 0.12, "linewidth": 0, "zorder": 0}
        self.regions_.append([ax.axvspan(*ends, **shade) for ends in ranges])
        height, style = curve.residual, {"marker": ".", "markersize": 3, "alpha": 0.7}
        if height is None:
            height = np.full(len(x), 0.02)
            style = {"marker": "|", "alpha": 0.4, "transform": ax.get_xaxis_transform()}
        is_shown = np.arange(len(x)) % ceil(len(x) / _MAX_POINTS) == 0
        for rows, color, label in [
            (is_shown & ~self.favoured, DATA, None),
            (is_shown & self.favoured, ACCENT, "Weighted up"),
        ]:
            ax.plot(
                x[rows], height[rows], ls="", c=color, label=label, zorder=0.5, **style
            )


def _evaluate(weight: Weight, X: Data, y: Data) -> FloatArray:
    """Return a weight function's values, without factors that lack the y they need."""
    values = np.ones(count_rows(X))
    for factor in factors_of(weight) if callable(weight) else ():
        if y is not None or getattr(factor, "breaks", ()) == ():
            values *= np.asarray(factor(X, y), dtype=float)
    return values


def _curves(
    model: Any, X: Data, y: Data, features: Sequence[int | str] | None, level: float
) -> list[TermCurve]:
    columns, function = read_new_columns(model, X), model.function_
    names = getattr(model, "feature_names_in_", None)
    # A term of several columns has no curve.
    drawn = {
        t.columns[0]: j for j, t in enumerate(function.terms) if len(t.columns) == 1
    }
    features = list(drawn) if features is None else features
    if isinstance(features, str) or not np.iterable(features) or not len(features):
        raise ValueError(f"features must list some columns of X; got {features!r}.")
    has_residuals = y is not None and is_regressor(model) and model._family.is_quadratic
    residual = np.ravel(y).astype(float) - model.predict(X) if has_residuals else None
    _, n_errors = model.noise_.standard_limits(level)
    curves = []
    for position in (column_position(f, names, len(columns)) for f in features):
        j = drawn[position]
        x, levels = columns[position], function.terms[j].levels
        grid = _grid(x) if levels is None else levels
        curve = TermCurve(
            name=f"x{position}" if names is None else names[position],
            edf=model.term_edf_[j],
            is_categorical=levels is not None,
            grid=grid,
            value=function.term_value(j, [grid]),
            margin=n_errors * np.sqrt(function.term_variance(j, [grid])),
            x=x,
            residual=residual + function.term_value(j, [x]) if has_residuals else None,
        )
        curves.append(curve)
    return curves


def _grid(x: np.ndarray, size: int = 500) -> np.ndarray:
    """Return evenly spaced points over the range of x."""
    if x.dtype.kind not in "mM":
        return np.linspace(x.min(), x.max(), size)
    # Whole days would draw a staircase, and only Python's integers cannot overflow.
    dtype = np.result_type(x.dtype, f"{x.dtype.kind}8[s]")
    low, high = (int(end.astype(dtype).view(np.int64)) for end in (x.min(), x.max()))
    return np.array([low + (high - low) * k // (size - 1) for k in range(size)], dtype)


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


def _panels(ax: Any, count: int, n_cols: int) -> np.ndarray:
    """Return `count` axes: those given, or new ones that fill `ax` or a figure."""
    if ax is not None and np.size(ax) == count:
        return np.ravel(ax)
    if np.ndim(ax):
        raise ValueError(f"ax holds {np.size(ax)} axes, but there are {count} terms.")
    shape = ceil(count / n_cols), min(n_cols, count)
    if ax is None:
        size = 1 + 3.2 * shape[1], 0.6 + 2.6 * shape[0]
        figure = _axes.pyplot().figure(figsize=size, layout="constrained")
        grid = figure.add_gridspec(*shape)
    else:
        figure, grid = ax.figure, ax.get_subplotspec().subgridspec(*shape)
        ax.set_visible(False)
    return np.array([figure.add_subplot(grid[position]) for position in range(count)])
