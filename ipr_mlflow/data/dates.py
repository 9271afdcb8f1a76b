"""Dates as people write them, with no guess between 1 February and 2 January."""

from collections.abc import Iterable

import pandas as pd

from ipr_mlflow.data.cells import refuse

_MONTH = "(?:0?[1-9]|1[0-2])"
_MONTH_NAME = r"(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})\.?"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_ORDERED = (
    f"(?:[0-9]{{4}}[-/.]{_MONTH}[-/.][0-9]{{1,2}}"
    f"|{_DAY}[- ]{_MONTH_NAME},?[- ](?:[0-9]{{4}}|[0-9]{{2}})"
    f"|{_MONTH_NAME} {_DAY},? [0-9]{{4}})"
)
_CLOCK = ",?[ T] ?[0-9]{1,2}:[0-9]{2}"
_ANY_TIME = f"(?:{_CLOCK}.*)?"
# No names of zones: CST and IST each mean several.
_ZONE = "Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?"
_CLEAR_TIME = rf"(?:{_CLOCK}(?::[0-9]{{2}}(?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?(?: ?(?:{_ZONE}))?)?"

_YEAR_LAST = f"[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.][0-9]{{4}}{_ANY_TIME}"
# Narrower than the pattern above, so that a version such as 1.2.10 is no date.
_SHORT_YEAR = f"(?:[0-9]{{1,2}}/[0-9]{{1,2}}/|[0-9]{{2}}[-.][0-9]{{2}}[-.])[0-9]{{2}}{_ANY_TIME}"
_NEEDS_ORDER = f"(?:{_YEAR_LAST}|{_SHORT_YEAR})"
_FIELDS = "^([0-9]+)[-/.]([0-9]+)[-/.]([0-9]+)(.*)$"


def looks_like_dates(text: pd.Series) -> bool:
    """Whether a column is meant to hold dates, even if some cells do not."""
    return bool(text.str.fullmatch(f"(?:{_ORDERED}{_ANY_TIME}|{_NEEDS_ORDER})").mean() > 0.5)


def date_order(columns: Iterable[pd.Series]) -> str | None:
    """The order that a file's days above 12 prove, unless they prove none or both."""
    proven = set()
    for text in columns:
        dates = text[text.str.fullmatch(_YEAR_LAST)]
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
    unordered = distinct[distinct.str.fullmatch(_NEEDS_ORDER)]
    if order is None:
        # 24/01/31 may start with its year, whatever other dates in the file prove.
        unsure = unordered[unordered.str.fullmatch(_SHORT_YEAR)] if proven else unordered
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
    spelled = spelled.where(spelled.str.fullmatch(_ORDERED + _CLEAR_TIME))
    dates = pd.to_datetime(spelled, format="mixed", utc=True, errors="coerce")
    refuse(distinct[dates.isna()], "is not a date", remedy)
    return dates.dt.tz_localize(None).set_axis(distinct).reindex(text).set_axis(text.index)


def _year_first(text: pd.Series, order: str) -> pd.Series:
    fields = text.str.extract(_FIELDS).set_axis([*order, "time"], axis=1)
    year = fields["y"]
    # As POSIX has it: 69 to 99 are in the 1900s.
    year = year.mask(year.str.len() == 2, ("20" + year).mask(year >= "69", "19" + year))
    return year + "-" + fields["m"] + "-" + fields["d"] + fields["time"].fillna("")
