"""Writing a table batch by batch, so that the file appears whole or not at all."""

import csv
import gzip
import math
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ipr_mlflow.data.cells import as_text
from ipr_mlflow.errors import InputError

MAX_SHEET_ROWS = 1_048_575
MAX_CELL_CHARACTERS = 32_767

_Writer = Callable[[Path, pd.DataFrame, Iterator[pd.DataFrame]], None]


def write_batches(path: str | Path, batches: Iterable[pd.DataFrame]) -> int:
    """Write batches with the same columns in the format of the extension; count their rows.

    Examples
    --------
    >>> from ipr_mlflow.data import friedman, write_batches
    >>> X, _ = friedman(10)
    >>> write_batches("rows.csv", [X[:4], X[4:]])
    10
    """
    path = Path(path).expanduser()
    write = _writer(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent}. Create it, or choose another.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    n_rows = 0

    def counted() -> Iterator[pd.DataFrame]:
        nonlocal n_rows
        for batch in batches:
            n_rows += len(batch)
            yield batch

    # Renaming is atomic only within one file system, so the draft lies beside its destination.
    destination = path.resolve()
    draft = destination.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose another folder."
        ) from error
    try:
        if destination.exists():
            draft.chmod(destination.stat().st_mode | 0o200)
        rest = counted()
        write(draft, next(rest, pd.DataFrame()), rest)
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)
    return n_rows


def without_formulas(table: pd.DataFrame, path: str | Path) -> pd.DataFrame:
    """Text that we wrote, safe to open in a spreadsheet. It may begin with a column's name.

    In delimited text, only an apostrophe keeps =A1 from being run. Other formats type their cells.
    """
    if Path(path).suffix.lower() in (".parquet", ".xlsx"):
        return table

    def as_plain_text(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    return table.apply(
        lambda cells: cells.map(as_plain_text) if cells.dtype.kind in "OU" else cells
    )


def _writer(path: Path) -> _Writer:
    packed = partial(gzip.open, compresslevel=6)
    writers: dict[str, _Writer] = {
        ".csv": partial(_write_text, open, ","),
        ".tsv": partial(_write_text, open, "\t"),
        ".csv.gz": partial(_write_text, packed, ","),
        ".tsv.gz": partial(_write_text, packed, "\t"),
        ".parquet": _write_parquet,
        ".xlsx": _write_workbook,
    }
    for extension, write in writers.items():
        if path.name.lower().endswith(extension):
            return write
    raise InputError(
        f"Cannot write {path.name}: its extension must be one of {', '.join(writers)}."
    )


def _write_text(
    opener: Any, separator: str, path: Path, first: pd.DataFrame, rest: Iterator[pd.DataFrame]
) -> None:
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        for position, batch in enumerate(chain([first], rest)):
            write = partial(batch.to_csv, sep=separator, index=False, header=position == 0)
            text = write()
            # Before Python 3.13, a carriage return alone does not get a cell its quotation marks.
            loose = "\r" in text.replace(os.linesep, "")
            file.write(write(quoting=csv.QUOTE_NONNUMERIC) if loose else text)


def _write_parquet(path: Path, first: pd.DataFrame, rest: Iterator[pd.DataFrame]) -> None:
    import pyarrow.parquet as pq

    def to_arrow(batch: pd.DataFrame) -> pa.Table:
        # A Parquet column has one type, and text is the one that fits a mixed column.
        columns = [as_text(cells) if cells.dtype == object else cells for _, cells in batch.items()]
        return pa.table([pa.array(cells) for cells in columns], names=list(map(str, batch)))

    if repeated := list(first.columns[first.columns.duplicated()]):
        raise InputError(
            f"Parquet cannot hold two columns named {repeated[0]!r}. Rename one, or write a CSV."
        )
    schema = to_arrow(first).schema
    with pq.ParquetWriter(path, schema) as writer:
        for batch in chain([first], rest):
            writer.write_table(to_arrow(batch).cast(schema))


def _write_workbook(path: Path, first: pd.DataFrame, rest: Iterator[pd.DataFrame]) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    n_rows = 0
    try:
        sheet.append([_sheet_cell(sheet, str(name)) for name in first])
        for batch in chain([first], rest):
            n_rows += len(batch)
            if n_rows > MAX_SHEET_ROWS:
                raise InputError(
                    f"A sheet holds at most {MAX_SHEET_ROWS:,} rows. Write CSV or Parquet instead."
                )
            for row in batch.astype(object).where(batch.notna(), None).to_numpy():
                sheet.append([_sheet_cell(sheet, value) for value in row])
    finally:
        sheet.close()
    book.save(path)


def _sheet_cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if value is None or (isinstance(value, str) and not value):
        return None
    if isinstance(value, float) and math.isfinite(value):
        # openpyxl would round to 16 digits, one short of what a float needs.
        text, data_type = repr(float(value)), "n"
    elif _fits_a_cell(value):
        return value
    else:
        # Left to guess, openpyxl stores "=A1" as a formula and "#N/A" as an error.
        text, data_type = ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)), "s"
    if len(text) > MAX_CELL_CHARACTERS:
        raise InputError(
            f"A cell holds at most {MAX_CELL_CHARACTERS:,} characters, and {text[:20]!r}… has "
            f"{len(text):,}. Write CSV or Parquet instead."
        )
    cell = WriteOnlyCell(sheet, text.replace("\r", "_x000D_"))  # XML would make it a line feed
    cell.data_type = data_type
    return cell


def _fits_a_cell(value: object) -> bool:
    """Spreadsheets have no time zones, start in 1900, and keep 15 digits of an integer."""
    if isinstance(value, date | time):
        return getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    if isinstance(value, int):
        return abs(value) < 10**15
    return isinstance(value, timedelta | Decimal)
