"""A file's numbers, with no guess whether 1,234 is near one or a thousand."""

import numpy as np
import pandas as pd

from ipr_mlflow.columns.amounts import PLAIN, Amount, Measure, parse_amount
from ipr_mlflow.data.cells import refuse

_CHOOSE_MARK = (
    "Pass --decimal , if the file writes a half as 0,5, or --decimal . if as 0.5. "
    "One file cannot use both."
)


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
        if (duration := measure.duration(cell)) is not None:
            values[cell] = duration
        elif amount and measure.mixed and measure.is_foreign(amount):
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
        return "is no duration" if measure.durations else "is not a number", remedy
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
