"""A column's cells as text, which is what numbers, dates and categories are read from."""

from collections.abc import Collection
from datetime import datetime

import numpy as np
import pandas as pd

from ipr_mlflow.columns.values import MISSING, PLACEHOLDER
from ipr_mlflow.errors import InputError

# The default text type of pandas 3, which has NaN for missing values.
TEXT = (
    pd.StringDtype("pyarrow_numpy")
    if pd.__version__.startswith("2.2.")
    else pd.StringDtype("pyarrow", na_value=np.nan)
)


def as_text(cells: pd.Series) -> pd.Series:
    """Cells of any type as a CSV file would spell them."""
    if cells.dtype != object and pd.api.types.is_string_dtype(cells.dtype):
        return cells.astype(TEXT)
    spelled = [
        None if empty else _spell(cell) for cell, empty in zip(cells, cells.isna(), strict=True)
    ]
    return pd.Series(spelled, index=cells.index, name=cells.name, dtype=TEXT)


def filled_text(cells: pd.Series, missing: Collection[str] = MISSING) -> pd.Series:
    """The trimmed text of the cells that are not missing."""
    text = as_text(cells).dropna().str.replace("\xa0", " ").str.strip(" \t\r\n\0")
    return text[~text.isin(list(missing))]


def without_placeholders(text: pd.Series) -> pd.Series:
    """Drop the cells that mean missing in any column but one of categories."""
    return text[~text.str.fullmatch(PLACEHOLDER)]


def normalized(text: pd.Series, form: str) -> pd.Series:
    """Text in a Unicode normal form. ASCII already is, and normalising is slow."""
    return text.str.normalize(form).astype(TEXT) if text.str.contains("[^ -~]").any() else text


def refuse(bad: pd.Series, problem: str, remedy: str) -> None:
    """Raise about the first of the `bad` cells, if any. Their index holds their row numbers."""
    if len(bad):
        raise InputError(
            f"Column {bad.name!r}, row {bad.index[0]}: {bad.iloc[0]!r} {problem}. {remedy}"
        )


def _spell(cell: object) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)
