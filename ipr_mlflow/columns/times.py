"""Text that is meant as dates, and the times that put rows in order."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .arguments import one_per_row
from .values import as_dates, as_numbers

_MONTH = "(?:0?[1-9]|1[0-2])"
_MONTH_NAME = r"(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})\.?"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
ORDERED = (
    f"(?:[0-9]{{4}}[-/.]{_MONTH}[-/.][0-9]{{1,2}}"
    f"|{_DAY}[- ]{_MONTH_NAME},?[- ](?:[0-9]{{4}}|[0-9]{{2}})"
    f"|{_MONTH_NAME} {_DAY},? [0-9]{{4}})"
)
_CLOCK = ",?[ T] ?[0-9]{1,2}:[0-9]{2}"
_ANY_TIME = f"(?:{_CLOCK}.*)?"
# No names of zones: CST and IST each mean several.
_ZONE = "Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?"
CLEAR_TIME = rf"(?:{_CLOCK}(?::[0-9]{{2}}(?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?(?: ?(?:{_ZONE}))?)?"

YEAR_LAST = f"[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.][0-9]{{4}}{_ANY_TIME}"
# Narrower than the pattern above, so that a version such as 1.2.10 is no date.
SHORT_YEAR = f"(?:[0-9]{{1,2}}/[0-9]{{1,2}}/|[0-9]{{2}}[-.][0-9]{{2}}[-.])[0-9]{{2}}{_ANY_TIME}"
NEEDS_ORDER = f"(?:{YEAR_LAST}|{SHORT_YEAR})"


def is_meant_as_date(text: pd.Series) -> np.ndarray:
    """Which cells look like dates in any usual spelling, even if no calendar has them."""
    return text.str.fullmatch(f"(?:{ORDERED}{_ANY_TIME}|{NEEDS_ORDER})").to_numpy(bool)


def iso_dates(text: pd.Series) -> pd.Series:
    """NaT for whatever is not written as 2024-01-31."""
    return pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)


def as_times(time: Any, n_rows: int) -> pd.Series:
    """Each row's time, in a type that sorts in the order of time.

    That is dates, numbers or durations. Other values keep their own order, which for text is the
    alphabet's and gets a warning.
    """
    column = one_per_row(time, "time", n_rows)
    if getattr(column.dtype, "ordered", False):
        return column
    if (times := _dates_or_numbers(column)) is not None:
        return times
    if pd.api.types.infer_dtype(np.asarray(column)) == "string":
        if is_meant_as_date(column.drop_duplicates().astype(str)).mean() > 0.5:
            raise _no_times(column)
        warnings.warn(
            "time holds text, not dates or numbers, so it is ordered alphabetically.", stacklevel=1
        )
    return column


def read_time(time: Any, n_rows: int) -> tuple[np.ndarray, str]:
    """Times as floats, and whether they were "dates" or "numbers". One time serves all rows.

    Dates count in seconds since 1970, and durations in seconds.
    """
    column = one_per_row(time, "time", n_rows, or_one=True)
    if (times := _dates_or_numbers(column)) is None:
        raise _no_times(column)
    if times.dtype.kind == "M":
        return as_dates(times).as_unit("us").asi8 / 1e6, "dates"
    numbers = times.dt.total_seconds() if times.dtype.kind == "m" else times
    return as_numbers(numbers.rename("time")), "numbers"


def _dates_or_numbers(column: pd.Series) -> pd.Series | None:
    """None if the values are neither. Dates that come as text are put in UTC."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    if column.dtype.kind in "biufmM":
        return column
    text = column.astype(str)
    for read in (pd.to_numeric(text, errors="coerce"), iso_dates(text)):
        if read.notna().all():
            return read
    return None


def _no_times(column: pd.Series) -> InputError:
    text = column.astype(str)
    unread = text[iso_dates(text).isna()].iloc[0]
    return InputError(
        f"time must hold numbers, or dates written as 2024-01-31, but has {unread!r:.60}. "
        "Convert other dates with pandas.to_datetime."
    )
