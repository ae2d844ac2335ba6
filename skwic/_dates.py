"""The one reading of dates and durations, whatever holds them.

Dates become datetime64: in UTC if they have a zone, and a period at its start. NumPy
wraps around in silence beyond the 584 years that nanoseconds span, so dates are
subtracted and compared as whole seconds and a remainder.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from skwic._typing import Data, FloatArray, IntArray

_DAY = 86_400
_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12}
# Year first, since 01/02/2021 is another day in Europe than in America.
_TEXT = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?)(?:[T ](.+))?)?)?")


def is_temporal(value: Any) -> bool:
    """Return whether a value is a date, a pandas Period or a duration."""
    types = date | timedelta | np.datetime64 | np.timedelta64
    return isinstance(value, types) or hasattr(type(value), "start_time")


def as_array(x: Data) -> np.ndarray:
    """Return `np.asarray(x)`, without overflow where a list mixes units of time."""
    values = np.asarray(x)
    if isinstance(x, list | tuple) and values.dtype.kind in "mM":
        parts = [as_array(item) for item in x]
        return np.array(parts, common_type(parts))
    return values


def read_dates(x: Data) -> np.ndarray:
    """Return an array, of datetime64 or timedelta64 if x holds dates or durations."""
    if (index := _as_pandas_index(x)) is not None:
        return np.asarray(index if index.tz is None else index.tz_convert(None))
    values = as_array(x)
    if values.dtype != object or not is_temporal(_first(values)):
        return values
    is_known = np.array([not is_absent(value) for value in values.flat])
    known = values.ravel()[is_known]
    if len({getattr(value, "tzinfo", None) is None for value in known}) > 1:
        raise ValueError("Only some of the dates have a time zone. Give all one.")
    moments = [_as_scalar(value) for value in known]
    dates = np.full(values.size, "NaT", common_type(moments))
    dates[is_known] = moments
    return dates.reshape(values.shape)


def zones_of(x: Data) -> list[tzinfo]:
    """Return the distinct time zones of some dates."""
    dtype = getattr(x, "dtype", getattr(x, "type", None))
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    zone = getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)
    if isinstance(zone, str):
        is_offset = zone[0] in "+-"
        zone = datetime.strptime(zone, "%z").tzinfo if is_offset else ZoneInfo(zone)
    if zone is not None:
        return [zone]
    if (values := np.asarray(x)).dtype != object:
        return []
    zones = (getattr(value, "tzinfo", None) for value in values.flat)
    return list({str(zone): zone for zone in zones if zone is not None}.values())


def read_threshold(threshold: Any, column: Data) -> Any:
    """Return a date, or its text, on the scale of ``read_dates(column)``.

    As pandas reads text, a date without a zone is on the column's own clock, and
    among periods a date stands for the one that holds it.
    """
    is_text = isinstance(threshold, str)
    value, nanoseconds = _parse(threshold) if is_text else (threshold, 0)
    moment = _as_scalar(value)
    if nanoseconds:
        unit = common_type([moment, np.datetime64(nanoseconds, "ns")])
        moment = moment.astype(unit) + np.timedelta64(nanoseconds, "ns")
    if (zones := zones_of(column)) and getattr(value, "tzinfo", None) is None:
        return moment - _utc_offset(moment, zones)
    if not zones and hasattr(first := _first(np.asarray(column)), "start_time"):
        return _as_scalar(type(first)(moment, first.freq))
    return moment


def on_wall_clock(x: np.ndarray, zone: tzinfo | None) -> np.ndarray:
    """Return UTC dates as the clocks of a zone show them."""
    if zone is None or x.dtype.kind != "M":
        return x
    seconds = split_seconds(x)[0]
    days, day = np.unique(seconds // _DAY * _DAY, return_inverse=True)
    first, last = (
        np.array([_offset_at(s + end, zone) for s in days.tolist()], int)[day]
        for end in (0, _DAY)
    )
    changes = first != last
    first[changes] = [_offset_at(s, zone) for s in seconds[changes].tolist()]
    return x + first.astype("m8[s]")


def split_seconds(x: Any) -> tuple[IntArray, FloatArray]:
    """Return the whole seconds, and the further nanoseconds, which are NaN for NaT."""
    x = np.asarray(x)
    unit = np.datetime_data(x.dtype)[0]
    unit = unit if unit in _TICKS_PER_SECOND else "s"
    rate = _TICKS_PER_SECOND.get(unit, 1)
    is_missing = np.isnat(x)
    ticks = x.astype(f"{x.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    seconds, rest = np.divmod(np.where(is_missing, 0, ticks), rate)
    return seconds, np.where(is_missing, np.nan, rest * (1e9 / rate))


def days_since(x: Any, origin: Any) -> FloatArray:
    """Return ``x - origin`` in days, with an exact sign, whatever their units."""
    (seconds, rest), (start, start_rest) = split_seconds(x), split_seconds(origin)
    return ((seconds - start) * 1e9 + (rest - start_rest)) / (_DAY * 1e9)


def common_type(parts: Sequence[Any]) -> np.dtype:
    """Return a dtype that holds all these arrays of dates, or of durations, exactly."""
    dtypes = {part.dtype for part in parts}
    if len({dtype.kind for dtype in dtypes}) > 1:
        raise ValueError("Dates are mixed with other values. Give all the same type.")
    finest = np.result_type(*dtypes)
    if len(dtypes) == 1 or np.datetime_data(finest)[0] != "ns":
        return finest
    coarse = np.concatenate([p for p in parts if p.dtype != finest], axis=None)
    if (np.abs(split_seconds(coarse)[0]) < 2**63 // 10**9).all():
        return finest
    fine = np.concatenate([p for p in parts if p.dtype == finest], axis=None)
    if (split_seconds(fine)[1] % 1000 > 0).any():
        raise ValueError(
            "Dates with nanoseconds are mixed with dates outside 1677 to 2262, which "
            "nanoseconds cannot count. Round them to microseconds."
        )
    return np.dtype(f"{finest.kind}8[us]")


def _as_pandas_index(x: Data) -> Any:
    """Let pandas convert its own types at once, where NumPy would make objects."""
    if not type(dtype := getattr(x, "dtype", None)).__module__.startswith("pandas"):
        return None
    import pandas as pd

    if isinstance(dtype, pd.PeriodDtype):
        return pd.PeriodIndex(x).to_timestamp()
    return pd.DatetimeIndex(x) if x.dtype.kind == "M" else None


def is_absent(value: Any) -> bool:
    if is_temporal(value) or isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ == "NAType"


def _first(values: np.ndarray) -> Any:
    return next((value for value in values.flat if not is_absent(value)), None)


def _as_scalar(value: Any) -> Any:
    if not is_temporal(value):
        raise ValueError(f"{value!r} is not a date, so it cannot stand among dates.")
    if hasattr(value, "start_time"):
        value = value.start_time
    if hasattr(value, "to_numpy"):  # pandas keeps nanoseconds, which Python lacks.
        return value.to_numpy()
    if isinstance(value, datetime) and (offset := value.utcoffset()) is not None:
        return np.datetime64(value.replace(tzinfo=None)) - np.timedelta64(offset)
    if isinstance(value, date):
        return np.datetime64(value, "us")
    return np.timedelta64(value) if isinstance(value, timedelta) else value


def _parse(text: str) -> tuple[datetime, int]:
    """Return the date that a text names, and the nanoseconds that it cannot hold."""
    dashed = re.sub(r"^(\d{4})(\d\d)(\d\d)", r"\1-\2-\3", text.strip())
    with suppress(ValueError):
        if match := _TEXT.fullmatch(dashed):
            day = date(*(int(part or 1) for part in match.groups()[:3]))
            clock = time.fromisoformat((match[4] or "00").replace(" ", ""))
            digits = re.search(r"\.\d{6}(\d{1,3})", text)
            nanoseconds = int(digits[1].ljust(3, "0")) if digits else 0
            return datetime.combine(day, clock), nanoseconds
    raise ValueError(
        f"{text!r} is not a date with the year first. Write it as '2021-02-01' or "
        "'2021-02-01 09:30', or pass a datetime."
    )


def _utc_offset(moment: np.datetime64, zones: list[tzinfo]) -> np.timedelta64:
    """Return how far the zones' clocks are ahead of UTC when they show `moment`."""
    wall = int(split_seconds(moment)[0])
    offsets = {
        offset
        for zone in zones
        for offset in (_offset_at(wall - _DAY, zone), _offset_at(wall + _DAY, zone))
        if _offset_at(wall - offset, zone) == offset
    }
    if len(offsets) != 1:
        raise ValueError(
            f"The clocks of {', '.join(map(str, zones))} "
            f"{'repeat' if offsets else 'skip'} {np.datetime_as_string(moment, 'm')}. "
            "Give the threshold a zone, as in '2021-10-31 02:30+01:00'."
        )
    return np.timedelta64(offsets.pop(), "s")


def _offset_at(seconds: int, zone: tzinfo) -> int:
    # Python's dates end with the years 1 and 9999.
    since = timedelta(seconds=min(max(seconds, -719_000 * _DAY), 2_932_000 * _DAY))
    utc = datetime(1970, 1, 1, tzinfo=zone) + since
    return (zone.fromutc(utc).utcoffset() or timedelta()) // timedelta(seconds=1)
