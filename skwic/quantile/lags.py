"""Turn a time series into rows of lags."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.utils import check_array

from skwic._dates import read_dates, split_seconds, zones_of
from skwic._typing import BoolArray, Data, FloatArray
from skwic._validation import check_integer

_LAG_NAME = re.compile(r"lag_\d+")


def make_lags(
    series: Data,
    max_lag: int,
    *,
    horizon: int = 1,
    exog: Data = None,
    freq: Any = None,
) -> tuple[Data, Data]:
    """Pair each value of a series with the values that came before it.

    Rows that touch a gap are dropped, so every lag order up to `max_lag` is compared
    on the same targets.

    Parameters
    ----------
    series : array-like of shape (n_times,)
        The values, oldest first, with NaN or a mask for gaps. A pandas Series with
        dates or periods as its index is put in order.
    max_lag : int
        The number of lags.
    horizon : int, default=1
        The number of steps from the most recent lag to the target.
    exog : array-like of shape (n_times,) or (n_times, n_exog), default=None
        Further predictors, each taken at the target's time. A pandas object is matched
        to a Series by its index, and anything else by position.
    freq : str, pandas offset or "rows", default=None
        The step of a dated Series, such as ``"D"`` or ``"MS"``; absent dates are then
        gaps. None requires evenly spaced dates. ``"rows"`` takes each row as the next
        step, as for trading days.

    Returns
    -------
    X : array of shape (n_samples, max_lag + n_exog)
        The lags, most recent first, and then `exog`. A pandas Series gives a DataFrame
        with the columns ``lag_1``, ``lag_2``, ..., indexed by the target's date.
    y : array of shape (n_samples,)
        The targets; a Series if `series` is one.

    Examples
    --------
    >>> X, y = make_lags([1, 2, 3, float("nan"), 10, 11, 12], 2)
    >>> X
    array([[ 2.,  1.],
           [11., 10.]])
    >>> y
    array([ 3., 12.])
    """
    max_lag = check_integer(max_lag, "max_lag")
    horizon = check_integer(horizon, "horizon", 1)
    values, dates = _read_series(series, freq)
    extra = _read_exog(exog, series, dates, len(values))
    first = max_lag + horizon - 1 if max_lag else 0
    complete = _complete_rows(values, extra, max_lag, first)
    rows = slice(None) if complete.all() else np.flatnonzero(complete)

    y = values[first:][rows].copy()
    # By columns, since models of low order read only the leading ones.
    X = np.empty((len(y), max_lag + extra.shape[1]), order="F")
    X[:, :max_lag] = sliding_window_view(values, max_lag)[: len(complete)][rows, ::-1]
    X[:, max_lag:] = extra[first:][rows]
    if dates is None:
        return X, y
    import pandas as pd

    index = dates[first:][rows]
    names = _column_names(max_lag, exog, extra.shape[1])
    frame = pd.DataFrame(X, index=index, columns=names, copy=False)
    if isinstance(freq, str):
        frame.attrs["freq"] = freq
    return frame, pd.Series(y, index=index, name=getattr(series, "name", None))


def latest_lags(series: Data, n_lags: int, freq: Any = None) -> FloatArray:
    """Return the last `n_lags` values of a series, most recent first."""
    if not _is_dated(series):
        freq = None
    elif freq is None and n_lags < 2:
        freq = "rows"
    elif freq is None:
        # Only gaps among the lags matter, but it takes three dates to see a step.
        series = _with_timestamps(series).sort_index().iloc[-max(n_lags, 3) :]
    lags = _read_series(series, freq)[0][::-1][:n_lags]
    if len(lags) < n_lags or np.isnan(lags).any():
        raise ValueError(
            f"A forecast needs the last {n_lags} values, but series is shorter or has "
            "a gap among them. Fill the gap, or use fewer lags."
        )
    return lags


def count_exog(names: Sequence[str]) -> int:
    """Return how many columns follow the last lag in a frame from `make_lags`."""
    is_lag = [_LAG_NAME.fullmatch(name) is not None for name in names]
    return is_lag[::-1].index(True) if any(is_lag) else 0


def _read_series(series: Data, freq: Any = None) -> tuple[FloatArray, Any]:
    """Return the values at even steps with NaN for gaps, and their pandas index."""
    if _is_dated(series):
        series = _on_even_dates(series, freq)
    elif freq is not None and freq != "rows":
        raise ValueError(
            f"freq={freq!r} needs a pandas Series with dates as its index. "
            "Set the index, or leave freq out."
        )
    values = _as_columns(series, "series")
    if values.shape[1] != 1:
        raise ValueError(
            f"series must hold one value per time, but has {values.shape[1]} columns. "
            "Pass one, and the others as exog."
        )
    return values[:, 0], series.index if hasattr(series, "iloc") else None


def _is_dated(data: Data) -> bool:
    return hasattr(data, "iloc") and read_dates(data.index).dtype.kind in "mM"


def _with_timestamps(data: Data) -> Data:
    """Replace an index of Python or Arrow dates by one that pandas can step through."""
    import pandas as pd

    if hasattr(data.index, "freq") or not _is_dated(data):
        return data
    if data.index.inferred_type == "period":
        return data.set_axis(pd.PeriodIndex(data.index))
    index = pd.Index(read_dates(data.index), name=data.index.name)
    if zones := zones_of(data.index):
        index = index.tz_localize("UTC").tz_convert("UTC" if zones[1:] else zones[0])
    return data.set_axis(index)


def _on_even_dates(series: Data, freq: Any) -> Data:
    """Sort a dated series, and give each absent date a NaN."""
    import pandas as pd

    series = _with_timestamps(series).sort_index()
    dates = series.index
    if dates.hasnans or dates.has_duplicates:
        raise ValueError(
            "The dates of series are missing or repeated. Give each date one value, as "
            "series.groupby(level=0).mean() does."
        )
    if freq == "rows" or len(dates) < 2:
        return series
    if isinstance(dates, pd.PeriodIndex):
        is_even = len(pd.period_range(dates[0], dates[-1])) == len(dates)
    else:
        is_even = len(dates) == 2 or dates.freq or type(dates)(dates, freq="infer").freq
    if freq is None:
        if not is_even:
            raise ValueError(
                "The dates of series are unevenly spaced. Name their step, such as "
                "freq='D' or freq='MS', to treat absent dates as gaps; or pass "
                "freq='rows' to take the rows as they come."
            )
        return series
    if isinstance(dates, pd.PeriodIndex):
        grid = _period_grid(dates, freq)
    else:
        steps = pd.timedelta_range if dates.dtype.kind == "m" else pd.date_range
        grid = steps(dates[0], dates[-1], freq=freq, name=dates.name, unit=dates.unit)
    if len(stray := dates.difference(grid)):
        raise ValueError(
            f"The date {stray[0]} does not fall on freq={freq!r}. Name the step that "
            "the dates follow, or resample the series first."
        )
    return series.reindex(grid)


def _period_grid(periods: Any, freq: Any) -> Any:
    """Return the periods in which the steps of `freq` fall."""
    import pandas as pd

    try:
        freq = pd.tseries.frequencies.to_offset(freq)
    except ValueError:  # Periods have their own names for steps, as "M" for "ME".
        freq = pd.PeriodDtype(freq).freq
    steps = pd.date_range(periods[0].start_time, periods[-1].end_time, freq=freq)
    grid = steps.to_period(periods.freq).rename(periods.name)
    if grid.has_duplicates:
        raise ValueError(
            f"freq is shorter than the periods of series. Use freq={periods.freqstr!r}."
        )
    return grid


def _read_exog(exog: Data, series: Data, dates: Any, n_times: int) -> FloatArray:
    """Return the further predictors at each time, shape (n_times, n_exog)."""
    if exog is None:
        return np.empty((n_times, 0))
    values = _as_columns(exog, "exog")
    if dates is not None and hasattr(exog, "iloc"):
        source = _with_timestamps(exog).index
    elif len(values) != len(series):
        raise ValueError(
            f"exog has {len(values)} rows, but series has {len(series)} values. "
            "Give one row for each."
        )
    elif dates is None:
        return values
    else:
        source = _with_timestamps(series).index
    source, dates = _comparable(source, dates)
    if source.equals(dates):
        return values
    if source.has_duplicates or (position := source.get_indexer(dates)).max() < 0:
        raise ValueError(
            "The index of exog repeats labels, or shares none with that of series. "
            "Index both alike, or pass exog as an array to match rows by position."
        )
    return np.where(position[:, None] < 0, np.nan, values[position])


def _comparable(source: Any, dates: Any) -> tuple[Any, Any]:
    """Return two indexes in a form whose labels are equal where their dates are."""
    import pandas as pd

    if source.dtype == dates.dtype:
        return source, dates
    first, second = read_dates(source), read_dates(dates)
    are_periods = source.inferred_type == dates.inferred_type == "period"
    if are_periods or not first.dtype.kind == second.dtype.kind == "M":
        return source, dates
    if bool(zones_of(source)) != bool(zones_of(dates)):
        raise ValueError(
            "Only one of series and exog has a time zone. Give the other one too, "
            "with tz_localize."
        )
    as_index = pd.MultiIndex.from_arrays
    return as_index(split_seconds(first)), as_index(split_seconds(second))


def _as_columns(data: Data, name: str) -> FloatArray:
    try:
        values = check_array(
            data, dtype=np.float64, ensure_2d=False, ensure_all_finite="allow-nan"
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must hold finite numbers, with NaN for gaps: {error}"
        ) from error
    if isinstance(data, np.ma.MaskedArray):
        values = np.where(data.mask, np.nan, values)
    return values.reshape(len(values), -1)


def _complete_rows(
    values: FloatArray, extra: FloatArray, max_lag: int, first: int
) -> BoolArray:
    """Return which targets, from position `first` on, touch no gap."""
    missing = np.isnan(values)
    n_targets = max(len(values) - first, 0)
    n_gaps = np.concatenate([[0], np.cumsum(missing)])
    complete = n_gaps[max_lag : max_lag + n_targets] == n_gaps[:n_targets]
    complete &= ~(missing | np.isnan(extra).any(axis=1))[first:]
    if not complete.any():
        raise ValueError(
            f"No target among these {len(values)} values has {max_lag} lags without a "
            "gap. Lower max_lag or horizon, or fill the gaps."
        )
    return complete


def _column_names(max_lag: int, exog: Data, n_exog: int) -> list[str]:
    given = getattr(exog, "columns", [getattr(exog, "name", None)] * n_exog)
    names = [f"lag_{lag + 1}" for lag in range(max_lag)]
    names += [
        name if isinstance(name, str) and name else f"exog_{position + 1}"
        for position, name in enumerate(given)
    ]
    if len(set(names)) < len(names) or any(map(_LAG_NAME.fullmatch, names[max_lag:])):
        raise ValueError(
            f"The columns of exog, {names[max_lag:]}, repeat a name or look like lags. "
            "Rename them."
        )
    return names
