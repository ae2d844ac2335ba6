"""The terms of an additive model, with their bands and the weighted region."""

from collections.abc import Sequence
from math import ceil
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length

from skwic import _axes
from skwic._typing import BoolArray, Data, FloatArray, Weight
from skwic._validation import check_integer, count_rows
from skwic.fit.row_weight import bind_weight
from skwic.plotting._reading import unwrap
from skwic.plotting._term_panels import draw_curve, draw_surface
from skwic.plotting._terms import TermCurve, TermSurface, read_terms
from skwic.splines.estimator import PSplineModel
from skwic.weights import factors_of


class SplineTermsDisplay:
    """The terms of a P-spline model, on the scale of its linear predictor.

    Make one with `from_estimator`. The parameters are kept as attributes.

    Parameters
    ----------
    curves : sequence of TermCurve or TermSurface
        One for each panel.
    favoured : ndarray of shape (n_samples,)
        Whether each row has extra weight.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes, of shape (n_curves,)
    figure_ : matplotlib Figure
    lines_, bands_ : list of matplotlib artists, of length n_curves
        A panel with several lines has lists, and a surface its contours and colours.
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

    def __init__(
        self, *, curves: Sequence[TermCurve | TermSurface], favoured: BoolArray
    ) -> None:
        self.curves = curves
        self.favoured = favoured

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Data,
        y: Data = None,
        *,
        features: Sequence[Any] | None = None,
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
            A P-spline model, or a search or Pipeline around one.
            In a Pipeline the terms are those of the transformed columns.
        X : array-like of shape (n_samples, n_features)
            The rows to mark.
        y : array-like of shape (n_samples,), default=None
            Their targets, for weights on y and a Gaussian model's partial residuals.
        features : sequence of int, str or pairs of them, default=None
            The columns and interactions to draw; None draws all. An interaction is
            drawn together with its columns' own terms.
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
        curves = read_terms(model, X, y, features, level)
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
            draw = draw_surface if isinstance(curve, TermSurface) else draw_curve
            line, band, regions = draw(panel, curve, self.favoured, kwargs)  # type: ignore[arg-type]
            self.lines_.append(line)
            self.bands_.append(band)
            self.regions_.append(regions)
        # Classes and quantiles have the same colours in every panel.
        legends = filter(None, (panel.get_legend() for panel in self.axes_))
        for legend in [own for own in legends if not own.get_title().get_text()][1:]:
            legend.remove()
        if self.favoured.any() and self.axes_[0].get_legend() is None:
            self.axes_[0].legend(markerscale=2, handletextpad=0)
        return self


def _evaluate(weight: Weight, X: Data, y: Data) -> FloatArray:
    """Return a weight function's values, without factors that lack the y they need."""
    values = np.ones(count_rows(X))
    for factor in factors_of(weight) if callable(weight) else ():
        if y is not None or getattr(factor, "breaks", ()) == ():
            values *= np.asarray(factor(X, y), dtype=float)
    return values


def _panels(ax: Any, count: int, n_cols: int) -> np.ndarray:
    """Return `count` axes: those given, or new ones that fill `ax` or a figure."""
    if ax is not None and np.size(ax) == count:
        return np.ravel(ax)
    if np.ndim(ax):
        raise ValueError(f"ax holds {np.size(ax)} axes, but there are {count} terms.")
    shape = ceil(count / n_cols), min(n_cols, count)
    if ax is None:
        size = 1 + 3.4 * shape[1], 0.6 + 2.7 * shape[0]
        figure = _axes.pyplot().figure(figsize=size, layout="constrained")
        grid = figure.add_gridspec(*shape)
    else:
        figure, grid = ax.figure, ax.get_subplotspec().subgridspec(*shape)
        ax.set_visible(False)
    return np.array([figure.add_subplot(grid[position]) for position in range(count)])
