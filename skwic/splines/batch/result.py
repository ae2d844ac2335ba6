"""What `smooth_batch` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skwic._typing import Data
from skwic.splines.batch.curves import Curves
from skwic.splines.batch.sources import is_list_of_series, pad
from skwic.splines.scale import as_coordinates


@dataclass(frozen=True, eq=False, repr=False)
class BatchResult:
    """The smoothed series of a batch, and what was chosen for each.

    If Y was a pandas DataFrame, all attributes carry its labels.

    Attributes
    ----------
    fitted : ndarray of shape (n_series, n_points), or list of ndarray
        The curves at x, on the scale of y. It is `out` where that was given.
    alpha, n_basis, edf, ic : ndarray of shape (n_series,)
        Each curve's penalty, basis size, effective degrees of freedom and criterion.
        Without a fit they are NaN, and `n_basis` is 0; a constant has an `edf` of 1.
    status : ndarray of shape (n_series,) of str
        ``"ok"``; ``"constant"``, for a series that comes back as its one value; or why
        the curve is NaN: ``"empty"``, ``"too_short"``, ``"infinite"`` or
        ``"outside_support"``. ``"not_converged"`` marks a curve that heads for
        infinity under too weak a penalty.

    Examples
    --------
    >>> import numpy as np
    >>> from skwic import smooth_batch
    >>> result = smooth_batch(range(5), [[0, 2, np.nan, 6, 8], [3, 3, 3, 3, 3]])
    >>> result
    <BatchResult of 2 series: 1 constant, 1 ok>
    >>> result.predict([0.5, 2]).round(3)
    array([[1., 4.],
           [3., 3.]])
    """

    fitted: Any
    alpha: Any
    n_basis: Any
    edf: Any
    ic: Any
    status: Any
    _curves: list[Curves] = field(default_factory=list)
    _frame: Any = None

    def __repr__(self) -> str:
        counts = zip(
            *np.unique(np.asarray(self.status), return_counts=True), strict=True
        )
        listed = ", ".join(f"{count} {status}" for status, count in counts)
        return f"<BatchResult of {len(self.status)} series: {listed}>"

    def predict(self, x_new: Data) -> Any:
        """Evaluate every curve at new points.

        Parameters
        ----------
        x_new : array-like of shape (n_new,), or one such array per series
            Numbers or dates, as x was.

        Returns
        -------
        means : ndarray of shape (n_series, n_new), or list of ndarray
            NaN for a series without a curve, and in gaps longer than `max_gap`.
        """
        if is_list_of_series(x_new):
            series = [as_coordinates(points, "x_new") for points in x_new]
            means = self._predict(pad(series))
            return [
                row[: len(points)] for row, points in zip(means, series, strict=True)
            ]
        points = np.atleast_1d(as_coordinates(x_new, "x_new"))
        means = self._predict(points)
        if self._frame is None:
            return means
        columns = x_new if np.ndim(x_new) == 1 else None
        return self._frame(means, index=self.status.index, columns=columns, copy=False)

    def _predict(self, points: np.ndarray) -> np.ndarray:
        n_series = len(self.status)
        if points.shape[:-1] not in [(), (n_series,)]:
            raise ValueError(
                f"x_new has shape {points.shape}. Give one vector of points for all "
                f"{n_series} series, or one for each."
            )
        means = np.empty((n_series, points.shape[-1]))
        for curves in self._curves:
            means[curves.rows] = curves.predict(
                points if points.ndim == 1 else points[curves.rows]
            )
        return means
