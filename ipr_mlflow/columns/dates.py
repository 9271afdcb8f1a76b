"""Dates as people write them, with no guess between 1 February and 2 January.

Every spelling is turned into ISO 8601, which keeps the local time and its offset from UTC.
"""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..errors import InputError

_MONTH = "(?:0?[1-9]|1[0-2])"
_MONTH_NAME = r"(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})\.?"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_ORDERED = (
    f"(?:[0-9]{{4}}[-/.]{_MONTH}[-/.][0-9]{{1,2}}"
    f"|{_DAY}[- ]{_MONTH_NAME},?[- ](?:[0-9]{{4}}|[0-9]{{2}})"
    f"|{_MONTH_NAME} {_DAY},? [0-9]{{4}})"
)
_YEAR_LAST = "[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}"
# Narrower than the pattern above, so that a version such as 1.2.10 is no date.
_SHORT_YEAR = "(?:[0-9]{1,2}/[0-9]{1,2}/|[0-9]{2}[-.][0-9]{2}[-.])[0-9]{2}"
_DATE = f"(?:{_ORDERED}|{_YEAR_LAST}|{_SHORT_YEAR})"

_CLOCK = "[0-9]{1,2}:[0-9]{2}"
_ANY_TIME = f"(?:,?[ T] ?{_CLOCK}.*)?"
# No names of zones: CST and IST each mean several.
_ZONE = "(?:Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)"
_TIME_OF_DAY = rf"{_CLOCK}(?::[0-9]{{2}}(?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?(?: ?{_ZONE})?"
_TIME = f"(?:,?[ T] ?{_TIME_OF_DAY})?"

SPAN = f"({_DATE}{_TIME})(?: - | ?– ?| to |/)(?:{_DATE}{_TIME}|{_TIME_OF_DAY})"
ISO = "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9]{2}:[0-9:.]+(?:Z|[-+][0-9:]{5})?)?"
COMPACT = "(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]"
_NEEDS_ORDER = f"(?:{_YEAR_LAST}|{_SHORT_YEAR})(?:[^0-9].*)?"
_FIELDS = re.compile("([0-9]+)[-/.]([0-9]+)[-/.]([0-9]+)(.*)")
CHECKED_CELLS = 2_000


def are_meant_as_dates(text: pd.Series) -> np.ndarray:
    """Which cells look like dates in any usual spelling, even if no calendar has them."""
    return text.str.fullmatch(f"(?:{_DATE}{_ANY_TIME}|{SPAN})").to_numpy(bool)


def are_compact_dates(values: pd.Series) -> bool:
    """Whether all of these whole numbers, or texts, are dates written as 20240131."""
    for cells in values.head(1), values:  # the first cell rules out most columns quickly
        text = cells.drop_duplicates().astype(str).str.removesuffix(".0")
        if text.empty or not text.str.fullmatch(COMPACT).all():
            return False
    return bool(iso_dates(text).notna().all())


def proven_order(columns: Iterable[pd.Series]) -> str | None:
    """The order that days above 12 prove, unless they prove none or both."""
    proven = set()
    for text in columns:
        dates = text[text.str.fullmatch(f"{_YEAR_LAST}(?:[^0-9].*)?").to_numpy(bool)]
        if dates.empty:
            continue
        fields = dates.str.extract("^([0-9]+)[-/.]([0-9]+)").astype(int)
        proven |= {order for order, day in [("dmy", 0), ("mdy", 1)] if (fields[day] > 12).any()}
    return proven.pop() if len(proven) == 1 else None


def needing_order(text: pd.Series) -> pd.Series:
    """The cells that may have their day and their month either way round."""
    return text[text.str.fullmatch(_NEEDS_ORDER).to_numpy(bool)]


def unsettled(text: pd.Series, proven: str | None) -> pd.Series:
    """The cells whose order stays open. 24/01/31 may start with its year, whatever is `proven`."""
    if proven is None:
        return needing_order(text)
    return text[text.str.fullmatch(f"{_SHORT_YEAR}(?:[^0-9].*)?").to_numpy(bool)]


def as_iso(text: str, order: str | None = None) -> str | None:
    """Trimmed text as ISO 8601, or None if it is no date. A span of time is its start."""
    if re.fullmatch(ISO, text):
        return text
    if span := re.fullmatch(SPAN, text):
        text = span[1]
    if order and re.fullmatch(_NEEDS_ORDER, text):
        text = _year_first(text, order)
    # Given anything else, the parser would guess: it takes 2024/13/01 for January.
    if not re.fullmatch(f"{_ORDERED}{_TIME}|{COMPACT}", text):
        return None
    try:
        return str(pd.Timestamp(text).isoformat())
    except ValueError:
        return None


def all_as_iso(text: pd.Series, order: str | None) -> pd.Series:
    """`as_iso` for a column of trimmed text."""
    refuse_spans_like_offsets(text)
    others = text[~text.str.fullmatch(ISO).to_numpy(bool)]
    if others.empty:
        return text
    respelled = {cell: as_iso(cell, order) for cell in others.unique()}
    return pd.Series(
        [respelled.get(cell, cell) for cell in text], text.index, text.dtype, text.name
    )


def refuse_spans_like_offsets(text: pd.Series) -> None:
    """Alone, 08:00-09:00 is a time in Alaska. But no offset moves with the clock, or is -13."""
    cells = pd.Series(text.head(CHECKED_CELLS).astype(str).to_numpy(), dtype=object)
    clocks = cells.str.extract(f"[ T]({_CLOCK}) ?-({_CLOCK})$").dropna()
    if clocks.empty:
        return
    start, end = (pd.to_timedelta(clocks[side] + ":00") for side in clocks)
    moves_on = end.nunique() > max(((end - start) % pd.Timedelta(days=1)).nunique(), 2)
    if moves_on or (end > pd.Timedelta(hours=12)).any():
        raise InputError(
            f"{cells[clocks.index[0]]!r} seems to be a span of time, but its end would be read as "
            "an offset from UTC. Put spaces around that hyphen, or keep only the start."
        )


def iso_dates(text: pd.Series) -> pd.Series:
    """Times in UTC, with NaT for whatever is not ISO 8601."""
    return pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)


def without_offsets(iso: pd.Series) -> pd.Series:
    """2024-01-31T13:05+02:00 becomes 2024-01-31T13:05."""
    return iso.str.replace(f"([ T][0-9][0-9:.]*) ?{_ZONE}$", r"\1", regex=True)


def _year_first(text: str, order: str) -> str:
    *numbers, time = _FIELDS.findall(text)[0]
    field = dict(zip(order, numbers, strict=True))
    year = field["y"]
    if len(year) == 2:  # as POSIX has it: 69 to 99 are in the 1900s
        year = ("19" if year >= "69" else "20") + year
    return f"{year}-{field['m']}-{field['d']}{time}"
