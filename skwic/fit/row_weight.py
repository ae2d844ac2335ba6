"""Weights bound to a data set: their values, and what they would be at another y."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf, nextafter
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from skwic._typing import BoolArray, Data, FloatArray, IntArray, Weight, WeightCallable
from skwic._validation import count_rows
from skwic.exceptions import CriterionUnavailableError
from skwic.weights import WeightFunction, factors_of

# Midpoints in s, mapped to probabilities by 3s² - 2s³, which crowds the nodes into
# the tails, where weights tend to change.
_NODES = (np.arange(128) + 0.5) / 128
_PROBABILITIES = _NODES**2 * (3 - 2 * _NODES)
_MASSES = _NODES * (1 - _NODES) / np.sum(_NODES * (1 - _NODES))
_N_BISECTIONS = 28


class BoundFunction(NamedTuple):
    """A weight function with the X and y that its holder received."""

    function: WeightCallable
    X: Data
    y: Data

    def at(self, outcome: Any) -> FloatArray:
        """Evaluate with y replaced by `outcome`: one value, or one per row.

        A model may reach outcomes that the function was not written for, as ``sqrt(y)``
        was not for a negative y. Those have no weight.
        """
        y = np.full(count_rows(self.X), outcome)
        if isinstance(self.function, WeightFunction):
            return self.function(self.X, y)
        try:
            with np.errstate(all="ignore"):
                weight = np.asarray(self.function(self.X, _like(self.y, y)), float)
        except Exception as error:
            raise CriterionUnavailableError(
                f"the weight function fails, with {error!r}, at other values of y than "
                "those observed"
            ) from error
        return np.where((weight > 0) & (weight < inf), weight, 0.0)

    def find_breaks(self) -> tuple[float, ...] | None:
        """Return `WeightFunction.breaks`, probing a plain callable for its use of y."""
        if isinstance(self.function, WeightFunction):
            return self.function.breaks
        if self.y is None:
            return ()
        observed = np.asarray(self.function(self.X, self.y), dtype=float)
        outcomes = np.unique(np.asarray(self.y))
        probes = outcomes[:: max(1, len(outcomes) // 8)]
        if all(np.array_equal(self.at(y), observed) for y in [*probes, outcomes[-1]]):
            return ()
        return None


def _like(template: Data, y: np.ndarray) -> Data:
    """Return y in the container of `template`, and in its dtype if that holds y."""
    dtype: Any = getattr(template, "dtype", None)
    if getattr(dtype, "kind", "") in ("i", "u") and (y == y.round()).all():
        y = y.astype(np.int64)
    if hasattr(template, "iloc") and template.ndim == 1:
        is_category = dtype.name == "category" and np.isin(y, dtype.categories).all()
        dtype = dtype if is_category else None
        return type(template)(y, index=template.index, name=template.name, dtype=dtype)
    if hasattr(template, "iloc"):
        return type(template)(y, index=template.index, columns=template.columns)
    if hasattr(template, "alias"):
        return type(template)(template.name, y)
    return y[:, None] if getattr(template, "ndim", 1) == 2 else y


@dataclass(frozen=True, eq=False)
class RowWeight:
    """The weight of each row: a fixed array times some weight functions.

    Attributes
    ----------
    values : ndarray of shape (n_samples,)
        The weights at the observed y.
    fixed : ndarray of shape (n_samples,) or float
        The part that was given as numbers.
    functions : tuple of BoundFunction
        The part that was given as functions.
    """

    values: FloatArray
    fixed: FloatArray | float = 1.0
    functions: tuple[BoundFunction, ...] = ()

    def __mul__(self, other: "RowWeight") -> "RowWeight":
        return RowWeight(
            self.values * other.values,
            self.fixed * other.fixed,
            self.functions + other.functions,
        )

    def take(self, rows: IntArray) -> "RowWeight":
        """Return the weights of these rows."""
        functions = tuple(
            BoundFunction(
                f, *(d if d is None else _safe_indexing(d, rows) for d in data)
            )
            for f, *data in self.functions
        )
        fixed = self.fixed[rows] if isinstance(self.fixed, np.ndarray) else self.fixed
        return RowWeight(self.values[rows], fixed, functions)

    @cached_property
    def breaks(self) -> tuple[float, ...] | None:
        """The sorted `WeightFunction.breaks` of the whole product."""
        found: set[float] = set()
        for function in self.functions:
            if (breaks := function.find_breaks()) is None:
                return None
            found.update(breaks)
        return tuple(sorted(found))

    @property
    def depends_on_y(self) -> bool:
        """Whether another outcome could change a row's weight."""
        return self.breaks != ()

    def at(self, outcome: Any) -> FloatArray:
        """Return the weights had y been `outcome`: one value, or one per row."""
        weight = np.full(len(self.values), self.fixed)
        for function in self.functions:
            weight *= function.at(outcome)
        return weight

    @cached_property
    def steps(self) -> list[FloatArray]:
        """The weights up to each of the `breaks`, and after the last."""
        assert self.breaks
        return [self.at(y) for y in (*self.breaks, nextafter(self.breaks[-1], inf))]

    def mean_over_classes(
        self, classes: np.ndarray, probability: FloatArray
    ) -> FloatArray:
        """Return each row's expected weight under its class probabilities."""
        by_class = np.column_stack([self.at(label) for label in classes])
        return np.einsum("ik,ik->i", by_class, probability)

    def mean_under(
        self, cdf: Callable[[float], Any], quantile: Callable[[float], Any]
    ) -> FloatArray:
        """Return each row's expected weight under its distribution for y.

        Both functions map a number to one value, or to one per row. The result is
        exact for step weights and a fixed quadrature rule for any other.
        """
        if self.breaks is None:
            nodes = zip(_PROBABILITIES, _MASSES, strict=True)
            return np.asarray(sum(mass * self.at(quantile(p)) for p, mass in nodes))
        if not self.breaks:
            return self.values
        mean = self.steps[-1]
        for k, value in enumerate(self.breaks):
            mean = mean + (self.steps[k] - self.steps[k + 1]) * cdf(value)
        return mean


def bind_weight(
    weight: Weight, X: Data, y: Data, name: str = "sample_weight"
) -> RowWeight:
    """Check and evaluate a weight given as None, a number, an array or a function.

    `name` is the argument that errors blame.
    """
    n_samples = count_rows(X)
    if weight is None:
        return RowWeight(np.ones(n_samples))
    if not callable(weight):
        values = np.full(n_samples, weight) if np.isscalar(weight) else weight
        values = _check_values(values, n_samples, name)
        return RowWeight(values, values)
    try:
        if isinstance(weight, WeightFunction):
            weight.check(X, y)
        values = weight(X, y)
    except Warning:
        raise
    except Exception as error:
        raise ValueError(
            f"{name}={weight!r} failed with {type(error).__name__}: {error} "
            "(A weight function is called as w(X, y) and returns one number per row.)"
        ) from error
    return RowWeight(
        _check_values(values, n_samples, f"The result of {name}"),
        functions=tuple(BoundFunction(f, X, y) for f in factors_of(weight)),
    )


def bind_fit_weight(
    weight_function: WeightCallable | None, sample_weight: Weight, X: Data, y: Data
) -> tuple[FloatArray, RowWeight | None]:
    """Return an estimator's fit weights, and the factor that is its own."""
    weight = bind_weight(sample_weight, X, y).values
    if (own := bind_own_weight(weight_function, X, y)) is not None:
        check_some_weight(weight := weight * own.values)
    return weight, own


def bind_own_weight(
    weight_function: WeightCallable | None, X: Data, y: Data
) -> RowWeight | None:
    """Check and evaluate an estimator's ``weight_function``, if it has one."""
    if weight_function is None:
        return None
    if not callable(weight_function):
        raise ValueError(
            "weight_function must be a callable w(X, y) or None. Pass an array of "
            "weights to fit, as sample_weight."
        )
    return bind_weight(weight_function, X, y, "weight_function")


def check_some_weight(
    weight: FloatArray, name: str = "The product of the weights"
) -> None:
    """Refuse weights that leave no row."""
    if not weight.any():
        raise ValueError(f"{name} is zero for every row. Give some a positive weight.")


def _check_values(values: Any, n_samples: int, name: str) -> FloatArray:
    try:
        weight = np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, none missing: {error}") from error
    if weight.shape != (n_samples,):
        raise ValueError(
            f"{name} has shape {weight.shape}, but there are {n_samples} rows. "
            "Give one weight per row."
        )
    if not np.isfinite(weight).all():
        raise ValueError(
            f"{name} holds NaN or infinity. Use a weight of 0 to leave a row out."
        )
    if (weight < 0).any():
        raise ValueError(
            f"{name} holds negative values. Use a weight of 0 to leave a row out."
        )
    check_some_weight(weight, name)
    return weight


def find_jumps(
    function: Callable[[FloatArray], FloatArray], left: FloatArray, right: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Return where the function changes most in each interval, and whether it jumps."""
    at_left, at_right = function(left), function(right)
    change = np.abs(at_right - at_left)
    for _ in range(_N_BISECTIONS):
        middle = (left + right) / 2
        found = function(middle)
        is_before = np.abs(found - at_left) > np.abs(at_right - found)
        left, at_left = np.where(is_before, (left, at_left), (middle, found))
        right, at_right = np.where(is_before, (middle, found), (right, at_right))
    return (left + right) / 2, np.abs(at_right - at_left) > change / 2
