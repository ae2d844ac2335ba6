"""A search's criterion over two parameters."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skwic._axes import PLAIN, WINNER, get_axes, label_ticks
from skwic.plotting._reading import read_profile


class CriterionHeatmapDisplay:
    """How far each setting of two parameters falls short of the best.

    Make one with `from_estimator`. The parameters are kept as attributes.

    Parameters
    ----------
    param_names : pair of str
        The labels of the horizontal and the vertical axis.
    param_ranges : pair of sequences, of lengths n_x and n_y
        The values of the two parameters.
    gap : array-like of shape (n_x, n_y)
        The distance from the best criterion or score; NaN is drawn in grey.
    best_index : pair of int, default=None
        The position of the winner in `gap`.
    gap_name : str, default="Criterion above the best"
        The label of the colour bar.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    image_, colorbar_, winner_ : matplotlib artists
        The last two are None where they are not drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import ElasticNet
    >>> from skwic import CriterionHeatmapDisplay, WeightedICSearchCV
    >>> grid = {"alpha": [1e-4, 1e-3, 1e-2, 0.1], "l1_ratio": [0.5, 1]}
    >>> search = WeightedICSearchCV(ElasticNet(), grid)
    >>> search = search.fit(*load_diabetes(return_X_y=True))
    >>> CriterionHeatmapDisplay.from_estimator(search).gap.shape
    (4, 2)
    """

    def __init__(
        self,
        *,
        param_names: Sequence[str],
        param_ranges: Sequence[Sequence[Any]],
        gap: ArrayLike,
        best_index: Sequence[int] | None = None,
        gap_name: str = "Criterion above the best",
    ) -> None:
        self.param_names = param_names
        self.param_ranges = param_ranges
        self.gap = gap
        self.best_index = best_index
        self.gap_name = gap_name

    @classmethod
    def from_estimator(
        cls,
        search: Any,
        param_names: Sequence[str] | None = None,
        *,
        ax: Any = None,
        colorbar: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Plot a fitted search.

        Each cell shows its best candidate, whatever the other parameters are. A search
        that ranked by ``scoring`` or by folds shows that score.

        Parameters
        ----------
        search : fitted WeightedICSearchCV or GridSearchCV
            The search.
        param_names : pair of str, default=None
            The horizontal and the vertical parameter. None takes the two that vary.
        ax, colorbar, **kwargs
            As for `plot`.

        Returns
        -------
        display : CriterionHeatmapDisplay
        """
        profile = read_profile(search, param_names, 2)
        is_criterion = profile.key == "ic"
        loss = profile.take(search.cv_results_[profile.key]) * (
            1 if is_criterion else -1
        )
        return cls(
            param_names=profile.names,
            param_ranges=profile.values,
            gap=loss - np.nanmin(loss, initial=np.inf),
            best_index=profile.winner,
            gap_name="Criterion above the best"
            if is_criterion
            else "Score below the best",
        ).plot(ax, colorbar=colorbar, **kwargs)

    def plot(self, ax: Any = None, *, colorbar: bool = True, **kwargs: Any) -> Self:
        """Draw the display, with a scale of colours that is finest near the best.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        colorbar : bool, default=True
            Whether to add a colour bar.
        **kwargs
            Passed to ``imshow``, such as ``cmap``, ``vmax`` or ``norm``.

        Returns
        -------
        self : CriterionHeatmapDisplay
        """
        self.ax_ = ax = get_axes(ax)
        self.figure_ = ax.figure
        gap = np.ma.masked_invalid(self.gap)
        style: dict[str, Any] = {"cmap": "Blues_r", "origin": "lower", "aspect": "auto"}
        if not kwargs.keys() & {"norm", "vmin", "vmax"} and gap.any():
            from matplotlib.colors import PowerNorm

            # A few candidates that explode would otherwise take the whole scale.
            top = min(gap.max(), 3 * np.quantile(gap.compressed(), 0.75) or np.inf)
            style["norm"] = PowerNorm(0.5, 0, top)
        self.image_ = ax.imshow(gap.T, interpolation="nearest", **style | kwargs)
        ax.set_facecolor("0.75")
        axes = zip(
            (ax.xaxis, ax.yaxis), self.param_names, self.param_ranges, strict=True
        )
        for axis, name, values in axes:
            label_ticks(axis, values, max_ticks=12)
            axis.set_label_text(name, **PLAIN)
        self.colorbar_ = self.winner_ = None
        if self.best_index is not None:
            (self.winner_,) = ax.plot(*self.best_index, label="Chosen", **WINNER)
        if colorbar:
            extend = "max" if (gap > self.image_.norm.vmax).any() else "neither"
            self.colorbar_ = self.figure_.colorbar(self.image_, ax=ax, extend=extend)
            self.colorbar_.set_label(self.gap_name, **PLAIN)
        return self
