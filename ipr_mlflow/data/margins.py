"""Rows that a spreadsheet has around its data: units below the header, totals at the end."""

import re
import warnings
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from ipr_mlflow.columns.amounts import parse_amount
from ipr_mlflow.columns.values import is_gap

_SUMMARY = re.compile(
    r"(?i:(?:grand |overall )?(?:total(?:s|e|es|t)?|totaal|sum(?:me|a)?|somme|gesamt(?:summe)?"
    r"|insgesamt|итого|合計|合计|average|avg|mean|mittelwert|moyenne)\b.{0,20})"
)
_UNIT = re.compile(r"[^\d]{1,24}(?:[23]\W?|100 ?km\W?)?|\W?1/\D{1,8}")
_MOST_SUMMARIES = 3
_NEARBY_ROWS = 50


def data_rows(
    blocks: Iterator[pd.DataFrame], name: str, missing: Collection[str]
) -> Iterator[pd.DataFrame]:
    """The blocks without a first row of units or last rows of totals, each with a warning."""

    def leave_out(block: pd.DataFrame, position: int, content: str) -> pd.DataFrame:
        row = block.index[position]
        warnings.warn(f"Left out row {row} of {name}, which holds {content}.", stacklevel=1)
        return block.drop(index=row)

    block, before = next(blocks), []
    if len(block) > 1 and _is_units(_texts(block.head(_NEARBY_ROWS)), missing):
        block = leave_out(block, 0, "units")
    for following in blocks:
        yield block
        block, before = following, [block]
    for _ in range(min(_MOST_SUMMARIES, len(block))):
        if not _is_summary(pd.concat([*before, block]) if before else block):
            break
        block = leave_out(block, -1, "totals or averages of the rows above")
    yield block


def _is_units(columns: list[list[str]], missing: Collection[str]) -> bool:
    """Whether the first row has words above numbers, and nothing that other rows have."""
    filled = [cells for cells in columns if not is_gap(cells[0]) and cells[0] not in missing]
    if not filled:
        # A dash stands for "no unit", unless its column has more of them.
        dashes = [cells.count("-") for cells in columns if cells[0] == "-"]
        return len(columns) > 1 and set(dashes) == {1}
    if any(not _UNIT.fullmatch(first) or first in rest for first, *rest in filled):
        return False
    units = [first for first, *rest in filled if _are_numbers(rest)]
    # One word among a row's labels is more likely a mistake in a real row, and is refused as that.
    return len(units) > 1 or any(
        unit[0] in "([" or len(filled) == 1 < len(columns) for unit in units
    )


def _is_summary(rows: pd.DataFrame) -> bool:
    """Whether the last row is called a total and looks like one, or adds up without a name."""
    columns = _texts(rows.tail(_NEARBY_ROWS))
    if len(rows) < 3:
        return False
    named = any(_SUMMARY.fullmatch(last) and last not in rest for *rest, last in columns)
    numeric = [i for i, (*rest, last) in enumerate(columns) if _are_numbers(rest) and last]
    if named:
        # Total is also a brand of fuel, so the name alone is not enough.
        out_of_place = any(_SUMMARY.fullmatch(columns[i][-1]) for i in numeric)
        stacked = any(
            _SUMMARY.fullmatch(cells[-2]) and cells.count(cells[-2]) == 1 for cells in columns
        )
        if (
            out_of_place
            or stacked
            or any(not last and all(rest[-5:]) for *rest, last in columns[1:])
        ):
            return True
    elif not any(_towers(numbers) for i in numeric for numbers in _readings(columns[i])):
        return False

    def fits(numbers: np.ndarray) -> bool:
        above, last = numbers[:-1][~np.isnan(numbers[:-1])], numbers[-1]
        if not len(above) or above.min() == above.max() == last:
            return False
        if named:
            # Past one block the sum is unknown, but it is larger than that of these rows.
            beyond = _towers(numbers) and last > above.sum()
            return beyond or bool(np.isclose([above.sum(), above.mean()], last, 1e-3, 0).any())
        adds_up = np.isclose(above.sum(), last, 1e-4, 0)
        return bool(adds_up and _towers(numbers) and np.count_nonzero(above) >= 5)

    sums = sum(any(map(fits, _readings(cells))) for cells in _texts(rows.iloc[:, numeric]))
    return sums > (0 if named else len(numeric) / 2)


def _towers(numbers: np.ndarray) -> bool:
    return bool(abs(numbers[-1]) > 2 * np.abs(np.nan_to_num(numbers[:-1])).max())


def _readings(cells: list[str]) -> list[np.ndarray]:
    """The cells as numbers, once for each decimal mark."""
    amounts = {cell: parse_amount(cell) for cell in set(cells)}
    values = [{c: amount and amount.value(mark) for c, amount in amounts.items()} for mark in ".,"]
    return [np.array([value[cell] for cell in cells], float) for value in values]


def _are_numbers(cells: list[str]) -> bool:
    filled = [cell for cell in cells if not is_gap(cell)][-10:]
    return sum(parse_amount(cell) is not None for cell in filled) > len(filled) / 2


def _texts(rows: pd.DataFrame) -> list[list[str]]:
    """Each column's cells as trimmed text."""
    return [
        ["" if pd.isna(c) else str(c).strip() for c in cells] for cells in rows.to_numpy(object).T
    ]
