"""Tell why a log of forecasts does not fit its timeline, where the cause is a common layout."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError

CUTOFF_FROM_HORIZON = (
    "Add a column with each row's time less its horizon, and name that as the cutoff. If the time "
    "is when the forecast was made, that is the cutoff, and the time is that plus the horizon."
)
AUTUMN_MONTHS = (9, 10, 11, 3, 4)  # in the north, and in the south
SUNDAY = 6


def refuse_horizon_as_cutoff(name: Any, time: np.ndarray, cutoff: np.ndarray) -> None:
    """Cutoffs move on with the times. Horizons are above 0, and stay small."""
    if cutoff.min() > 0 and cutoff.max() < np.ptp(time) / 3:
        raise InputError(
            f"Column {name!r} seems to hold horizons, from {cutoff.min():g} to {cutoff.max():g}, "
            f"and no cutoffs. {CUTOFF_FROM_HORIZON}"
        )


def refuse_unnamed_horizon(others: pd.DataFrame, ids: np.ndarray) -> None:
    """Rows share their series and time, and one of the `others` merely numbers such rows."""
    most_copies = pd.Series(ids).value_counts().max()
    for name, column in others.items():
        counts = column.dtype.kind in "ium" and column.nunique() <= most_copies
        if counts and not pd.MultiIndex.from_arrays([ids, column]).has_duplicates:
            raise InputError(
                f"Several rows have one series and time, and differ in {name!r}. If that is part "
                f"of the series, name it so. If it is the horizon, the timeline needs a cutoff "
                f"instead. {CUTOFF_FROM_HORIZON}"
            )


def refuse_doubled_hour(name: Any, times: np.ndarray, clock: str) -> None:
    """`times` are those of the rows that clash, or whose cutoff is not before them."""
    if clock != "dates":
        return
    dates = pd.to_datetime(np.unique(times), unit="s")
    is_night = (dates.day_of_week == SUNDAY) & dates.hour.isin([1, 2, 3])
    if (is_night & dates.month.isin(AUTUMN_MONTHS)).all():
        raise InputError(
            f"Column {name!r} has {dates[0]:%Y-%m-%d %H:%M} twice, as local time does when the "
            "clocks go back in autumn. Write the times in UTC or with their offset, as in "
            f"{dates[0]:%Y-%m-%d %H:%M}+01:00, or drop the rows of that hour."
        )


def refuse_coded_periods(name: Any, time: np.ndarray) -> None:
    """As numbers, the months 202412 and 202501 are 89 apart."""
    times = np.unique(time)
    first, last = times[0] // 100, times[-1] // 100
    has_a_year = any(1900 * unit <= first <= last < 2200 * unit for unit in (1, 100))
    if has_a_year and np.isin(times % 100, np.arange(1, 54)).all():
        raise InputError(
            f"Column {name!r} seems to hold dates written as numbers, such as {times[0]:.0f}, "
            "whose differences are no spans of time. Write them as 2024-01-31, or count the "
            "periods from 0."
        )
