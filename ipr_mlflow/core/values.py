"""Read a column as numbers, labels, flags or dates, however it happens to be typed.

Each value is read on its own, so that a row's answer never depends on its batch.
"""

import re
import unicodedata
from collections.abc import Callable
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from ipr_mlflow.errors import InputError

Kind = Literal["number", "category", "boolean", "date"]

_FLAGS = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}
# MLflow's server reads these cells of a CSV request as missing, so they must mean that everywhere.
_MISSING = {"None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan"}


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for missing values."""
    if column.dtype.kind in "mMc":
        refuse(column, column.notna().to_numpy(), "numbers")
        return np.full(len(column), np.nan)
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
        scalar = column.map(pd.api.types.is_scalar).to_numpy(bool)
        unreadable = pd.to_numeric(column.where(scalar), errors="coerce").isna() & column.notna()
        refuse(column, unreadable.to_numpy(), "numbers")
    numbers = column.to_numpy(float, na_value=np.nan)
    refuse(column, np.isinf(numbers), "finite numbers")
    return numbers


def as_labels(column: pd.Series) -> np.ndarray:
    """Text, with None for missing values. 7, 7.0 and "7" are one label."""
    return _spelled(column, _label, None)


def as_keys(column: pd.Series) -> np.ndarray:
    """Labels as they survive any file or request: trimmed, with "" for missing values."""
    return _spelled(column, _key, "")


def as_flags(column: pd.Series) -> np.ndarray:
    """1.0 and 0.0, with NaN for missing values."""
    keys = as_keys(column)
    flags = np.array([_FLAGS.get(key.lower(), np.nan) for key in keys], float)
    refuse(column, np.isnan(flags) & (keys != ""), "true or false")
    return flags


def as_dates(column: pd.Series) -> pd.DatetimeIndex:
    """Times in UTC. A time without a zone counts as UTC already."""
    # As text, a bare number is refused instead of being taken for nanoseconds.
    values = column if column.dtype.kind == "M" else as_labels(column)
    dates = pd.DatetimeIndex(pd.to_datetime(values, errors="coerce", format="ISO8601", utc=True))
    refuse(column, dates.isna() & column.notna().to_numpy(), "dates, written as 2024-01-31")
    return dates


def refuse(column: pd.Series, wrong: np.ndarray, requirement: str) -> None:
    if wrong.any():
        position = int(wrong.argmax())
        raise InputError(
            f"Column {column.name!r} must hold {requirement}, but row {column.index[position]} "
            f"has {column.iloc[[position]].tolist()[0]!r:.60}. Correct it or leave it empty."
        )


def _spelled(column: pd.Series, spell: Callable[[object], str], missing: str | None) -> np.ndarray:
    if column.dtype == object:
        nested = [isinstance(value, list | dict | set | np.ndarray) for value in column]
        refuse(column, np.array(nested, bool), "single values")
    codes, values = pd.factorize(column)
    return np.array([*map(spell, values), missing], object)[codes]


def _key(value: object) -> str:
    text = unicodedata.normalize("NFC", _label(value).strip())
    return "" if text in _MISSING else re.sub(r"^(-?\d+)\.0$", r"\1", text)


def _label(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0:
        return str(int(value))  # type: ignore[call-overload]
    return str(value)
