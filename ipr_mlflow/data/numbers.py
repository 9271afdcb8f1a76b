"""A file's numbers, with no guess whether 1,234 is near one or a thousand."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ipr_mlflow.columns.amounts import GROUPED, PLAIN, Amount, Measure, parse_amount
from ipr_mlflow.data.cells import refuse

_CHOOSE_MARK = (
    "Pass --decimal , if the file writes a half as 0,5, or --decimal . if as 0.5. "
    "One file cannot use both."
)


def are_plain(text: pd.Series) -> bool:
    """Whether all cells are bare numbers, which need no closer look."""
    return any(text.str.fullmatch(pattern).all() for pattern in PLAIN.values())


def looks_like_codes(text: pd.Series) -> bool:
    """Whether digits would be damaged as numbers: by a lost zero, or a float's precision."""
    return bool(
        text.str.fullmatch("0[0-9]{2,}|[0-9]{17,}").any() and not text.str.contains("[.,]").any()
    )


def decimal_mark(columns: Iterable[pd.Series], *, units: bool = False) -> str | None:
    """The decimal mark that numbers prove, unless they prove none or both.

    Those with a unit count only on request, for 1.5 TDI may well be a label.
    """
    proven: set[str] = set()
    for text in columns:
        if not text.str.contains("[.,]").any():
            continue
        fits = np.column_stack([text.str.fullmatch(GROUPED[mark]).to_numpy(bool) for mark in ".,"])
        dressed = np.flatnonzero(~fits.any(axis=1))
        for row, amount in zip(dressed, map(parse_amount, text.iloc[dressed]), strict=True):
            if amount and (units or (amount.exact and not Measure().is_foreign(amount))):
                fits[row] = [amount.value(mark) is not None for mark in ".,"]
        if fits.any(axis=1).mean() > 0.5:
            proven.update(np.array([*".,"])[fits[fits.sum(axis=1) == 1].any(axis=0)].tolist())
    return proven.pop() if len(proven) == 1 else None


def read_numbers(text: pd.Series, measure: Measure, decimal: str | None, remedy: str) -> pd.Series:
    """Floats from text. With no `decimal` mark, a value that depends on it is refused."""
    plain = text.str.fullmatch(PLAIN[decimal] if decimal else "[-+]?[0-9]+").to_numpy(bool)
    digits = text[plain].str.replace(",", ".") if decimal == "," else text[plain]
    # Arrow rounds correctly; pandas.to_numeric can be off in the last digit.
    numbers = digits.astype("float64[pyarrow]").astype(float)
    if plain.all():
        return numbers
    values: dict[str, float | None] = {}
    for row, cell in text[~plain].drop_duplicates().items():
        amount = parse_amount(cell)
        if amount and measure.mixed and measure.is_foreign(amount):
            values[cell] = np.nan
        elif fault := _fault(amount, measure, decimal, remedy):
            refuse(text.loc[[row]], *fault)
        elif amount:
            values[cell] = amount.value(decimal or ".")
    return pd.concat([numbers, text[~plain].map(values).astype(float)]).sort_index()


def _fault(
    amount: Amount | None, measure: Measure, decimal: str | None, remedy: str
) -> tuple[str, str] | None:
    if amount is None or not (amount.exact or measure.ranges):
        return "is not a number", remedy
    if measure.is_foreign(amount) and measure.unit:
        return f"is not in {measure.unit}, the column's unit or currency", "Convert it."
    if measure.is_foreign(amount):
        return "has a unit, where the column has bare numbers", f"Convert it. {remedy}"
    if decimal is None and (amount.value(".") is None or _has_two_readings(amount)):
        return "depends on the decimal mark", _CHOOSE_MARK
    if decimal and amount.value(decimal) is None:
        return f"is no number with {decimal!r} as decimal mark", _CHOOSE_MARK
    return None


def _has_two_readings(amount: Amount) -> bool:
    return amount.value(",") not in (None, amount.value("."))
