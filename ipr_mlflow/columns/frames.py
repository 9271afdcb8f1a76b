"""Text in a data frame, typed as a file's would be.

A file that is ambiguous is refused, with the option that settles it. A frame has no such options,
so its column stays labels, with a warning.
"""

import warnings
from dataclasses import replace
from typing import Any

import pandas as pd

from .amounts import PLAIN_NUMBERS, Measure, is_plain, parse_amount
from .inference import FEW_LABELS, Content, decimal_mark, infer, labels_because
from .times import iso_dates
from .values import as_labels, is_gap, read_each

# pandas' names for the types of columns that are read as text.
_TEXT = ("string", "mixed", "mixed-integer", "time", "timedelta", "timedelta64")


def infer_text_columns(table: pd.DataFrame) -> dict[Any, Content]:
    """The content of each column of text that holds numbers or dates."""
    texts = {
        name: _filled_text(values)
        for name, values in table.items()
        if pd.api.types.infer_dtype(values) in _TEXT
    }
    contents = {name: infer(text) for name, text in texts.items()}
    numeric = [name for name, found in contents.items() if found.measure]
    mark = decimal_mark(texts[name].drop_duplicates() for name in numeric)
    for name, found in list(contents.items()):
        text = texts[name].drop_duplicates()
        if found.kind == "date":
            found = _dates(text)
        elif found.measure:
            has_gap_words = len(texts[name]) < table[name].count()
            own_mark = mark or decimal_mark([text], units=True)
            found = _numbers(text, found, found.measure, own_mark, has_gap_words)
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


def _dates(text: pd.Series) -> Content:
    unread = text[iso_dates(text).isna()]
    if unread.empty:
        return Content("date")
    return labels_because(f"{unread.iloc[0]!r} is no date written as 2024-01-31")


def _numbers(
    text: pd.Series, found: Content, measure: Measure, mark: str | None, has_gap_words: bool
) -> Content:
    if all(map(is_plain, text)):
        # pandas leaves numbers as text for the sake of a "?". Without one, somebody chose text.
        if has_gap_words:
            return Content("number", PLAIN_NUMBERS)
        if len(text) <= FEW_LABELS:
            return Content("category")
        return labels_because(
            f"its numbers, such as {text.iloc[0]!r}, come as text and may be codes"
        )
    measure = replace(measure, decimal=mark)
    for cell in text:
        # A bare 1.250 in a frame always has a decimal point, unlike the rest of such a column.
        if mark == "," and is_plain(cell) and "." in cell:
            return labels_because(f"the point in {cell!r} may mark decimals or thousands")
        if measure.read(cell) is not None:
            continue
        if "," in cell and parse_amount(cell) and not mark:
            return labels_because(f"the comma in {cell!r} may mark decimals or thousands")
        return labels_because(f"{cell!r} is no number like the others")
    return found._replace(measure=measure)
