"""The rules for a cell: what is missing, what is a flag, and when two labels are the same.

Files, data frames and requests all go by them. Each value is read on its own, so that a row's
answer never depends on its batch.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Collection
from contextlib import suppress
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..errors import InputError
from .amounts import PLAIN_NUMBERS, Measure, is_plain
from .dates import as_iso, iso_dates, without_offsets

Kind = Literal["number", "category", "boolean", "date"]

FLAGS = dict.fromkeys(["true", "yes", "1", "1.0"], 1.0)
FLAGS |= dict.fromkeys(["false", "no", "0", "0.0"], 0.0)
FORMULA_ERRORS = frozenset(
    {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}
)
# Missing in any column of a file.
MISSING = FORMULA_ERRORS | {
    *("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null", r"\N")
}
# Missing too, in any letter case, except among labels: None is a fine label, and Na is sodium.
# The second half is for a number that was missing when its unit was added, as in "null bhp".
PLACEHOLDER = r"(?i:none|na|n/a|n\.a\.|nan|null|--?|–|—|\.|(?:nan|null|none|na) [a-z/]{1,8})"
# Missing among the labels of a data frame or a request, unless training saw them as labels.
DOUBTFUL = MISSING | {"None"}

_DATES = "dates, written as 2024-01-31 or as in training"
_FEW_ROWS = 50  # up to which a loop is quicker than pandas


def is_gap(text: str) -> bool:
    """Whether trimmed text means missing, in a column of anything but labels."""
    return text in MISSING or bool(re.fullmatch(PLACEHOLDER, text))


def as_numbers(column: pd.Series, measure: Measure = PLAIN_NUMBERS) -> np.ndarray:
    """Floats, with NaN for missing values. Text may have the unit of `measure`."""
    if column.dtype.kind in ("Mc" if measure.durations else "mMc"):
        refuse(column, column.notna().to_numpy(), "numbers")
        return np.full(len(column), np.nan)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        numbers = np.asarray(column.values, float)
    elif column.dtype.kind in "biuf":
        numbers = column.to_numpy(float, na_value=np.nan)
    else:
        requirement = f"numbers in {measure.unit}" if measure.unit else "numbers"
        requirement += ", or durations such as 2h 50m" if measure.durations else ""
        numbers = _floats(column, lambda value: _number(value, measure), requirement)
    refuse(column, np.isinf(numbers), "finite numbers")
    return numbers


def as_flags(column: pd.Series) -> np.ndarray:
    """1.0 and 0.0, with NaN for missing values."""
    return _floats(column, _flag, "true or false")


def as_dates(column: pd.Series) -> pd.DatetimeIndex:
    """Times in UTC. A time without a zone counts as UTC already."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return pd.DatetimeIndex(column.values, tz="UTC", name=column.name)
    # As text, a bare number is refused instead of being taken for nanoseconds.
    values = column if column.dtype.kind == "M" else read_each(column, _date, None)
    dates = pd.DatetimeIndex(iso_dates(values))
    refuse(column, dates.isna() & np.asarray(pd.notna(values)), _DATES)
    return dates


def as_local_times(column: pd.Series, zone: str | None = None) -> pd.DatetimeIndex:
    """Times as they were written, without their offsets. Given a `zone`, offsets lead there."""
    if column.dtype.kind == "M" and not getattr(column.dtype, "pyarrow_dtype", None):
        times = pd.DatetimeIndex(column)
        return (times.tz_convert(zone) if zone and times.tz else times).tz_localize(None)
    # Objects that spell one moment in two ways are equal, so they become text first.
    text = column.map(label_of, na_action="ignore") if column.dtype == object else column
    iso = pd.Series(read_each(text, _date, None), dtype=object).fillna("")
    bare = without_offsets(iso)
    written = pd.DatetimeIndex(iso_dates(bare)).tz_localize(None)
    refuse(column, written.isna() & (iso != "").to_numpy(), _DATES)
    if zone is None:
        return written
    converted = pd.DatetimeIndex(iso_dates(iso)).tz_convert(zone).tz_localize(None)
    return written.where((bare == iso).to_numpy(), converted)


def without_cells(column: pd.Series, missing: Collection[str]) -> pd.Series:
    """The column with these words or numbers made missing. -999 stands for -999.0 too."""
    if not missing or column.dtype.kind in "bmM":
        return column
    numbers = [float(word) for word in missing if is_plain(word)]
    if column.dtype.kind in "iuf":
        return column.mask(column.isin(numbers))
    text = column.astype(str).str.strip()
    is_marker = pd.to_numeric(text, errors="coerce").isin(numbers) if numbers else False
    return column.mask(text.isin(list(missing)) | is_marker)


def as_labels(column: pd.Series) -> np.ndarray:
    """Text, with None for missing values. 7, 7.0 and "7" are one label."""
    return read_each(column, label_of, None)


def as_keys(column: pd.Series) -> np.ndarray:
    """Labels as they survive any file or request, with "" for missing values."""
    return read_each(column, lambda value: key_of(label_of(value)), "")


def label_of(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0:
        return str(int(value))  # type: ignore[call-overload]
    return str(value)


def key_of(label: str, words: Collection[str] = DOUBTFUL) -> str:
    """A label as it survives any file or request. "" if it is doubtful and not among `words`."""
    key = re.sub(r"\r\n?", "\n", label.replace("\xa0", " ").strip())
    key = unicodedata.normalize("NFC", key)
    if key.endswith(".0"):
        key = re.sub(r"^(-?\d+)\.0$", r"\1", key)
    return "" if key in DOUBTFUL and key not in words else key


def as_parsed(key: str) -> str:
    """The label that is left once a CSV reader has taken this one for a number or a flag."""
    if re.fullmatch("[-+]?[0-9]{1,19}", key):
        return str(int(key))
    if is_plain(key):
        return label_of(float(key))
    return key.title() if key.lower() in ("true", "false") else key


def read_each(column: pd.Series, read: Callable[[Any], Any], missing: Any) -> np.ndarray:
    """What `read` makes of each value, as objects. In a long column it sees each value once."""
    if column.dtype == object:
        nested = [isinstance(value, list | dict | set | np.ndarray) for value in column.values]
        refuse(column, np.array(nested, bool), "single values")
    if len(column) <= _FEW_ROWS and column.dtype.kind in "Ob":
        return np.array([missing if pd.isna(v) else read(v) for v in column.tolist()], object)
    codes, values = pd.factorize(column)
    return np.array([*map(read, values), missing], object)[codes]


def refuse(column: pd.Series, wrong: np.ndarray, requirement: str) -> None:
    if wrong.any():
        position = int(wrong.argmax())
        raise InputError(
            f"Column {column.name!r} must hold {requirement}, but row {column.index[position]} "
            f"has {column.iloc[[position]].tolist()[0]!r:.60}. Correct it or leave it empty."
        )


def check_complete(column: pd.Series, name: str) -> None:
    if (missing := column.isna()).any():
        raise InputError(
            f"{name} is missing in row {missing.idxmax()}. Fill it in or drop the row."
        )


def _floats(column: pd.Series, read: Callable[[Any], float | None], requirement: str) -> np.ndarray:
    floats = read_each(column, read, math.nan)
    refuse(column, np.equal(floats, None), requirement)  # type: ignore[call-overload]
    return floats.astype(float)


def _number(value: Any, measure: Measure) -> float | None:
    if not (measure.thousands and isinstance(value, str)):
        with suppress(TypeError, ValueError, OverflowError):
            return float(value)
    text = str(value).strip()
    return math.nan if is_gap(text) else measure.read(text)


def _flag(value: object) -> float | None:
    text = label_of(value).strip()
    return FLAGS.get(text.lower(), math.nan if is_gap(text) else None)


def _date(value: object) -> str | None:
    text = label_of(value)
    return None if is_gap(text.strip()) else as_iso(text.strip()) or text


def type_name(column: pd.Series) -> str:
    """pandas 2.2 says "string" for text with NaN too, which later releases call "str"."""
    name = str(column.dtype)
    return "str" if name == "string" and column.dtype.na_value is not pd.NA else name
