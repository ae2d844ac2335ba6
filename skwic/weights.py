"""Weight functions: say which region of the data matters most.

Any callable ``w(X, y)`` that gives each row a finite, non-negative number, from that
row alone, is a weight function. Those here are 1 outside their region, can be pickled
and compared, and multiply with ``*``.

Examples
--------
>>> from skwic.weights import Above, Below
>>> both_tails = Above(2, factor=5) * Below(-2, factor=3)
>>> both_tails(None, [-4, 0, 4])
array([3., 1., 5.])
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from math import inf, nextafter
from typing import Any

import numpy as np

from skwic._dates import days_since, is_temporal, read_dates, read_threshold
from skwic._typing import BoolArray, Data, FloatArray, WeightCallable
from skwic._validation import check_number, check_option, get_column
from skwic.exceptions import WeightRegionWarning

__all__ = ["Above", "Below", "ClassWeight", "JointTail", "Product", "WeightFunction"]


class WeightFunction(ABC):
    """Base class of the weight functions here; it gives them ``*``."""

    @abstractmethod
    def __call__(self, X: Data, y: Data = None) -> FloatArray:
        """Return the weight of each row, shape (n_samples,)."""

    @abstractmethod
    def check(self, X: Data, y: Data = None) -> None:
        """Warn or raise if the function makes no sense for these training rows."""

    @property
    def breaks(self) -> tuple[float, ...] | None:
        """The values b of y such that the weight changes only just above a b.

        Empty if the weight ignores y, and None if its form is not known.
        """
        return None

    def __mul__(self, other: WeightCallable) -> "Product":
        if not callable(other):
            return NotImplemented
        return Product((*factors_of(self), *factors_of(other)))

    __rmul__ = __mul__


@dataclass(frozen=True, repr=False)
class Product(WeightFunction):
    """The product of weight functions, as ``*`` builds it.

    Parameters
    ----------
    factors : tuple of callables
        The weight functions to multiply.

    Examples
    --------
    >>> Above(1) * Below(0)
    Above(threshold=1, factor=2, column=None) * Below(threshold=0, ...)
    """

    factors: tuple[WeightCallable, ...]

    def __call__(self, X: Data, y: Data = None) -> FloatArray:
        """Return the weight of each row, shape (n_samples,)."""
        return np.prod([np.asarray(f(X, y), float) for f in self.factors], axis=0)

    def check(self, X: Data, y: Data = None) -> None:
        """Check each factor."""
        for factor in self.factors:
            if isinstance(factor, WeightFunction):
                factor.check(X, y)

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.factors))


def factors_of(function: WeightCallable) -> tuple[WeightCallable, ...]:
    """Return the factors of a product, or the function alone."""
    return function.factors if isinstance(function, Product) else (function,)


@dataclass(frozen=True)
class ClassWeight(WeightFunction):
    """Weight rows by their class; classes that are not named get 1.

    Parameters
    ----------
    factors : dict
        Maps a label of y to its weight.

    Examples
    --------
    >>> ClassWeight({"ill": 4})(None, ["well", "ill", "well"])
    array([1., 4., 1.])
    """

    factors: Mapping[Hashable, float]

    def __post_init__(self) -> None:
        if not isinstance(self.factors, Mapping):
            raise ValueError(
                f"ClassWeight takes a dict such as {{1: 4}}; got {self.factors!r}."
            )
        for label, factor in self.factors.items():
            check_number(factor, f"The weight of class {label!r}", 0)

    def __call__(self, X: Data, y: Data = None) -> FloatArray:
        """Return the weight of each row, shape (n_samples,)."""
        labels = np.asarray(_target(self, y)).ravel()
        weight = np.ones(len(labels))
        for label, factor in self.factors.items():
            weight[labels == label] = factor
        return weight

    def check(self, X: Data, y: Data = None) -> None:
        """Refuse a label that y does not hold."""
        labels = np.asarray(_target(self, y)).ravel()
        for label in self.factors:
            if not np.any(labels == label):
                raise ValueError(
                    f"The class weight names the label {label!r}, which is not in y. "
                    f"Use labels from {np.unique(labels)[:20].tolist()}."
                )

    def __hash__(self) -> int:
        return hash(frozenset(self.factors.items()))


class _Region(WeightFunction):
    """A weight that is `factor` inside a region and 1 outside."""

    factor: float

    @abstractmethod
    def contains(self, X: Data, y: Data = None) -> BoolArray:
        """Return whether each row lies in the region, shape (n_samples,)."""

    def __call__(self, X: Data, y: Data = None) -> FloatArray:
        return np.where(self.contains(X, y), float(self.factor), 1.0)

    def check(self, X: Data, y: Data = None) -> None:
        inside = self.contains(X, y)
        if inside.all() or not inside.any():
            warnings.warn(
                f"The region of {self!r} holds {'all' if inside.any() else 'none'} of "
                "the rows, so it favours nothing. Check its units: inside a Pipeline "
                "a weight function sees transformed columns. For the original ones, "
                "give it to the search as sample_weight or score_weight.",
                WeightRegionWarning,
                stacklevel=2,
            )


@dataclass(frozen=True)
class _Threshold(_Region):
    """A region on one side of a value of y or of a column."""

    threshold: Any
    factor: float = 2
    column: int | str | None = None

    def __post_init__(self) -> None:
        check_number(self.factor, "factor", 0)
        if self._is_number:
            check_number(self.threshold, "threshold")
        elif self.threshold != self.threshold:
            raise ValueError("threshold must be a number or a date; got NaT.")

    @property
    def _is_number(self) -> bool:
        return not (isinstance(self.threshold, str) or is_temporal(self.threshold))

    def _operands(self, X: Data, y: Data) -> tuple[np.ndarray, Any]:
        column = _target(self, y) if self.column is None else get_column(X, self.column)
        values = read_dates(column).ravel()
        is_dated = values.dtype.kind in "mM"
        is_text = values.dtype.kind in "OUS" and isinstance(self.threshold, str)
        if is_text or (self._is_number and not is_dated):
            return values, self.threshold
        if is_dated and not self._is_number:
            threshold = read_threshold(self.threshold, column)
            if threshold.dtype.kind == values.dtype.kind:
                return days_since(values, threshold), 0
        raise ValueError(
            f"{self!r} cannot compare its threshold with values of type "
            f"{values.dtype}. Use dates for both, durations for both, or numbers for "
            "both."
        )


def on_clock_of(columns: Iterable[Data], function: WeightCallable) -> WeightCallable:
    """Return the function for these columns of dates once they are plain datetime64."""
    if isinstance(function, Product):
        return Product(tuple(on_clock_of(columns, f) for f in function.factors))
    if not isinstance(function, _Threshold) or function._is_number:
        return function
    found = [read_threshold(function.threshold, c) for c in columns if len(c)]
    if any(threshold != found[0] for threshold in found):
        raise ValueError(
            f"{function!r} means different moments in different series. Give the "
            "threshold a time zone, or all series the same type of dates."
        )
    return replace(function, threshold=found[0]) if found else function


class Above(_Threshold):
    """Weight the rows at or above a threshold.

    Parameters
    ----------
    threshold : float, date or duration
        The smallest value inside the region. A date may be text with the year first;
        without a time zone it is on the column's own clock.
    factor : float, default=2
        The weight inside the region.
    column : int, str or None, default=None
        The column of X to compare, by position or name. None compares y.

    Examples
    --------
    >>> Above(0.5, factor=5, column=0)([[0.2], [0.5], [0.9]])
    array([1., 5., 5.])
    """

    def contains(self, X: Data, y: Data = None) -> BoolArray:
        """Return whether each row lies in the region, shape (n_samples,)."""
        return np.greater_equal(*self._operands(X, y))

    @property
    def breaks(self) -> tuple[float, ...] | None:
        """The largest y outside the region, if the region is on y."""
        if self.column is not None:
            return ()
        return (nextafter(self.threshold, -inf),) if self._is_number else None


class Below(_Threshold):
    """Weight the rows at or below a threshold.

    Parameters
    ----------
    threshold : float, date or duration
        The largest value inside the region. A date is read as for `Above`.
    factor : float, default=2
        The weight inside the region.
    column : int, str or None, default=None
        The column of X to compare, by position or name. None compares y.

    Examples
    --------
    >>> Below(20)(None, [5, 20, 300])
    array([2., 2., 1.])
    """

    def contains(self, X: Data, y: Data = None) -> BoolArray:
        """Return whether each row lies in the region, shape (n_samples,)."""
        return np.less_equal(*self._operands(X, y))

    @property
    def breaks(self) -> tuple[float, ...] | None:
        """The largest y inside the region, if the region is on y."""
        if self.column is not None:
            return ()
        return (float(self.threshold),) if self._is_number else None


@dataclass(frozen=True)
class JointTail(_Region):
    """Weight the rows whose columns, on the unit scale, are all in one tail.

    Parameters
    ----------
    level : float, default=0.1
        The width of the tail: values up to `level`, or from ``1 - level``.
    factor : float, default=2
        The weight inside the region.
    tail : {"lower", "upper"}, default="lower"
        The corner to weight.

    Examples
    --------
    >>> JointTail(0.1, factor=8)([[0.05, 0.02], [0.05, 0.7]])
    array([8., 1.])
    """

    level: float = 0.1
    factor: float = 2
    tail: str = "lower"

    def __post_init__(self) -> None:
        check_number(self.level, "level", 0, 1, strict=True)
        check_number(self.factor, "factor", 0)
        check_option(self.tail, "tail", ("lower", "upper"))

    def contains(self, X: Data, y: Data = None) -> BoolArray:
        """Return whether each row lies in the region, shape (n_samples,)."""
        unit = np.asarray(X, dtype=float)
        inside = unit <= self.level if self.tail == "lower" else unit >= 1 - self.level
        return np.all(inside, axis=1)

    @property
    def breaks(self) -> tuple[float, ...]:
        """Empty: the region does not depend on y."""
        return ()


def _target(function: WeightFunction, y: Data) -> Data:
    if y is None:
        raise ValueError(
            f"{function!r} reads y, but there is none. Pass y, or weight a column of X."
        )
    return get_column(y, 0) if hasattr(y, "columns") and y.shape[1] == 1 else y
