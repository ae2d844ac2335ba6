"""The checked options of a batch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np

from skwic._typing import FloatArray, WeightCallable
from skwic._validation import check_integer, check_number, check_option, is_auto
from skwic.criteria import CRITERIA
from skwic.families import Family
from skwic.splines.basis import BSplineBasis
from skwic.splines.scale import as_length, clock_for
from skwic.splines.smoothing import FIRST_SIZE, Smoother


class Settings(NamedTuple):
    """What every chunk of a batch is smoothed with.

    Attributes
    ----------
    outliers : int or None
        The sign of those to resist.
    zones : list
        The time zones of x.
    """

    smoother: Smoother
    knots: str
    family: type[Family]
    period: Any
    season: Any
    outliers: int | None
    max_gap: Any
    functions: dict[str, WeightCallable]
    zones: Sequence[tzinfo] = ()

    def clock(self, x: np.ndarray) -> tzinfo | None:
        """Return the zone whose clock a period or a season follows."""
        name = "season" if self.period is None else "period"
        if (cycle := getattr(self, name)) is None or not x.size:
            return None
        return clock_for(as_length(cycle, x, name), self.zones)

    def has_outside(self, y: FloatArray) -> Any:
        """Return whether each series holds a value that the family rules out."""
        if self.family.is_quadratic:
            return np.zeros(len(y), bool)
        return ~self.family.supports(y).all(axis=-1)


def check_candidates(
    alpha: Any, n_basis: Any, **shape: Any
) -> tuple[BSplineBasis, list[int] | None, list[float] | None]:
    """Return the smallest basis, and the sizes and penalties to compare."""
    alphas = _as_grid(alpha, "alpha", check_number)
    sizes = _as_grid(n_basis, "n_basis", check_integer)
    if sizes is None and alphas is not None:
        sizes = [FIRST_SIZE]
    largest = BSplineBasis(max(sizes or [FIRST_SIZE]), **shape)
    return replace(largest, n_basis=min(sizes or [FIRST_SIZE])), sizes, alphas


def check_criterion(criterion: Any) -> str:
    """Return the name of the criterion."""
    check_option(criterion, "criterion", ["auto", *CRITERIA])
    return "ic_corrected" if criterion == "auto" else criterion


def check_functions(weight_function: Any, sample_weight: Any) -> dict[str, Any]:
    """Return the weights that were given as functions, by their parameters' names."""
    if not (weight_function is None or callable(weight_function)):
        raise ValueError(
            "weight_function must be a callable w(X, y) or None. Pass an array of "
            "weights as sample_weight."
        )
    given = {"weight_function": weight_function, "sample_weight": sample_weight}
    return {name: weight for name, weight in given.items() if callable(weight)}


def _as_grid(value: Any, name: str, check: Callable[[Any, str, int], Any]) -> Any:
    if is_auto(value):
        return None
    grid = list(value) if np.iterable(value) else [value]
    if isinstance(value, str) or not grid:
        raise ValueError(
            f"{name} must be 'auto', a number or a grid of numbers; got {value!r}."
        )
    return [check(item, name, 0) for item in grid]
