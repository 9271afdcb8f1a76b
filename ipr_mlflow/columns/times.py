"""Text that is meant as dates, and the times that put rows in order."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.values import as_dates, as_numbers
from ipr_mlflow.errors import InputError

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


def looks_like_dates(text: pd.Series) -> bool:
    """Whether a column is meant to hold dates, even if some cells do not."""
    return bool(text.str.fullmatch(f"(?:{ORDERED}{_ANY_TIME}|{NEEDS_ORDER})").mean() > 0.5)


def iso_dates(text: pd.Series) -> pd.Series:
    """NaT for whatever is not written as 2024-01-31."""
    return pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)


def check_time_order(time: pd.Series) -> None:
    """Text is sorted alphabetically, which would put later rows before earlier ones."""
    is_text = pd.api.types.infer_dtype(np.asarray(time)) == "string"
    if not is_text or getattr(time.dtype, "ordered", False):
        return
    text = time.drop_duplicates().sort_values().astype(str)
    if (dates := iso_dates(text)).notna().all() and dates.is_monotonic_increasing:
        return
    if looks_like_dates(text):
        raise InputError(
            f"time holds dates as text, such as {text.iloc[0]!r}, which do not sort in the order "
            "of time. Convert them with pandas.to_datetime."
        )
    warnings.warn(
        "time holds text, not dates or numbers, so it is ordered alphabetically.", stacklevel=1
    )


def read_time(time: Any, n_rows: int) -> tuple[np.ndarray, str]:
    """Times as floats, and whether they were "dates" or "numbers". One time serves all rows."""
    column = pd.Series([time] * n_rows if np.ndim(time) == 0 else time)
    column = column.reset_index(drop=True).rename("time")
    if len(column) != n_rows or column.isna().any():
        raise InputError(
            f"time needs a date or number for each of the {n_rows} rows, got {column.count()}."
        )
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind != "M" and pd.to_numeric(column, errors="coerce").notna().all():
        return as_numbers(column), "numbers"
    return as_dates(column).as_unit("us").asi8 / 1e6, "dates"
