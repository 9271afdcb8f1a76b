"""The columns of a data frame, typed by the rules that type a file's.

A file that is ambiguous is refused, with the option that settles it. A frame has no such options,
so its column stays labels, with a warning.
"""

import warnings
from typing import Any

import pandas as pd

from . import dates
from .amounts import PLAIN_NUMBERS, Measure, is_plain
from .inference import (
    FEW_LABELS,
    LABELS,
    Content,
    decimal_mark,
    infer,
    infer_stored,
    labels_because,
    with_mark,
)
from .typed_table import TypedTable
from .values import as_labels, is_gap, read_each

# pandas' names for the types of columns that are read as text.
_TEXT = ("string", "mixed", "mixed-integer", "time", "timedelta", "timedelta64")


def infer_columns(table: pd.DataFrame, *, verbatim: bool) -> dict[Any, Content]:
    """What the columns hold, where their types do not say. `verbatim` leaves text as labels."""
    if isinstance(table, TypedTable):
        return table.contents()
    stored = {name: found for name, values in table.items() if (found := infer_stored(values))}
    if verbatim:
        return {name: found for name, found in stored.items() if found == LABELS}
    return stored | _infer_text(table)


def _infer_text(table: pd.DataFrame) -> dict[Any, Content]:
    """The content of each column of text that holds numbers or dates."""
    texts = {
        name: _filled_text(values)
        for name, values in table.items()
        if pd.api.types.infer_dtype(values) in _TEXT
    }
    contents = {name: infer(text) for name, text in texts.items()}
    distinct = {name: text.drop_duplicates() for name, text in texts.items()}
    mark = decimal_mark(distinct[name] for name in texts if contents[name].measure)
    order = dates.proven_order(distinct[name] for name in texts if contents[name].kind == "date")
    for name, found in list(contents.items()):
        text = distinct[name]
        if found.kind == "date":
            found = _dates(text, dates.proven_order([text]) or order)
        elif found.measure and all(map(is_plain, text)):
            found = _bare_digits(text, has_gap_words=len(texts[name]) < table[name].count())
        elif found.measure:
            found = _numbers(text, found, found.measure, mark or decimal_mark([text], units=True))
        if found.warning:
            remedy = "give it the dtype 'category'" if found.measure else "convert it"
            warnings.warn(
                f"Column {name!r} {found.warning} If that is wrong, {remedy}.", stacklevel=1
            )
        contents[name] = found
    return {name: found for name, found in contents.items() if found.kind in ("number", "date")}


def _filled_text(values: pd.Series) -> pd.Series:
    def trimmed(label: str) -> str | None:
        return None if is_gap(label.strip()) else label.strip()

    labels = pd.Series(as_labels(values), dtype=object)
    return pd.Series(read_each(labels, trimmed, None), dtype=object).dropna()


def _dates(text: pd.Series, order: str | None) -> Content:
    if len(unsure := dates.unsettled(text, order)):
        return labels_because(f"{unsure.iloc[0]!r} may have its day and month in either order")
    if len(unread := text[dates.iso_dates(dates.all_as_iso(text, order)).isna()]):
        return labels_because(f"{unread.iloc[0]!r} is not a date")
    return Content("date", date_order=order if len(dates.needing_order(text)) else None)


def _bare_digits(text: pd.Series, *, has_gap_words: bool) -> Content:
    """pandas leaves numbers as text for the sake of a "?". Without one, somebody chose text."""
    if has_gap_words:
        return Content("number", PLAIN_NUMBERS)
    if len(text) <= FEW_LABELS:
        return LABELS
    return labels_because(f"its numbers, such as {text.iloc[0]!r}, come as text and may be codes")


def _numbers(text: pd.Series, found: Content, measure: Measure, mark: str | None) -> Content:
    if mark is None and not text.str.contains(",").any():
        mark = "."
    for cell in text:
        if problem := measure.fault(cell) or measure.fault_of_mark(cell, mark):
            return labels_because(f"{cell!r} {problem}")
    return found._replace(measure=with_mark(measure, mark, text))
