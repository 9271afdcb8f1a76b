"""Assign rows to the periods that monitoring reports on."""

import re

import pandas as pd

from ipr_mlflow.assessment.resampling import slices_of_time
from ipr_mlflow.columns.times import iso_dates
from ipr_mlflow.errors import InputError

FREQUENCIES = ("h", "D", "W", "M", "Q", "Y")
MAX_PERIODS = 60
USUAL_ROWS = 50  # fewer rows a period give a band too wide to be of use


def period_starts(
    time: pd.Series, period: str | None, limit: int = MAX_PERIODS, usual_rows: int = USUAL_ROWS
) -> pd.Series:
    """The start of each row's period. By default the finest that keeps periods few and full."""
    most = max(1, min(limit, len(time) // usual_rows))
    dates = _as_local_dates(time)
    if dates is None:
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
    if period is None:
        distinct = dates.drop_duplicates()
        fitting = (unit for unit in FREQUENCIES if distinct.dt.to_period(unit).nunique() <= most)
        period = next(fitting, "Y")
    return _floor(dates, period)


def period_names(starts: pd.Series) -> pd.Series:
    """Times as text: dates, with the time of day only if any has one."""
    if starts.dtype.kind != "M":
        return starts.map(lambda start: f"{start:.10g}" if isinstance(start, float) else str(start))
    whole_days = (starts == starts.dt.normalize()).all()
    return starts.dt.strftime("%Y-%m-%d" if whole_days else "%Y-%m-%d %H:%M")


def as_logged(periods: pd.DataFrame) -> pd.DataFrame:
    """With the periods as text. MLflow warns of pandas' own type for that."""
    return periods.assign(period=periods["period"].astype(str).astype(object))


def _as_local_dates(time: pd.Series) -> pd.Series | None:
    """Times on their own wall clock, so that a day runs from midnight to midnight."""
    if isinstance(time.dtype, pd.PeriodDtype):
        return time.dt.start_time
    if time.dtype.kind == "M":
        return time.dt.tz_localize(None)
    if time.dtype.kind in "biufm":
        return None
    dates = iso_dates(time.astype(str))
    return None if dates.isna().any() else dates.dt.tz_localize(None)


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
