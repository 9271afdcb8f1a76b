"""The times that put rows in order."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .arguments import one_per_row
from .dates import (
    all_as_iso,
    are_meant_as_dates,
    iso_dates,
    proven_order,
    refuse_spans_like_offsets,
    unsettled,
)
from .values import as_dates, as_numbers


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
        if are_meant_as_dates(column.drop_duplicates().astype(str)).mean() > 0.5:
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
    refuse_spans_like_offsets(text := column.astype(str))
    for read in (partial(pd.to_numeric, errors="coerce"), iso_dates, _written_dates):
        if (times := read(text)).notna().all():
            return times
    return None


def _written_dates(text: pd.Series) -> pd.Series:
    """NaT for what is no date, or has an order of day and month that the column does not prove."""
    order = proven_order([text := text.str.strip()])
    return iso_dates(all_as_iso(text, order)).mask(text.isin(unsettled(text, order)))


def _no_times(column: pd.Series) -> InputError:
    text = column.astype(str)
    unread = text[_written_dates(text).isna()].iloc[0]
    return InputError(
        f"time must hold numbers, or dates written as 2024-01-31, but has {unread!r:.60}. "
        "Convert other dates with pandas.to_datetime."
    )
