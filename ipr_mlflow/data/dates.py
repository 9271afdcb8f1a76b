"""Dates as people write them, with no guess between 1 February and 2 January."""

from collections.abc import Iterable

import pandas as pd

from ipr_mlflow.columns.times import CLEAR_TIME, NEEDS_ORDER, ORDERED, SHORT_YEAR, YEAR_LAST
from ipr_mlflow.data.cells import refuse

_FIELDS = "^([0-9]+)[-/.]([0-9]+)[-/.]([0-9]+)(.*)$"


def date_order(columns: Iterable[pd.Series]) -> str | None:
    """The order that a file's days above 12 prove, unless they prove none or both."""
    proven = set()
    for text in columns:
        dates = text[text.str.fullmatch(YEAR_LAST)]
        if dates.empty:
            continue
        fields = dates.str.extract(_FIELDS)
        proven |= {
            order for order, day in (("dmy", 0), ("mdy", 1)) if (fields[day].astype(int) > 12).any()
        }
    return proven.pop() if len(proven) == 1 else None


def read_dates(text: pd.Series, order: str | None, proven: str | None, remedy: str) -> pd.Series:
    """Times in UTC from text. `order` is the user's word, and `proven` the file's own."""
    distinct = text.drop_duplicates()
    unordered = distinct[distinct.str.fullmatch(NEEDS_ORDER)]
    if order is None:
        # 24/01/31 may start with its year, whatever other dates in the file prove.
        unsure = unordered[unordered.str.fullmatch(SHORT_YEAR)] if proven else unordered
        refuse(
            unsure,
            "may have its day, month and year in more than one order",
            f"Pass --date-order dmy, mdy or ymd. If it is no date: {remedy}",
        )
    order = order or proven
    spelled = distinct.copy()
    if order and len(unordered):
        spelled[unordered.index] = _year_first(unordered, order)
        remedy = f"Dates are read as {order}; --date-order changes that. {remedy}"
    # Given anything else, the parser would guess: it takes 2024-13-01 for January.
    spelled = spelled.where(spelled.str.fullmatch(ORDERED + CLEAR_TIME))
    dates = pd.to_datetime(spelled, format="mixed", utc=True, errors="coerce")
    refuse(distinct[dates.isna()], "is not a date", remedy)
    return dates.dt.tz_localize(None).set_axis(distinct).reindex(text).set_axis(text.index)


def _year_first(text: pd.Series, order: str) -> pd.Series:
    fields = text.str.extract(_FIELDS).set_axis([*order, "time"], axis=1)
    year = fields["y"]
    # As POSIX has it: 69 to 99 are in the 1900s.
    year = year.mask(year.str.len() == 2, ("20" + year).mask(year >= "69", "19" + year))
    return year + "-" + fields["m"] + "-" + fields["d"] + fields["time"].fillna("")
