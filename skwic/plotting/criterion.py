"""A search's criterion along one parameter."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skwic._axes import FIT, PLAIN, WINNER, get_axes, label_ticks
from skwic._typing import FloatArray
from skwic.plotting._reading import are_numbers, read_profile


class CriterionDisplay:
    """The criterion along one parameter, split into fit and penalty.

    Make one with `from_estimator`. The parameters are kept as attributes.

    Parameters
    ----------
    param_name : str
        The label of the horizontal axis.
    param_range : sequence of length n_values
        The parameter's values.
    value : array-like of shape (n_values,)
        The criterion or score; NaN is left out.
    fit : array-like of shape (n_values,), default=None
        The criterion without its penalty.
    best_index : int, default=None
        The position of the winner.
    value_name : str, default="Criterion"
        The label of the vertical axis.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    line_, fit_line_, penalty_, winner_ : matplotlib artists
        The last three are None where there is nothing to draw.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skwic import CriterionDisplay, WeightedICSearchCV
    >>> search = WeightedICSearchCV(Ridge(), {"alpha": [1e-3, 1e-2, 0.1, 1]})
    >>> search = search.fit(*load_diabetes(return_X_y=True))
    >>> CriterionDisplay.from_estimator(search).ax_.get_xscale()
    'log'
    """

    def __init__(
        self,
        *,
        param_name: str,
        param_range: Sequence[Any],
        value: ArrayLike,
        fit: ArrayLike | None = None,
        best_index: int | None = None,
        value_name: str = "Criterion",
    ) -> None:
        self.param_name = param_name
        self.param_range = param_range
        self.value = value
        self.fit = fit
        self.best_index = best_index
        self.value_name = value_name

    @classmethod
    def from_estimator(
        cls,
        search: Any,
        param_name: str | None = None,
        *,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Plot a fitted search.

        Each value of the parameter shows its best candidate, whatever the other
        parameters are. A search that ranked by a score shows that score.

        Parameters
        ----------
        search : fitted WeightedICSearchCV or GridSearchCV
            The search.
        param_name : str, default=None
            The parameter, as the grid names it. None takes the only one that varies.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **kwargs
            Properties of the criterion's line.

        Returns
        -------
        display : CriterionDisplay
        """
        profile = read_profile(search, None if param_name is None else [param_name], 1)
        results = search.cv_results_
        return cls(
            param_name=profile.names[0],
            param_range=profile.values[0],
            value=profile.take(results[profile.key]),
            fit=profile.take(results["ic_fit"]) if profile.key == "ic" else None,
            best_index=profile.winner[0] if profile.winner else None,
            value_name=profile.label,
        ).plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the display. Values that explode run off the top of the axes.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **kwargs
            Properties of the criterion's line.

        Returns
        -------
        self : CriterionDisplay
        """
        self.ax_ = ax = get_axes(ax)
        self.figure_ = ax.figure
        x, value = self._place(), np.asarray(self.value, dtype=float)
        is_curve = are_numbers(self.param_range)
        label = "Score" if self.fit is None else "Fit + penalty"
        (self.line_,) = ax.plot(x, value, ".-" if is_curve else "o", c=FIT, label=label)
        self.line_.set(**kwargs)
        self.fit_line_ = self.penalty_ = self.winner_ = None
        if self.fit is not None:
            self._split(x, value, np.asarray(self.fit, dtype=float), is_curve)
        if (best := self.best_index) is not None:
            (self.winner_,) = ax.plot(x[best], value[best], label="Chosen", **WINNER)
        ax.set_xlabel(self.param_name, **PLAIN)
        ax.set_ylabel(self.value_name, **PLAIN)
        ax.legend()
        return self

    def _place(self) -> FloatArray:
        """Return where the parameter's values lie, and set the axis up for them."""
        if not are_numbers(self.param_range):
            label_ticks(self.ax_.xaxis, self.param_range)
            self.ax_.set_xlim(-0.5, len(self.param_range) - 0.5)
            return np.arange(len(self.param_range), dtype=float)
        x = np.asarray(self.param_range, dtype=float)
        positive = x[x > 0]
        if x.min() < 0 or not _is_geometric(positive):
            is_whole = bool((x == x.round()).all())
            self.ax_.xaxis.get_major_locator().set_params(integer=is_whole)
        elif x.min() > 0:
            self.ax_.set_xscale("log")
        else:
            self.ax_.set_xscale("symlog", linthresh=positive.min())
        return x

    def _split(
        self, x: FloatArray, value: FloatArray, fit: FloatArray, is_curve: bool
    ) -> None:
        ax, color = self.ax_, self.line_.get_color()
        style = "--" if is_curve else "_"
        (self.fit_line_,) = ax.plot(x, fit, style, color=color, ms=12, label="Fit")
        shade = {"color": color, "alpha": 0.2, "label": "Penalty"}
        if is_curve:
            self.penalty_ = ax.fill_between(x, fit, value, linewidth=0, **shade)
        else:
            self.penalty_ = ax.vlines(x, fit, value, linewidth=12, **shade)
        if (shown := np.isfinite(value)).any():
            low = fit[shown].min()
            chosen = low if self.best_index is None else value[self.best_index]
            span = 3 * (np.fmax(np.median(value[shown]), chosen) - low)
            if is_curve and value[shown].max() > low + span > low:
                ax.set_ylim(low - span / 20, low + span)


def _is_geometric(values: FloatArray) -> bool:
    """Return whether positive values spread more evenly on a logarithmic axis."""
    if len(values) < 3 or values.max() < 20 * values.min():
        return False
    linear, logarithmic = (
        np.diff(v).max() / np.ptp(v) for v in (values, np.log(values))
    )
    return logarithmic < linear
