"""The map from numbers or dates to the unit interval, without loss of precision."""

from collections.abc import Sequence
from datetime import timedelta, tzinfo
from typing import Any, NamedTuple, Self

import numpy as np

from skwic._dates import days_since, on_wall_clock, read_dates
from skwic._typing import Data, FloatArray
from skwic._validation import check_number


class UnitScale(NamedTuple):
    """The affine map that sends `origin` to 0 and ``origin + span`` to 1.

    Attributes
    ----------
    origin : scalar
        In the type of x, since floats cannot hold nanosecond stamps.
    span : float
        In the units of x, or in days for dates and durations.
    zone : tzinfo or None
        The clock on which dates are read, if not UTC.
    """

    origin: Any
    span: float
    zone: tzinfo | None = None

    @classmethod
    def of(
        cls, x: np.ndarray, period: Any = None, zones: Sequence[tzinfo] = ()
    ) -> Self:
        """Return the map for the range of some coordinates, or for one period."""
        origin = x.min(keepdims=True)
        if period is not None:
            length = as_length(period, x, "The period")
            zone = clock_for(length, zones)
            return cls(on_wall_clock(origin, zone)[0], length, zone)
        span = float(elapsed(x.max(keepdims=True), origin[0]).item())
        return cls(origin[0], span or 1.0)

    def __call__(self, x: np.ndarray) -> FloatArray:
        """Map coordinates to the unit scale."""
        return elapsed(on_wall_clock(x, self.zone), self.origin) / self.span


def clock_for(days: float, zones: Sequence[tzinfo]) -> tzinfo | None:
    """Return the dates' one zone if a period follows the clock, as a week does.

    Any other, such as a tide's, takes no notice of daylight saving.
    """
    ratio = max(days, 1 / days)
    return zones[0] if len(zones) == 1 and abs(ratio - round(ratio)) < 1e-9 else None


def as_coordinates(x: Data, name: str = "x", allow_missing: bool = False) -> np.ndarray:
    """Return floats, integers, datetime64 or timedelta64 values; zones go to UTC."""
    try:
        values = read_dates(x)
        if values.dtype.kind == "O":
            values = np.array(values.tolist())
        if values.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if values.dtype.kind not in "mMiu":
            values = values.astype(np.float64, copy=False)
        elif values.dtype.kind in "iu" and values.max(initial=0) < 2**63:
            values = values.astype(np.int64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must hold numbers or dates, none missing: {error}"
        ) from error
    if not (allow_missing or np.isfinite(values).all()):
        raise ValueError(f"{name} holds NaN, NaT or infinity. Drop those points.")
    return values


def elapsed(x: np.ndarray, origin: Any) -> FloatArray:
    """Return ``x - origin`` as floats, in days for dates and durations."""
    kinds = {x.dtype.kind, np.asarray(origin).dtype.kind}
    if len(kinds) > 1 and kinds & set("mM"):
        if not np.isfinite(x).any():
            return np.full(x.shape, np.nan)
        raise ValueError(
            f"The fit saw values of type {np.asarray(origin).dtype}, but these are "
            f"{x.dtype}. Use dates for both, or numbers for both."
        )
    if x.dtype.kind in "mM":
        return days_since(x, origin)
    if "f" in kinds:
        return x - origin
    # In halves, since the difference of two integer stamps can overflow.
    high = (x >> 32).astype(np.float64) - (origin >> 32)
    low = (x & 0xFFFFFFFF).astype(np.float64) - (origin & 0xFFFFFFFF)
    return high * 2**32 + low


def as_length(length: Any, x: np.ndarray, name: str) -> float:
    """Return a positive distance along x in the units of `elapsed`."""
    if x.dtype.kind in "mM":
        if not isinstance(length, timedelta | np.timedelta64):
            raise ValueError(
                f"{name} must be a duration, such as datetime.timedelta(days=365.25), "
                f"since x holds dates; got {length!r}."
            )
        length = float(days_since(read_dates(length), np.timedelta64(0, "s")))
    return check_number(length, name, 0, strict=True)
