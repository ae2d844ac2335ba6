"""A fitted quantile over time, with the observations that exceed it."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from skwic._axes import ACCENT, DATA, FIT, PLAIN, format_dates, get_axes
from skwic._dates import read_dates
from skwic._typing import Data
from skwic._validation import check_number
from skwic.plotting._reading import unwrap
from skwic.splines.scale import as_coordinates


class QuantileFitDisplay:
    """A series, its fitted quantile, and the exceedances.

    An exceedance lies above a quantile of 0.5 or more, or below a lower one. Make a
    display with `from_estimator` or `from_predictions`. The parameters are kept as
    attributes.

    Parameters
    ----------
    time, y_true, y_pred : array-like of shape (n_samples,)
        Each row's number or date, its observed value and its quantile.
    quantile : float
        The level of the quantile.
    name : str, default=None
        The label of the vertical axis.

    Attributes
    ----------
    exceeds_ : ndarray of shape (n_samples,)
        Whether each row is an exceedance.
    ax_, figure_ : matplotlib Axes and Figure
    line_, observed_, exceedances_ : matplotlib artists

    Examples
    --------
    >>> from skwic import QuantileAR, QuantileFitDisplay, make_lags
    >>> X, y = make_lags([1, 4, 2, 8, 5, 7, 1, 3, 9, 2, 6], 1)
    >>> model = QuantileAR(quantile=0.75).fit(X, y)
    >>> QuantileFitDisplay.from_estimator(model, X, y).exceeds_.shape
    (10,)
    """

    def __init__(
        self,
        *,
        time: ArrayLike,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        quantile: float,
        name: str | None = None,
    ) -> None:
        self.time = time
        self.y_true = y_true
        self.y_pred = y_pred
        self.quantile = quantile
        self.name = name

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Data, y: Data, *, ax: Any = None, **kwargs: Any
    ) -> Self:
        """Plot a fitted model on its training rows or on new ones.

        Parameters
        ----------
        estimator : fitted estimator
            A model with a ``quantile`` parameter, or a search or Pipeline around one.
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        y : array-like of shape (n_samples,)
            Their observed values. The dates and name of a Series label the axes.
        ax, **kwargs
            As for `plot`.

        Returns
        -------
        display : QuantileFitDisplay
        """
        _, model = unwrap(estimator)
        if not hasattr(model, "quantile"):
            raise TypeError(
                f"{type(model).__name__} has no quantile parameter. Use a model like "
                "QuantileAR, or QuantileFitDisplay.from_predictions."
            )
        predicted = estimator.predict(X)
        return cls.from_predictions(
            y, predicted, quantile=model.quantile, ax=ax, **kwargs
        )

    @classmethod
    def from_predictions(
        cls,
        y_true: Data,
        y_pred: Data,
        *,
        quantile: float,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Plot any forecasts of a quantile, such as those of a backtest.

        Parameters
        ----------
        y_true, y_pred : array-like of shape (n_samples,)
            The observed values and their quantiles. If the first is a Series, its
            dates and name label the axes.
        quantile : float
            The level of the quantile.
        ax, **kwargs
            As for `plot`.

        Returns
        -------
        display : QuantileFitDisplay
        """
        check_consistent_length(y_true, y_pred)
        observed, predicted = (
            column_or_1d(check_array(values, ensure_2d=False, dtype=float))
            for values in (y_true, y_pred)
        )
        return cls(
            time=_time_of(y_true),
            y_true=observed,
            y_pred=predicted,
            quantile=check_number(quantile, "quantile", 0, 1, strict=True),
            name=getattr(y_true, "name", None),
        ).plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **kwargs
            Properties of the quantile's line.

        Returns
        -------
        self : QuantileFitDisplay
        """
        self.ax_ = ax = get_axes(ax)
        self.figure_ = ax.figure
        time = read_dates(self.time)
        y, fitted = np.asarray(self.y_true), np.asarray(self.y_pred)
        side, sign = ("Above", 1) if self.quantile >= 0.5 else ("Below", -1)
        # A fit passes through some training rows, up to rounding.
        rounding = 1e-9 * np.ptp(y) + 1e-14 * np.abs(y).max()
        self.exceeds_ = exceeds = sign * (y - fitted) > rounding
        order = np.argsort(time, kind="stable")
        (self.observed_,) = ax.plot(
            time[order], y[order], c=DATA, lw=0.8, label="Observed"
        )
        label = f"{100 * self.quantile:g}% quantile"
        (self.line_,) = ax.plot(time[order], fitted[order], c=FIT, label=label)
        self.line_.set(**kwargs)
        label = f"{side} it: {exceeds.sum():,} of {len(y):,} ({exceeds.mean():.1%})"
        (self.exceedances_,) = ax.plot(
            time[exceeds], y[exceeds], "o", color=ACCENT, markersize=4, label=label
        )
        ax.set_ylabel("" if self.name is None else str(self.name), **PLAIN)
        format_dates(ax, time)
        # Above the axes, since a series leaves no corner free.
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
        return self


def _time_of(y: Data) -> np.ndarray:
    """Return the dates or numbers of a pandas index, or else the rows' positions."""
    if hasattr(y, "iloc") and (time := read_dates(y.index)).dtype.kind in "Mif":
        return as_coordinates(time, "The index of y")
    return np.arange(len(y))
