"""Columns as users hold them, turned into plain arrays of numbers, dates or text."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from skwic._dates import is_absent, read_dates
from skwic._typing import BoolArray, Data
from skwic._warn import warn
from skwic.splines.scale import as_coordinates

# Missing text. No real label holds this code point, and it sorts last as NaN does.
_MISSING = "\U0010ffff"
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?)?")
_OTHER_DATE, _DIGIT = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d{2,4}\b"), re.compile(r"\d")
# Text with up to the first number of words among the second of numbers is numeric.
_MOST_WORDS, _LEAST_AMONG_WORDS = 2, 20


def read_column(column: Data, name: str) -> np.ndarray:
    """Return numbers or dates, with NaN or NaT for gaps; or text if there is any."""
    values = read_dates(column)
    if values.dtype.kind in "UST":
        return values.astype(str) if values.dtype.kind != "T" else as_text(values)
    if values.dtype == object:
        kinds = set(map(type, values))
        if any(issubclass(kind, str) for kind in kinds):
            return values.astype(str) if len(kinds) == 1 else as_text(values)
        if any(issubclass(kind, Collection) for kind in kinds):
            raise TypeError(
                f"{name} holds lists or the like: an argument must be a string or a "
                "real number, or a date."
            )
        values = np.array([np.nan if is_absent(v) else v for v in values], object)
    values = as_coordinates(values, name, allow_missing=True)
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError(f"{name} holds infinity. Replace it by a number, or by NaN.")
    return values


def as_text(values: np.ndarray) -> np.ndarray:
    """Return any labels as text."""
    return np.array([_MISSING if is_absent(v) else str(v) for v in values], str)


def is_missing(values: np.ndarray) -> BoolArray:
    """Return which values of a column that was read are missing."""
    return values == _MISSING if values.dtype.kind == "U" else ~np.isfinite(values)


def name_levels(levels: np.ndarray) -> list[str]:
    """Return labels as they are shown."""
    shown = (
        np.datetime_as_string(levels, "auto") if levels.dtype.kind == "M" else levels
    )
    names = (str(v).removesuffix(".0" * isinstance(v, float)) for v in shown.tolist())
    pairs = zip(names, is_missing(levels), strict=True)
    return ["(missing)" if is_blank else name for name, is_blank in pairs]


def is_categorical(column: Data, values: np.ndarray, name: str) -> bool:
    """Return whether a column's type, or its text, says that it holds categories.

    Text that spells dates, decimals or mostly distinct numbers is a measurement. So are
    many numbers with a word for gaps, such as "?", which is why they came as text.
    """
    dtype = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
    if dtype.startswith(("categor", "dictionary", "enum")):
        return True
    if values.dtype.kind != "U":
        return False
    if _OTHER_DATE.match(values[0]) and all(map(_OTHER_DATE.match, values[:50])):
        warn(
            f"{name} looks like dates, but is read as categories, since the order of "
            "day and month is unknown. Convert it to dates.",
            UserWarning,
        )
    texts, is_blank = np.unique(values), is_missing(values)
    n_words = sum(
        not _DIGIT.search(text) for text in texts if text not in ("", _MISSING)
    )
    if n_words > _MOST_WORDS or (parsed := parse(texts, True)) is None:
        return True
    known = parsed[np.isfinite(parsed)]
    if n_words:
        return len(known) < _LEAST_AMONG_WORDS
    is_whole = known.dtype.kind == "f" and not (known % 1).any()
    return bool(is_whole and 2 * len(known) <= np.count_nonzero(~is_blank))


def parse(text: np.ndarray, allow_words: bool) -> np.ndarray | None:
    """Return the numbers or ISO dates that text spells, or None if it does not.

    Words without a digit are missing values, if they are allowed.
    """
    is_blank = (text == _MISSING) | (text == "")
    if allow_words:
        is_blank = np.array([not _DIGIT.search(value) for value in text.tolist()])
    is_dated = _ISO_DATE.fullmatch(text[is_blank.argmin()])
    blank, dtype = ("NaT", "M8") if is_dated else ("nan", "f8")
    with suppress(ValueError):
        parsed = np.where(is_blank, blank, text).astype(dtype)
        return parsed.astype("M8[D]") if parsed.dtype == "M8[M]" else parsed
    return None
