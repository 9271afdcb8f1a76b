"""Assign rows to the periods that monitoring reports on."""

import re
import warnings

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.times import as_times, iso_dates, read_time
from ipr_mlflow.columns.wild_times import wild_times
from ipr_mlflow.core.formats import counted, exact
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.resampling import slices_of_time

FREQUENCIES = ("h", "D", "W", "M", "Q", "Y")
MAX_PERIODS = 60
USUAL_ROWS = 50  # fewer rows a period give a band too wide to be of use
REPLAYED_ROWS = 5  # the same for the periods of a replay


def period_starts(
    time: pd.Series, period: str | None, limit: int = MAX_PERIODS, usual_rows: int = USUAL_ROWS
) -> pd.Series:
    """The start of each row's period. By default the finest that keeps periods few and full."""
    most = max(1, min(limit, len(time) // usual_rows))
    time = as_times(time, len(time))
    if period is not None and time.dtype.kind in "iu" and time.between(10**7, 10**8).all():
        dates = iso_dates(time.astype(str))  # such as 20240131
        time = dates if dates.notna().all() else time
    if time.dtype.kind != "M":
        if period is not None:
            raise InputError(
                f"{period=} needs time to hold dates, written as 2024-01-31, got "
                f"{time.head(1).tolist()[0]!r}. Convert the column or leave period out."
            )
        if time.nunique() <= min(limit, len(time) / 5):
            return time
        slices = slices_of_time(time, most)
        order = time.argsort(kind="stable").to_numpy()
        firsts = time.iloc[order].groupby(slices[order]).first()
        return firsts.iloc[slices].reset_index(drop=True)
    dates = time.dt.tz_localize(None)  # so that a day runs from midnight to midnight
    if period is None:
        distinct = dates.drop_duplicates()
        fitting = (unit for unit in FREQUENCIES if distinct.dt.to_period(unit).nunique() <= most)
        period = next(fitting, "Y")
    return _floor(dates, period)


def in_periods(rows: Labelled, period: str | None, limit: int) -> tuple[Labelled, np.ndarray]:
    """For a replay: the rows in the order of time, and the start of each one's period."""
    if not len(rows):
        return rows, np.empty(0)
    moments, clock = read_time(rows.time, len(rows))
    order = np.argsort(moments, kind="stable")
    rows, ordinary = rows[order], np.flatnonzero(wild_times(moments[order], clock) == 0)
    # A wild time joins the nearest period, or it would decide how long periods are.
    time = pd.Series(rows.time).iloc[np.arange(len(rows)).clip(ordinary[0], ordinary[-1])]
    starts = period_starts(time.reset_index(drop=True), period, limit, REPLAYED_ROWS)
    return rows, starts.to_numpy()


def period_names(starts: pd.Series) -> pd.Series:
    """Times as text: dates, with the time of day only if any has one."""
    if starts.dtype.kind != "M":
        return starts.map(_written)
    whole_days = (starts == starts.dt.normalize()).all()
    return starts.dt.strftime("%Y-%m-%d" if whole_days else "%Y-%m-%d %H:%M")


def as_logged(periods: pd.DataFrame) -> pd.DataFrame:
    """With the periods as text. MLflow warns of pandas' own type for that."""
    return periods.assign(period=periods["period"].astype(str).astype(object))


def is_measured(time: pd.Series) -> bool:
    """Whether these times, from `as_times`, are dates or numbers and not merely in an order."""
    return time.dtype.kind in "biufmM"


def tamed(time: pd.Series) -> pd.Series:
    """With each wild time moved to the nearest ordinary one, or it would pass for the present."""
    if not is_measured(time) or not (wild := wild_times(*read_time(time, len(time))) != 0).any():
        return time
    named = ", ".join(period_names(time[wild].drop_duplicates()[:3]))
    warnings.warn(
        f"The time of {counted(int(wild.sum()), 'rows')} is far from all others: {named}. Such "
        "rows count with the first or the latest period. Correct the times if they are mistyped.",
        stacklevel=4,
    )
    return time.clip(time[~wild].min(), time[~wild].max())


def _written(start: object) -> str:
    return exact(start, commas=False) if isinstance(start, float) else str(start)


def _floor(dates: pd.Series, period: str) -> pd.Series:
    try:
        # pandas spells a month "M" for periods but "ME" or "MS" for resampling; take all three.
        frequency = pd.Period("2000", re.sub(r"(?<=[MQY])[ES]$", "", period)).freq
    except (TypeError, ValueError) as error:
        raise InputError(
            f"period must be a pandas frequency such as 'h', 'D', 'W', '2W' or 'M', got {period!r}."
        ) from error
    ordinals = pd.PeriodIndex(dates.dt.to_period(frequency.base)).asi8
    ordinals = ordinals - (ordinals - ordinals.min()) % frequency.n
    return pd.Series(pd.PeriodIndex.from_ordinals(ordinals, freq=frequency.base).start_time)
