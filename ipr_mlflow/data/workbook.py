"""Excel workbooks: one sheet, held whole, with the values that its cells show."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd

from ipr_mlflow.data.margins import data_rows
from ipr_mlflow.data.names import listing, matches
from ipr_mlflow.data.options import ReadOptions
from ipr_mlflow.data.table import (
    Row,
    Table,
    below_titles,
    check_size,
    column_names,
    damaged,
    filled_rows,
    slices,
    take_header,
)
from ipr_mlflow.errors import InputError

MAX_WORKBOOK_BYTES = 512 * 2**20


@contextmanager
def open_table(path: Path, options: ReadOptions, whole: bool) -> Iterator[Table]:
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES)
    try:
        # openpyxl's warnings are about styles and extensions, which do not touch the values.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            rows = filled_rows(_rows(_sheet(book, options.sheet, path)), options.header_row)
            rows = rows if options.header_row else below_titles(rows)
            number, header = take_header(rows, path)
            body = dict(rows)
    except (KeyError, SyntaxError) as error:  # a part is missing, or its XML is broken
        raise damaged(path, error) from error
    advice = f"The header was read from row {number}. If that is wrong, pass --header-row."
    blocks = data_rows(iter([_frame(header, body)]), path.name, options.missing)
    yield Table(path.name, slices(next(blocks).convert_dtypes()), advice)


def _sheet(book: Any, name: str | None, path: Path) -> Any:
    titles = [sheet.title for sheet in book.worksheets]
    if name is not None:
        if found := matches(name, titles):
            return book[found[0]]
        raise InputError(f"{path.name} has no sheet {name!r}. --sheet takes {listing(titles)}.")
    filled = [
        sheet.title
        for sheet in book.worksheets
        if sheet.sheet_state == "visible" and any(filled_rows(_rows(sheet)))
    ]
    if len(filled) > 1:
        raise InputError(f"{path.name} has the sheets {listing(filled)}. Choose one with --sheet.")
    return book[(filled or titles)[0]]


def _rows(sheet: Any) -> Iterator[Row]:
    # Some programs record a wrong size, which would cut the table short.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        yield number, [_value(cell) for cell in row]


def _value(cell: Any) -> Any:
    # A postcode is often the number 1234 in the format 00000.
    if type(cell.value) is int and len(form := cell.number_format) > 2 and set(form) == {"0"}:
        return str(cell.value).zfill(len(form))
    return cell.value.replace("_x000D_", "\r") if isinstance(cell.value, str) else cell.value


def _frame(header: list[str], body: dict[int, Any]) -> pd.DataFrame:
    width = max(map(len, [header, *body.values()]))
    header = header + [""] * (width - len(header))
    frame = pd.DataFrame(
        [cells + [None] * (width - len(cells)) for cells in body.values()],
        index=pd.Index(list(body), dtype=int),
        columns=range(width),
        dtype=object,
    )
    used = [bool(name) or frame[i].notna().any() for i, name in enumerate(header)]
    return frame.set_axis(column_names(header), axis=1).loc[:, used]
